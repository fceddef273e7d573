"""Linear first: fit a method's linear form, and keep a network only if it is clearly better."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nica_mne.core.evidence import CLEARLY, standard_error
from nica_mne.core.models.base import MARGIN, SourceModel
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.threads import in_threads
from nica_mne.core.training.calibration import Calibration
from nica_mne.core.training.candidates import Candidate, Rival, Settings, train, train_on_all
from nica_mne.core.training.nonlinearity import looks_nonlinear
from nica_mne.core.training.recipes import Denoising, Recipe, choose_recipe

N_SURROGATES = 5
_SCORED_SURROGATES = 2
_LEAST_SAMPLES_PER_COMPONENT = 200


@dataclass(frozen=True)
class Outcome:
    """The demixer kept, all that were tried, and the control on surrogate data."""

    kept: Candidate
    tried: list[Candidate]
    null_score: float
    identified: bool
    note: str
    interrupted: bool = False


def search(
    model: SourceModel, n_components: int, settings: Settings, rng: np.random.Generator
) -> Outcome:
    """Fit the candidates that ``settings`` allow to the model's data, and choose one."""
    data = model.stretches.data
    filters = search_subspaces(model, n_components)
    signal = data[:, : filters.shape[1]]
    filters = model.fit_filters(signal, filters, rng)
    sources = Demixer(filters)(data)
    linear = Candidate("likelihood", Demixer(filters), model.gains(sources))
    nulls = in_threads(partial(model.null_score, sources), rng.spawn(_SCORED_SURROGATES))
    del sources
    recipes = [
        choose_recipe(objective, model, n_components)(
            model, settings.n_layers, width=settings.width
        )
        for objective in settings.objectives
        if objective != "denoising"
    ]
    outcome = challenge(linear, filters, nulls, recipes, settings, rng)
    if "denoising" in settings.objectives and settings.n_layers is None and not outcome.note:
        outcome = _with_denoising(outcome, model, filters, settings, rng)
    sources = outcome.kept.demixer(data, context=model.context)
    outcome = replace(outcome, identified=model.tells_apart(sources, rng))
    del sources
    kept = outcome.kept
    if kept is linear:
        final = replace(kept, demixer=Demixer(model.fit_filters(signal, filters, rng, final=True)))
    elif outcome.interrupted or kept.objective == "denoising":
        return outcome
    else:
        final = train_on_all(
            recipes[settings.objectives.index(kept.objective)], kept, settings, rng
        )
    tried = [final if candidate is kept else candidate for candidate in outcome.tried]
    return replace(
        outcome, kept=final, tried=tried, interrupted=outcome.interrupted or final.interrupted
    )


def challenge(
    linear: Candidate,
    filters: np.ndarray,
    nulls: list[float],
    recipes: list[Recipe],
    settings: Settings,
    rng: np.random.Generator,
) -> Outcome:
    """Let networks that start from ``filters`` challenge the linear form, one after another.

    ``nulls`` are the linear form's scores on surrogate data. Ctrl-C keeps the best so far.
    """

    def identifies(candidate: Candidate) -> bool:
        noise = max(standard_error(candidate.gains), float(np.std(nulls, ddof=1)))
        return bool(candidate.score > max(0, float(np.mean(nulls))) + CLEARLY * noise)

    model, kept, tried, interrupted = recipes[0].model, linear, [linear], linear.interrupted
    note = _obstacle(model, filters) if settings.n_layers is None else ""
    for recipe in [] if note or settings.n_layers == 1 else recipes:
        if interrupted:
            break
        margin = Calibration(recipe, filters, replace(settings, journal=None), *rng.spawn(1))
        # A depth that the user fixed is not weighed against the linear form.
        free = kept is linear and settings.n_layers is not None
        rival = None if free else Rival(kept, margin)
        try:
            new = train(recipe, filters, None if recipe.patient else rival, settings, rng)
            tried.append(new)
            if (interrupted := new.interrupted) and rival is not None:
                rival = Rival(kept, margin.so_far)
            if rival is None or (rival.loses_to(new, model) and identifies(new)):
                kept = new
        except KeyboardInterrupt:
            interrupted = True
    return Outcome(kept, tried, float(np.mean(nulls)), identifies(kept), note, interrupted)


def _with_denoising(
    outcome: Outcome,
    model: SourceModel,
    filters: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
) -> Outcome:
    """Model the noise in the best invertible demixer's outputs; try a network that removes it."""
    kept, data = outcome.kept, model.stretches.data
    if outcome.interrupted or not (model.scores_noise or kept.objective == "likelihood"):
        return outcome
    invertible = (tried for tried in outcome.tried if tried.objective == "likelihood")
    best = max(invertible, key=lambda candidate: candidate.score)
    try:
        outputs = best.demixer(data, context=model.context)
        if (targets := model.denoised(outputs)) is None:
            return outcome
        if model.scores_noise:
            # A model of noise that is wrong spoils even the linear map that it implies.
            plain = replace(best, gains=model.gains(targets.linear_in(outputs)))
            if Rival(plain).loses_to(best, model):
                return outcome
        new = train(Denoising(model, None, targets), filters, None, settings, rng)
    except KeyboardInterrupt:
        return replace(outcome, interrupted=True)
    wins = targets.held_out_mcc(new.demixer(data)) > targets.held_out_mcc(outputs)
    # Where the score cannot see the difference, `denoised` has run a held-out test of its own.
    if model.scores_noise:
        wins &= Rival(best).loses_to(new, model) and not Rival(new).loses_to(kept, model)
    kept = new if wins and not new.interrupted else kept
    return replace(outcome, kept=kept, tried=[*outcome.tried, new], interrupted=new.interrupted)


def search_subspaces(model: SourceModel, n_components: int) -> np.ndarray:
    """Give initial filters in as many leading principal components as help on held-out data.

    Weak directions may hold sources, but where they hold only noise the filters overfit to it.
    """
    data = model.stretches.data
    n_dims = data.shape[1]
    rungs = [n * n_components for n in (1, 2, 4) if 1.25 * n * n_components <= n_dims]
    if not rungs:
        return model.initial_filters(data, n_components)

    def try_out(n: int) -> tuple[np.ndarray, np.ndarray]:
        filters = model.initial_filters(data[:, :n], n_components)
        return filters, model.gains_over_null(Demixer(filters)(data))

    # The largest goes first, so that the others can run beside it.
    starts, options = zip(*in_threads(try_out, [n_dims, *rungs[::-1]])[::-1], strict=True)
    best = 0
    for i, gains in enumerate(options):
        if model.is_better(gains, options[best], MARGIN * abs(options[best].mean())):
            best = i
    return starts[best]


def _obstacle(model: SourceModel, filters: np.ndarray) -> str:
    """Say why no network should be tried, if none should."""
    stretches, n_components = model.stretches, len(filters)
    least = _LEAST_SAMPLES_PER_COMPONENT * n_components
    if n_components < 2:
        return "it takes two components or more"
    if len(stretches.data) < least:
        return (
            f"{n_components} components take {stretches.describe(least)} of data, and "
            f"there are {stretches.describe(len(stretches.data))}"
        )
    if obstacle := model.obstacle(n_components):
        return obstacle
    if model.screened and not looks_nonlinear(Demixer(filters)(stretches.data), model.context):
        return "the linear form leaves no sign of a nonlinear mixing"
    return ""
