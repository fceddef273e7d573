"""Sources in the shape and on the time base of what they came from."""

from typing import Any

import mne
import numpy as np

from nica_mne.adapters.recordings import Recording
from nica_mne.core.stretches import from_mask, lengths


def source_names(n_components: int) -> list[str]:
    """Name components as MNE's ICA does; its filters treat such channels as data."""
    return [f"ICA{i:03d}" for i in range(n_components)]


def to_array(recording: Recording, values: np.ndarray) -> np.ndarray:
    """Shape (n_times, n) values as (times, n) or, for epochs, (epochs, n, times)."""
    if recording.n_epochs is None:
        return values
    return values.reshape(recording.n_epochs, recording.epoch_length, -1).transpose(0, 2, 1)


def to_mne(recording: Recording, sources: np.ndarray) -> Any:
    """Wrap sources in a Raw, Epochs or Evoked like the recording's own."""
    inst = recording.inst
    template = mne.create_info(source_names(sources.shape[1]), inst.info["sfreq"], "misc")
    # The filter band has no public setter, but the constructor takes it.
    info = mne.Info({**template, **{key: inst.info[key] for key in ("highpass", "lowpass")}})
    info.set_meas_date(inst.info["meas_date"])
    if isinstance(inst, mne.Evoked):
        return mne.EvokedArray(sources.T, info, inst.tmin, inst.comment, inst.nave, inst.kind)
    if isinstance(inst, mne.io.BaseRaw):
        raw = mne.io.RawArray(sources.T, info, inst.first_samp, verbose="error")
        annotations = _without_channels(inst.annotations)
        if annotations.orig_time is None:
            # Such onsets are read back counting first_time, but are set without it.
            annotations.onset -= inst.first_time
        return raw.set_annotations(annotations, emit_warning=False)
    epochs = mne.EpochsArray(
        to_array(recording, sources),
        info,
        events=inst.events.copy(),
        tmin=inst.tmin,
        event_id=inst.event_id,
        on_missing="ignore",
        metadata=None if inst.metadata is None else inst.metadata.copy(),
        selection=inst.selection,
        drop_log=inst.drop_log,
        raw_sfreq=event_rate(inst),
        verbose="error",
    )
    if inst.annotations is not None:
        epochs.set_annotations(_without_channels(inst.annotations), verbose="error")
    return epochs


def to_annotations(recording: Recording, labels: np.ndarray, word: str) -> mne.Annotations:
    """Describe the runs of each sample's label in a Raw, leaving out its BAD spans."""
    good, cuts = recording.annotated
    runs = from_mask(good, np.concatenate([cuts, np.flatnonzero(np.diff(labels)) + 1]))
    sfreq, date = recording.info["sfreq"], recording.info["meas_date"]
    onsets = runs[:, 0] / sfreq + (0 if date is None else recording.inst.first_time)
    names = [f"{word} {label}" for label in labels[runs[:, 0]]]
    return mne.Annotations(onsets, lengths(runs) / sfreq, names, orig_time=date)


def event_rate(epochs: mne.BaseEpochs) -> float:
    """Give the rate at which ``epochs.events`` count samples, which resampling leaves as it was.

    MNE keeps it private, but reveals it in where an annotation falls within each epoch.
    """
    farthest = int(np.abs(epochs.events[:, 0]).argmax())
    sample = epochs.events[farthest, 0]
    if not sample:
        return epochs.info["sfreq"]
    probe = epochs[farthest].set_annotations(mne.Annotations([0], [np.inf], ["probe"]))
    notes = probe.get_annotations_per_epoch()[0]
    return float(-sample / notes[0][0]) if notes else epochs.info["sfreq"]


def _without_channels(annotations: mne.Annotations) -> mne.Annotations:
    return mne.Annotations(
        annotations.onset,
        annotations.duration,
        annotations.description,
        annotations.orig_time,
        extras=annotations.extras,
    )
