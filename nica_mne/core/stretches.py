"""Unbroken stretches of samples, and how they are cut into segments and held-out blocks.

*Bounds* are an integer array of shape (n, 2): sorted, disjoint ``[start, stop)`` pairs.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

HELD_OUT = 0.2
"""The fraction of each block that is held out."""


@dataclass(frozen=True)
class Stretches:
    """Samples, and where time is broken between them.

    Attributes
    ----------
    data : ndarray, shape (n_samples, n_dims)
    bounds : ndarray, shape (n_stretches, 2)
        Together they cover ``data``.
    people : ndarray, shape (n_stretches,)
        The person whom each stretch comes from, numbered in order from 0.
    sfreq : float | None
        The sampling rate, where it is known.
    recordings : ndarray, shape (n_stretches,) | None
        The recording that each stretch comes from, numbered in order, where that is known.
    """

    data: np.ndarray
    bounds: np.ndarray
    people: np.ndarray
    sfreq: float | None = None
    recordings: np.ndarray | None = None

    def with_data(self, data: np.ndarray) -> "Stretches":
        """Give other values on the same time base."""
        return replace(self, data=data)

    def of_person(self, person: int) -> "Stretches":
        """Give one person's part."""
        own = self.bounds[self.people == person]
        data = self.data[own[0, 0] : own[-1, 1]]
        return Stretches(data, own - own[0, 0], np.zeros(len(own), int), self.sfreq)

    def people_at(self, index: np.ndarray) -> np.ndarray:
        """Give the person whom each of these samples comes from."""
        return self.people[np.searchsorted(self.bounds[:, 1], index, side="right")]

    def describe(self, n_samples: float) -> str:
        """Word a number of samples in the user's unit."""
        return f"{n_samples / self.sfreq:.4g} s" if self.sfreq else f"{n_samples:.0f} samples"

    def to_samples(self, name: str, duration: float, least: int) -> int:
        """Convert the argument ``name`` from the user's unit, refusing under ``least`` samples."""
        n_samples = float(duration) * (self.sfreq or 1)
        if not least - 1e-6 <= n_samples < np.inf:
            unit = "" if self.sfreq else " Without sfreq, it is counted in samples."
            raise ValueError(
                f"{name}={duration} is {n_samples:.3g} samples, but at least {least} "
                f"{'are' if least > 1 else 'is'} needed: use {self.describe(least)} or more.{unit}"
            )
        return round(n_samples)


def lengths(bounds: np.ndarray) -> np.ndarray:
    """Give the number of samples in each of ``bounds``."""
    return bounds[:, 1] - bounds[:, 0]


def whole(data: np.ndarray) -> np.ndarray:
    """Give the bounds of data that are one stretch."""
    return np.array([[0, len(data)]])


def from_lengths(sizes: np.ndarray) -> np.ndarray:
    """Lay stretches of these sizes end to end."""
    stops = np.cumsum(sizes)
    return np.column_stack([stops - sizes, stops])


def from_mask(keep: np.ndarray, cuts: np.ndarray | None = None) -> np.ndarray:
    """Find the runs of True in ``keep``, also broken before each sample in ``cuts``."""
    edges = np.union1d([0, len(keep)], np.flatnonzero(keep[1:] != keep[:-1]) + 1)
    if cuts is not None:
        edges = np.union1d(edges, np.clip(cuts, 0, len(keep)).astype(int))
    return np.column_stack([edges[:-1], edges[1:]])[keep[edges[:-1]]]


def indices(bounds: np.ndarray) -> np.ndarray:
    """List every sample inside ``bounds``."""
    sizes = lengths(bounds)
    return np.repeat(bounds[:, 1] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())


def inside(bounds: np.ndarray, reach: int) -> np.ndarray:
    """List the samples that have ``reach`` others before them in their own stretch."""
    return indices(bounds[lengths(bounds) > reach] + [reach, 0])


def tile(bounds: np.ndarray, length: int) -> np.ndarray:
    """Cut stretches into segments of ``length``.

    What is left at the end of a stretch is a segment too if it has half that length, and
    otherwise joins the segment before it. Shorter stretches give no segment.
    """
    counts = (lengths(bounds) + length // 2) // length
    position = indices(np.column_stack([np.zeros_like(counts), counts]))
    starts = np.repeat(bounds[:, 0], counts) + position * length
    is_last = position == np.repeat(counts, counts) - 1
    stops = np.where(is_last, np.repeat(bounds[:, 1], counts), starts + length)
    return np.column_stack([starts, stops])


def hold_out(blocks: np.ndarray, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """Split each block into a training part, a gap and a held-out end."""
    sizes = lengths(blocks)
    split = blocks[:, 1] - np.maximum(1, (HELD_OUT * sizes).astype(int))
    end = split - np.minimum(gap, sizes // 4)
    return np.column_stack([blocks[:, 0], end]), np.column_stack([split, blocks[:, 1]])


def hold_out_spans(bounds: np.ndarray, gap: int, shortest: int) -> tuple[np.ndarray, np.ndarray]:
    """Hold out up to 20 spans of the whole recording, each with a gap on both sides.

    ``shortest`` is the least useful length of a span.
    """
    samples = indices(bounds)
    n_samples = len(samples)
    length = min(n_samples, max(n_samples // 20, 20 * gap, 20 * shortest))
    train, test = hold_out(tile(np.array([[0, n_samples]]), length), gap)
    train[1:, 0] += gap
    masks = np.zeros((2, bounds[-1, 1]), bool)
    masks[0, samples[indices(train)]] = masks[1, samples[indices(test)]] = True
    return from_mask(masks[0], bounds[:, 0]), from_mask(masks[1], bounds[:, 0])


def autocorrelation(stretches: Stretches, n_dims: int = 8) -> np.ndarray:
    """Estimate the autocorrelations of the leading dimensions, shape (n_lags, n_dims)."""
    width = int(min(np.median(lengths(stretches.bounds)), 4096))
    windows = tile(stretches.bounds, width)
    starts = windows[lengths(windows) >= width, 0]
    x = stretches.data[
        starts[:: 1 + len(starts) * width // 2**16, None] + np.arange(width), :n_dims
    ]
    power = (np.abs(fft.rfft(x - x.mean(axis=(0, 1)), 2 * width, axis=1)) ** 2).mean(axis=0)
    covariance = fft.irfft(power, axis=0)[:width]
    return covariance / np.maximum(covariance[0], 1e-30)


def memory(stretches: Stretches) -> int:
    """Estimate how many samples it takes for the signal, and its envelope, to be forgotten."""
    strength = (autocorrelation(stretches) ** 2).mean(axis=1)
    # A rhythm passes through zero long before it is forgotten, so look as far again ahead.
    total, lag = np.cumsum(strength), np.arange(1, (len(strength) + 1) // 2)
    forgotten = (total[2 * lag] - total[lag - 1]) / (lag + 1) < 0.02
    return int(lag[forgotten.argmax()]) if forgotten.any() else max(1, len(lag))


def spread(index: np.ndarray, most: int) -> np.ndarray:
    """Keep at most ``most`` of ``index``, evenly spread."""
    return index if len(index) <= most else index[np.linspace(0, len(index) - 1, most).astype(int)]
