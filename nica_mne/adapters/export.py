"""Sources in the shape and on the time base of what they came from."""

from datetime import datetime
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


def to_mne(recording: Recording, sources: np.ndarray, names: list[str] | None = None) -> Any:
    """Wrap sources in a Raw, Epochs or Evoked like the recording's own."""
    inst = recording.inst
    template = mne.create_info(names or source_names(sources.shape[1]), inst.info["sfreq"], "misc")
    # The filter band has no public setter, but the constructor takes it.
    info = mne.Info({**template, **{key: inst.info[key] for key in ("highpass", "lowpass")}})
    info.set_meas_date(date := fif_date(inst.info))
    if isinstance(inst, mne.Evoked):
        return mne.EvokedArray(sources.T, info, inst.tmin, inst.comment, inst.nave, inst.kind)
    if isinstance(inst, mne.io.BaseRaw):
        raw = mne.io.RawArray(sources.T, info, inst.first_samp, verbose="error")
        annotations = _without_channels(inst.annotations, date)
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
        epochs.set_annotations(_without_channels(inst.annotations, date), verbose="error")
    return epochs


def with_channels(sources: Any, recording: Recording, names: list[str]) -> Any:
    """Put some of a recording's channels after the sources that `to_mne` wrapped."""
    if missing := [name for name in names if name not in recording.names]:
        raise ValueError(f"add_channels must name channels of inst, got {missing}.")
    rows = recording.rows(names)
    others = to_mne(recording, recording.read(rows, 0, recording.n_times).T, names)
    for channel, row in zip(others.info["chs"], rows, strict=True):
        channel.update(
            {key: recording.info["chs"][row][key] for key in ("kind", "coil_type", "unit")}
        )
    return sources.add_channels([others])


def to_annotations(recording: Recording, labels: np.ndarray, word: str) -> mne.Annotations:
    """Describe the runs of each sample's label in a Raw, leaving out its BAD spans."""
    good, cuts = recording.annotated
    runs = from_mask(good, np.concatenate([cuts, np.flatnonzero(np.diff(labels)) + 1]))
    sfreq, date = recording.info["sfreq"], recording.info["meas_date"]
    onsets = runs[:, 0] / sfreq + (0 if date is None else recording.inst.first_time)
    names = [f"{word} {label}" for label in labels[runs[:, 0]]]
    annotations = mne.Annotations(onsets, lengths(runs) / sfreq, names, orig_time=date)
    if date is None and recording.inst.first_samp:
        return _Addable(annotations, recording.inst)
    return annotations


def fif_date(info: mne.Info) -> datetime | None:
    """Give the recording's date, or None if it lies outside the years 1902-2037 that FIF holds."""
    date = info["meas_date"]
    return date if date is not None and abs(date.timestamp()) < 2**31 - 1 else None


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


def _without_channels(annotations: mne.Annotations, date: datetime | None) -> mne.Annotations:
    return mne.Annotations(
        annotations.onset,
        annotations.duration,
        annotations.description,
        date and annotations.orig_time,
        extras=annotations.extras,
    )


class _Addable(mne.Annotations):
    """Annotations of a cropped Raw without a date, which can be added to that Raw's own.

    There ``raw.annotations`` count from before the crop, but ``set_annotations`` counts from the
    first sample. In a sum, the Raw's own are moved to that origin too, so they stay in place.
    """

    def __init__(self, new: mne.Annotations, raw: mne.io.BaseRaw) -> None:
        super().__init__(new.onset, new.duration, new.description)
        self._first_time = raw.first_time
        self._raws_own = set(zip(raw.annotations.onset, raw.annotations.description, strict=True))

    def copy(self) -> mne.Annotations:
        """Give plain annotations, which is also what ``set_annotations`` stores."""
        return mne.Annotations(
            self.onset, self.duration, self.description, None, self.ch_names, extras=self.extras
        )

    def __add__(self, other: mne.Annotations) -> mne.Annotations:
        other = other.copy()
        pairs = zip(other.onset, other.description, strict=True)
        other.onset -= self._first_time * np.array([pair in self._raws_own for pair in pairs])
        return self.copy() + other

    __radd__ = __add__
