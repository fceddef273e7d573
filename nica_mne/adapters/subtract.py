"""Take signals out of a recording's channels."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.export import to_array
from nica_mne.adapters.recordings import Recording

_BLOCK = 16


def subtract(
    inst: Any,
    recording: Recording,
    names: Sequence[str],
    signals: np.ndarray,
    loadings: np.ndarray,
    as_stored: bool = False,
) -> Any:
    """Subtract ``signals @ loadings.T`` from these channels of an MNE object, all at once.

    The loadings describe the channels with projectors applied, unless ``as_stored``. Pending ones
    stay pending, and give the right data when they are applied. An array is left as it is, and a
    copy given.
    """
    if recording.inst is None:
        x = recording.read(np.arange(len(recording.names)), 0, recording.n_times)
        rows = recording.rows(names)
        for row in range(0, len(names), _BLOCK):
            x[rows[row : row + _BLOCK]] -= loadings[row : row + _BLOCK] @ signals.T
        return to_array(recording, x.T)
    _, projector = recording.projection(names)
    if projector is not None and not as_stored:
        loadings = before_projection(projector, loadings)
    signals = signals.reshape(-1, recording.epoch_length, signals.shape[1]).transpose(0, 2, 1)
    if (window := _baseline(inst)) is not None:
        signals = signals - signals[..., window].mean(axis=-1, keepdims=True)

    def cleaned(x: np.ndarray) -> np.ndarray:
        trials = x if x.ndim == 3 else x[None]
        for row in range(0, len(names), _BLOCK):
            trials[:, row : row + _BLOCK] -= loadings[row : row + _BLOCK] @ signals
        return x

    if (estimate := recording.estimate) is not None:
        if len(estimate.data) > len(recording.names):
            raise ValueError(
                f"Only source estimates of up to {len(recording.names)} vertices can be cleaned. "
                "Clean the sensor data, or parcels."
            )
        data, rows = estimate.data.astype(float), recording.rows(names)
        data[rows] = cleaned(data[rows])
        estimate.data = data
        return estimate
    if not isinstance(inst, mne.Evoked):
        with mne.use_log_level("warning"):
            inst.load_data()
    # MNE hands over a copy and then writes it back, so a failure leaves the data as they were.
    return inst.apply_function(cleaned, recording.rows(names), channel_wise=False)


def before_projection(projector: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Give the fields on a model's own channels that `Recording.projection` takes to these."""
    return np.linalg.pinv(projector[:, : len(projector)], 1e-4, hermitian=True) @ loadings


def _baseline(inst: Any) -> np.ndarray | None:
    """Mark the samples that a baseline correction averaged, unless some were cropped since."""
    if getattr(inst, "baseline", None) is None:
        return None
    (first, last), step = inst.baseline, 1 / inst.info["sfreq"]
    if first < inst.times[0] - step or last > inst.times[-1] + step:
        return None
    window = (inst.times >= first) & (inst.times <= last)
    return window if window.any() else None
