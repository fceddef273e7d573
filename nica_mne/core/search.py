"""Linear first: fit a method's linear form, and keep a network only if it is clearly better."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from nica_mne.core.demixers import Flow, Network, Residual
from nica_mne.core.models.base import SourceModel, standard_error
from nica_mne.core.trainer import Training

Objective = Literal["likelihood", "contrastive", "variational"]

_N_SURROGATES = 5
_PROBE_STEPS = 400
_LEAST_SAMPLES_PER_COMPONENT = 200
# A network must win by this many standard errors, and by this share of its rival's score. A
# contrastive one needs more: it can raise the score by folding or repeating good components.
_ERRORS, _MARGINS = 2.0, {"likelihood": 0.03, "variational": 0.03, "contrastive": 0.15}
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


@dataclass(frozen=True)
class Demixer:
    """A map from white data to sources: ``filters`` alone, or then a network and ``closing``.

    The filters may cover just the leading dimensions.
    """

    filters: np.ndarray
    network: Network | None = None
    closing: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __call__(self, data: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        """Give the sources of white data, in float32."""
        y = data[:, : self.filters.shape[1]] @ self.filters.T.astype(np.float32)
        if self.network is None:
            return y
        return self.network.demix(y, bounds)[0] @ self.closing.T.astype(np.float32)


@dataclass(frozen=True)
class Candidate:
    """One fitted demixer, with its held-out gains."""

    objective: Objective
    demixer: Demixer
    gains: np.ndarray
    history: list[tuple[int, float]] = field(default_factory=list)
    trouble: str = ""
    """Why training fell short, if it did."""

    @property
    def score(self) -> float:
        """The mean held-out gain."""
        return float(self.gains.mean())

    @property
    def n_layers(self) -> int:
        """The depth; 1 is linear."""
        return 1 if self.demixer.network is None else self.demixer.network.n_layers

    def beats(self, other: "Candidate", ceiling: float) -> bool:
        """Tell whether this is better by more than the noise in the score.

        The least margin is a share of the other's score, or of what it leaves to ``ceiling``.
        """
        margin = _MARGINS[self.objective] * min(abs(other.score), ceiling - other.score)
        return _is_better(self.gains, other.gains, margin)


@dataclass(frozen=True)
class Outcome:
    """The demixer kept, all that were tried, and the control on surrogate data."""

    kept: Candidate
    tried: list[Candidate]
    null_score: float
    identified: bool
    note: str


def search(
    model: SourceModel, n_components: int, settings: Settings, rng: np.random.Generator
) -> Outcome:
    """Fit the candidates that ``settings`` allow to the model's data, and choose one."""
    data = model.stretches.data
    filters = sketch_in_signal(model, n_components)
    signal = np.ascontiguousarray(data[:, : filters.shape[1]])
    filters = model.polish(signal, filters, rng)
    sources = Demixer(filters)(data)
    kept = linear = Candidate("likelihood", Demixer(filters), model.gains(sources))
    nulls = Parallel(settings.n_jobs, prefer="threads")(
        delayed(model.null_score)(sources, own) for own in rng.spawn(_N_SURROGATES)
    )

    def identifies(candidate: Candidate) -> bool:
        noise = max(standard_error(candidate.gains), float(np.std(nulls, ddof=1)))
        return bool(candidate.score > max(0, float(np.mean(nulls))) + 3.5 * noise)

    note = ""
    if settings.n_layers is None:
        least = _LEAST_SAMPLES_PER_COMPONENT * n_components
        if n_components < 2:
            note = "it takes two components or more"
        elif len(data) < least:
            note = (
                f"{n_components} components take {model.stretches.describe(least)} of data, and "
                f"there are {model.stretches.describe(len(data))}"
            )
        else:
            note = model.obstacle(n_components) or ""
    tried = [linear]
    if not note and settings.n_layers != 1:
        rival = linear if settings.n_layers is None else None
        with tqdm(disable=not settings.show_progress, unit=" steps", leave=False) as progress:
            for objective in settings.objectives:
                tried.append(_train(model, objective, linear, rival, settings, rng, progress))
                if rival is None or (
                    tried[-1].beats(rival, model.ceiling) and identifies(tried[-1])
                ):
                    kept = rival = tried[-1]
    if kept is linear:
        final = Demixer(model.polish(signal, filters, rng, final=True))
        kept = tried[0] = replace(linear, demixer=final)
    return Outcome(kept, tried, float(np.mean(nulls)), identifies(kept), note)


def sketch_in_signal(model: SourceModel, n_components: int) -> np.ndarray:
    """Sketch filters in as many leading principal components as help on held-out data.

    Weak directions may hold sources, but where they hold only noise the filters overfit to it.
    """
    data = model.stretches.data
    n_dims = data.shape[1]
    rungs = [n * n_components for n in (1, 2, 4) if 1.25 * n * n_components <= n_dims]
    sketches = [
        model.sketch(np.ascontiguousarray(data[:, :n]), n_components) for n in (*rungs, n_dims)
    ]
    if not rungs:
        return sketches[0]
    options = []
    for filters in sketches:
        sources = Demixer(filters)(data)
        # Filters that isolate slow drift score well, but so do their surrogates.
        options.append(model.gains(sources) - model.null_score(sources, np.random.default_rng(0)))
    best = 0
    for i, gains in enumerate(options):
        if _is_better(gains, options[best], _MARGINS["likelihood"] * abs(options[best].mean())):
            best = i
    return sketches[best]


