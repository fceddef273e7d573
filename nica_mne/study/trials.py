"""From events to classes, and from prepared recordings to Epochs that stay on disk."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import mne
import numpy as np
import pandas as pd

from nica_mne.adapters.channels import listed
from nica_mne.adapters.rest import add_rest_events
from nica_mne.estimators.jobs import run_batched
from nica_mne.study.events import count_names
from nica_mne.study.inputs import name_in_errors
from nica_mne.study.recordings import StudyRecording
from nica_mne.study.settings import Epoching

TARGET = "target of nica-mne"
"""The column of the trials' metadata that holds a continuous target."""
_SHORTEST = 0.5
_MOST_LOADED = 2**25
"""Trials of up to this many values in all are held in memory, where they are quicker to read."""


def cut_trials(
    items: Sequence[StudyRecording], epoching: Epoching
) -> list[tuple[StudyRecording, Any]]:
    """Give the recordings that hold trials, each with its Epochs."""
    names = [name for item in items for name in item.events.description]
    if epoching.target is None:
        class_of = _classes(names, epoching.classes)
        _check_classes(names, class_of, epoching.add_rest)
    else:
        class_of = dict.fromkeys(_classes(names, epoching.classes), epoching.target)
        items = _with_values(items, class_of, epoching.target)
    window = _window(items, class_of, epoching)
    cut = run_batched(partial(_cut, class_of, epoching, window), [(item,) for item in items])
    kept = [(item, epochs) for item, epochs in zip(items, cut, strict=True) if epochs is not None]
    causes = [
        log[0] for _, epochs in kept for log in epochs.drop_log if log and log[0] != "IGNORED"
    ]
    if not kept:
        raise ValueError(
            "No trial from {:g} to {:g} s lies inside a recording and outside its BAD spans. "
            "--tmin and --tmax are in seconds.".format(*window)
        )
    if causes:
        warnings.warn(f"Trials were dropped, for {count_names(causes)}.", stacklevel=1)
    if empty := [item.file.name for item, x in zip(items, cut, strict=True) if x is None]:
        warnings.warn(f"No trials are left in {listed(empty)}.", stacklevel=1)
    left = {name for _, epochs in kept for name in epochs.event_id}
    if lost := sorted(set(class_of.values()) - left):
        raise ValueError(f"All trials of {listed(lost)} lie in BAD spans or outside the recording.")
    if sum(len(x) * len(x.ch_names) * len(x.times) for _, x in kept) <= _MOST_LOADED:
        kept = [(item, epochs.load_data()) for item, epochs in kept]
    return kept


def _classes(names: Sequence[str], wanted: Sequence[str] | None) -> dict[str, str]:
    """Give the class of each event that has one. As in MNE, "tone" also takes "tone/left"."""
    counts, found = Counter(names), f"The events are {count_names(names)}."
    class_of = {} if wanted else {name: name for name in sorted(counts)}
    for item in wanted or ():
        label, _, members = item.partition("=")
        whole = item in counts or not members
        for member in [item] if whole else map(str.strip, members.split(",")):
            own = [name for name in counts if set(member.split("/")) <= set(name.split("/"))]
            if not own:
                raise ValueError(f"--classes names {member!r}, which does not occur. {found}")
            for name in [member] if member in counts else own:
                if class_of.setdefault(name, new := item if whole else label.strip()) != new:
                    raise ValueError(f"--classes puts {name!r} in two classes.")
    spellings = {name.casefold(): name for name in class_of}
    for name in counts:
        other = spellings.get(name.casefold(), name)
        if other != name and not (wanted and name in class_of):
            raise ValueError(
                f"The events {name!r} and {other!r} differ only in case. Join them with --classes "
                f"{other}={other},{name} or name both as classes."
            )
    return class_of


def _check_classes(names: Sequence[str], class_of: dict[str, str], rest: bool) -> None:
    found = f"The events are {count_names(names)}."
    sizes = Counter(class_of[name] for name in names if name in class_of)
    if len(sizes) + rest < 2 or min(sizes.values(), default=0) < 2:
        raise ValueError(
            f"Choose with --classes two or more that each have several trials. {found}"
        )
    if rest and "rest" in sizes:
        raise ValueError("There is a class 'rest' already: leave out --add-rest.")


