"""Labelled trials from one or several recordings, and where each lies in time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.export import event_rate
from nica_mne.adapters.recordings import Recording, as_recordings

MOST_TRIALS, MOST_CLASSES = 200_000, 200


@dataclass(frozen=True)
class Trials:
    """Everything about the trials but their values. Arrays have one entry a trial.

    Attributes
    ----------
    classes : ndarray
    labels : ndarray of int
        Indices into ``classes``.
    runs : ndarray of int
        Indices into ``recordings``.
    subjects : list | None
        One a recording.
    groups : ndarray of int | None
        What a fold must not split; None for folds that are contiguous in time.
    timelines : ndarray of int
        The run on whose timeline the trial lies: its own, or one with which it shares samples.
    onsets : ndarray
        On that timeline, in units of a trial's length: trials under 1 apart overlap.
    copies : ndarray of int, shape (2, n_pairs)
        Pairs of trials that share samples, though their events do not say so.
    """

    recordings: Sequence[Recording]
    classes: np.ndarray
    labels: np.ndarray
    runs: np.ndarray
    subjects: list[Any] | None
    groups: np.ndarray | None
    timelines: np.ndarray
    onsets: np.ndarray
    copies: np.ndarray = field(default_factory=lambda: np.empty((2, 0), int))

    @property
    def people(self) -> np.ndarray:
        """Each trial's person, as a number."""
        return _number(self.subjects or [0] * len(self.recordings))[self.runs]

    @property
    def order(self) -> np.ndarray:
        """The trials in order of time."""
        return np.lexsort((self.onsets, self.timelines))

    @property
    def times(self) -> np.ndarray:
        """The onsets, with all timelines laid end to end."""
        return self.onsets + self.timelines * (np.ptp(self.onsets) + 2)

    @property
    def blocks(self) -> np.ndarray:
        """Each trial's block, numbered in time: a series of trials with one label, in one run."""
        order = self.order
        groups = self.timelines if self.groups is None else self.groups
        keys = np.array([self.labels, self.timelines, groups])
        blocks = np.empty(len(order), int)
        blocks[order] = np.r_[0, np.cumsum(np.diff(keys[:, order]).any(axis=0))]
        return blocks


def gather(epochs: Any, y: Any, groups: Any, subjects: Any) -> Trials:
    """Check the arguments of `decode` and put them together."""
    recordings = as_recordings(epochs)
    if any(recording.n_epochs is None for recording in recordings):
        raise TypeError(
            "Decoding takes Epochs, or an array of shape (epochs, channels, times). "
            "Cut continuous data into trials first, with mne.Epochs(..., baseline=None)."
        )
    if len({recording.epoch_length for recording in recordings}) > 1:
        raise ValueError("The Epochs differ in length: crop them to the same window.")
    runs = np.repeat(np.arange(len(recordings)), [r.n_epochs or 0 for r in recordings])
    if len(runs) > MOST_TRIALS:
        raise ValueError(f"There are {len(runs)} trials, and the limit is {MOST_TRIALS}.")
    names = _event_names(recordings) if y is None else _per_trial("y", y, recordings, runs)
    classes, labels = np.unique(names, return_inverse=True)
    if not 2 <= len(classes) <= min(MOST_CLASSES, len(labels) // 2):
        raise ValueError(
            f"Decoding takes 2 to {MOST_CLASSES} classes with several trials each, got "
            f"{len(classes)} class(es) for {len(labels)} trials. y must name classes."
        )
    if subjects is not None:
        subjects = [subjects] if np.isscalar(subjects) else list(subjects)
        if len(subjects) != len(recordings):
            raise ValueError(
                f"subjects has {len(subjects)} labels for {len(recordings)} recording(s): give one "
                "for each item of a list of Epochs."
            )
    if groups is None and len(set(subjects or ())) > 1:
        groups = subjects
    columns = getattr(getattr(recordings[0].inst, "metadata", None), "columns", ())
    if isinstance(groups, str) and groups in ("block", "run", "subject") and groups not in columns:
        if groups == "subject" and subjects is None:
            raise ValueError("groups='subject' needs subjects=[...], one label a recording.")
        groups = {"block": None, "run": runs, "subject": subjects}[groups]
    if groups is not None:
        groups = _number(_per_trial("groups", groups, recordings, runs))
    onsets = np.concatenate([_onsets(recording) for recording in recordings])
    return Trials(recordings, classes, labels, runs, subjects, groups, runs, onsets)


def _number(values: Any) -> np.ndarray:
    return pd.factorize(pd.Series(values))[0]


def _event_names(recordings: Sequence[Recording]) -> np.ndarray:
    if recordings[0].inst is None:
        raise ValueError("An array has no events: pass its trials' labels as y.")
    return np.array([name for recording in recordings for name in recording.event_names])


def _per_trial(
    name: str, values: Any, recordings: Sequence[Recording], runs: np.ndarray
) -> np.ndarray:
    """Expand one value a trial, one a recording, or the name of a metadata column."""
    if isinstance(values, str):
        tables = [getattr(recording.inst, "metadata", None) for recording in recordings]
        if any(table is None or values not in table for table in tables):
            raise ValueError(f"{name}={values!r} is not a column of the Epochs' metadata.")
        values = [table[values] for table in tables if table is not None]
    if isinstance(values, list | tuple) and all(np.ndim(item) == 1 for item in values) and values:
        values = np.concatenate(values)
    values = np.asarray(values)
    if values.shape == (len(recordings),):
        values = values[runs]
    if values.shape != runs.shape:
        raise ValueError(
            f"{name} has shape {values.shape}, but there are {len(runs)} trials. If epochs were "
            "dropped, select with epochs.selection."
        )
    if (missing := np.flatnonzero(pd.isna(values))).size:
        raise ValueError(f"{name} is missing for trial {missing[0]}: drop such trials first.")
    return values.astype(str) if values.dtype == object else values


def _onsets(recording: Recording) -> np.ndarray:
    if recording.inst is None:
        return np.arange(recording.n_epochs or 0, dtype=float)
    samples = recording.inst.events[:, 0]
    # Epochs made from an array are numbered 0, 1, 2, ..., which says nothing about overlap.
    if np.ptp(samples) < max(len(samples), len(recording.inst.drop_log)):
        return samples.astype(float)
    duration = (recording.epoch_length - 1e-3) / recording.info["sfreq"]
    return (samples / event_rate(recording.inst) + recording.inst.tmin) / duration
