"""Windows of signals that never leave their stretch. A *frame* is what one window becomes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from nica_mne.core.records import record
from nica_mne.core.stretches import Stretches, from_lengths, indices, lengths

_CHUNK_VALUES = 2**20


class Features(Protocol):
    """What is taken from each window."""

    @property
    def offsets(self) -> np.ndarray:
        """The samples that are read, counted from the window's first."""

    @property
    def step(self) -> int:
        """The number of samples from one window to the next."""

    @property
    def overlap(self) -> float:
        """How many frames in a row hold about as much evidence as one independent frame."""

    def firsts(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For stretches of these sizes, give the first window's start and the number of windows."""

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """Take (n_windows, n_offsets, n_signals) to (n_windows, n_kinds, n_signals)."""


def frames_apart(features: Features) -> int:
    """Count the frames from one window to the first that shares no sample with it."""
    return -(-(int(features.offsets[-1]) + 1) // features.step)


def every(frames: Stretches, stride: int) -> Stretches:
    """Keep the first of each ``stride`` frames in every stretch."""
    if stride == 1:
        return frames
    counts = -(-lengths(frames.bounds) // stride)
    rows = np.repeat(frames.bounds[:, 0], counts) + stride * indices(np.c_[0 * counts, counts])
    rate = frames.sfreq and frames.sfreq / stride
    return Stretches(frames.data[rows], from_lengths(counts), frames.people, rate)


class Frames(NamedTuple):
    """Where the windows of some stretches lie.

    Attributes
    ----------
    starts : ndarray, shape (n_frames,)
        Each window's first sample.
    limits : ndarray, shape (n_frames, 2)
        The bounds of its stretch.
    bounds : ndarray, shape (n_stretches, 2)
        The stretches, counted in frames.
    """

    starts: np.ndarray
    limits: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, features: Features, bounds: np.ndarray) -> "Frames":
        """Lay windows over stretches."""
        first, counts = features.firsts(lengths(bounds))
        number = indices(np.column_stack([np.zeros_like(counts), counts]))
        starts = np.repeat(bounds[:, 0] + first, counts) + features.step * number
        return cls(starts, np.repeat(bounds, counts, axis=0), from_lengths(counts))

    def read(
        self,
        features: Features,
        signals: np.ndarray,
        chosen: np.ndarray | None = None,
        mixing: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        """Yield the features of all frames, or the ``chosen``, shape (n, n_kinds, n_signals).

        Where a window would pass the end of its stretch, the stretch is mirrored. The signals
        are first multiplied by any ``mixing``.
        """
        chosen = np.arange(len(self.starts)) if chosen is None else chosen
        offsets = features.offsets
        size = max(1, _CHUNK_VALUES // (len(offsets) * signals.shape[1]))
        for part in np.array_split(chosen, -(-len(chosen) // size)):
            samples, (low, high) = self.starts[part, None] + offsets, self.limits[part].T
            out = (samples[:, 0] < low) | (samples[:, -1] >= high)
            low, period = low[out, None], np.maximum(1, 2 * (high - low - 1))[out, None]
            phase = (samples[out] - low) % period
            samples[out] = low + np.minimum(phase, period - phase)
            windows = signals[samples]
            if mixing is not None:
                windows = np.tensordot(windows, mixing, 1)
            yield features(windows)


@record
@dataclass(frozen=True, eq=False)
class FittedEmbedding:
    """The map from signals to the frames that a demixer takes.

    Attributes
    ----------
    features : Features
    weights : ndarray, shape (n_kinds * n_signals, n_outputs)
        From a window's features, less the person's mean, to a frame.
    peaks : ndarray of int, shape (n_components,)
        The band or delay at which each component's map is strongest.
    filters : ndarray, shape (n_dims, n_outputs) | None
        Where each person's frames are aligned, what follows that step; ``weights`` lead up to it.
    """

    features: Features
    weights: np.ndarray
    peaks: np.ndarray
    filters: np.ndarray | None = None

    @property
    def length(self) -> int:
        """The number of samples that a window covers."""
        return int(self.features.offsets[-1]) + 1

    def aligned(self, aligner: np.ndarray | None) -> "FittedEmbedding":
        """Give one person's embedding, in which ``weights`` lead all the way."""
        if self.filters is None:
            return self
        return replace(self, weights=self.weights @ aligner @ self.filters, filters=None)

    def then(self, matrix: np.ndarray) -> "FittedEmbedding":
        """Multiply the outputs by a matrix."""
        if self.filters is None:
            return replace(self, weights=self.weights @ matrix)
        return replace(self, filters=self.filters @ matrix)

    def frames(
        self, signals: np.ndarray, bounds: np.ndarray, mean: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the frames of these stretches, shape (n_frames, n_outputs), and their bounds."""
        frames, weights = Frames.of(self.features, bounds), self.weights.astype(signals.dtype)
        outputs, filled = np.empty((len(frames.starts), weights.shape[1]), signals.dtype), 0
        for values in frames.read(self.features, signals):
            outputs[filled : filled + len(values)] = values.reshape(len(values), -1) @ weights
            filled += len(values)
        outputs -= (mean @ self.weights).astype(signals.dtype)
        return outputs, frames.bounds

    def nearest(self, bounds: np.ndarray) -> np.ndarray:
        """Give, for each sample in ``bounds``, the frame of its stretch that is centred nearest."""
        sizes, step = lengths(bounds), self.features.step
        first, counts = self.features.firsts(sizes)
        position = indices(np.column_stack([-first, sizes - first]))
        number = (2 * position - (self.length - 1) + step) // (2 * step)
        number = number.clip(0, np.repeat(counts - 1, sizes))
        return number + np.repeat(np.cumsum(counts) - counts, sizes)
