"""Sources whose scale differs between segments of time and between bands of frequency."""

from itertools import pairwise

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from nica_mne.core.bands import spectra_differ
from nica_mne.core.cells import Cells, band_limits
from nica_mne.core.diagonalise import changing_cells, diagonalise, diagonalise_cells
from nica_mne.core.models.base import SCORED_SAMPLES, Head, classification_gains, gaussianise
from nica_mne.core.models.marginal import Marginal
from nica_mne.core.models.segments import SegmentScales, trusted_share
from nica_mne.core.networks.demixers import Demixer, parameter
from nica_mne.core.stretches import Stretches, from_lengths, indices, lengths, spread
from nica_mne.core.surrogates import share_one_spectrum

_SHRINKAGE = 0.004
# The most values that the first guess and the fit take, and the most for which the final fit
# takes a second set of windows.
_FIRST_VALUES, _MOST_VALUES, _OVERLAPPED_VALUES = 2**23, 2**25, 2**22
_ROUGH = 2e-3
# Higher frequencies have most of the coefficients, but mostly muscle and noise: they count less.
_GAMMA_HZ = 32
_LONGEST_WINDOW = 128


class TimeFrequencyScales(SegmentScales):
    """Each source has its own scale in each band of each segment.

    Sources then differ by their spectra as well as by their changes in power, so a steady
    rhythm or heartbeat is identified too. The demixer still acts on the present sample.
    """

    structure = "differences between the components' spectra or changes of variance"
    null = "steady noise of one spectrum"
    edges: np.ndarray

    def __init__(self, stretches: Stretches, length: int, edges: np.ndarray) -> None:
        super().__init__(stretches, length)
        self.edges, self.people = edges, stretches.people_at(self.segments[:, 0])
        corner = max(_GAMMA_HZ / stretches.sfreq, 2 * edges[0]) if stretches.sfreq else 0.5
        self._emphasis = np.minimum(1, 2 * corner / (edges[:-1] + edges[1:])) ** 3
        self.window = int(min(np.median(lengths(self.test)), _LONGEST_WINDOW))
        self._drawn = [parts[lengths(parts) >= self.window] for parts in (self.train, self.test)]
        # Long data are scored on some of the contests, each of which is scored whole.
        most = max(1, round(4 * len(self.contests) * SCORED_SAMPLES / lengths(self.test).sum()))
        self._scored = [self.contests[i] for i in spread(np.arange(len(self.contests)), most)]

    @property
    def ceiling(self) -> float:
        return super().ceiling + float(np.log(len(self.edges) - 1))

    def initial_filters(self, data: np.ndarray, n_components: int) -> np.ndarray:
        cells = self._cells(data, self.train, _FIRST_VALUES)
        basis = changing_cells(cells, n_components)
        cells = Cells(cells.values @ basis.T.astype(np.float32), cells.counts, cells.people)
        # The bands alone give most of the answer, at a fraction of the cost.
        (covariances, sizes), eye = cells.band_covariances(), np.eye(n_components)
        start = diagonalise(covariances + 1e-6 * eye, sizes, eye, _SHRINKAGE)
        return diagonalise_cells(cells, start, _SHRINKAGE, self._emphasis, 10 * _ROUGH) @ basis

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        if not final:
            cells = self._cells(data, self.train, _MOST_VALUES)
            return diagonalise_cells(cells, filters, _SHRINKAGE, self._emphasis, _ROUGH)
        parts = self.segments
        if len(data) * data.shape[1] * 2 * np.ptp(self.edges) <= _OVERLAPPED_VALUES:
            # Where segments happen to begin is arbitrary, so short data are cut in two ways.
            middles, stops = parts.sum(axis=1) // 2, parts[:-1, 1]
            joined = (stops == parts[1:, 0]) & ~np.isin(stops, self.stretches.bounds)
            parts = np.vstack([parts, np.column_stack([middles[:-1], middles[1:]])[joined]])
            parts = parts[np.argsort(parts[:, 0])]
        return diagonalise_cells(
            self._cells(data, parts, _MOST_VALUES), filters, _SHRINKAGE, self._emphasis
        )

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        parts = self._drawn[held_out]
        start, stop = parts[rng.integers(len(parts), size=max(8, size // self.window))].T
        return rng.integers(start, stop - self.window + 1)[:, None] + np.arange(self.window)

    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return _Spectral(sources[self.draw(rng, 2**15)], self.edges, n_restarts)

    def gains(self, sources: np.ndarray) -> np.ndarray:
        """Tell each held-out coefficient's band and then, within its band, its segment."""
        chosen = np.concatenate(self._scored)
        segments = self.segments[chosen]
        # Ranks make the score blind to how a demixer reshapes each component on its own.
        whole = len(chosen) == len(self.segments)
        values = gaussianise(sources if whole else sources[indices(segments)])
        shift = 0 if whole else (from_lengths(lengths(segments)) - segments)[:, :1]
        train, test = self.train[chosen] + shift, self.test[chosen] + shift
        # Short windows blur a spectrum, so its levels are learnt from windows just as short.
        alike = train[:, :1] + np.c_[np.zeros(len(test), int), lengths(test)]
        known, short, new = (
            Cells.of(values, parts, self.people[chosen], self.edges)
            for parts in (train, alike, test)
        )
        if not len(new.values):
            return np.zeros(len(chosen))
        levels = short.band_means(short.powers(short.values)) + 1e-3
        rows = spread(np.arange(len(new.values)), SCORED_SAMPLES)
        part, band = (label[rows] for label in new.labels)
        powers = new.values[rows] ** 2
        contest = np.repeat(np.arange(len(self._scored)), list(map(len, self._scored)))
        firsts = np.searchsorted(contest, np.arange(len(self._scored) + 1))
        changes = _trusted_changes(known, new)
        by_band, by_segment = _Problems(), _Problems()
        for first, last in pairwise(firsts):
            own = (first <= part) & (part < last)
            # A band is as many classes as it is wide, so that chance knows the widths.
            widths = np.bincount(band[own], minlength=levels.shape[1])
            classes = np.repeat(np.arange(len(widths)), -(-32 * widths // max(1, own.sum())))
            by_band.add(own, powers, levels[first, classes], np.searchsorted(classes, band))
            for b in np.flatnonzero(widths):
                variances = levels[first, b] * changes[first:last, b]
                by_segment.add(own & (band == b), powers, variances, part - first)
        return by_band.gains() + by_segment.gains()

    def surrogate(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return share_one_spectrum(sources, rng)

    def gains_over_null(self, sources: np.ndarray) -> np.ndarray:
        # Noise of one spectrum scores next to nothing, whichever sources it is made from.
        return self.gains(sources)

    def tells_apart(self, sources: np.ndarray, rng: np.random.Generator) -> bool:
        differ = spectra_differ(sources, self.test, self.people, self.edges)
        return differ or super().tells_apart(sources, rng)

    def band_covariances(self, filters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the filters' covariance in each band of each person, and the bands' sizes."""
        sources = Demixer(filters)(self.stretches.data)
        return self._cells(sources, self.segments, _MOST_VALUES).band_covariances()

    def _cells(self, data: np.ndarray, parts: np.ndarray, most: int) -> Cells:
        """Transform evenly spread parts, up to about ``most`` values."""
        each = lengths(parts).mean() * 2 * np.ptp(self.edges) * data.shape[1]
        parts = spread(parts, max(int(most / each), 4 * data.shape[1]))
        return Cells.of(data, parts, self.stretches.people_at(parts[:, 0]), self.edges)


def _trusted_changes(known: Cells, new: Cells) -> np.ndarray:
    """Give each cell's variance over its band's, trusted as far as it outlasts the gap."""
    before, after = (
        np.where(cells.counts[..., None], powers / (cells.band_means(powers) + 1e-12) - 1, 0)
        for cells, powers in ((c, c.powers(c.values)) for c in (known, new))
    )
    return 1 + (1 - _SHRINKAGE) * trusted_share(before, after) * before


class _Problems:
    """Classifications of zero-mean Gaussian coefficients by their variances, some rows each."""

    def __init__(self) -> None:
        self._rows: list[np.ndarray] = []
        self._problems: list[tuple[Tensor, Tensor, Tensor]] = []

    def add(
        self, own: np.ndarray, powers: np.ndarray, variances: np.ndarray, labels: np.ndarray
    ) -> None:
        """Add the rows ``own``, whose classes have ``variances`` (n_classes, n_components)."""
        if own.any():
            features = np.column_stack([powers[own], np.ones(own.sum(), np.float32)])
            weights = np.column_stack([1 / variances, np.log(variances).sum(axis=1)]) / -2
            self._rows.append(np.flatnonzero(own))
            self._problems.append(
                (torch.tensor(features), torch.tensor(weights.T).float(), torch.tensor(labels[own]))
            )

    def gains(self) -> np.ndarray:
        """Give every row's gain, in the rows' order."""
        return classification_gains(self._problems)[np.argsort(np.concatenate(self._rows))]


class _Spectral(Head):
    """The likelihood of short windows' cosine coefficients, with each cell's scale integrated out.

    A short window has few coefficients in a band, which say little about its scale. So the loss is
    the mean of two: with a scale for each band of the window, and with one for the whole of it.
    """

    cosines: Tensor

    def __init__(self, windows: np.ndarray, edges: np.ndarray, n_restarts: int) -> None:
        super().__init__()
        _, size, n_components = windows.shape
        cosines = fft.dct(np.eye(size), axis=1, norm="ortho")
        self.register_buffer("cosines", torch.tensor(cosines).float())
        spectra = np.mean((windows.mT @ cosines) ** 2, axis=0)
        spectra = spectra / (spectra.mean(axis=1, keepdims=True) + 1e-20) + 1e-4
        # The logarithm of what flattens each source's mean spectrum.
        self.flatten = parameter(np.tile(-np.log(spectra) / 2, (n_restarts, 1, 1)))
        band = np.searchsorted(band_limits(size, edges), np.arange(size), side="right")
        groups = np.column_stack([band[:, None] == np.unique(band), np.ones(size)])
        self.marginal = Marginal(n_components, n_restarts, groups=groups)

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        flat = sources @ self.cosines * self.flatten.exp()[:, :, None]
        return self.marginal(flat, index) - self.flatten.mean(dim=2).sum(dim=1)
