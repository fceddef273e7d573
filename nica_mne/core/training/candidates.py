"""Train one network in cycles, and compare it with others on held-out data."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from joblib import effective_n_jobs
from tqdm.auto import tqdm

from nica_mne.core.models.base import SourceModel
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.threads import run_jobs
from nica_mne.core.training.journal import Journal
from nica_mne.core.training.nonlinearity import traces_are_left
from nica_mne.core.training.recipes import Objective, Recipe
from nica_mne.core.training.trainer import Training

_STACKED_ON = ("cuda",)
# The first cycle takes this share of the usual steps, and each is three times as long as the last.
_FIRST_SHARE, _LEAST_CYCLE, _LONGER = 1 / 40, 100, 3
# Falls of the held-out loss over a cycle, in nats a component. Under the first, training has
# levelled off. Over the second, a network goes on although it is not winning yet. Over the third,
# it goes on past its usual steps, for up to `_EXTENSION` times them.
_LEVEL, _STEEP, _FAR = 0.004, 0.05, 0.25
_EXTENSION = 11
# The loss can go on falling for the density alone, so the score must also grow by this share.
_GROWTH = 0.1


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


@dataclass(frozen=True)
class Rival:
    """A candidate to beat, and what gives the least lead that counts."""

    candidate: Candidate
    margin: Callable[[], float] = lambda: 0.0

    def loses_to(self, new: Candidate, model: SourceModel) -> bool:
        """Tell whether ``new`` leads by more than the noise in the score, and by the margin."""
        leads = new.gains - self.candidate.gains
        return bool(leads.mean() > model.chance(leads) and leads.mean() > self.margin())


def train(
    recipe: Recipe,
    linear: np.ndarray,
    rival: Rival | None,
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
    rival: Rival | None,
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
            best = max(attempts, key=lambda attempt: attempt.cycle(attempt.first_cycle).score)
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
            run.cycle(n_steps)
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
        inputs = Demixer(filters)(model.stretches.data)
        inputs = inputs if model.context is None else np.hstack([inputs, model.context])
        start = np.pad(start, [(0, 0), (0, inputs.shape[1] - start.shape[1])])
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
        usual = recipe.usual_steps(len(start), self.run.batch)
        self.now: Any = None
        self.first_cycle = max(_LEAST_CYCLE, round(_FIRST_SHARE * usual))
        self.limit = settings.max_steps or usual
        self.most = settings.max_steps or (_EXTENSION if recipe.extends else 1) * usual
        if recipe.patient:
            self.limit = self.most = min(self.limit, usual)

    def cycle(self, n_steps: int) -> Candidate:
        """Train for about this many steps, or to the limit if little would be left."""
        run, left = self.run, self.limit - self.run.step
        self.length = left if left < _LONGER * n_steps else n_steps
        loss = run.best.losses.min()
        self.fall = (loss - run.cycle(self.length)) / self.n_components
        before, self.now = self.now, self._judge(self._demixer())
        self.rising = before is None or self.now.score > before.score + _GROWTH * abs(before.score)
        return self.now

    def carry_on(self, rival: Rival | None) -> Candidate:
        """Train for as long as the network improves and may yet beat ``rival``."""
        run, recipe, usual = self.run, self.recipe, self.limit
        while run.step < self.most:
            first = run.step == self.length
            if rival is not None and not rival.loses_to(self.now, recipe.model):
                # A classifier trains the score itself; a flow may still be on the density.
                early = first and recipe.objective != "contrastive"
                hopeful = self.fall > _STEEP and (self.rising or not recipe.calibrated)
                if not (early or hopeful):
                    return self.now
            if self.fall < _LEVEL and not first and not recipe.patient:
                break
            if run.step >= usual:
                if not self._far_from_done():
                    break
                self.limit = self.most
            self.cycle(_LONGER * self.length)
        trouble = ""
        too_few = self.most < 4 * _LEAST_CYCLE
        climbing = recipe.extends and not recipe.patient and self.rising
        if run.step >= self.most and (too_few or (climbing and self._traces_are_left())):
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

    def _far_from_done(self) -> bool:
        return self.rising and (
            self.fall > _FAR or (self.fall > _STEEP and self._traces_are_left())
        )

    def _traces_are_left(self) -> bool:
        model = self.recipe.model
        return traces_are_left(self.now.demixer(model.stretches.data, context=model.context))

    def _demixer(self) -> Demixer:
        return Demixer(self.filters, self.run.result(), np.eye(self.n_components))

    def _judge(self, demixer: Demixer) -> Candidate:
        gains = self.recipe.gains(demixer)
        return Candidate(self.recipe.objective, demixer, gains, list(self.run.history))
