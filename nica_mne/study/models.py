"""Estimators fitted to prepared recordings."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import mne

from nica_mne.adapters.channels import channel_types, pick_channels
from nica_mne.adapters.conditions import Conditions
from nica_mne.adapters.recordings import Recording
from nica_mne.files.resume import Ledger
from nica_mne.study.duplicates import check_distinct
from nica_mne.study.inputs import name_in_errors
from nica_mne.study.recordings import StudyRecording


def check_compatible(model: Any, items: Sequence[StudyRecording]) -> None:
    """Name, before a fit, a recording that is a second copy or is not prepared like the first."""
    first = None
    for item in items:
        with name_in_errors(item.file), warnings.catch_warnings(action="ignore"):
            recording = Recording(item.open())
            types = channel_types(recording, pick_channels([recording], model.picks))
            first = first or Conditions.of(recording, types)
            first.check(recording, types, model.always_linear(), f"{items[0].file.name} has")
    check_distinct([item for item in items if item.file.events is None])


def fit_model(
    model: Any, aux: str | None, items: Sequence[StudyRecording], group: bool, folder: Path
) -> None:
    """Fit from disk, resuming from ``folder``, and store the preparation in the model.

    A model that Ctrl-C cut short stays in ``folder``, where nobody takes it for the result.
    """
    subjects = [item.file.subject for item in items] if group else None
    options: dict[str, Any] = {} if aux is None else {"aux": aux}
    recordings = [item.open() for item in items]
    with mne.use_log_level("info"):
        model.fit(recordings, subjects=subjects, checkpoint=folder / "checkpoint", **options)
    bads = list({item.file.subject: item.bads for item in items}.values())
    stored = asdict(items[0].steps) | options | {"bads_by_person": any(bads) and bads}
    model.preparation_ = {name: value for name, value in stored.items() if value}
    ledger, unfinished = Ledger(folder), folder / "interrupted.safetensors"
    ledger.remove("interrupted fit")
    if model.interrupted_:
        model.save(unfinished)
        ledger.record("interrupted fit", {}, [unfinished])
        raise KeyboardInterrupt(f"The best model so far is {unfinished}. Run this again to go on.")


def fit_data(
    model: Any, items: Sequence[StudyRecording]
) -> tuple[list[Any] | None, list[Any] | None]:
    """Give the recordings of a model's fit, if any, and their ``subjects``."""
    if not items:
        return None, None
    subjects = None if model.subjects_ is None else [item.file.subject for item in items]
    return [item.open() for item in items], subjects


def add_new_subjects(model: Any, items: Sequence[StudyRecording]) -> None:
    """Align the people whom a group model has not met, on their own recordings."""
    if model.subjects_ is None:
        return
    for subject in dict.fromkeys(item.file.subject for item in items):
        if subject not in model.subjects_:
            own = [item for item in items if item.file.subject == subject]
            with name_in_errors(own[0].file):
                model.add_subject([item.open() for item in own], subject)


def has_states(model: Any) -> bool:
    """Tell whether an estimator, fitted or not, has hidden states."""
    return hasattr(model, "plot_states")


def subject_for(model: Any, item: StudyRecording) -> Any:
    """Give the ``subject`` argument with which the model takes this recording."""
    return None if model.subjects_ is None else item.file.subject
