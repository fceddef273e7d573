"""Where trials lie in time, as far as their events tell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nica_mne.adapters.export import event_rate
from nica_mne.adapters.recordings import Recording


def trial_onsets(recording: Recording) -> np.ndarray:
    """Give the trials' starts, in units of their length."""
    if recording.inst is None:
        return np.arange(recording.n_epochs or 0, dtype=float)
    samples = recording.inst.events[:, 0]
    # Epochs made from an array are numbered 0, 1, 2, ..., which says nothing about overlap.
    if np.ptp(samples) < max(len(samples), len(recording.inst.drop_log)):
        return samples.astype(float)
    duration = (recording.epoch_length - 1e-3) / recording.info["sfreq"]
    return (samples / event_rate(recording.inst) + recording.inst.tmin) / duration


def timeline_numbers(recordings: Sequence[Recording]) -> np.ndarray:
    """Give one number to Epochs that were selected from the same events of one recording."""

    def are_parts(a: Any, b: Any) -> bool:
        if a is None or (len(a.drop_log), a.info["meas_date"]) != (
            len(b.drop_log),
            b.info["meas_date"],
        ):
            return False
        numbers, samples = np.r_[a.selection, b.selection], np.r_[a.events[:, 0], b.events[:, 0]]
        in_order = (np.diff(samples[np.argsort(numbers)]) > 0).all()
        return bool(in_order and len(set(numbers)) == len(numbers))

    insts = [recording.inst for recording in recordings]
    return np.array(
        [next((j for j in range(i) if are_parts(insts[j], b)), i) for i, b in enumerate(insts)]
    )
