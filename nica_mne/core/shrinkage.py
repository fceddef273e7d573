"""Give components that the data do not determine a fixed, local meaning.

Two minutes of 64-channel EEG determine a handful of components. The others are arbitrary mixtures
that differ from fit to fit, spread every source over many components, and decode worse than the
sensors do.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from nica_mne.core.models.segments import SegmentScales, separate_by_variance

# Over this range of reliability a component goes from a sensor to what was fitted.
_RAMP = (0.7, 0.9)
_LEAST_SENSORS = 16
_SERIES = 10


def shrink_to_sensors(model: SegmentScales, filters: np.ndarray) -> tuple[np.ndarray, int]:
    """Move unreliable linear filters to the sensors nearest them; give them, and how many moved.

    This acts only where most components are unreliable, and so many that sensors can stand in
    for them: at least half as many as there are channels.
    """
    sensors, n_components = model.stretches.sensors, len(filters)
    if sensors is None or not _LEAST_SENSORS <= sensors.shape[1] <= 2 * n_components:
        return filters, 0
    reliability = _reliability(model, filters)
    if np.median(reliability) > np.mean(_RAMP):
        return filters, 0
    filters = np.pad(filters, [(0, 0), (0, len(sensors) - filters.shape[1])])
    nearest = _matches(filters, sensors.T)
    kept = np.interp(reliability, _RAMP, (0, 1))[:, None]
    return kept * _unit(filters) + (1 - kept) * nearest, int((kept < 1).sum())


def _reliability(model: SegmentScales, filters: np.ndarray) -> np.ndarray:
    """Correlate each component's matches in fits to two halves of the people, or of the time."""
    turns = model.stretches.people_at(model.segments[:, 0])
    if not turns.any():
        turns = np.arange(len(turns)) // min(_SERIES, len(turns) // 2)
    data = model.stretches.data[:, : filters.shape[1]]
    first, second = (
        _matches(
            filters,
            separate_by_variance(data, model.segments[turns % 2 == half], len(filters), model.gap),
        )
        for half in (0, 1)
    )
    return (first * second).sum(axis=1)


def _matches(filters: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give each filter of white data its own closest among ``others``, with the same sign."""
    correlation = _unit(filters) @ _unit(others).T
    rows, columns = linear_sum_assignment(np.abs(correlation), maximize=True)
    return _unit(others)[columns] * np.where(correlation[rows, columns] < 0, -1, 1)[:, None]


def _unit(filters: np.ndarray) -> np.ndarray:
    return filters / np.maximum(np.linalg.norm(filters, axis=1, keepdims=True), 1e-30)
