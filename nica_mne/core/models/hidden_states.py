"""Sources whose distribution is switched by one hidden Markov chain."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.diagonalise import diagonalise
from nica_mne.core.inference.gaussian_hmm import (
    Chain,
    Counts,
    Emissions,
    Steps,
    expect_maximise,
    seed_states,
)
from nica_mne.core.inference.hmm import Posterior
from nica_mne.core.models.base import Head, SourceModel, least_regimes, standard_error, tether
from nica_mne.core.models.segments import separate_by_variance, variance_floor
from nica_mne.core.stretches import (
    Stretches,
    autocorrelation,
    from_lengths,
    hold_out_spans,
    indices,
    inside,
    lengths,
    spread,
    tile,
)

MOST_STATES, MOST_AUTO_STATES = 64, 16
_SAMPLES_PER_STATE = 5
_FITTED_SAMPLES = 200_000
_HEDGES = (0.001, 0.03, 0.2, 0.5, 0.9)


class _Part(NamedTuple):
    """Some of the samples, and their stretches once they are taken out."""

    samples: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, bounds: np.ndarray, most: int) -> "_Part":
        if lengths(bounds).sum() > most:
            bounds = tile(bounds, int(min(2000, np.median(lengths(bounds)))))
            bounds = spread(bounds, int(most / lengths(bounds).mean()))
        return cls(indices(bounds), from_lengths(lengths(bounds)))

    def steps(self, sources: np.ndarray) -> Steps:
        return Steps.of(sources[self.samples], self.bounds)


class HiddenStates(SourceModel):
    """Given the state, sources are independent Gaussians: TCL with labels that are inferred.

    ``n_states=None`` leaves the number to be chosen, on held-out data, by `fit_filters`.
    """

    structure = "persistent states"
    observes = True

    def __init__(self, stretches: Stretches, n_states: int | None, emissions: Emissions) -> None:
        super().__init__(stretches)
        self.n_states, self.emissions = n_states, emissions
        # With means in play, the signals' memory is the states' own and says nothing of a step.
        self.step = int(np.clip(self.gap // 2, 8, 32)) if emissions == "variance" else 8
        train, test = hold_out_spans(stretches.bounds, self.gap, 3 * self.step)
        self.train, self.test = _Part.of(train, _FITTED_SAMPLES), _Part.of(test, _FITTED_SAMPLES)
        self.all = _Part.of(stretches.bounds, 2 * _FITTED_SAMPLES)
        self._windows = tile(train, int(min(5 * self.step, np.median(lengths(train)))))
        # The training part's states under the latest real sources, as a start for the next.
        self.known: Posterior | None = None

    @property
    def ceiling(self) -> float:
        return float(np.log(self.n_states or MOST_AUTO_STATES))

    def initial_filters(self, data: np.ndarray, n_components: int) -> np.ndarray:
        return separate_by_variance(data, self._windows, n_components, self.gap)

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        part = self.all if final else self.train
        x, sources = data[part.samples], data @ filters.T.astype(np.float32)
        self.n_states = self.n_states or self._choose_n_states(sources, rng)
        counts = self.fit_states(self.train.steps(sources), self.known, None if final else rng)[0]
        posterior = counts.chain().infer(part.steps(sources))
        for _ in range(3):
            filters = self._filters_given(x, posterior.states, filters)
            steps = Steps.of(x @ filters.T.astype(np.float32), part.bounds)
            posterior = self.fit_states(steps, posterior, None, rounds=3)[1]
        if not final:
            self.known = posterior
        return filters

    def fit_states(
        self,
        steps: Steps,
        known: Posterior | None,
        rng: np.random.Generator | None,
        rounds: int = 10,
    ) -> tuple[Counts, Posterior]:
        """Fit states, and keep those whose past says most about the present.

        The candidates are the ``known`` states, the same after EM in coarse steps and, given
        ``rng``, fresh ones. By likelihood, states that only model the samples' shape would win.
        """
        n_states = self.n_states or min(MOST_AUTO_STATES // 2, len(steps.moments))
        coarse = self._coarse(steps, n_states)
        options = [] if known is None else [Counts.of(steps, known, self.emissions)]
        starts = (
            options
            if rng is None
            else [*options, seed_states(coarse, n_states, self.emissions, rng)]
        )
        options = options + [expect_maximise(coarse, counts, rounds)[0] for counts in starts]
        fits = (expect_maximise(steps, counts, 1) for counts in options)
        return max(fits, key=lambda fit: _hedged(fit[1]).mean())

    def final_chain(self, sources: np.ndarray, rng: np.random.Generator) -> Chain:
        """Fit the chain to all of the data, sample by sample."""
        counts = self.fit_states(self.train.steps(sources), self.known, rng, rounds=20)[0]
        return expect_maximise(self.all.steps(sources), counts, 30)[0].chain()

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        index = (self.test if held_out else self.train).samples
        return index[rng.integers(len(index), size=(1, size))]

    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return _Expected(self, sources, n_restarts, rng)

    def gains(self, sources: np.ndarray) -> np.ndarray:
        counts = self.fit_states(self.train.steps(sources), self.known, np.random.default_rng(0))[0]
        return _hedged(counts.chain().infer(self.test.steps(sources), causal=True))

    def obstacle(self, n_components: int) -> str | None:
        if self.n_states is None or self.n_states > n_components:
            return None
        return (
            f"a nonlinear mixing of {n_components} components needs at least "
            f"{n_components + 1} states, and there are {self.n_states}"
        )

    def _coarse(self, steps: Steps, n_states: int) -> Steps:
        return steps.pooled(int(np.clip(len(steps.moments) // (8 * n_states), 1, self.step)))

    def _choose_n_states(self, sources: np.ndarray, rng: np.random.Generator) -> int:
        """Take the fewest states whose held-out gain is within noise of the best."""
        least = least_regimes(sources.shape[1])
        most = max(least, min(MOST_AUTO_STATES, len(self.train.samples) // (25 * self.step)))
        coarse, held_out = self._coarse(self.train.steps(sources), most), self.test.steps(sources)
        counts, gains = seed_states(coarse, most, self.emissions, rng), {}
        for n_states in range(most, least - 1, -1):
            counts = counts if n_states == most else counts.merged(2 * coarse.size)
            counts = expect_maximise(coarse, counts, 8)[0]
            gains[n_states] = _hedged(counts.chain().infer(held_out, causal=True))
        best = max(gains.values(), key=np.mean)
        return min(
            n
            for n, gain in gains.items()
            if (best - gain).mean() <= max(standard_error(best - gain), 0.01 * abs(best.mean()))
        )

    def _filters_given(self, x: np.ndarray, states: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Maximise the expected likelihood over linear filters."""
        covariances, sizes = [], states.sum(axis=0) + 1e-6
        for weights in states.T:
            # Leaving out unlikely samples makes this about one pass over the data in all.
            rows, weights = x[weights > 0.01], weights[weights > 0.01].astype(np.float32)
            total = weights.sum() + np.float32(1e-6)
            if self.emissions != "variance":
                rows = rows - weights @ rows / total
            rows *= np.sqrt(weights / total)[:, None]
            covariances.append(rows.T @ rows + 1e-6 * np.eye(x.shape[1]))
        floor = variance_floor(x.shape[1], sizes.mean() / np.sqrt(self.gap))
        overall = (x.T @ x).astype(np.float64) / len(x) + 1e-6 * np.eye(x.shape[1])
        return diagonalise(np.array(covariances), sizes, start, floor, overall)


