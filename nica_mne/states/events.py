"""How often each state is on around events."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import mne
import numpy as np
import pandas as pd

from nica_mne.adapters.channels import listed
from nica_mne.adapters.events import stim_events
from nica_mne.adapters.marks import is_mark
from nica_mne.states.runs import Run

_SECONDS, _SAMPLES = (-1.0, 3.0), (-50, 150)


def around_events(
    runs: Sequence[Run],
    n_states: int,
    sfreq: float | None,
    events: Any,
    event_id: Any,
    window: tuple[float | None, float | None],
) -> pd.DataFrame:
    """Tabulate the share of each person's trials that are in each state, at each latency."""
    offsets = _offsets(runs, sfreq, window)
    wanted = None if event_id is None else _names(event_id)
    sums: dict[tuple[Any, str], np.ndarray] = {}
    seen: dict[str, None] = {}
    for run, own in zip(runs, _for_each_run(events, len(runs)), strict=True):
        run.check_unchanged()
        for name, onsets in _onsets(run, own, event_id):
            seen[name] = None
            if wanted is None or name in wanted:
                for states in _trials(run, onsets, offsets):
                    total = sums.setdefault((run.subject, name), np.zeros((n_states, len(offsets))))
                    total[states, np.arange(len(offsets))] += 1
    if not seen:
        raise ValueError("The recordings have no annotations or triggers: pass events.")
    if unknown := [name for name in wanted or () if name not in seen]:
        raise ValueError(f"There are no events {listed(unknown)} among {listed(list(seen), 20)}.")
    if not sums:
        raise ValueError(
            "No event has its whole window, from tmin to tmax, inside the data and free of gaps. "
            "The samples of events count from raw.first_samp, as in MNE."
        )
    names = wanted or sorted(seen)
    tables = [
        _tidy(subject, name, sums[subject, name], offsets / (sfreq or 1))
        for name in names
        for subject in dict.fromkeys(run.subject for run in runs)
        if (subject, name) in sums
    ]
    return pd.concat(tables, ignore_index=True)


def _names(event_id: Any) -> list[str]:
    """Name the events that ``event_id`` selects."""
    several = isinstance(event_id, Mapping) or np.ndim(event_id)
    return [str(name) for name in (event_id if several else [event_id])]


def _tidy(subject: Any, event: str, counts: np.ndarray, times: np.ndarray) -> pd.DataFrame:
    n_trials = counts.sum(axis=0)
    columns = {
        "subject": subject,
        "event": event,
        "state": np.repeat(np.arange(len(counts)), len(times)),
        "time": np.tile(times, len(counts)),
        "occupancy": (counts / n_trials).ravel(),
        "n_trials": int(n_trials[0]),
    }
    return pd.DataFrame(columns)


def _offsets(
    runs: Sequence[Run], sfreq: float | None, window: tuple[float | None, float | None]
) -> np.ndarray:
    """Give the latencies in samples; by default, all that the epochs share."""
    low, high = np.multiply(_SECONDS, sfreq) if sfreq and sfreq >= 10 else _SAMPLES
    if epochs := [run for run in runs if run.recording.n_epochs]:
        low = max(-_zero(run) for run in epochs)
        high = min(run.recording.epoch_length - 1 - _zero(run) for run in epochs)
    first, last = (
        round(usual if given is None else given * (sfreq or 1))
        for given, usual in zip(window, (low, high), strict=True)
    )
    if first > last or last - first >= max(run.recording.epoch_length for run in runs):
        raise ValueError(
            f"tmin and tmax, {first / (sfreq or 1):g} and {last / (sfreq or 1):g} "
            f"{'s' if sfreq else 'samples'}, must be in order and fit inside a recording or epoch."
        )
    return np.arange(first, last + 1)


def _zero(run: Run) -> int:
    """Give the sample of an epoch at which its event lies."""
    inst = run.recording.inst
    return 0 if inst is None else round(-inst.tmin * inst.info["sfreq"])


def _for_each_run(events: Any, n_runs: int) -> list[Any]:
    if events is None:
        return [None] * n_runs
    several = isinstance(events, list | tuple) and all(np.ndim(own) == 2 for own in events)
    arrays = [np.asarray(own) for own in (events if several else [events])]
    if len(arrays) != n_runs or any(x.shape[1:] != (3,) or (x % 1).any() for x in arrays):
        raise ValueError(
            f"events must hold an array of whole numbers, of shape (n_events, 3), for each of the "
            f"{n_runs} recording(s)."
        )
    return [x.astype(int) for x in arrays]


def _onsets(run: Run, events: np.ndarray | None, event_id: Any) -> list[tuple[str, np.ndarray]]:
    """Name each kind of event, with its samples on the recording's timeline."""
    recording, inst = run.recording, run.recording.inst
    codes = {c: str(n) for n, c in event_id.items()} if isinstance(event_id, Mapping) else {}
    if recording.n_epochs:
        if events is not None:
            raise ValueError("Epochs have their own events: leave events out.")
        onsets = np.arange(recording.n_epochs) * recording.epoch_length + _zero(run)
        names = ["all epochs"] * len(onsets) if inst is None else recording.event_names
    else:
        if events is None and isinstance(inst, mne.io.BaseRaw):
            events, codes = _own_events(inst, codes, None if event_id is None else _names(event_id))
        if events is None:
            return []
        onsets = events[:, 0] - getattr(inst, "first_samp", 0)
        names = [codes.get(code, str(code)) for code in events[:, 2]]
    return [(name, onsets[np.array(names) == name]) for name in dict.fromkeys(names)]


def _own_events(
    raw: mne.io.BaseRaw, codes: dict[int, str], wanted: list[str] | None
) -> tuple[np.ndarray, dict[int, str]]:
    """Take the annotations or, if they hold no event that is wanted, the triggers."""
    texts = dict.fromkeys(map(str, raw.annotations.description))
    names = [text for text in texts if not is_mark(text) and not re.fullmatch(r"state \d+", text)]
    if not set(names) & set(wanted or names) and (len(found := stim_events(raw)) or not names):
        return found, codes
    numbers = {name: code for code, name in enumerate(names)}
    events, _ = mne.events_from_annotations(raw, numbers, regexp=None, verbose="error")
    return events, dict(enumerate(names))


def _trials(run: Run, onsets: np.ndarray, offsets: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the states of each trial that lies inside one unbroken stretch."""
    starts, stops = onsets + offsets[0], onsets + offsets[-1] + 1
    if run.recording.n_epochs:
        own = starts // run.recording.epoch_length == (
            (onsets - _zero(run)) // run.recording.epoch_length
        )
        starts, stops = starts[own], stops[own]
    stretches = np.searchsorted(run.good[:, 0], starts, side="right") - 1
    for start, stop, stretch in zip(starts, stops, stretches, strict=True):
        if stretch >= 0 and stop <= run.good[stretch, 1]:
            yield run.sequence[start:stop]
