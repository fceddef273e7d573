"""The time courses that are decoded: a model's sources, or the sensors themselves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.export import to_array
from nica_mne.adapters.group import shared_channels
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.reduce import survey
from nica_mne.decoding.trials import Trials
from nica_mne.estimators.base import BaseICA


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


def source_signals(model: BaseICA, trials: Trials) -> np.ndarray:
    """Give the sources, shape (trials, components, times)."""
    parts = [model.transform(data, subject=subject) for data, subject in _inputs(model, trials)]
    return np.concatenate(parts, dtype=np.float32)


def has_seen(model: BaseICA, trials: Trials) -> bool:
    """Tell whether the model, or a person's alignment in it, was learnt from these trials."""
    return any(model.has_seen(data, subject=subject) for data, subject in _inputs(model, trials))


def sensor_signals(trials: Trials, picks: Any = None) -> np.ndarray:
    """Give the good sensors, scaled by type; those of several people are aligned for each."""
    people = trials.people[np.searchsorted(trials.runs, np.arange(len(trials.recordings)))]
    surveys = [
        survey(
            [r for r, own in zip(trials.recordings, people, strict=True) if own == person],
            picks,
            True,
        )
        for person in range(people.max() + 1)
    ]
    channels = shared_channels(surveys)
    parts = []
    for recording, person in zip(trials.recordings, people, strict=True):
        found = surveys[person]
        sensors = found.sensors
        filters = found.aligner(channels) if len(surveys) > 1 else np.diag(1 / sensors.scale)
        chunks = [
            y.astype(np.float32) for _, y in sensors.project(recording, sensors.names, filters)
        ]
        parts.append(to_array(recording, np.concatenate(chunks)))
    return np.concatenate(parts)


def _inputs(model: BaseICA, trials: Trials) -> Iterator[tuple[Recording, Any]]:
    for i, recording in enumerate(trials.recordings):
        named = trials.subjects is not None and model.subjects_ is not None
        yield recording, trials.subjects[i] if named and trials.subjects else None
