"""Estimators made from settings, and fitted to prepared recordings."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import mne

import nica_mne
from nica_mne.adapters.channels import channel_types, pick_channels
from nica_mne.adapters.conditions import Conditions
from nica_mne.adapters.recordings import Recording
from nica_mne.estimators.registry import estimator_class, estimator_names
from nica_mne.files.resume import Ledger
from nica_mne.study.duplicates import check_distinct
from nica_mne.study.recordings import StudyRecording, name_in_errors
from nica_mne.study.settings import Method, flag, read_band

_SET_ELSEWHERE = ("n_jobs", "sfreq")
# --method names the estimator, and --bands are those of decoding.
_RENAMED = {"method": "algorithm", "bands": "fit_bands"}


def find_estimator(name: str) -> Any:
    """Give the estimator of this name, in any case and with or without hyphens."""
    known = {known.lower(): known for known in dir(nica_mne)} | {"hmm": "HMMNICA"}
    key = name.lower().replace("-", "").replace("_", "")
    if (estimator := estimator_class(known.get(key, ""))) is None:
        raise ValueError(f"--method must be one of {', '.join(estimator_names())}; got {name!r}.")
    return estimator


def argument_names(estimator: Any) -> dict[str, str]:
    """Give an estimator's arguments by their names on the command line."""
    names = [name for name in inspect.signature(estimator).parameters if name not in _SET_ELSEWHERE]
    names += {"aux"} & set(inspect.signature(estimator.fit).parameters)
    return {_RENAMED.get(name, name): name for name in names}


def make_model(method: Method, own: Mapping[str, Any]) -> Any:
    """Make the unfitted estimator, and check its arguments. ``own`` holds any that it alone has."""
    given = {name: value for name, value in asdict(method).items() if value is not None}
    given["random_state"] = given.pop("seed")
    if given.get("n_components", 0) >= 1 and float(given["n_components"]).is_integer():
        given["n_components"] = int(given["n_components"])
    given |= own
    if "fit_bands" in given:
        given["fit_bands"] = _edges(given["fit_bands"])
    estimator = find_estimator(given.pop("method"))
    names = argument_names(estimator)
    if unknown := [name for name in given if name not in names]:
        raise ValueError(
            f"{flag(unknown[0])} is no option of this command, nor of {estimator.__name__}, which "
            f"takes {' '.join(map(flag, names))}."
        )
    model = estimator(**{names[name]: value for name, value in given.items() if name != "aux"})
    model.check_params()
    return model


def _edges(bands: Any) -> Any:
    """Take bands that are typed as LOW-HIGH to their edges. Anything else stays as it is."""
    words = bands if isinstance(bands, list) else [bands]
    if not all(isinstance(word, str) and "-" in word for word in words):
        return bands
    lows, highs = zip(*(read_band("--fit-bands", word) for word in words), strict=True)
    if lows[1:] != highs[:-1]:
        raise ValueError("The bands of a fit must leave no gap, as in 1-4 4-8 8-13, or 1 4 8 13.")
    return [*lows, highs[-1]]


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
