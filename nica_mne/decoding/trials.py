"""Labelled trials from one or several recordings, and where each lies in time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nica_mne.adapters.export import event_rate
from nica_mne.adapters.recordings import Recording, as_recordings

MOST_TRIALS, MOST_CLASSES = 200_000, 200
_FEW_VALUES, _BLOCK_DESIGN = 10, 3


@dataclass(frozen=True)
class Trials:
    """Everything about the trials but their values. Arrays have one entry a trial.

    Attributes
    ----------
    classes : ndarray
        Or the distinct values of a continuous target.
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
    continuous : bool
        Whether the target is a quantity, to be predicted by regression.
    tested : ndarray of bool | None
        The trials of a separate test set; None for cross-validation.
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
    continuous: bool = False
    tested: np.ndarray | None = None

    @property
    def n_classes(self) -> int:
        """The number of classes; 0 for a continuous target."""
        return 0 if self.continuous else len(self.classes)

    @property
    def strata(self) -> np.ndarray:
        """Each trial's class, which every training set needs; all 0 for a continuous target."""
        return np.zeros_like(self.labels) if self.continuous else self.labels

    @property
    def is_block_design(self) -> bool:
        """Whether blocks average three trials or more."""
        return bool(len(self.labels) >= _BLOCK_DESIGN * (self.blocks.max() + 1))

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """Give what is learnt for these labels: themselves, or the values that they stand for."""
        return self.classes.astype(float)[labels] if self.continuous else labels

    def take(self, rows: np.ndarray) -> "Trials":
        """Keep some trials, as if they were to be cross-validated alone."""
        own = {
            name: getattr(self, name)[rows] for name in ("labels", "runs", "timelines", "onsets")
        }
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, **own, groups=groups, copies=self.copies[:, :0], tested=None)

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


class TestSet(NamedTuple):
    """Trials that are only tested, with their ``y`` and ``subjects``."""

    epochs: Any
    y: Any
    subjects: Any


def gather(
    epochs: Any,
    y: Any,
    groups: Any,
    subjects: Any,
    continuous: bool = False,
    test: TestSet | None = None,
) -> Trials:
    """Check the arguments of `decode` and put them together.

    Numbers that could not be classes make the target continuous, even if it was not asked for.
    """
    recordings, names, subjects = _one_set(epochs, y, subjects, "")
    tested = None
    if test is not None and test.epochs is not None:
        _check_test(test, y, groups, subjects)
        own_y = y if test.y is None else test.y
        more, more_names, more_subjects = _one_set(test.epochs, own_y, test.subjects, "test_")
        tested = np.arange(len(names) + len(more_names)) >= len(names)
        recordings = as_recordings([*recordings, *more])
        names = np.concatenate([names, more_names])
        subjects = subjects and subjects + (more_subjects or subjects[:1] * len(more))
    elif test is not None and (test.y is not None or test.subjects is not None):
        raise ValueError("test_y and test_subjects describe the trials of test, which is missing.")
    if len({recording.epoch_length for recording in recordings}) > 1:
        raise ValueError("The Epochs differ in length: crop them to the same window.")
    runs = _runs(recordings)
    if len(runs) > MOST_TRIALS:
        raise ValueError(f"There are {len(runs)} trials, and the limit is {MOST_TRIALS}.")
    classes, labels = np.unique(names, return_inverse=True)
    continuous = _is_continuous(classes, labels, continuous)
    if tested is None:
        groups = _groups(groups, subjects, recordings, runs)
    elif not continuous and set(labels[tested]) != set(labels[~tested]):
        first, second = (np.unique(names[own]).tolist() for own in (~tested, tested))
        raise ValueError(
            f"The training trials have the classes {first}, but the test trials {second}. Give "
            "them the same classes, with y and test_y."
        )
    onsets = np.concatenate([_onsets(recording) for recording in recordings])
    timelines = runs if tested is None else _timelines(recordings)[runs]
    trials = Trials(recordings, classes, labels, runs, subjects, groups, timelines, onsets)
    return replace(trials, continuous=continuous, tested=tested)


