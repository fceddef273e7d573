"""Sources whose scale changes from one segment of time to the next."""

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.compiled import kernel
from nica_mne.core.diagonalise import changing_directions, diagonalise, segment_covariances
from nica_mne.core.evidence import chunk_means, stands_out, unit_rows
from nica_mne.core.models.base import (
    SCORED_SAMPLES,
    Head,
    SourceModel,
    classification_gains,
    gaussianise,
    least_regimes,
)
from nica_mne.core.models.marginal import Marginal
from nica_mne.core.models.noise import Targets, given_regimes
from nica_mne.core.networks.demixers import parameter
from nica_mne.core.stretches import Stretches, hold_out, indices, lengths, memory, spread, tile
from nica_mne.core.surrogates import randomise_phases

SHORTEST_SEGMENT = 4
_GROUP = 16
# No classifier faces more segments than this, so cost is linear in the length of the data.
_MOST_CLASSES = 256
_MOST_COVARIANCE_VALUES = 2**26


class SegmentScales(SourceModel):
    """Each source is a generalised Gaussian with its own scale in each segment.

    The end of every segment is held out, after a gap.
    """

    structure = "changes of variance that differ between components"
    unit = "segments"
    has_means = False
    """Whether the sources' means differ between segments too."""

    def __init__(self, stretches: Stretches, length: int) -> None:
        super().__init__(stretches)
        self.length = length
        segments = tile(stretches.bounds, length)
        self._divide(segments, *hold_out(segments, self.gap))

    def _divide(self, segments: np.ndarray, train: np.ndarray, test: np.ndarray) -> None:
        self.segments, self.train, self.test = segments, train, test
        # Segments compete only with those of the same person, or who it is would give them away.
        people = self.stretches.people_at(self.segments[:, 0])
        self.contests = [
            contest
            for own in np.split(np.arange(len(people)), np.flatnonzero(np.diff(people)) + 1)
            for contest in np.array_split(own, -(-len(own) // _MOST_CLASSES))
        ]

    @property
    def ceiling(self) -> float:
        return float(np.log(max(map(len, self.contests))))

    def initial_filters(self, data: np.ndarray, n_components: int) -> np.ndarray:
        return self._separate(data, self.train, n_components, None)

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        return self._separate(data, self.segments if final else self.train, len(filters), filters)

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        parts = self.test if held_out else self.train
        shape = (size // _GROUP, _GROUP)
        start, stop = parts[rng.integers(len(parts), size=shape[0])].T[..., None]
        return start + (rng.random(shape) * (stop - start)).astype(int)

    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return Marginal(sources.shape[1], n_restarts, self.has_means)

    def contrast(self, sources: np.ndarray, n_restarts: int) -> Head:
        return Classifier(self, sources, n_restarts)

    def gains(self, sources: np.ndarray) -> np.ndarray:
        index = spread(indices(self.test), SCORED_SAMPLES)
        labels = np.searchsorted(self.test[:, 1], index, side="right")
        edges = np.searchsorted(labels, [contest[0] for contest in self.contests[1:]])
        # Ranks make the score blind to how a demixer reshapes each component on its own.
        values = gaussianise(sources)
        means: np.ndarray = np.zeros((len(self.segments), 1))
        features = [values[index] ** 2, np.ones(len(index))]
        if self.has_means:
            means, features = self._trusted_means(values), [*features, values[index]]
            values -= np.repeat(means, lengths(self.segments), axis=0)
        variances = self._trusted_means(np.square(values, out=values))
        columns = [1 / variances, (np.log(variances) + means**2 / variances).sum(axis=1)]
        columns += [-2 * means / variances] * self.has_means
        weights = torch.tensor(np.column_stack(columns) / -2)
        parts = zip(
            self.contests,
            torch.tensor(np.column_stack(features)).float().tensor_split(edges.tolist()),
            np.split(labels, edges),
            strict=True,
        )
        return classification_gains(
            [(x, weights[own].T.float(), torch.tensor(y - own[0])) for own, x, y in parts]
        )[self._time_order(index)]

    def tells_apart(self, sources: np.ndarray, rng: np.random.Generator) -> bool:
        # Rhythms carry a little of their power across the gap, and so do their surrogates.
        nulls = [self._own_changes(randomise_phases(sources, own)) for own in rng.spawn(3)]
        real = self._own_changes(sources)
        return stands_out(real) and stands_out(real - np.mean(nulls, axis=0), 3e-3)

    def denoised(self, outputs: np.ndarray) -> Targets | None:
        if self.has_means or self.context is not None:
            return None
        train, test = (spread(parts, _MOST_CLASSES) for parts in (self.train, self.test))
        labels = [np.repeat(np.arange(len(parts)), lengths(parts)) for parts in (train, test)]
        return given_regimes(outputs, (indices(train), indices(test)), labels)

    def obstacle(self, n_components: int) -> str | None:
        if len(self.segments) > n_components:
            return None
        return (
            f"a nonlinear mixing of {n_components} components needs at least "
            f"{n_components + 1} {self.unit}, and there are {len(self.segments)}"
        )

    def _separate(
        self, data: np.ndarray, parts: np.ndarray, n_components: int, start: np.ndarray | None
    ) -> np.ndarray:
        return separate_by_variance(data, parts, n_components, self.gap, start, self.has_means)

    def _trusted_means(self, values: np.ndarray) -> np.ndarray:
        """Average over each training part, trusting differences as far as they outlast the gap."""
        known, later = segment_means(values, self.train), segment_means(values, self.test)
        level = known.mean(axis=0)
        return level + trusted_share(known - level, later - level) * (known - level)

    def _own_changes(self, sources: np.ndarray) -> np.ndarray:
        """Multiply each component's held-out share of the power by what its training part says."""
        centred = sources - sources.mean(axis=0)
        values = centred / (np.sqrt(np.mean(centred**2, axis=0)) + 1e-20)
        values = unit_rows(values) if values.shape[1] > 1 else gaussianise(values)
        # Magnitudes, not squares, so that a brief burst in one part does not outweigh the rest.
        features = np.hstack([np.abs(values), *[values] * self.has_means])
        index = spread(indices(self.test), 4 * SCORED_SAMPLES)
        labels = np.searchsorted(self.test[:, 1], index, side="right")
        known, new = segment_means(features, self.train)[labels], features[index]
        people = self.stretches.people_at(index)
        for own in np.split(np.arange(len(index)), np.flatnonzero(np.diff(people)) + 1):
            known[own] -= known[own].mean(axis=0)
            new[own] -= new[own].mean(axis=0)
        return chunk_means((known * new)[self._time_order(index)])

    def _time_order(self, index: np.ndarray) -> np.ndarray:
        """Give the order that puts these sorted sample numbers in time order."""
        return np.arange(len(index))


def trusted_share(known: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Give the share of the deviations ``known``, along the first axis, that ``later`` repeats."""
    return np.clip((known * later).sum(axis=0) / ((known**2).sum(axis=0) + 1e-12), 0, 1)


def plan_segments(
    stretches: Stretches,
    duration: float | None,
    n_components: int,
    fixed: bool,
    kind: type[SegmentScales] = SegmentScales,
    at_least: float = 0,
) -> tuple[SegmentScales, int]:
    """Cut the data into segments; give the model and the number of components it supports.

    Unless that number is ``fixed``, too few segments lower it. The default length is 1 s or,
    without a rate, some 40 times the signals' memory, or ``at_least`` samples if that is more;
    less where the data are short.
    """
    sizes = lengths(stretches.bounds)
    if duration is None:
        usual = max(stretches.sfreq or 40 * max(5, memory(stretches)), at_least)
        length = round(min(usual, np.median(sizes), sizes.sum() // (2 * n_components + 2)))
        length = max(length, SHORTEST_SEGMENT)
    else:
        length = stretches.to_samples("segment_length", duration, SHORTEST_SEGMENT)
    if length > sizes.max():
        raise ValueError(
            f"The data are too short for segments of {stretches.describe(length)}: the longest "
            f"unbroken stretch is {stretches.describe(sizes.max())}. Lower segment_length, or "
            f"give at least {stretches.describe(_least_segments(n_components) * length)} in "
            "longer stretches."
        )
    n_segments = len(tile(stretches.bounds, length))
    n_components = n_components if fixed else max(1, min(n_components, n_segments - 1))
    if n_segments < (least := _least_segments(n_components)):
        raise ValueError(
            f"The data are too short: {n_components} component(s) need at least {least} segments, "
            f"which is {stretches.describe(least * length)}, and there are {n_segments} of "
            f"{stretches.describe(length)}. Lower segment_length or n_components."
        )
    return kind(stretches, length), n_components


def _least_segments(n_components: int) -> int:
    """Give the fewest segments for a linear fit; a nonlinear one takes about twice as many."""
    return max(least_regimes(n_components), (n_components + 1) // 2 + 1)


def separate_by_variance(
    data: np.ndarray,
    segments: np.ndarray,
    n_components: int,
    gap: int,
    start: np.ndarray | None = None,
    centre: bool = False,
    others: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Find the filters of white data whose variances change most between segments.

    With ``centre`` each segment has its own mean, and means that differ count as well.
    ``others`` are more covariances to diagonalise, and their sizes; together they count as much.
    """
    n_dims = data.shape[1]
    searched = min(n_dims, 2 * n_components + 24)
    # The initial filters can do with fewer segments.
    segments = spread(
        segments, _MOST_COVARIANCE_VALUES // (4 if start is None else 1) // searched**2
    )
    basis = np.eye(n_dims)
    if start is None or searched < n_dims:
        basis = changing_directions(data, segments[lengths(segments) > 1], searched)
    if start is None:
        start = basis[:n_components]
    elif searched < n_dims:
        basis = np.linalg.qr(np.vstack([start, basis]).T)[0].T[:searched]
    covariances, sizes, total = segment_covariances(data, segments, basis), lengths(segments), None
    shrinkage = variance_floor(searched, sizes.mean() / np.sqrt(gap))
    if centre:
        total, means = np.average(covariances, 0, sizes), segment_means(data, segments) @ basis.T
        covariances -= means[:, :, None] * means[:, None]
        # Means alone leave a rotation free; that the sources are uncorrelated overall settles it.
        covariances, sizes = np.vstack([covariances, [total]]), np.r_[sizes, 0.02 * sizes.sum()]
    if others is not None:
        covariances = np.vstack([covariances, basis @ others[0] @ basis.T])
        sizes = np.r_[sizes, others[1] * sizes.sum() / others[1].sum()]
    return diagonalise(covariances, sizes, start @ basis.T, shrinkage, total) @ basis


def segment_means(values: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Average over each part, with one sample's worth of the overall mean."""
    sums, sizes = _sums(values, parts), lengths(parts)[:, None]
    return (sums + sums.sum(axis=0) / sizes.sum() + 1e-12) / (sizes + 1)


@kernel()
def _sums(values: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Add up in float64, for which NumPy would copy all the values."""
    sums = np.zeros((len(parts), values.shape[1]))
    for part, (start, stop) in enumerate(parts):
        for t in range(start, stop):
            for i in range(values.shape[1]):
                sums[part, i] += values[t, i]
    return sums


def variance_floor(n_dims: int, n_samples: float) -> float:
    """Choose the shrinkage for covariances of about ``n_samples`` independent samples.

    With few samples for their dimensions, a filter could silence one segment by chance.
    """
    return max(1e-4, 0.2 * n_dims / (n_dims + n_samples))


class Classifier(Head):
    """Multinomial logistic regression of the segment on the sources' magnitudes."""

    rivals: Tensor
    absent: Tensor
    stops: Tensor
    contest: Tensor

    def __init__(self, model: SegmentScales, sources: np.ndarray, n_restarts: int) -> None:
        super().__init__()
        scales = segment_means(np.abs(sources), model.train)
        # Each row: the logarithms of a segment's weights, then its free bias.
        table = np.column_stack([-np.log(scales), np.zeros(len(scales))])
        self.table = parameter(np.tile(table, (n_restarts, 1, 1)))
        sizes = np.array([len(contest) for contest in model.contests])
        place = np.arange(sizes.max())
        rivals = (np.cumsum(sizes) - sizes)[:, None] + np.minimum(place, sizes[:, None] - 1)
        self.register_buffer("rivals", torch.tensor(rivals))
        self.register_buffer("absent", torch.tensor(-1e4 * (place >= sizes[:, None])).float())
        self.register_buffer("stops", torch.tensor(model.segments[:, 1].copy()))
        self.register_buffer("contest", torch.tensor(np.repeat(np.arange(len(sizes)), sizes)))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        logits, labels, _ = self.logits(sources, index)
        return -logits.flatten(1, 2).log_softmax(dim=-1).gather(2, labels).mean(dim=(1, 2))

    def logits(self, sources: Tensor, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Give the rivals' logits, each sample's own place among them, and their contests."""
        segment = torch.searchsorted(self.stops, index[:, 0].contiguous(), right=True)
        contest = self.contest[segment]
        # With one contest all groups share their rivals, which saves a copy for each.
        rows = contest if len(self.rivals) > 1 else contest[:1]
        table = self.table[:, self.rivals[rows]]
        bias = table.sum(dim=-1) + self.absent[rows]
        size = sources.abs().flatten(2).mT.unflatten(1, (len(rows), -1))
        logits = bias[:, :, None] - size @ table[..., :-1].exp().mT
        labels = (segment - self.rivals[contest, 0]).repeat_interleave(index.shape[1])
        return logits, labels.expand(len(logits), -1)[..., None], rows
