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
from nica_mne.decoding.trials import Trials
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.jobs import run_batched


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


def source_signals(model: BaseICA, trials: Trials, n_jobs: int | None) -> Signals:
    """Give the model's sources, unless its fit was told these trials' labels."""
    inputs = _inputs(model, trials)
    model.check_labels(inputs, trials.labels)

    def read(recording: Recording, subject: Any) -> np.ndarray:
        return model.transform(recording, subject=subject).astype(np.float32)

    return Signals(read, inputs, _readers(trials, n_jobs))


def has_seen(model: BaseICA, trials: Trials, n_jobs: int | None) -> bool:
    """Tell whether the model, or a person's alignment in it, was learnt from these trials."""

    def seen(recording: Recording, subject: Any) -> bool:
        return model.has_seen(recording, subject=subject)

    return any(run_batched(seen, _inputs(model, trials), _readers(trials, n_jobs)))


def sensor_signals(trials: Trials, picks: Any, n_jobs: int | None) -> Signals:
    """Give the good sensors, scaled by type; those of several people are aligned for each."""
    subjects, n_jobs = trials.subjects or [0] * len(trials.recordings), _readers(trials, n_jobs)
    people: dict[Any, list[Recording]] = {subject: [] for subject in subjects}
    for recording, subject in zip(trials.recordings, subjects, strict=True):
        people[subject].append(recording)
    found = survey_people(list(people.values()), picks, True, n_jobs)
    surveys = dict(zip(people, found, strict=True))
    read = partial(_read_sensors, shared_channels(found) if len(found) > 1 else None)
    jobs = [(r, surveys[subject]) for r, subject in zip(trials.recordings, subjects, strict=True)]
    return Signals(read, jobs, n_jobs)


def _read_sensors(channels: list[str] | None, recording: Recording, found: Survey) -> np.ndarray:
    sensors = found.sensors
    filters = np.diag(1 / sensors.scale) if channels is None else found.aligner(channels)
    chunks = [y.astype(np.float32) for _, y in sensors.project(recording, sensors.names, filters)]
    return to_array(recording, np.concatenate(chunks))


def _inputs(model: BaseICA, trials: Trials) -> list[tuple[Recording, Any]]:
    if trials.subjects is None or model.subjects_ is None:
        return [(recording, None) for recording in trials.recordings]
    return list(zip(trials.recordings, trials.subjects, strict=True))


def _readers(trials: Trials, n_jobs: int | None) -> int | None:
    """Share out only what is still on disk: sending samples takes longer than using them.

    Epochs that were read from their own file hold it open, and cannot be sent.
    """
    insts = [recording.inst for recording in trials.recordings]
    return n_jobs if all(isinstance(x, mne.Epochs) and not x.preload for x in insts) else 1
