"""Models, recordings and methods in a few lines of text."""

import inspect
from pathlib import Path
from typing import Any

import mne

from nica_mne.adapters.channels import listed
from nica_mne.estimators.reading import read_nica
from nica_mne.estimators.registry import estimator_class, estimator_names
from nica_mne.study.arguments import argument_values, find_estimator
from nica_mne.study.events import count_names, stored_events
from nica_mne.study.inputs import InputFile
from nica_mne.study.recordings import name_in_errors
from nica_mne.study.saved_model import preparation_of
from nica_mne.study.settings import Method, Preparation, flag


def methods() -> str:
    """List the estimators."""
    docs = {name: inspect.getdoc(estimator_class(name)) or "" for name in estimator_names()}
    return _rows({name: doc.partition("\n")[0] for name, doc in docs.items()})


def method(name: str) -> str:
    """Give an estimator's documentation, and its flags with their defaults."""
    estimator = find_estimator(name)
    doc = (inspect.getdoc(estimator) or "").partition("\nAttributes\n")[0].strip()
    defaults = _rows(_arguments(estimator(random_state=Method.seed)))
    return f"{doc}\n\nFlags and defaults\n------------------\n{defaults}"


def file(path: Path) -> str:
    """Describe a model or a recording."""
    if path.suffix == ".safetensors":
        return _model(read_nica(path))
    with name_in_errors(recording := InputFile(str(path), path)):
        return _recording(recording.open())


def _model(model: Any) -> str:
    steps = vars(preparation_of(model, Preparation(), already=False))
    used = {flag(name): _word(value) for name, value in steps.items() if value}
    rows = {
        "Method": type(model).__name__,
        "Components": model.n_components_,
        "Channels": f"{len(model.ch_names_)}: {listed(model.ch_names_)}",
        "Rate": f"{model.sfreq_:g} Hz" if model.sfreq_ else "unknown",
        "People": "one" if model.subjects_ is None else listed(model.subjects_, 1000),
        "Preparation": _typed(used) or "none",
        "Arguments": _typed({k: v for k, v in _arguments(model).items() if v != "none"}),
    }
    if model.preparation_ is None:
        rows["Preparation"] = "not stored, as the model was fitted in Python"
    if model.interrupted_:
        rows["Unfinished"] = "the fit was interrupted"
    return f"{_rows(rows)}\n\n{model.summary()}"


def _recording(inst: Any) -> str:
    info = inst.info
    is_raw = isinstance(inst, mne.io.BaseRaw)
    rows = {
        "Length": f"{inst.duration:g} s"
        if is_raw
        else f"{len(inst)} epochs from {inst.tmin:g} to {inst.tmax:g} s",
        "Rate": f"{info['sfreq']:g} Hz",
        "Band": f"{info['highpass']:g}-{info['lowpass']:g} Hz",
        "Channels": count_names(inst.get_channel_types()),
        "Bad channels": listed(info["bads"], 50) or "none",
    }
    for source, events in stored_events(inst).items():
        rows[f"Events in {source}"] = count_names(events.description, 200) or "none"
    return _rows(rows)


def _arguments(model: Any) -> dict[str, str]:
    return {flag(name): _word(value) for name, value in argument_values(model).items()}


def _word(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_word, value))
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def _typed(flags: dict[str, str]) -> str:
    return " ".join(f"{name} {value}" for name, value in flags.items())


def _rows(rows: dict[str, Any]) -> str:
    width = max(map(len, rows))
    return "\n".join(f"{name:<{width}}  {value}" for name, value in rows.items())