def _one_set(
    epochs: Any, y: Any, subjects: Any, prefix: str
) -> tuple[list[Recording], np.ndarray, list[Any] | None]:
    """Give the recordings, each trial's target and each recording's subject."""
    recordings = as_recordings(epochs)
    if any(recording.n_epochs is None for recording in recordings):
        raise TypeError(
            "Decoding takes Epochs, or an array of shape (epochs, channels, times). "
            "Cut continuous data into trials first, with mne.Epochs(..., baseline=None)."
        )
    if subjects is not None:
        subjects = [subjects] if np.isscalar(subjects) else list(subjects)
        if len(subjects) != len(recordings):
            raise ValueError(
                f"{prefix}subjects has {len(subjects)} labels for {len(recordings)} recording(s): "
                "give one for each item of a list of Epochs."
            )
    if y is not None:
        return recordings, _per_trial(f"{prefix}y", y, recordings, _runs(recordings)), subjects
    if recordings[0].inst is None:
        raise ValueError(f"An array has no events: pass its trials' labels as {prefix}y.")
    return recordings, np.array([name for r in recordings for name in r.event_names]), subjects


def _check_test(test: TestSet, y: Any, groups: Any, subjects: list[Any] | None) -> None:
    if groups is not None:
        raise ValueError("groups and test both say how to split the trials: give one of them.")
    if test.y is None and not (y is None or isinstance(y, str)):
        raise ValueError("y holds the training trials' labels: give those of test as test_y.")
    if test.subjects is None and len(set(subjects or ())) > 1:
        raise ValueError("Give test_subjects too: whose each recording of test is.")
    if test.subjects is not None and subjects is None:
        raise ValueError("Give subjects too: whose each training recording is.")


def _is_continuous(classes: np.ndarray, labels: np.ndarray, asked: bool) -> bool:
    """Tell values from classes, and refuse targets that are neither."""
    numeric, counts = classes.dtype.kind in "iuf", np.bincount(labels)
    if asked and not numeric:
        raise ValueError(
            f"A regression score needs numbers as y, got classes such as {classes[0].item()!r}. "
            "Pass the values, or the name of their metadata column."
        )
    if numeric and not np.isfinite(classes).all():
        raise ValueError("y holds infinity: drop such trials first.")
    too_many = len(classes) > min(MOST_CLASSES, len(labels) // 2)
    if numeric and len(classes) > 1 and asked:
        return True
    if numeric and len(classes) > _FEW_VALUES and (too_many or counts.min() == 1):
        return True
    if len(classes) < 2 or too_many:
        raise ValueError(
            f"Decoding takes 2 to {MOST_CLASSES} classes with several trials each, got "
            f"{len(classes)} class(es) for {len(labels)} trials. y must name classes, or hold "
            "numbers that vary, with scoring='r2'."
        )
    return False


def _groups(
    groups: Any, subjects: list[Any] | None, recordings: Sequence[Recording], runs: np.ndarray
) -> np.ndarray | None:
    """Number what a fold must not split."""
    if groups is None and len(set(subjects or ())) > 1:
        groups = subjects
    columns = getattr(getattr(recordings[0].inst, "metadata", None), "columns", ())
    if isinstance(groups, str) and groups in ("block", "run", "subject") and groups not in columns:
        if groups == "subject" and subjects is None:
            raise ValueError("groups='subject' needs subjects=[...], one label a recording.")
        groups = {"block": None, "run": runs, "subject": subjects}[groups]
    return None if groups is None else _number(_per_trial("groups", groups, recordings, runs))


def _runs(recordings: Sequence[Recording]) -> np.ndarray:
    return np.repeat(np.arange(len(recordings)), [r.n_epochs or 0 for r in recordings])


def _timelines(recordings: Sequence[Recording]) -> np.ndarray:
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


def _number(values: Any) -> np.ndarray:
    return pd.factorize(pd.Series(values))[0]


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
    if values.dtype == object:
        numbers = pd.api.types.infer_dtype(values) in ("floating", "mixed-integer-float")
        return values.astype(float if numbers else str)
    return values


def _onsets(recording: Recording) -> np.ndarray:
    if recording.inst is None:
        return np.arange(recording.n_epochs or 0, dtype=float)
    samples = recording.inst.events[:, 0]
    # Epochs made from an array are numbered 0, 1, 2, ..., which says nothing about overlap.
    if np.ptp(samples) < max(len(samples), len(recording.inst.drop_log)):
        return samples.astype(float)
    duration = (recording.epoch_length - 1e-3) / recording.info["sfreq"]
    return (samples / event_rate(recording.inst) + recording.inst.tmin) / duration
