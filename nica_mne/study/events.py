"""A recording's events, from its annotations, a stim channel or a table.

They are held as annotations that count seconds from the first sample, so resampling keeps them.
"""

from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from nica_mne.adapters.channels import listed
from nica_mne.adapters.events import stim_events
from nica_mne.adapters.marks import is_event
from nica_mne.adapters.recordings import Recording
from nica_mne.study.event_table import read_event_table
from nica_mne.study.settings import Epoching


def read_trials(
    inst: Any, source: str | Path, epoching: Epoching
) -> tuple[mne.Annotations, dict[float, float]]:
    """Give the events and, by their onsets, the values of any continuous target."""
    if epoching.target is None:
        return read_events(inst, source, epoching.label_column), {}
    numbers = read_events(inst, source, epoching.target, numeric=True)
    values: dict[float, float] = {}
    real = numbers[is_event(numbers.description)]
    for onset, value in zip(real.onset, map(float, real.description), strict=True):
        if values.setdefault(onset, value) != value:
            raise ValueError(f"{epoching.target!r} has two values at {onset:g} s: keep one.")
    return read_events(inst, source, epoching.label_column) if epoching.classes else numbers, values


def read_events(
    inst: Any, source: str | Path, label_column: str | None, numeric: bool = False
) -> mne.Annotations:
    """Read events from "auto", "annotations", "stim", a channel's name or a file."""
    if isinstance(inst, mne.BaseEpochs):
        return _of_epochs(inst, source, label_column, numeric)
    events = _of_raw(inst, source, label_column, numeric)
    # On whole samples, the same event gives the same trial however its source rounds it.
    real, sfreq = is_event(events.description), inst.info["sfreq"]
    events.onset[real] = np.round(events.onset[real] * sfreq) / sfreq
    return events


def stored_events(inst: Any) -> dict[str, mne.Annotations]:
    """Give the events that a recording holds itself, by source."""
    if isinstance(inst, mne.BaseEpochs):
        return {"epochs": _of_epochs(inst, "auto", None, False)}
    return {"annotations": _from_annotations(inst), "stim": _from_stim(inst, None)}


def count_names(names: Any, most: int = 20) -> str:
    """Word how often each name occurs."""
    counts = pd.Series(list(names), dtype=object).value_counts().sort_index()
    words = [f"{name!r} ({count})" for name, count in counts.items()]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if words[most:] else "")


def _of_raw(
    raw: mne.io.BaseRaw, source: str | Path, label_column: str | None, numeric: bool
) -> mne.Annotations:
    if isinstance(source, Path):
        return _from_file(raw, source, label_column, numeric)
    if label_column is not None:
        name = "--target" if numeric else "--label-column"
        raise ValueError(f"{name} is for event tables: name one with --events.")
    if source == "auto":
        found = [events for events in stored_events(raw).values() if len(events)]
        if len(found) > 1:
            raise ValueError(
                "Both its annotations and its stim channel hold events. Choose with --events "
                "annotations or --events stim."
            )
    elif source in ("annotations", "stim"):
        found = [_from_stim(raw, None) if source == "stim" else _from_annotations(raw)]
    elif source in raw.ch_names:
        found = [_from_stim(raw, source)]
    else:
        raise ValueError(f"--events {source} is not 'annotations', 'stim', a channel or a file.")
    if not found or not len(found[0]):
        raise ValueError("No events were found. Name a stim channel or a table with --events.")
    return found[0]


def _from_annotations(raw: mne.io.BaseRaw) -> mne.Annotations:
    notes = raw.annotations[is_event(raw.annotations.description)]
    return mne.Annotations(notes.onset - raw.first_time, notes.duration, notes.description)


def _from_stim(raw: mne.io.BaseRaw, channel: str | None) -> mne.Annotations:
    return _from_array(raw, stim_events(raw, channel))


def _from_array(raw: mne.io.BaseRaw, events: np.ndarray) -> mne.Annotations:
    onsets = (events[:, 0] - raw.first_samp) / raw.info["sfreq"]
    return mne.Annotations(onsets, np.zeros(len(onsets)), events[:, 2].astype(str))


def _from_file(
    raw: mne.io.BaseRaw, path: Path, label_column: str | None, numeric: bool
) -> mne.Annotations:
    if path.name.endswith((".eve", "eve.fif", "eve.fif.gz", "eve.lst", "eve.txt")):
        if numeric:
            raise ValueError(f"--target is for event tables, and {path.name} has no columns.")
        events = _from_array(raw, mne.read_events(path))
    else:
        events = read_event_table(path, label_column, numeric)
    # A few may precede the recording or outlast it; their trials are dropped, and counted.
    outside = (events.onset < 0) | (events.onset > raw.duration)
    if 2 * outside.sum() >= len(events):
        raise ValueError(
            f"{path.name} has {(~outside).sum()} of its {len(events)} events within the "
            f"recording's {raw.duration:g} s. Onsets must be seconds from its first sample."
        )
    return events


def _of_epochs(
    epochs: mne.BaseEpochs, source: str | Path, column: str | None, numeric: bool
) -> mne.Annotations:
    """Name each epoch; its onset is its number. A ``numeric`` column may have gaps."""
    if source != "auto":
        raise ValueError("Epochs bring their own events: leave out --events.")
    names = Recording(epochs).event_names
    if column is not None:
        table = pd.DataFrame() if epochs.metadata is None else epochs.metadata
        if numeric:
            if column not in (numbers := table.select_dtypes("number")):
                raise ValueError(
                    f"--target must be a metadata column of numbers, got {column!r}. Those are: "
                    f"{listed(list(numbers)) or 'none'}."
                )
            rows = np.flatnonzero(numbers[column].notna())
            return mne.Annotations(rows, 0, [repr(float(x)) for x in numbers[column].iloc[rows]])
        if column not in table or table[column].isna().any():
            raise ValueError(
                f"--label-column must be a metadata column with a value for every epoch, got "
                f"{column!r}. The columns are: {listed(list(table)) or 'none'}."
            )
        names = list(map(str, table[column]))
    return mne.Annotations(np.arange(len(names)), 0, names)
