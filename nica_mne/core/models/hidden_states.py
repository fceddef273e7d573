"""Sources whose distribution is switched by one hidden Markov chain."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.evidence import CLEARLY, standard_error
from nica_mne.core.inference.gaussian_hmm import (
    Chain,
    Counts,
    Emissions,
    Steps,
    expect_maximise,
    seed_states,
)
from nica_mne.core.inference.hmm import Posterior
from nica_mne.core.models.base import Head, SourceModel, least_regimes, tether
from nica_mne.core.models.noise import Targets, given_regimes
from nica_mne.core.models.segments import separate_by_variance
from nica_mne.core.models.state_search import (
    Part,
    best_start,
    filters_given,
    hedged_gains,
    mean_agreement,
    step_for,
)
from nica_mne.core.stretches import (
    Stretches,
    autocorrelation,
    hold_out_spans,
    inside,
    lengths,
    spread,
    tile,
)

MOST_STATES, MOST_AUTO_STATES = 64, 16
_SAMPLES_PER_STATE = 5
_FITTED_SAMPLES, _FITTED_VALUES = 200_000, 2**21
_LEAST_WINDOWS, _WINDOW_VALUES = 128, 2**21


class Overlap(NamedTuple):
    """What a chain must know of an embedding, whose neighbouring frames share their data."""

    weight: float
    """What one frame counts for as evidence."""
    step: int
    """The frames that are taken as being in one state while the fit is rough."""
    null: np.ndarray | None = None
    """The frames of phase-randomised signals, where randomising the frames is not the same."""


class HiddenStates(SourceModel):
    """Given the state, sources are independent Gaussians: TCL with labels that are inferred.

    ``n_states=None`` leaves the number to be chosen, on held-out data, by `fit_filters`.
    """

    structure = "persistent states"
    observes = True

    def __init__(
        self,
        stretches: Stretches,
        n_states: int | None,
        emissions: Emissions,
        n_components: int,
        n_starts: int = 1,
        overlap: Overlap | None = None,
    ) -> None:
        super().__init__(stretches)
        self.n_states, self.emissions = n_states, emissions
        self.n_starts, self.overlap = n_starts, overlap
        # Means give the states away early, and the variances then separate the sources only slowly.
        self.steps_factor = 3 if emissions == "both" else 1
        # With means in play, the signals' memory is the states' own and says nothing of a step.
        self.step = int(np.clip(self.gap // 2, 8, 32)) if emissions == "variance" else 8
        weight, self.step = overlap[:2] if overlap else (1.0, self.step)
        train, test = hold_out_spans(stretches.bounds, self.gap, 3 * self.step)
        most = min(_FITTED_SAMPLES, max(_FITTED_VALUES // n_components, len(stretches.data) // 3))
        self.train, self.test = Part.of(train, most, weight), Part.of(test, most, weight)
        self.all = Part.of(stretches.bounds, 2 * _FITTED_SAMPLES, weight)
        self._windows = tile(train, int(min(5 * self.step, np.median(lengths(train)))))
        # The training part's states under the latest real sources, as a start for the next.
        self.known: Posterior | None = None
        self.agreement: float | None = None

    @property
    def ceiling(self) -> float:
        return float(np.log(self.n_states or MOST_AUTO_STATES))

    def initial_filters(self, data: np.ndarray, n_components: int) -> np.ndarray:
        windows = spread(self._windows, max(_LEAST_WINDOWS, _WINDOW_VALUES // data.shape[1] ** 2))
        return separate_by_variance(data, windows, n_components, self.gap)

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        part = self.all if final else self.train
        x, sources = data[part.samples], data @ filters.T.astype(np.float32)
        self.n_states = self.n_states or self._choose_n_states(sources, rng)
        if self.known is None:
            size = step_for(len(self.train.samples), self.n_states, self.step)
            first = self.train.steps(sources, size)
            seeds = [
                seed_states(first, self.n_states, self.emissions, rng) for _ in range(self.n_starts)
            ]
            best, self.agreement = best_start(sources[self.train.samples], first, seeds, self.gap)
            counts, filters = best.counts, best.filters @ filters
            sources = sources @ best.filters.T.astype(np.float32)
        else:
            counts = self.fit_states(self.train.steps(sources), self.known, None)[0]
        posterior = counts.chain().infer(part.steps(sources))
        for _ in range(3 if final or self.emissions == "both" else 2):
            filters = filters_given(x, posterior.states, filters, self.emissions, self.gap)
            steps = part.taken_out().steps(x @ filters.T.astype(np.float32))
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
        coarse = steps.pooled(step_for(len(steps.moments), n_states, self.step))
        options = [] if known is None else [Counts.of(steps, known, self.emissions)]
        starts = (
            options
            if rng is None
            else [*options, seed_states(coarse, n_states, self.emissions, rng)]
        )
        options = options + [expect_maximise(coarse, counts, rounds)[0] for counts in starts]
        fits = (expect_maximise(steps, counts, 1) for counts in options)
        return max(fits, key=lambda fit: hedged_gains(fit[1]).mean())

    def final_chain(self, sources: np.ndarray, linear: bool, rng: np.random.Generator) -> Chain:
        """Fit the chain to all of the data, sample by sample.

        A network has changed the sources since the starts were compared, so they are run again.
        """
        steps = self.train.steps(sources)
        counts, posterior = self.fit_states(steps, self.known, None, rounds=20)
        if not linear:
            fits = [self.fit_states(steps, None, rng, rounds=20) for _ in range(self.n_starts)]
            counts, posterior = max(
                [*fits, (counts, posterior)], key=lambda x: hedged_gains(x[1]).mean()
            )
            others = [other.states for _, other in fits if other is not posterior]
            self.agreement = mean_agreement(posterior.states, others)
        return expect_maximise(self.all.steps(sources), counts, 30)[0].chain()

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        index = (self.test if held_out else self.train).samples
        return index[rng.integers(len(index), size=(1, size))]

    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return _Expected(self, sources, n_restarts, rng)

    def gains(self, sources: np.ndarray) -> np.ndarray:
        counts = self.fit_states(self.train.steps(sources), self.known, np.random.default_rng(0))[0]
        return hedged_gains(counts.chain().infer(self._held_out(sources), causal=True))

    def surrogate(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.overlap is None or self.overlap.null is None:
            return super().surrogate(sources, rng)
        return self.overlap.null[:, : sources.shape[1]]

    def tells_apart(self, sources: np.ndarray, rng: np.random.Generator) -> bool:
        if self.overlap is None or self.overlap.null is None:
            return super().tells_apart(sources, rng)
        # Windows are few, so all are used. The null was fitted alike, and overfits as much.
        gains = []
        for x in (sources, self.surrogate(sources, rng)):
            chain = self.fit_states(self.all.steps(x), None, rng)[0].chain()
            gains.append(hedged_gains(chain.infer(self.all.steps(x, self.step), causal=True)))
        noise = np.hypot(standard_error(gains[0]), standard_error(gains[1]))
        return bool(gains[0].mean() > gains[1].mean() + CLEARLY * noise)

    def denoised(self, outputs: np.ndarray) -> Targets | None:
        if self.overlap or self.emissions == "mean":
            return None
        counts, known = self.fit_states(self.train.steps(outputs), self.known, None)
        posteriors = known, counts.chain().infer(self.test.steps(outputs))
        labels = [posterior.states.argmax(axis=1) for posterior in posteriors]
        return given_regimes(outputs, (self.train.samples, self.test.samples), labels)

    def obstacle(self, n_components: int) -> str | None:
        if self.n_states is None or self.n_states > n_components:
            return None
        return (
            f"a nonlinear mixing of {n_components} components needs at least "
            f"{n_components + 1} states, and there are {self.n_states}"
        )

    def _held_out(self, sources: np.ndarray) -> Steps:
        # Frames that overlap predict each other whatever the states are, so they go in steps.
        return self.test.steps(sources, self.step if self.overlap else 1)

    def _choose_n_states(self, sources: np.ndarray, rng: np.random.Generator) -> int:
        """Take the fewest states that held-out data cannot tell from the best number.

        An embedding's frames always gain a little from more states, which follow a rhythm's
        waxing and waning. There the fewest are taken that give most of the rise in likelihood.
        """
        least = 1 if self.overlap else least_regimes(sources.shape[1])
        most = max(2, least, min(MOST_AUTO_STATES, len(self.train.samples) // (25 * self.step)))
        coarse = self.train.steps(sources, step_for(len(self.train.samples), most, self.step))
        held_out = self._held_out(sources)
        counts, scores = seed_states(coarse, most, self.emissions, rng), {}
        for n_states in range(most, least - 1, -1):
            counts = counts if n_states == most else counts.merged(2 * coarse.size)
            counts = expect_maximise(coarse, counts, 8)[0]
            posterior = counts.chain().infer(held_out, causal=True)
            scores[n_states] = posterior.log_predictive if self.overlap else hedged_gains(posterior)
        best = max(scores.values(), key=np.mean)
        spare = 0.1 * (best - scores[1]).mean() if self.overlap else 0.01 * abs(best.mean())
        enough = (
            n
            for n, x in scores.items()
            if (best - x).mean() <= max(standard_error(best - x), spare)
        )
        return max(2, min(enough))


def plan_states(
    stretches: Stretches,
    n_states: int | None,
    emissions: Emissions,
    n_components: int,
    fixed: bool,
    n_starts: int = 1,
    overlap: Overlap | None = None,
) -> tuple[HiddenStates, int]:
    """Give the model, and the number of components it supports unless that is ``fixed``.

    An embedding's frames are there to tell states apart, so few states do not limit their number.
    """
    if n_states is not None and n_states > MOST_STATES:
        raise ValueError(f"n_states={n_states} exceeds the limit of {MOST_STATES}.")
    if n_states is not None and not fixed and overlap is None:
        n_components = min(n_components, 2**n_states - 2)
    least = 2 if overlap else least_regimes(n_components)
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
    return HiddenStates(
        stretches, n_states, emissions, n_components, n_starts, overlap
    ), n_components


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
