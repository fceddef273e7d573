"""Each trial's target and group, from the ways in which they can be given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.recordings import Recording

MOST_CLASSES, _FEW_VALUES = 200, 10


def per_trial(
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


def is_continuous(classes: np.ndarray, labels: np.ndarray, asked: bool) -> bool:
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


def group_numbers(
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
    return None if groups is None else numbered(per_trial("groups", groups, recordings, runs))


def run_numbers(recordings: Sequence[Recording]) -> np.ndarray:
    """Give each trial's recording."""
    return np.repeat(np.arange(len(recordings)), [r.n_epochs or 0 for r in recordings])


def numbered(values: Any) -> np.ndarray:
    """Number the distinct values in order of appearance."""
    return pd.factorize(pd.Series(values))[0]
