"""A recording's own events, and trials of the sources around them."""

import mne
import numpy as np

from nica_mne.adapters.export import to_array
from nica_mne.adapters.recordings import Recording

_WINDOW = (-0.2, 0.8)
_NOT_EVENTS = ("BAD", "EDGE", "BOUNDARY", "NEW SEGMENT/")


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


def is_event(annotations: mne.Annotations) -> np.ndarray:
    """Tell events from the marks of bad spans and joins."""
    names = annotations.description
    return np.array([not name.upper().startswith(_NOT_EVENTS) for name in names], bool)


def stim_events(raw: mne.io.BaseRaw, channel: str | None = None) -> np.ndarray:
    """Find the events in a stim channel; there are none without one."""
    events = np.empty((0, 3), int)
    if channel is not None or "stim" in raw:
        events = mne.find_events(raw, channel, shortest_event=1, verbose="error")
    # Trigger lines that do not switch together pass through another code for one sample.
    return events[np.diff(events[:, 0], append=np.inf) > 1]


def _events(raw: mne.io.BaseRaw) -> tuple[np.ndarray, dict[str, int]]:
    if names := dict.fromkeys(map(str, raw.annotations.description[is_event(raw.annotations)])):
        event_id = {name: code for code, name in enumerate(names, 1)}
        return mne.events_from_annotations(raw, event_id, regexp=None, verbose="error")
    events = stim_events(raw)
    return events, {f"event {code}": code for code in np.unique(events[:, 2])}
