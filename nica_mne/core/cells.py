"""Signals as cosine coefficients, grouped in cells of time and frequency.

A *cell* is one band in one part of the time. Each part is transformed on its own, so no window
crosses a gap. Frequencies are in cycles a sample, from 0 to 0.5.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from nica_mne.core.compiled import kernel
from nica_mne.core.stretches import from_lengths, lengths

_CHUNK_VALUES = 2**18


@dataclass(frozen=True)
class Cells:
    """Coefficients in order of part, and then of frequency.

    Attributes
    ----------
    values : ndarray, shape (n_coefficients, n_dims)
        Each band of each person has a mean power of 1.
    counts : ndarray, shape (n_parts, n_bands)
        The number of coefficients in each cell, which may be 0.
    people : ndarray, shape (n_parts,)
        The person whom each part comes from, in order and numbered from 0 without a break.
    """

    values: np.ndarray
    counts: np.ndarray
    people: np.ndarray

    @classmethod
    def of(
        cls, data: np.ndarray, parts: np.ndarray, people: np.ndarray, edges: np.ndarray
    ) -> "Cells":
        """Transform these ``[start, stop)`` parts of the data, and keep the bands in ``edges``."""
        distinct, kinds = np.unique(lengths(parts), return_inverse=True)
        sizes = [fft.prev_fast_len(int(size), real=True) for size in distinct]
        limits = np.array([band_limits(size, edges) for size in sizes])
        counts = np.diff(limits)[kinds]
        rows = from_lengths(counts.sum(axis=1))
        values = np.empty((rows[-1, 1], data.shape[1]), np.float32)
        for kind, (size, (low, *_, high)) in enumerate(zip(sizes, limits, strict=True)):
            own = np.flatnonzero(kinds == kind)
            step = max(1, _CHUNK_VALUES // (size * data.shape[1]))
            for chunk in np.split(own, np.arange(step, len(own), step)):
                windows = data[parts[chunk, :1] + np.arange(size)]
                windows = fft.dct(windows, axis=1, norm="ortho", overwrite_x=True)
                values[rows[chunk, :1] + np.arange(high - low)] = windows[:, low:high]
        cells = cls(values, counts, np.unique(people, return_inverse=True)[1])
        level = cells.band_means(cells.powers(values).mean(axis=2, keepdims=True))
        cells.scale(
            values, np.broadcast_to((level + 1e-20) ** -0.5, (*counts.shape, data.shape[1]))
        )
        return cells

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each cell's rows of ``values``, shape (n_parts * n_bands, 2)."""
        return from_lengths(self.counts.ravel())

    @cached_property
    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Each coefficient's part and band."""
        cell = np.repeat(np.arange(self.counts.size), self.counts.ravel())
        return np.divmod(cell, self.counts.shape[1])

    @cached_property
    def shares(self) -> np.ndarray:
        """Each cell's share of its person's coefficients in its band, with a last axis of 1."""
        return (self.counts / np.maximum(self.band_sums(self.counts), 1))[..., None].astype("f4")

    def powers(self, values: np.ndarray) -> np.ndarray:
        """Give each cell's mean square of ``values``, shape (n_parts, n_bands, n_columns)."""
        return _mean_squares(values, self.bounds).reshape(*self.counts.shape, -1)

    def scale(self, values: np.ndarray, factors: np.ndarray) -> None:
        """Multiply ``values`` in place by ``factors``, which are shaped like their `powers`."""
        _scale(values, self.bounds, np.array(factors, np.float32).reshape(len(self.bounds), -1))

    def band_sums(self, table: np.ndarray) -> np.ndarray:
        """Give each cell the sum of ``table`` over its person's cells in its band."""
        firsts = np.flatnonzero(np.diff(self.people, prepend=-1))
        sums = np.array([own.sum(axis=0) for own in np.split(table, firsts[1:])])
        return np.broadcast_to(sums, table.shape) if len(sums) == 1 else sums[self.people]

    def band_means(self, table: np.ndarray) -> np.ndarray:
        """Give each cell the mean of ``table`` over its person's coefficients in its band."""
        return self.band_sums(table * self.shares)

    def band_covariances(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the covariance in each band of each person, where there is one, and their sizes."""
        groups = self.people[self.labels[0]] * self.counts.shape[1] + self.labels[1]
        sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
        parts = (self.values[order[start:stop]] for start, stop in from_lengths(sizes[sizes > 0]))
        return np.array([x.T @ x / len(x) for x in parts], float), sizes[sizes > 0]


def whitener(covariance: np.ndarray) -> np.ndarray:
    """Give a square matrix that whitens; directions that the bands hardly hold stay small."""
    variances, axes = np.linalg.eigh(covariance)
    return axes.T / np.sqrt(np.maximum(variances, 1e-6 * variances[-1] + 1e-12))[:, None]


def frequencies(size: int) -> np.ndarray:
    """Give the middle of the range of frequencies that each of ``size`` coefficients stands for."""
    return (np.arange(size) + 0.5) / (2 * size)


def band_limits(size: int, edges: np.ndarray) -> np.ndarray:
    """Give the first coefficient at or above each edge, in a window of ``size`` samples."""
    return np.searchsorted(frequencies(size), edges)


@kernel(fastmath=True)
def _mean_squares(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    out = np.zeros((len(bounds), values.shape[1]), np.float32)
    for cell in range(len(bounds)):
        start, stop = bounds[cell, 0], bounds[cell, 1]
        total, weight = out[cell], np.float32(1 / max(stop - start, 1))
        for t in range(start, stop):
            row = values[t]
            for i in range(len(row)):
                total[i] += row[i] * row[i] * weight
    return out


@kernel(fastmath=True)
def _scale(values: np.ndarray, bounds: np.ndarray, factors: np.ndarray) -> None:
    for cell in range(len(bounds)):
        factor = factors[cell]
        for t in range(bounds[cell, 0], bounds[cell, 1]):
            row = values[t]
            for i in range(len(row)):
                row[i] *= factor[i]
