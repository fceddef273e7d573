"""The search for hidden states and their linear demixer, from several starts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nica_mne.core.diagonalise import diagonalise
from nica_mne.core.inference.gaussian_hmm import (
    Counts,
    Emissions,
    Steps,
    expect_maximise,
)
from nica_mne.core.inference.hmm import Posterior
from nica_mne.core.inference.starts import agreement, consensus
from nica_mne.core.models.segments import variance_floor
from nica_mne.core.stretches import from_lengths, indices, lengths, spread, tile
from nica_mne.core.threads import in_threads

_ALTERNATIONS, _STILL, _SETTLED = 4, 0.01, 0.97
_HEDGES = (0.001, 0.03, 0.2, 0.5, 0.9)


class Part(NamedTuple):
    """Some of the samples, their stretches in the data, and each one's weight as evidence."""

    samples: np.ndarray
    bounds: np.ndarray
    weight: float

    @classmethod
    def of(cls, bounds: np.ndarray, most: int, weight: float) -> "Part":
        if lengths(bounds).sum() > most:
            bounds = tile(bounds, int(min(2000, np.median(lengths(bounds)))))
            bounds = spread(bounds, int(most / lengths(bounds).mean()))
        return cls(indices(bounds), bounds, weight)

    def steps(self, sources: np.ndarray, size: int = 1) -> Steps:
        return Steps.of(sources, self.bounds, size, self.weight)

    def taken_out(self) -> "Part":
        """Give the same part, for data that hold its samples alone."""
        return Part(np.arange(len(self.samples)), from_lengths(lengths(self.bounds)), self.weight)


class Start(NamedTuple):
    """Where one start ended. ``states`` holds each step's state probabilities."""

    merit: float
    filters: np.ndarray
    counts: Counts
    states: np.ndarray


def step_for(n_samples: int, n_states: int, usual: int) -> int:
    """Shorten the ``usual`` step where it would leave too few for each state."""
    return int(np.clip(n_samples // (8 * n_states), 1, usual))


def best_start(
    x: np.ndarray, first: Steps, seeds: Sequence[Counts], gap: int
) -> tuple[Start, float | None]:
    """Fit states and a square demixer from each seed; give the best, and the others' agreement.

    ``first`` holds the samples ``x`` in steps. Where the starts differ, their consensus is one
    more start: each errs in its own way, and the mean less than any.
    """
    sizes = np.add.reduceat(first.moments[:, 0].astype(int), first.bounds[:, 0])
    bounds = from_lengths(sizes)

    def run(counts: Counts) -> Start:
        filters, (counts, posterior) = np.eye(x.shape[1]), expect_maximise(first, counts, 10)
        if counts.emissions == "both":
            # Under a curved mixing, the likeliest states split one cluster and join two others.
            return Start(hedged_gains(posterior).mean(), filters, counts, posterior.states)
        for _ in range(_ALTERNATIONS):
            states = first.by_sample(posterior.states)
            filters = filters_given(x, states, filters, counts.emissions, gap)
            steps = Steps.of(x @ filters.T.astype(np.float32), bounds, first.size, first.weight)
            counts = Counts.of(steps, posterior, counts.emissions)
            before, (counts, posterior) = posterior.states, expect_maximise(steps, counts, 6)
            if np.abs(posterior.states - before).sum() < 2 * _STILL * len(before):
                break
        likelihood = posterior.log_predictive.sum() / len(x) / first.weight
        return Start(likelihood + np.linalg.slogdet(filters)[1], filters, counts, posterior.states)

    starts = in_threads(run, seeds)
    best = max(starts, key=lambda start: start.merit)
    alike = mean_agreement(best.states, [start.states for start in starts if start is not best])
    if (alike or 1) < _SETTLED:
        states = consensus([start.states for start in starts], best.states)
        joint = run(replace(best.counts, moments=states.T @ first.moments))
        best = max(best, joint, key=lambda start: start.merit)
    return best, alike


def mean_agreement(kept: np.ndarray, others: Sequence[np.ndarray]) -> float | None:
    """Average how far other fits' states agree with those kept; None if there are none."""
    return float(np.mean([agreement(kept, other) for other in others])) if others else None


def filters_given(
    x: np.ndarray, states: np.ndarray, start: np.ndarray, emissions: Emissions, gap: int
) -> np.ndarray:
    """Maximise the expected likelihood over linear filters. ``gap`` is the signals' memory."""
    covariances, sizes = [], states.sum(axis=0) + 1e-6
    for weights in np.ascontiguousarray(states.T, np.float32):
        # Leaving out unlikely samples makes this about one pass over the data in all.
        likely = np.flatnonzero(weights > 0.01)
        rows, weights = x.take(likely, axis=0), weights[likely]
        total = weights.sum() + np.float32(1e-6)
        if emissions != "variance":
            rows = rows - weights @ rows / total
        rows *= np.sqrt(weights / total)[:, None]
        covariances.append(rows.T @ rows + 1e-6 * np.eye(x.shape[1]))
    floor = variance_floor(x.shape[1], sizes.mean() / np.sqrt(gap))
    # Without means, the states' covariances add up to that of all the data.
    overall = None
    if emissions != "variance":
        overall = (x.T @ x).astype(np.float64) / len(x) + 1e-6 * np.eye(x.shape[1])
    return diagonalise(np.array(covariances), sizes, start, floor, overall)


def hedged_gains(posterior: Posterior) -> np.ndarray:
    """Give how much better each sample is predicted with its past than without.

    The prediction is mixed with the one that ignores the past, by the best of a few weights, so
    that outliers cannot hide what the chain does explain.
    """
    ratios = np.exp(posterior.gains)
    return max((np.log(hedge + (1 - hedge) * ratios) for hedge in _HEDGES), key=np.mean)
