"""Models and methods in a few lines of text."""

import inspect
from pathlib import Path
from typing import Any

from nica_mne.adapters.channels import listed
from nica_mne.estimators.reading import read_nica
from nica_mne.estimators.registry import estimator_class, estimator_names
from nica_mne.study.arguments import argument_values, find_estimator
from nica_mne.study.overview import aligned
from nica_mne.study.saved_model import preparation_of
from nica_mne.study.settings import Method, Preparation, flag


def methods() -> str:
    """List the estimators."""
    docs = {name: inspect.getdoc(estimator_class(name)) or "" for name in estimator_names()}
    return aligned({name: doc.partition("\n")[0] for name, doc in docs.items()})


def method(name: str) -> str:
    """Give an estimator's documentation, and its flags with their defaults."""
    estimator = find_estimator(name)
    doc = (inspect.getdoc(estimator) or "").partition("\nAttributes\n")[0].strip()
    defaults = aligned(_arguments(estimator(random_state=Method.seed)))
    return f"{doc}\n\nFlags and defaults\n------------------\n{defaults}"


def saved_model(path: Path) -> str:
    """Describe the model in a file."""
    model = read_nica(path)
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
    return f"{aligned(rows)}\n\n{model.summary()}"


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