def plan_states(
    stretches: Stretches, n_states: int | None, emissions: Emissions, n_components: int, fixed: bool
) -> tuple[HiddenStates, int]:
    """Give the model, and the number of components it supports unless that is ``fixed``."""
    if n_states is not None and n_states > MOST_STATES:
        raise ValueError(f"n_states={n_states} exceeds the limit of {MOST_STATES}.")
    if n_states is not None and not fixed:
        n_components = min(n_components, 2**n_states - 2)
    least = least_regimes(n_components)
    if n_states is not None and n_states < least:
        raise ValueError(
            f"n_states={n_states} is too few to tell {n_components} components apart: that takes "
            f"at least {least} states, and {n_components + 1} for a nonlinear mixing. "
            "Raise n_states, or lower n_components."
        )
    if len(stretches.data) < (needed := _SAMPLES_PER_STATE * (n_states or least)):
        raise ValueError(
            f"The data are too short: {n_states or least} states take at least "
            f"{stretches.describe(needed)}, and there are "
            f"{stretches.describe(len(stretches.data))}."
        )
    return HiddenStates(stretches, n_states, emissions), n_components


def swings_briefly(stretches: Stretches) -> bool:
    """Tell whether the autocorrelation comes from rhythms or filters, not lasting levels."""
    correlation = autocorrelation(stretches)
    if len(correlation) < 100:
        return False

    def strongest(lag: int) -> float:
        index = spread(inside(stretches.bounds, lag), 50_000)
        product = stretches.data[index].T @ stretches.data[index - lag] / len(index)
        return float(np.linalg.eigvalsh(product + product.T)[-1] / 2)

    oscillates = correlation.min(axis=0).mean() < -0.25
    return bool(oscillates or strongest(10) < min(0.25, strongest(1) / 2))


