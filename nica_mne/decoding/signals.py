"""The time courses that are decoded: a model's sources, or the sensors themselves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import mne
import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.export import to_array
from nica_mne.adapters.group import shared_channels
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.reduce import Survey, survey_people
from nica_mne.adapters.signs import align_people
from nica_mne.core.label_leaks import as_marks
from nica_mne.decoding.trials import Trials
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.jobs import run_batched
from nica_mne.unmixing.seen import check_labels


@dataclass(frozen=True)
class Signals:
    """Time courses that are made a recording at a time, as those of a study do not fit in memory.

    ``read(*job)`` gives one recording's, shape (trials, signals, times).
    """

    read: Callable[..., np.ndarray]
    jobs: Sequence[tuple[Any, ...]]
    n_jobs: int | None

    def each(self, take: Callable[[np.ndarray], Any]) -> list[Any]:
        """Give what ``take`` makes of each recording's signals."""
        read = self.read
        return run_batched(lambda *job: take(read(*job)), self.jobs, self.n_jobs)

    def joined(self, take: Callable[[np.ndarray], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Give the named arrays that ``take`` makes, with the trials of all recordings."""
        parts = self.each(take)
        return {name: np.concatenate([own.pop(name) for own in parts]) for name in list(parts[0])}


def unwrap(model: Any) -> BaseICA:
    """Give the fitted estimator behind ``model``."""
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    if not isinstance(model, BaseICA):
        raise TypeError(f"model must be a fitted nica_mne estimator, got {type(model).__name__}.")
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise NotFittedError("Fit the model first, on rest or other unlabelled data.") from error
    return model


def kept_components(model: BaseICA) -> np.ndarray:
    """List the components that ``model.exclude`` leaves."""
    kept = np.setdiff1d(np.arange(model.n_components_), model.exclude)
    if not len(kept):
        raise ValueError("model.exclude lists every component, so nothing is left to decode.")
    return kept


def source_signals(
    model: BaseICA, trials: Trials, n_jobs: int | None, cleaner: BaseICA | None = None
) -> Signals:
    """Give the sources that the model does not exclude, unless its fit was told the labels.

    What ``cleaner`` excludes is first removed from the trials.
    """
    inputs, kept = model_inputs(model, trials), kept_components(model)
    labels = trials.labels if trials.tested is None else trials.labels[trials.tested]
    labels = as_marks(labels[:, None])[:, 0] if trials.continuous else labels
    check_labels(model.unmixing_, _tested(model, trials), labels)

    def read(recording: Recording, subject: Any, whose: Any) -> np.ndarray:
        sources = model.transform(_cleaned(cleaner, recording, whose), subject=subject)
        return sources.astype(np.float32).take(kept, axis=1)

    jobs = [(*job, whose) for job, whose in zip(inputs, _subjects(cleaner, trials), strict=True)]
    return Signals(read, jobs, _readers(trials, n_jobs))


def has_seen(model: BaseICA, trials: Trials, n_jobs: int | None) -> bool:
    """Tell whether the model, or a person's alignment in it, was learnt from the tested trials."""

    def seen(recording: Recording, subject: Any) -> bool:
        return model.has_seen(recording, subject=subject)

    return any(run_batched(seen, _tested(model, trials), _readers(trials, n_jobs)))


def sensor_signals(trials: Trials, picks: Any, n_jobs: int | None, cleaner: BaseICA) -> Signals:
    """Give the good sensors, scaled by type; those of several people are aligned for each.

    What ``cleaner`` excludes is removed from them.
    """
    subjects, n_jobs = trials.subjects or [0] * len(trials.recordings), _readers(trials, n_jobs)
    people: dict[Any, list[Recording]] = {subject: [] for subject in subjects}
    for recording, subject in zip(trials.recordings, subjects, strict=True):
        people[subject].append(recording)
    found = survey_people(list(people.values()), picks, True, n_jobs)
    if len(found) > 1 and cleaner.couplings_ is not None:
        found = align_people(found, shared_channels(found))[0]
    surveys = dict(zip(people, found, strict=True))
    read = partial(_read_sensors, shared_channels(found) if len(found) > 1 else None, cleaner)
    own = [surveys[subject] for subject in subjects]
    jobs = list(zip(trials.recordings, own, _subjects(cleaner, trials), strict=True))
    return Signals(read, jobs, n_jobs)


def _read_sensors(
    channels: list[str] | None, cleaner: BaseICA, recording: Recording, found: Survey, subject: Any
) -> np.ndarray:
    sensors, recording = found.sensors, _cleaned(cleaner, recording, subject)
    filters = np.diag(1 / sensors.scale) if channels is None else found.aligner(channels)
    chunks = [y.astype(np.float32) for _, y in sensors.project(recording, sensors.names, filters)]
    return to_array(recording, np.concatenate(chunks))


def _cleaned(model: BaseICA | None, recording: Recording, subject: Any) -> Recording:
    """Give a copy of the trials without the components that the model excludes."""
    if model is None or not model.exclude:
        return recording
    if recording.inst is None:
        rows = np.arange(len(recording.names))
        data = to_array(recording, recording.read(rows, 0, recording.n_times).T)
    else:
        data = recording.inst.copy()
    return Recording(model.apply(data, subject=subject, verbose="error"))


def _subjects(model: BaseICA | None, trials: Trials) -> list[Any]:
    """Give the ``subject`` under which the model takes each recording."""
    if model is None or trials.subjects is None or model.subjects_ is None:
        return [None] * len(trials.recordings)
    return trials.subjects


def model_inputs(model: BaseICA, trials: Trials) -> list[tuple[Recording, Any]]:
    """Pair each recording with its ``subject`` for the model."""
    return list(zip(trials.recordings, _subjects(model, trials), strict=True))


def _tested(model: BaseICA, trials: Trials) -> list[tuple[Recording, Any]]:
    """Give the inputs that are scored: a separate test set follows the training trials."""
    first = 0 if trials.tested is None else trials.runs[trials.tested][0]
    return model_inputs(model, trials)[first:]


def _readers(trials: Trials, n_jobs: int | None) -> int | None:
    """Share out only what is still on disk: sending samples takes longer than using them.

    Epochs that were read from their own file hold it open, and cannot be sent.
    """
    insts = [recording.inst for recording in trials.recordings]
    return n_jobs if all(isinstance(x, mne.Epochs) and not x.preload for x in insts) else 1