def _with_values(
    items: Sequence[StudyRecording], class_of: dict[str, str], target: str
) -> list[StudyRecording]:
    """Leave out the events at which the target has no value, and say how many were chosen."""
    kept, n_lost = [], 0
    for item in items:
        chosen = np.isin(item.events.description, list(class_of))
        valued = np.isin(item.events.onset, list(item.values))
        kept.append(replace(item, events=item.events[chosen & valued]))
        n_lost += (chosen & ~valued).sum()
    if not any(len(item.events) for item in kept):
        raise ValueError(f"None of the chosen events has a value in the column {target!r}.")
    if n_lost:
        warnings.warn(f"{n_lost} event(s) with no {target!r} were left out.", stacklevel=1)
    return kept


def _window(
    items: Sequence[StudyRecording], class_of: dict[str, str], epoching: Epoching
) -> tuple[float, float]:
    """Give all trials one window, as their length must not tell their class."""
    tmin, tmax = epoching.tmin or 0.0, epoching.tmax
    if tmax is None:
        durations = np.concatenate([item.events.duration for item in items])
        labels = np.array([class_of.get(x, "") for item in items for x in item.events.description])
        usual = min(np.median(durations[labels == label]) for label in set(class_of.values()))
        tmax = max(float(usual), max(tmin, 0) + _SHORTEST)
    if not -np.inf < tmin < tmax < np.inf:
        raise ValueError(f"--tmin {tmin:g} must be before --tmax {tmax:g}.")
    return tmin, tmax


def _cut(
    class_of: dict[str, str], epoching: Epoching, window: tuple[float, float], item: StudyRecording
) -> Any:
    """Give a recording's Epochs, or None if it has no trials."""
    notes, inst = item.events, item.open()
    event_id = {name: code for code, name in enumerate(sorted(set(class_of.values())), 1)}
    codes = np.array([event_id.get(class_of.get(name, ""), 0) for name in notes.description], int)
    if not codes.any():
        return None
    with name_in_errors(item.file), mne.use_log_level("error"):
        if isinstance(inst, mne.BaseEpochs):
            epochs = _select(inst, notes.onset.astype(int), codes, epoching)
            onsets = notes.onset[codes > 0]
        elif window[1] - window[0] > inst.duration:
            return None
        else:
            samples = np.round(notes.onset * inst.info["sfreq"]).astype(int) + inst.first_samp
            events = np.unique(np.column_stack([samples, 0 * codes, codes]), axis=0)
            if epoching.add_rest:
                events, event_id = add_rest_events(inst, events, event_id, *window)
            events = events[events[:, 2] > 0]
            if (twice := np.flatnonzero(np.diff(events[:, 0]) == 0)).size:
                seconds = (events[twice[0], 0] - inst.first_samp) / inst.info["sfreq"]
                raise ValueError(f"Two classes have an event at {seconds:g} s: see --classes.")
            epochs = mne.Epochs(inst, events, None, *window, baseline=None).drop_bad()
            onset_at = dict(zip(samples[codes > 0], notes.onset[codes > 0], strict=True))
            onsets = [onset_at.get(sample) for sample in epochs.events[:, 0]]
        if epoching.target is not None:
            epochs.metadata = pd.DataFrame({TARGET: [item.values[onset] for onset in onsets]})
    epochs.event_id = {name: code for name, code in event_id.items() if code in epochs.events[:, 2]}
    return epochs if len(epochs) else None


def _select(epochs: mne.BaseEpochs, rows: np.ndarray, codes: np.ndarray, epoching: Epoching) -> Any:
    if epoching.add_rest:
        raise ValueError("--add-rest is for continuous data, and these are Epochs.")
    start, stop = epochs.times[[0, -1]] + np.array([-1, 1.001]) / epochs.info["sfreq"]
    if any(t is not None and not start <= t <= stop for t in (epoching.tmin, epoching.tmax)):
        raise ValueError(f"Its epochs span only {epochs.tmin:g} to {epochs.tmax:g} s.")
    epochs = epochs[rows[codes > 0]].load_data().crop(epoching.tmin, epoching.tmax)
    epochs.events[:, 2] = codes[codes > 0]
    return epochs
