"""Find estimators by name, and open saved models."""

from os import PathLike
from typing import Any

import nica_mne
from nica_mne.estimators import model_file
from nica_mne.estimators.base import BaseICA


def estimator_names() -> list[str]:
    """Name every estimator that the package exports."""
    return [name for name in dir(nica_mne) if name[0].isupper() and estimator_class(name)]


def estimator_class(name: str) -> Any:
    """Give the exported estimator of this name, or None."""
    found = getattr(nica_mne, name, None)
    return found if isinstance(found, type) and issubclass(found, BaseICA) else None


def read_nica(fname: str | PathLike[str]) -> Any:
    """Read a model written by an estimator's ``save``. It runs on the CPU, wherever it trained."""
    estimator, params, state = model_file.read(fname, estimator_class)
    params.pop("shrinkage", None)
    model = estimator(**params)
    vars(model).update(state)
    return model
