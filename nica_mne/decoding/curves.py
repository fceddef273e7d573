"""Decoding over time, and against the number of labelled trials."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from nica_mne.core.arguments import check_count, check_option, check_positive
from nica_mne.decoding.corrections import CORRECTIONS
from nica_mne.decoding.curve_results import Curve, Generalization
from nica_mne.decoding.docstrings import fill_doc
from nica_mne.decoding.options import Options
from nica_mne.decoding.relevance import Table, constant
from nica_mne.decoding.signals import Signals, has_seen, source_signals, unwrap
from nica_mne.decoding.validation import Outcome, Validation

_REPEATS, _MOST_WINDOWS = 5, 200


@fill_doc
def decode_over_time(
    model: Any,
    epochs: Any,
    y: Any = None,
    groups: Any = None,
    *,
    subjects: Any = None,
    window: float | None = None,
    step: float | None = None,
    generalize: bool = False,
    correction: Literal["cluster", "max"] | None = None,
    **options: Any,
) -> Curve | Generalization:
    """Decode each of a series of windows on its own.

    Parameters
    ----------
    %(fitted_model)s
    %(trials)s
    %(trial_subjects)s
    window : float | None
        The length of a window, in seconds, or in samples for arrays with no rate. None is a fifth
        of the trial.
    step : float | None
        The time from one window to the next, in the same unit. None is half a window.
    generalize : bool
        Whether to test each window's classifier on every window, 200 at the most. This is
        temporal generalisation.
    correction : "cluster" | "max" | None
        Run a permutation test, corrected for the number of windows. "max" compares each score
        with the best score of each permutation, so its p-values hold for single windows.
        "cluster" compares patches of high scores, and finds weaker effects that last. None runs
        no test, unless ``n_permutations`` is a number: then it is "max".
    %(options)s

    Returns
    -------
    result : Curve | Generalization
        The score of each window or, with ``generalize``, of each pair of windows. ``x`` holds the
        windows' centres.

    %(other_parameters)s
    """
    check_option("generalize", generalize, (True, False))
    if correction is not None:
        check_option("correction", correction, list(CORRECTIONS))
    validation, signals, seen = _prepare(model, epochs, y, groups, subjects, options)
    if correction is not None and validation.options.n_permutations == 0:
        raise ValueError(f"correction={correction!r} needs permutations, but n_permutations is 0.")
    starts, size = _windows(validation, window, step)
    if generalize and len(starts) > _MOST_WINDOWS:
        raise ValueError(
            f"There are {len(starts)} windows, and generalize takes {_MOST_WINDOWS} at the most. "
            "Use a longer step."
        )
    validation.check_size(unwrap(model).n_components_, [size] * len(starts))
    take = validation.features
    parts = signals.each(lambda x: [take(x[..., start : start + size]) for start in starts])
    tables = [
        Table.of({k: np.concatenate([x[k] for x in own]) for k in own[0]}, validation.people)
        for own in zip(*parts, strict=True)
    ]
    wanted = correction is not None or validation.options.n_permutations != "auto"
    permuted = validation.permuted(always=True) if wanted else []
    scores = []
    for table in tables:
        outcome = validation.cross_validate(constant(table), permuted, tables if generalize else ())
        scores.append(outcome.scores if generalize else outcome.scores[:, 0])
    stacked, correction = np.stack(scores, axis=1), (correction or "max") if permuted else None
    tmin = getattr(validation.trials.recordings[0].inst, "tmin", 0)
    return (Generalization if generalize else Curve)(
        "time (s)" if validation.sfreq else "time (samples)",
        (starts + (size - 1) / 2) / (validation.sfreq or 1) + tmin,
        stacked[0],
        _chance(validation, outcome),
        seen,
        validation.scorer.name,
        CORRECTIONS[correction](stacked) if correction else None,
        correction,
    )


@fill_doc
def learning_curve(
    model: Any,
    epochs: Any,
    y: Any = None,
    groups: Any = None,
    *,
    subjects: Any = None,
    sizes: Sequence[int] | None = None,
    **options: Any,
) -> Curve:
    """Decode with ever more labelled training trials, always testing every trial.

    Parameters
    ----------
    %(fitted_model)s
    %(trials)s
    %(trial_subjects)s
    sizes : list of int | None
        The numbers of training trials of each class, or in all for a continuous target. None
        doubles from 2 up to all that the folds have.
    %(options)s

    Returns
    -------
    curve : Curve
        The score at each size, as a mean over five choices of the trials.

    %(other_parameters)s
    """
    validation, signals, seen = _prepare(model, epochs, y, groups, subjects, options)
    strata = validation.trials.strata
    most = min(int(np.bincount(strata[fold.train]).min()) for fold in validation.folds)
    if sizes is None:
        sizes = [*(2**i for i in range(1, most.bit_length()) if 2**i < most), most]
    if not len(sizes):
        raise ValueError("sizes is empty: give at least one number of trials.")
    for size in sizes:
        if (check_count("Each of sizes", size, 1) or 0) > most:
            raise ValueError(f"sizes holds {size}, but some fold trains on only {most} of a class.")
    validation.check_size(unwrap(model).n_components_)
    features = validation.fixed(signals.joined(validation.features))
    scores = np.empty((len(sizes), _REPEATS))
    for i, repeat in np.ndindex(scores.shape):
        folds = validation.thinned(sizes[i], repeat / (sizes[i] * _REPEATS))
        outcome = validation.cross_validate(features, folds=folds)
        scores[i, repeat] = outcome.scores[0, 0]
    name = "labelled trials" + " a class" * (not validation.trials.continuous)
    chance = _chance(validation, outcome)
    return Curve(name, np.array(sizes), scores.mean(axis=1), chance, seen, validation.scorer.name)


def _prepare(
    model: Any, epochs: Any, y: Any, groups: Any, subjects: Any, options: dict[str, Any]
) -> tuple[Validation, Signals, bool]:
    model, given = unwrap(model), Options(**options)
    validation = Validation(given.trials(epochs, y, groups, subjects), given, model.sfreq_)
    trials, n_jobs = validation.trials, given.n_jobs
    return validation, source_signals(model, trials, n_jobs), has_seen(model, trials, n_jobs)


def _windows(
    validation: Validation, window: float | None, step: float | None
) -> tuple[np.ndarray, int]:
    """Give the windows' first samples, and their length."""
    rate, n_times = validation.sfreq or 1, validation.trials.recordings[0].epoch_length
    size = (
        max(1, n_times // 5) if window is None else round(check_positive("window", window) * rate)
    )
    stride = size / 2 if step is None else check_positive("step", step) * rate
    if not 1 <= size <= n_times:
        raise ValueError(f"window={window} must span between 1 and the trials' {n_times} samples.")
    return np.arange(0, n_times - size + 1, max(1, round(stride))), size


def _chance(validation: Validation, outcome: Outcome) -> float:
    trials = validation.trials
    truth = trials.targets(trials.labels[validation.tested])
    return validation.scorer.chance(truth, outcome.outputs[-1])
