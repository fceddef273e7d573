"""Find bursts of artefact so large and so rare that they would take over a fit.

Time is cut into blocks of half a second. A channel's *loud level* is one that many blocks reach,
so whatever recurs, as blinks and heartbeats do, sets that level and cannot exceed it by far.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nica_mne.core.stretches import from_mask, indices, lengths

# How many times its loud level a block must reach: one channel in its amplitude, one channel in
# its steps from sample to sample, or half of the channels in either. A lone blink is large, but
# smooth and local.
_AMPLITUDE, _STEPS, _WIDESPREAD = 20, 6, 3
# A burst goes on through neighbouring blocks that reach this share of a limit.
_TAIL = 0.35
_LEAST_BLOCKS, _LOUD_BLOCKS, _LOUD_SHARES = 16, 16, (0.03, 0.25)
_BASELINE_BLOCKS = 13
_BLINK_HERTZ, _BLINK_SIZE = 5, 150


@dataclass(frozen=True)
class Blocks:
    """Short blocks of one recording.

    Attributes
    ----------
    bounds : ndarray, shape (n_blocks, 2)
    means, spreads, steps : ndarray, shape (n_channels, n_blocks)
        Each channel's mean, and the root mean square about it and of its steps. A block that is
        cut short counts as padded with silence.
    """

    bounds: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, start: int, sfreq: float | None) -> "Blocks":
        """Measure unbroken samples, shape (n_channels, n_times), that begin at ``start``."""
        size, n_times = max(32, round((sfreq or 128) / 2)), x.shape[1]
        whole = n_times - n_times % size
        pieces = [x[:, :whole].reshape(len(x), -1, size), x[:, None, whole:]]
        sums = np.concatenate([_sums(piece) for piece in pieces if piece.size], axis=2)
        edges = start + np.r_[0:n_times:size, n_times]
        spreads, steps = np.sqrt(sums[1:] / size).astype(np.float32)
        return cls(np.column_stack([edges[:-1], edges[1:]]), sums[0].copy(), spreads, steps)

    @classmethod
    def join(cls, parts: Sequence["Blocks"]) -> "Blocks":
        """Lay blocks end to end."""
        means, spreads, steps = (
            np.hstack([getattr(part, name) for part in parts])
            for name in ("means", "spreads", "steps")
        )
        return cls(np.vstack([part.bounds for part in parts]), means, spreads, steps)


def find_bursts(recordings: Sequence[Sequence[Blocks]]) -> list[np.ndarray]:
    """Give the bounds of the blocks that hold a burst in each of one person's recordings.

    Each is judged by itself, as runs differ in amplitude; those too short for that, together.
    """
    counts = [sum(len(part.bounds) for part in parts) for parts in recordings]
    short = [i for i, count in enumerate(counts) if 0 < count < 2 * _LEAST_BLOCKS]
    alone = [[i] for i, count in enumerate(counts) if count >= 2 * _LEAST_BLOCKS]
    found = [np.empty((0, 2), int)] * len(recordings)
    for group in [*alone, short]:
        sizes = [counts[i] for i in group]
        if sum(sizes) >= _LEAST_BLOCKS:
            blocks = Blocks.join([part for i in group for part in recordings[i]])
            marked, owners = _mark(blocks), np.repeat(group, sizes)
            for i in np.unique(owners[marked]):
                found[i] = blocks.bounds[marked & (owners == i)]
    return found


def _sums(x: np.ndarray) -> np.ndarray:
    """Give the mean, and the sums of squares about it and of the steps, along the last axis.

    No array as large as ``x`` is made, which would cost more than the sums.
    """
    total, squares = np.einsum("cbt->cb", x), np.einsum("cbt,cbt->cb", x, x)
    products = np.einsum("cbt,cbt->cb", x[..., 1:], x[..., :-1])
    steps = 2 * (squares - products) - x[..., 0] ** 2 - x[..., -1] ** 2
    mean, rounding = total / x.shape[2], 1e-13 * squares
    return np.array(
        [mean, np.maximum(squares - total * mean, rounding), np.maximum(steps, rounding)]
    )


def _mark(blocks: Blocks) -> np.ndarray:
    # A running median follows drift and the steps at joins, but not a plateau of a few seconds.
    # SciPy's quick filter is for one dimension, so the padded rows are laid end to end.
    half = _BASELINE_BLOCKS // 2
    padded = np.pad(blocks.means, [(0, 0), (half, half)], "reflect")
    baseline = ndimage.median_filter(padded.ravel(), _BASELINE_BLOCKS)
    baseline = baseline.reshape(padded.shape)[:, half:-half]
    share = np.sqrt(lengths(blocks.bounds) / lengths(blocks.bounds).max())
    amplitudes = np.hypot(blocks.spreads, (share * (blocks.means - baseline)).astype(np.float32))
    marked = np.zeros(len(share), bool)
    # A filter rings around a burst and raises the loud level, so look again once it is set aside.
    for _ in range(3):
        size, steps = (_over_loud(x, ~marked) for x in (amplitudes, blocks.steps))
        widespread = np.median(np.maximum(size, steps), axis=0) if len(size) >= 8 else 0 * share
        excess = np.max(
            [size.max(axis=0) / _AMPLITUDE, steps.max(axis=0) / _STEPS, widespread / _WIDESPREAD],
            axis=0,
        )
        tails = np.maximum(size, steps).max(axis=0) > _TAIL * _STEPS
        grown = marked | ndimage.binary_propagation(excess > 1, mask=tails | (excess > _TAIL))
        if np.array_equal(grown, marked) or grown.mean() > 0.5:
            break
        marked = grown
    # In half a second, a wave of f Hz changes by pi f times its amplitude.
    slow = blocks.steps * lengths(blocks.bounds).max() < np.pi * _BLINK_HERTZ * amplitudes
    return marked & ~_blinks(marked, size, slow | (steps < size / 2))


def _blinks(marked: np.ndarray, size: np.ndarray, smooth: np.ndarray) -> np.ndarray:
    """Mark what is too rare to set the loud level, yet is smooth and recurs with the same map."""
    events = from_mask(marked)
    peaks = np.array([start + size[:, start:stop].max(axis=0).argmax() for start, stop in events])
    found = np.zeros(len(marked), bool)
    if len(events) < 2 or len(size) < 2:
        return found
    maps = size[:, peaks]
    second, first = np.sort(maps, axis=0)[-2:]
    like = smooth[maps.argmax(axis=0), peaks] & (first < _BLINK_SIZE) & (second > first / 10)
    maps = maps[:, like] / np.linalg.norm(maps[:, like], axis=0)
    found[indices(events[like][(maps.T @ maps > 0.95).sum(axis=1) > 1])] = True
    return found


def _over_loud(x: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Divide each row by its loud level among the ``used`` blocks; a silent row gives zeros."""
    place = -1 - int(np.clip(_LOUD_BLOCKS, *used.sum() * np.array(_LOUD_SHARES)))
    loud = np.partition(x[:, used], place, axis=1)[:, place, None]
    return x / np.where(loud > 0, loud, np.inf)
