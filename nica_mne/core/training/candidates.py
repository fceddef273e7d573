"""Train one network in stages, and compare it with others on held-out data."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from joblib import effective_n_jobs
from tqdm.auto import tqdm

from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.threads import run_jobs
from nica_mne.core.training.journal import Journal
from nica_mne.core.training.recipes import Objective, Recipe
from nica_mne.core.training.trainer import Training

_PROBE_STEPS = 400
# With less than this share gained on the linear form halfway through a probe, little is spent.
_FIRST_GAIN = 0.005
_STACKED_ON = ("cuda",)
# Falls of the held-out loss over a stage, in nats a component: under the first, training has
# levelled off; over the second, a network goes on although it is not winning yet.
_LEVEL, _STEEP = 0.002, 0.04
# A run whose score grows by this share a stage as its usual steps end gets this many times them.
_GROWTH, _EXTENSION = 0.12, 4


@dataclass(frozen=True)
class Settings:
    """What the user fixed. ``n_layers=None`` lets the linear form compete."""

    objectives: tuple[Objective, ...]
    n_layers: int | None
    n_restarts: int
    max_steps: int | None
    device: torch.device
    n_jobs: int | None
    show_progress: bool
    journal: Journal | None = None
    width: int | None = None


@dataclass(frozen=True)
class Candidate:
    """One fitted demixer, with its held-out gains."""

    objective: Objective
    demixer: Demixer
    gains: np.ndarray
    history: list[tuple[int, float]] = field(default_factory=list)
    trouble: str = ""
    """Why training fell short, if it did."""
    interrupted: bool = False

    @property
    def score(self) -> float:
        """The mean held-out gain."""
        return float(self.gains.mean())

    @property
    def n_layers(self) -> int:
        """The depth; 1 is linear."""
        return 1 if self.demixer.network is None else self.demixer.network.n_layers

    def beats(self, other: "Candidate", recipe: Recipe) -> bool:
        """Tell whether this, made by ``recipe``, is better by more than the noise in the score.

        The least margin is a share of the other's score, or of what it leaves to a perfect one.
        """
        room = min(abs(other.score), recipe.model.ceiling - other.score)
        return recipe.model.is_better(self.gains, other.gains, recipe.margin(other.n_layers) * room)


def train(
    recipe: Recipe,
    linear: np.ndarray,
    rival: Candidate | None,
    settings: Settings,
    rng: np.random.Generator,
) -> Candidate:
    """Train from the filters ``linear``, and give the best restart.

    A GPU runs restarts side by side in the same tensors. On the CPU each is a job of its own.
    """
    if settings.n_restarts == 1 or settings.device.type in _STACKED_ON:
        return _train(recipe, linear, rival, settings, rng)
    alone = replace(settings, n_restarts=1)
    if effective_n_jobs(settings.n_jobs) > 1:
        alone = replace(alone, journal=None, show_progress=False)
    jobs = [(recipe, linear, rival, alone, own) for own in rng.spawn(settings.n_restarts)]
    done: list[Candidate] = []
    try:
        for candidate in run_jobs(_train, jobs, settings.n_jobs):
            done.append(candidate)
            if candidate.interrupted:
                raise KeyboardInterrupt
    except KeyboardInterrupt:
        if not done:
            raise
        done = [replace(candidate, interrupted=True) for candidate in done]
    return max(done, key=lambda candidate: candidate.score)


def _train(
    recipe: Recipe,
    linear: np.ndarray,
    rival: Candidate | None,
    settings: Settings,
    rng: np.random.Generator,
) -> Candidate:
    name = f"{recipe.objective} fit"
    with tqdm(
        desc=name, disable=not settings.show_progress, unit=" steps", leave=False
    ) as progress:
        attempts = [
            _Attempt(recipe, filters, start, settings, rng, progress)
            for filters, start in recipe.starts(linear)
        ]
        best = attempts[0]
        try:
            if rival is not None and rival.n_layers == 1 and best.most >= 2 * _PROBE_STEPS:
                best = max(attempts, key=lambda attempt: attempt.probe(_PROBE_STEPS // 2))
                if best.probed.score < rival.score + _FIRST_GAIN * abs(rival.score):
                    # A classifier trains the score itself; a flow may still be on the density.
                    if recipe.objective == "contrastive":
                        return best.probed
                    attempts = [best]
            best = max(attempts, key=lambda attempt: attempt.probe(_PROBE_STEPS))
            return best.carry_on(rival)
        except KeyboardInterrupt:
            return replace(best.finish(), interrupted=True)


def train_on_all(
    recipe: Recipe, kept: Candidate, settings: Settings, rng: np.random.Generator
) -> Candidate:
    """Let a network that has been chosen learn from the held-out part too, if its recipe can.

    Its gains stay those that it had on data that it had not seen.
    """
    network, batches = kept.demixer.network, recipe.final_batches()
    if network is None or batches is None or not kept.history:
        return kept
    done, best = kept.history[-1][0], min(kept.history, key=lambda point: point[1])[0]
    if (n_steps := min(best, (settings.max_steps or 2 * done) - done)) <= 0:
        return kept
    inputs = Demixer(kept.demixer.filters)(recipe.model.stretches.data)
    network = type(network)(network.arrays())
    head = recipe.head(network.demix(inputs)[0], 1, rng)
    with tqdm(
        desc="fit on all data", disable=not settings.show_progress, unit=" steps", leave=False
    ) as progress:
        run = Training(
            network, head, batches, inputs, rng, settings.device, progress, settings.journal
        )
        try:
            run.anneal(n_steps)
        except KeyboardInterrupt:
            return replace(kept, interrupted=True)
    demixer = Demixer(kept.demixer.filters, run.result(), np.eye(len(kept.demixer.closing)))
    return replace(kept, demixer=recipe.close(demixer, rng))


class _Attempt:
    """A network on the outputs of ``filters``, starting as the linear map ``start``."""

    def __init__(
        self,
        recipe: Recipe,
        filters: np.ndarray,
        start: np.ndarray,
        settings: Settings,
        rng: np.random.Generator,
        progress: tqdm,
    ) -> None:
        model, self.n_components = recipe.model, len(start)
        self.recipe, self.filters, self.rng = recipe, filters, rng
        self.usual = settings.max_steps or recipe.usual_steps(len(start))
        self.most = settings.max_steps or _EXTENSION * self.usual
        inputs = Demixer(filters)(model.stretches.data)
        inputs = inputs if model.context is None else np.hstack([inputs, model.context])
        start = np.pad(start, [(0, 0), (0, inputs.shape[1] - len(start))])
        network, head = recipe.begin(inputs, start, settings.n_restarts, rng)
        self.run = Training(
            network,
            head,
            recipe.batches(),
            inputs,
            rng,
            settings.device,
            progress,
            settings.journal,
        )

    def probe(self, step: int) -> float:
        """Train up to this step, and give the score."""
        self.run.hold(min(step, -(-self.most // 2)) - self.run.step)
        self.probed = self._judge(self._demixer())
        return self.probed.score

    def carry_on(self, rival: Candidate | None) -> Candidate:
        """Train for as long as the network improves and may yet beat ``rival``."""
        run, now, recipe, most = self.run, self.probed, self.recipe, self.most
        before, fall = rival, (run.history[0][1] - run.history[-1][1]) / self.n_components
        limit = self.usual // 2
        while True:
            # A flow can spend its first stages on the density alone, while the score stands still.
            if rival is not None and not now.beats(rival, recipe):
                early = rival.n_layers == 1 and run.step < _PROBE_STEPS
                if fall <= _STEEP and not early:
                    return now
            rising = before is not None and (
                now.score > (1 + _GROWTH) * before.score and now.beats(before, recipe)
            )
            stage = max(run.step // 2, 2 * _PROBE_STEPS)
            limit = most // 2 if rising and run.step + stage >= limit else limit
            if run.step >= limit or (run.step >= self.usual // 4 and fall < _LEVEL):
                break
            loss = run.best.losses.min()
            fall = (loss - run.hold(min(stage, limit - run.step))) / self.n_components
            before, now = now, self._judge(self._demixer())
        if n_steps := min(run.step, most - run.step):
            run.anneal(n_steps)
        trouble = ""
        if run.step >= most - 1 and (rising or most < 2 * _PROBE_STEPS):
            trouble = (
                f"Training was cut short at {run.step} steps. Raise max_steps for better sources."
            )
        if run.n_recoveries > len(run.history) / 2:
            trouble = (
                "Training diverged repeatedly. Mark large artefacts as BAD, or lower n_layers."
            )
        return replace(self.finish(), trouble=trouble)

    def finish(self) -> Candidate:
        """Give the best state so far, closed."""
        return self._judge(self.recipe.close(self._demixer(), self.rng))

    def _demixer(self) -> Demixer:
        return Demixer(self.filters, self.run.result(), np.eye(self.n_components))

    def _judge(self, demixer: Demixer) -> Candidate:
        gains = self.recipe.gains(demixer)
        return Candidate(self.recipe.objective, demixer, gains, list(self.run.history))
