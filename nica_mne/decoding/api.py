"""Decode the conditions of a task from sources, alone or beside baselines."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from nica_mne.core.arguments import check_option
from nica_mne.decoding.artefacts import find_artefacts
from nica_mne.decoding.baselines import FITTED, FROM_SENSORS, sensor_features, unfitted_baseline
from nica_mne.decoding.docstrings import fill_doc
from nica_mne.decoding.explanation import Explanation
from nica_mne.decoding.options import Options
from nica_mne.decoding.relevance import Table, constant
from nica_mne.decoding.results import Comparison, Decoding
from nica_mne.decoding.signals import (
    has_seen,
    kept_components,
    sensor_signals,
    source_signals,
    unwrap,
)
from nica_mne.decoding.validation import Validation
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.linear_ica import LinearICA
from nica_mne.estimators.refits import was_given_aux


@fill_doc
def decode(
    model: Any,
    epochs: Any,
    y: Any = None,
    groups: Any = None,
    *,
    subjects: Any = None,
    **options: Any,
) -> Decoding:
    """Cross-validate a linear SVM on features of a model's sources.

    Each fold standardises the features and weights them by their relevance, on its training trials
    alone. The SVM weighs all classes equally. A continuous target gets ridge regression instead.

    Parameters
    ----------
    %(fitted_model)s
    %(trials)s
    %(trial_subjects)s
    %(options)s

    Returns
    -------
    result : Decoding
        Each trial's out-of-fold prediction, the score and, if a test ran, its p-value. It also
        tells which components the score came from.

    %(other_parameters)s
    """
    model, given = unwrap(model), Options(**options)
    return _decode(
        model, Validation(given.trials(epochs, y, groups, subjects), given, model.sfreq_)
    )


@fill_doc
def compare(
    models: Any,
    epochs: Any,
    y: Any = None,
    groups: Any = None,
    *,
    subjects: Any = None,
    baselines: Sequence[str] | Literal["all"] = ("sensors",),
    fit_on: Any = None,
    fit_subjects: Any = None,
    fit_aux: Any = None,
    **options: Any,
) -> Comparison:
    """Decode from several models and baselines, on the same folds.

    Parameters
    ----------
    models : estimator | list | dict
        Fitted models, by name if a dict. Each leaves out the components in its own ``exclude``.
        Baselines take their size and channels from the first. Only the models get a p-value.
    %(trials)s
    %(trial_subjects)s
    %(baselines)s
    fit_on : Raw | Epochs | ndarray | list | None
        The data that the models were fitted on, for the baselines that are fitted too.
    fit_subjects : list of str | list of int | None
        For a group model, whose each recording of ``fit_on`` is.
    fit_aux : str | list | Annotations | ndarray | None
        The ``aux`` of the first model's fit, which its linear form needs.
    %(options)s

    Returns
    -------
    comparison : Comparison
        A `Decoding` for each model and baseline, by name.

    %(other_parameters)s
    """
    named = _name(models)
    first = next(iter(named.values()))
    chosen = _check_baselines(baselines, fit_on, named)
    given = Options(**options)
    validation = Validation(given.trials(epochs, y, groups, subjects), given, first.sfreq_)
    if fit_subjects is None and first.subjects_ is not None and set(chosen) & set(FITTED):
        raise ValueError(
            "The baselines of a group model need fit_subjects, one for each of fit_on."
        )
    if "linear form" in chosen and was_given_aux(first) and fit_aux is None:
        raise ValueError("The baseline 'linear form' needs fit_aux, the aux of the model's fit.")
    if "sensors" in chosen:
        validation.check_size(len(first.ch_names_))
    results = {name: _decode(model, validation) for name, model in named.items()}
    for name in (name for name in chosen if name in FITTED):
        if (baseline := unfitted_baseline(name, first)) is not None:
            own = {"aux": fit_aux} if name == "linear form" and was_given_aux(first) else {}
            baseline.fit(fit_on, subjects=fit_subjects, **own)
            _add_people(baseline, validation)
            results[name] = _decode(baseline, validation, cleaner=first)
    if plain := [name for name in chosen if name in FROM_SENSORS]:
        sensors = sensor_signals(
            validation.trials, _sensor_picks(first, validation), validation.options.n_jobs, first
        )
        for name, features in sensor_features(plain, sensors, validation).items():
            results[name] = validation.run(features, bool(validation.trials.people.any()), False)
    return Comparison(results)


def _decode(model: BaseICA, validation: Validation, cleaner: BaseICA | None = None) -> Decoding:
    """Decode a model's sources. Baselines, which have a ``cleaner``, get no test or explanation."""
    trials, n_jobs = validation.trials, validation.options.n_jobs
    validation.check_size(model.n_components_)
    kinds = source_signals(model, trials, n_jobs, cleaner).joined(validation.features)
    table = Table.of(kinds, validation.people)
    result = validation.run(constant(table), has_seen(model, trials, n_jobs), cleaner is None)
    if cleaner is not None:
        return result
    return replace(
        result, explanation=_explanation(model, validation, table, kinds.get("covariance"))
    )