def _hedged(posterior: Posterior) -> np.ndarray:
    """Give how much better each sample is predicted with its past than without.

    The prediction is mixed with the one that ignores the past, by the best of a few weights, so
    that outliers cannot hide what the chain does explain.
    """
    ratios = np.exp(posterior.gains)
    return max((np.log(hedge + (1 - hedge) * ratios) for hedge in _HEDGES), key=np.mean)


class _Expected(Head):
    """The expected negative log-density of the sources under the states' posterior."""

    states: Tensor

    def __init__(
        self, model: HiddenStates, sources: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._model, self._rng, self._count = model, rng, 0
        self._known = [model.known] * n_restarts
        self.register_buffer("states", torch.zeros(n_restarts, len(sources), model.n_states or 0))
        self.observe(np.broadcast_to(sources, (n_restarts, *sources.shape)))

    def observe(self, sources: np.ndarray) -> None:
        model = self._model
        # States found through an early, poor demixer can be wrong in ways EM does not mend.
        rng = self._rng if self._count in (2, 5, 10, 20) else None
        self._count += 1
        for restart, own in enumerate(sources):
            if not np.isfinite(own).all():
                continue
            counts, known = model.fit_states(model.train.steps(own), self._known[restart], rng, 3)
            held_out = counts.chain().infer(model.test.steps(own))
            self._known[restart] = known
            for part, posterior in ((model.train, known), (model.test, held_out)):
                self.states[restart, part.samples] = torch.tensor(posterior.states).to(self.states)

    def observed(self) -> dict[str, Any]:
        known = [list(posterior) for posterior in self._known if posterior is not None]
        return {"count": self._count, "known": known, "states": self.states.cpu().numpy().copy()}

    def recall(self, observed: dict[str, Any]) -> None:
        self._count, self._known = observed["count"], [Posterior(*x) for x in observed["known"]]
        self.states.copy_(torch.tensor(observed["states"]))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        # Each state's mean and variance are those of the batch, so they never lag the network.
        x, weights = sources[:, :, 0], self.states[:, index[0]]
        sizes = weights.sum(dim=1, keepdim=True)
        overall = (x * x).mean(dim=2, keepdim=True)
        scatter = (x * x) @ weights
        if self._model.emissions != "variance":
            scatter = scatter - (x @ weights) ** 2 / (sizes + 1e-3)
            sizes = (sizes - 1).clamp(min=0)
        if self._model.emissions == "mean":
            scatter, sizes = scatter.sum(dim=2, keepdim=True), sizes.sum(dim=2, keepdim=True)
        variances = (scatter.clamp(min=0) + 0.01 * overall) / (sizes + 0.01)
        loss = (variances.log() * sizes).sum(dim=(1, 2)) / (2 * sizes.sum(dim=(1, 2)))
        return loss + tether(x)