def _is_better(gains: np.ndarray, other: np.ndarray, margin: float) -> bool:
    return bool((gains - other).mean() > max(_ERRORS * standard_error(gains - other), margin))


def _train(
    model: SourceModel,
    objective: Objective,
    linear: Candidate,
    rival: Candidate | None,
    settings: Settings,
    rng: np.random.Generator,
    progress: tqdm,
) -> Candidate:
    """Train one network in stages, for as long as it improves and may yet beat ``rival``."""
    data, n_components = model.stretches.data, len(linear.demixer.filters)
    usual = settings.max_steps or _default_steps(n_components)
    most = settings.max_steps or _EXTENSION * usual
    progress.set_description(f"{objective} fit")

    def judge(filters: np.ndarray, run: Training) -> Candidate:
        demixer = Demixer(filters, run.result(), np.eye(n_components))
        return Candidate(objective, demixer, model.gains(demixer(data)), run.history)

    probes = []
    for filters in _inputs(objective, linear.demixer.filters):
        run = _start(model, objective, filters, linear.demixer.filters, settings, rng, progress)
        run.hold(min(_PROBE_STEPS, -(-most // 2)))
        probes.append((judge(filters, run), run))
    now, run = max(probes, key=lambda pair: pair[0].score)
    before, fall = linear, (run.history[0][1] - run.history[-1][1]) / n_components
    limit = usual // 2
    while True:
        # A flow can spend its first stages on the density alone, while the score stands still.
        hopeful = fall > _STEEP or (rival is linear and run.step < _PROBE_STEPS)
        if rival is not None and not hopeful and not now.beats(rival, model.ceiling):
            return now
        rising = now.score > (1 + _GROWTH) * before.score and now.beats(before, model.ceiling)
        stage = max(run.step // 2, 2 * _PROBE_STEPS)
        limit = most // 2 if rising and run.step + stage >= limit else limit
        if run.step >= limit or (run.step >= usual // 4 and fall < _LEVEL):
            break
        loss = run.best.losses.min()
        fall = (loss - run.hold(min(stage, limit - run.step))) / n_components
        before, now = now, judge(now.demixer.filters, run)
    if n_steps := min(run.step, most - run.step):
        run.anneal(n_steps)
    demixer = _closed(model, replace(now.demixer, network=run.result()), rng)
    trouble = ""
    if run.step >= most - 1 and (rising or most < 2 * _PROBE_STEPS):
        trouble = f"Training was cut short at {run.step} steps. Raise max_steps for better sources."
    if run.n_recoveries > len(run.history) / 2:
        trouble = "Training diverged repeatedly. Mark large artefacts as BAD, or lower n_layers."
    return Candidate(objective, demixer, model.gains(demixer(data)), run.history, trouble)


def _start(
    model: SourceModel,
    objective: Objective,
    filters: np.ndarray,
    linear: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
    progress: tqdm,
) -> Training:
    """Set up a network on the subspace ``filters``, starting as the linear form there."""
    inputs, start = Demixer(filters)(model.stretches.data), linear @ filters.T
    if np.linalg.norm(start, axis=1).min() < 0.99 * np.linalg.norm(linear, axis=1).min():
        start = model.sketch(inputs, len(linear))
    sources = Demixer(start)(inputs)
    if objective == "likelihood":
        n_layers = settings.n_layers or _default_depth(len(linear))
        network: Network = Flow.start(start, n_layers, settings.n_restarts, rng)
        head = model.likelihood(sources, settings.n_restarts, rng)
    else:
        network = Residual.start(start, settings.n_layers or 5, settings.n_restarts, rng)
        head = model.contrast(sources, settings.n_restarts)
    return Training(network, head, model, inputs, rng, settings.device, progress)


def _closed(model: SourceModel, demixer: Demixer, rng: np.random.Generator) -> Demixer:
    """End a network with linear ICA by the model's linear form, for any mixing that it left."""
    outputs = demixer(model.stretches.data)
    outputs -= outputs.mean(axis=0)
    covariance = np.atleast_2d(np.cov(outputs.T))
    variances, axes = np.linalg.eigh(
        covariance + 1e-9 * np.trace(covariance) * np.eye(len(covariance))
    )
    white = axes.T / np.sqrt(variances)[:, None]
    # The network's own outputs are the start, which matters where second moments tell little.
    start = np.linalg.inv(white)
    start /= np.linalg.norm(start, axis=1, keepdims=True)
    closing = model.polish(outputs @ white.T.astype(np.float32), start, rng)
    return replace(demixer, closing=closing @ white)


def _inputs(objective: Objective, linear: np.ndarray) -> list[np.ndarray]:
    """Give the orthonormal subspaces of the white data on which to try a network."""
    n_components, n_dims = linear.shape
    leading = np.eye(n_dims)[:n_components]
    own = np.linalg.qr(linear.T)[0].T
    if objective == "contrastive":
        width = min(n_dims, 2 * n_components + 8)
        return [np.linalg.qr(np.vstack([linear, np.eye(n_dims)]).T)[0].T[:width]]
    # A flow is square. Where sources lie on a curved sheet, the linear filters are drawn to its
    # curvature, and it is the leading principal components that map it one to one.
    return [own] if np.linalg.svd(own @ leading.T)[1].min() > 0.95 else [own, leading]


def _default_depth(n_components: int) -> int:
    """Spare depth removes local optima; it is cut back only where layers grow costly."""
    return int(np.clip(480 // n_components, 8, 24))


def _default_steps(n_components: int) -> int:
    return int(np.clip(800 * n_components, 10000, 16000))