def _explanation(
    model: BaseICA, validation: Validation, table: Table, covariances: np.ndarray | None
) -> Explanation:
    """Keep what the explanations need, but neither the trials nor anything that may yet change."""
    trials, kept = validation.trials, kept_components(model)
    columns = validation.features.describe(len(kept), trials.recordings[0].epoch_length)
    columns = columns.assign(signal=kept[columns["signal"]], partner=kept[columns["partner"]])
    tmin = getattr(trials.recordings[0].inst, "tmin", 0)
    columns.loc[columns["kind"] == "waveform", "position"] += tmin
    return Explanation(
        model=copy(model),
        components=kept,
        artefacts=find_artefacts(model, trials),
        table=table,
        columns=columns,
        covariances=covariances,
        people=validation.people,
        learner=validation.learner,
        scorer=validation.scorer,
        splits=validation.splits(),
        targets=trials.targets(trials.labels),
        names=["y"] if trials.continuous else trials.classes.tolist(),
        time_unit="s" if validation.sfreq else "samples",
    )


def _name(models: Any) -> dict[str, BaseICA]:
    if isinstance(models, Mapping):
        named = {str(name): unwrap(model) for name, model in models.items()}
    else:
        named = {}
        for i, model in enumerate(
            map(unwrap, models if isinstance(models, Sequence) else [models])
        ):
            name = type(model).__name__ + (
                f" ({model.method})" if isinstance(model, LinearICA) else ""
            )
            named[f"{name} {i + 1}" if name in named else name] = model
    if not named:
        raise ValueError("models is empty: give at least one fitted model.")
    return named


def _check_baselines(baselines: Any, fit_on: Any, models: Mapping[str, BaseICA]) -> list[str]:
    if baselines == "all":
        return [
            name
            for name in (*(FITTED if fit_on is not None else ()), *FROM_SENSORS)
            if name not in models
        ]
    chosen = [baselines] if isinstance(baselines, str) else list(baselines)
    for name in chosen:
        check_option("A baseline", name, (*FROM_SENSORS, *FITTED))
        if name in FITTED and fit_on is None:
            raise ValueError(
                f"The baseline {name!r} needs fit_on, the data the models were fitted on."
            )
        if name in models:
            raise ValueError(f"{name!r} names both a model and a baseline: rename the model.")
    return chosen


def _sensor_picks(model: BaseICA, validation: Validation) -> Any:
    """Give the sensors the channels that the model saw, no more and no fewer."""
    present = set(validation.trials.recordings[0].names)
    names = [name for name in model.ch_names_ if name in present]
    return (
        names
        if names and validation.trials.recordings[0].inst is not None and model.subjects_ is None
        else model.picks_
    )


def _add_people(baseline: BaseICA, validation: Validation) -> None:
    """Align, on their trials, the people whom a group baseline has not met."""
    trials = validation.trials
    if baseline.subjects_ is None or trials.subjects is None:
        return
    for subject in dict.fromkeys(trials.subjects):
        if subject not in baseline.subjects_:
            own = [
                r for r, s in zip(trials.recordings, trials.subjects, strict=True) if s == subject
            ]
            baseline.add_subject(own, subject)
