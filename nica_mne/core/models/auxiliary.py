"""Sources whose mean and scale depend on an observed auxiliary variable."""

from dataclasses import replace

import numpy as np
import torch
from sklearn.tree import DecisionTreeRegressor
from torch import Tensor
from torch.nn.functional import softplus

from nica_mne.core.models.base import Head, gaussianise
from nica_mne.core.models.segments import (
    Classifier,
    SegmentScales,
    segment_means,
    separate_by_variance,
)
from nica_mne.core.models.time_frequency import TimeFrequencyScales
from nica_mne.core.networks.demixers import Demixer, parameter
from nica_mne.core.stretches import (
    Stretches,
    from_lengths,
    from_mask,
    hold_out,
    indices,
    lengths,
    memory,
    spread,
)

_MOST_CELLS, _LEAST_CELL = 64, 40
_TREE_SAMPLES = 60_000


class Conditioned(SegmentScales):
    """Each source has its own mean and scale in each cell of the auxiliary variable's range.

    The samples are sorted by person and cell, training part first, and a cell then takes the
    place of a segment.
    """

    structure = "dependence on the auxiliary variable"
    unit = "values of aux"
    has_means = True

    def __init__(
        self, stretches: Stretches, aux: np.ndarray, spectra: TimeFrequencyScales | None = None
    ) -> None:
        """Take classes, shape (n_samples,), or continuous values, shape (n_samples, n_values).

        The bands of ``spectra``, a model of the same data, help the final linear form.
        """
        self.gap, self._spectra = memory(stretches), spectra
        steps = np.flatnonzero(np.diff(aux, axis=0).reshape(len(aux) - 1, -1).any(axis=1)) + 1
        blocks = from_mask(np.ones(len(aux), bool), np.r_[stretches.bounds[:, 0], steps])
        if np.average(lengths(blocks) < 10, weights=lengths(blocks)) > 0.5:
            # A value that changes all the time has no blocks of its own to hold the ends of. These
            # are uneven, or one that recurs with each epoch would be held out always or never.
            usual = min(max(10 * self.gap, len(aux) // 2000, 10), max(4, len(aux) // 8))
            sizes = np.random.default_rng(0).integers(usual // 2, 2 * usual, 2 * len(aux) // usual)
            blocks = from_mask(np.ones(len(aux), bool), np.cumsum(sizes))
        train, test = (indices(part) for part in hold_out(blocks, self.gap))
        own = aux if aux.ndim == 1 else _find_cells(aux, stretches.data, train)
        keys = stretches.people_at(np.arange(len(aux))) * (own.max() + 1) + own
        names, keys = np.unique(keys, return_inverse=True)
        sizes = np.array([np.bincount(keys[part], minlength=len(names)) for part in (train, test)])
        usable = (sizes[0] > 1) & (sizes[1] > 0)
        people = names[usable] // (own.max() + 1)
        if len(people) <= len(set(people)):
            raise ValueError(
                "aux must take at least two values in a person's usable samples, each for "
                "several samples in a row or in many places."
            )
        order = np.r_[train, test]
        order = order[usable[keys[order]]]
        self._times = order = order[np.argsort(keys[order], kind="stable")]
        cells = from_lengths(sizes.sum(axis=0)[usable])
        self.stretches = replace(stretches, data=stretches.data[order], bounds=cells, people=people)
        split = cells[:, 0] + sizes[0, usable]
        self._divide(cells, np.c_[cells[:, 0], split], np.c_[split, cells[:, 1]])

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        filters = super().fit_filters(data, filters, rng, final)
        if not final or self._spectra is None:
            return filters
        # Aux has chosen the subspace. A few classes leave much inside it open, which bands settle.
        others = self._spectra.band_covariances(filters)
        sources, start = Demixer(filters)(data), np.eye(len(filters))
        return (
            separate_by_variance(sources, self.segments, len(start), self.gap, start, True, others)
            @ filters
        )

    def _time_order(self, index: np.ndarray) -> np.ndarray:
        return np.argsort(self._times[index])

    def contrast(self, sources: np.ndarray, n_restarts: int) -> Head:
        return Pairing(self, sources, n_restarts)


class Timed(SegmentScales):
    """Time as the auxiliary variable: its cells are segments."""

    def contrast(self, sources: np.ndarray, n_restarts: int) -> Head:
        return Pairing(self, sources, n_restarts)


class TimedBands(TimeFrequencyScales, Timed):
    """Time as the auxiliary variable, with a scale for each band of each segment."""


class Unconditional(SegmentScales):
    """A standard normal prior, which identifies nothing. Segments only lay out the batches."""

    screened = False

    def initial_filters(self, data: np.ndarray, n_components: int) -> np.ndarray:
        return np.eye(n_components, data.shape[1])

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        return filters

    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return _StandardNormal()

    def obstacle(self, n_components: int) -> str | None:
        return None


class Pairing(Classifier):
    """Logistic regression of samples with their own cell against samples with a shuffled one.

    The logit is a sum over components. The shuffled term is averaged over all cells, not drawn.
    """

    def __init__(self, model: SegmentScales, sources: np.ndarray, n_restarts: int) -> None:
        super().__init__(model, sources, n_restarts)
        self.slopes = None
        if model.has_means:
            slopes = segment_means(sources, model.train) / segment_means(sources**2, model.train)
            self.slopes = parameter(np.tile(slopes, (n_restarts, 1, 1)))
        # The part of each component's term that is the same in every cell.
        self.shared = parameter(np.tile([[0.5], [1.0], [0.0]], (n_restarts, 1, sources.shape[1])))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        logits, labels, rows = self.logits(sources, index)
        x = sources.flatten(2).mT.unflatten(1, (len(rows), -1))
        if self.slopes is not None:
            logits = logits + x @ self.slopes[:, self.rivals[rows]].mT
        a, b, c = self.shared[:, :, None, None].unbind(1)
        logits = logits + (a * x.abs() + b * x.abs().log1p() + c * x).sum(dim=-1, keepdim=True)
        n_cells = (self.absent[rows] == 0).sum(dim=1)[:, None]
        shuffled = (softplus(logits).sum(dim=-1) / n_cells).mean(dim=(1, 2))
        return shuffled + softplus(-logits.flatten(1, 2).gather(2, labels)).mean(dim=(1, 2))


class _StandardNormal(Head):
    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        return torch.square(sources).mean(dim=(2, 3)).sum(dim=1) / 2


def _find_cells(aux: np.ndarray, data: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Divide continuous values where the data's means and powers change most.

    A regression tree needs no common scale for the columns, and ignores those that tell nothing.
    """
    index = spread(train, _TREE_SAMPLES)
    x = gaussianise(data[index, :32])
    tree = DecisionTreeRegressor(
        max_leaf_nodes=_MOST_CELLS,
        min_samples_leaf=min(
            max(_LEAST_CELL, len(index) // (3 * _MOST_CELLS)), -(-len(index) // 4)
        ),
        random_state=0,
    )
    # The tree works in float32, and takes differences under 1e-7 for ties.
    scaled = (aux - np.median(aux[index], axis=0)) / np.maximum(aux.std(axis=0), 1e-300)
    return tree.fit(scaled[index], np.hstack([x, x * x])).apply(scaled)
