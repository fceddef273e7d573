"""Labelled trials from one or several recordings, and where each lies in time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nica_mne.adapters.recordings import Recording, as_recordings
from nica_mne.decoding.labels import group_numbers, is_continuous, numbered, per_trial, run_numbers
from nica_mne.decoding.timelines import timeline_numbers, trial_onsets

MOST_TRIALS, _BLOCK_DESIGN = 200_000, 3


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
        return numbered(self.subjects or [0] * len(self.recordings))[self.runs]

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


class HeldOut(NamedTuple):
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
    test: HeldOut | None = None,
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
    runs = run_numbers(recordings)
    if len(runs) > MOST_TRIALS:
        raise ValueError(f"There are {len(runs)} trials, and the limit is {MOST_TRIALS}.")
    classes, labels = np.unique(names, return_inverse=True)
    continuous = is_continuous(classes, labels, continuous)
    if tested is None:
        groups = group_numbers(groups, subjects, recordings, runs)
    elif not continuous and set(labels[tested]) != set(labels[~tested]):
        first, second = (np.unique(names[own]).tolist() for own in (~tested, tested))
        raise ValueError(
            f"The training trials have the classes {first}, but the test trials {second}. Give "
            "them the same classes, with y and test_y."
        )
    onsets = np.concatenate([trial_onsets(recording) for recording in recordings])
    timelines = runs if tested is None else timeline_numbers(recordings)[runs]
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
        return recordings, per_trial(f"{prefix}y", y, recordings, run_numbers(recordings)), subjects
    if recordings[0].inst is None:
        raise ValueError(f"An array has no events: pass its trials' labels as {prefix}y.")
    return recordings, np.array([name for r in recordings for name in r.event_names]), subjects


def _check_test(test: HeldOut, y: Any, groups: Any, subjects: list[Any] | None) -> None:
    if groups is not None:
        raise ValueError("groups and test both say how to split the trials: give one of them.")
    if test.y is None and not (y is None or isinstance(y, str)):
        raise ValueError("y holds the training trials' labels: give those of test as test_y.")
    if test.subjects is None and len(set(subjects or ())) > 1:
        raise ValueError("Give test_subjects too: whose each recording of test is.")
    if test.subjects is not None and subjects is None:
        raise ValueError("Give subjects too: whose each training recording is.")
