"""A recording's own events, and trials of the sources around them."""

from typing import Any

import mne
import numpy as np

from nica_mne.adapters.export import to_array
from nica_mne.adapters.marks import is_event
from nica_mne.adapters.recordings import Recording

_WINDOW = (-0.2, 0.8)
_LOW_BYTE, _TWO_BYTES = 0xFF, 0xFFFF


def trials_around(
    recording: Recording, values: np.ndarray, onsets: np.ndarray, tmin: float, tmax: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut (times, n) values at the onsets whose window is unbroken and good.

    Gives the times, the trials as (trials, n, times), and which of the onsets they are.
    """
    sfreq, (good, _), bounds = recording.info["sfreq"], recording.annotated, recording.unbroken()
    offsets = np.arange(round(tmin * sfreq), round(tmax * sfreq) + 1)
    first, last = (np.searchsorted(bounds[:, 1], onsets + offsets[i], "right") for i in (0, -1))
    kept = (first == last) & (onsets + offsets[0] >= 0) & (last < len(bounds))
    kept[kept] = good[onsets[kept] + offsets[0]]
    return offsets / sfreq, values[onsets[kept, None] + offsets].transpose(0, 2, 1), kept


def event_averages(
    recording: Recording, values: np.ndarray, sfreq: float | None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Average (times, n) values for each kind of event; give the times and (n, times) averages.

    The events of a Raw are its annotations or, failing those, its stim channel.
    """
    inst = recording.inst
    if isinstance(inst, mne.io.BaseRaw):
        events, event_id = _events(inst)
        onsets = events[:, 0] - inst.first_samp
        times, trials, kept = trials_around(recording, values, onsets, *_WINDOW)
        codes = events[kept, 2]
    elif isinstance(inst, mne.BaseEpochs):
        times, trials = inst.times, to_array(recording, values)
        codes, event_id = inst.events[:, 2], inst.event_id
    elif recording.n_epochs:
        times, trials = (
            np.arange(recording.epoch_length) / (sfreq or 1),
            to_array(recording, values),
        )
        codes, event_id = np.zeros(len(trials)), {"all epochs": 0}
    else:
        return np.empty(0), {}
    counts = {name: int((codes == code).sum()) for name, code in event_id.items()}
    return times, {
        f"{name} ({counts[name]})": trials[codes == event_id[name]].mean(axis=0)
        for name in sorted(counts, key=counts.__getitem__, reverse=True)
        if counts[name] > 1
    }


def stim_events(raw: mne.io.BaseRaw, channel: str | None = None) -> np.ndarray:
    """Find the events in a stim channel, without status bits; there are none without one."""
    stims = [raw.ch_names[row] for row in mne.pick_types(raw.info, stim=True, exclude=())]
    usual: tuple[Any, ...] = (channel, mne.get_config("MNE_STIM_CHANNEL"), "STI101", "STI 014")
    if not (names := [name for name in usual if name in raw.ch_names][:1] or stims):
        return np.empty((0, 3), int)
    lines = list(map(_without_status, raw.get_data(names, verbose="error"), names))
    info = mne.create_info(names, raw.info["sfreq"], "stim")
    stim = mne.io.RawArray(np.array(lines), info, raw.first_samp, verbose="error")
    events = mne.find_events(stim, names, shortest_event=1, verbose="error")
    # Trigger lines that do not switch together pass through another code for one sample.
    before = events[np.diff(events[:, 0], prepend=-np.inf) > 1, 1]
    events = events[np.diff(events[:, 0], append=np.inf) > 1]
    # Buttons and other devices use the upper lines. One that is held is no part of the next code.
    added = events[:, 2] ^ before
    held = np.where(before > _LOW_BYTE, (before & _LOW_BYTE) == 0, (added & _LOW_BYTE) == 0)
    held &= (events[:, 2] & before) == before
    events[held, 2] = added[held]
    return events


def _without_status(line: np.ndarray, name: str) -> np.ndarray:
    """Give a trigger channel's codes alone."""
    codes = np.round(line).astype(np.int64)
    # BioSemi reports its state above the 16 lines, and Neuromag stores the 16th as a sign.
    if name.lower() == "status" or codes.min() < -_LOW_BYTE:
        codes &= _TWO_BYTES
    codes = np.abs(codes)
    # Upper lines that are not connected stay high throughout.
    return codes & ~(np.bitwise_and.reduce(codes) & ~_LOW_BYTE)


def _events(raw: mne.io.BaseRaw) -> tuple[np.ndarray, dict[str, int]]:
    descriptions = raw.annotations.description
    if names := dict.fromkeys(map(str, descriptions[is_event(descriptions)])):
        event_id = {name: code for code, name in enumerate(names, 1)}
        return mne.events_from_annotations(raw, event_id, regexp=None, verbose="error")
    events = stim_events(raw)
    return events, {f"event {code}": code for code in np.unique(events[:, 2])}
