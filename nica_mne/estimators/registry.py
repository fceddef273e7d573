"""Estimators by name: those that the package exports, and those that a program has defined."""

from collections import defaultdict
from typing import Any

import nica_mne

_CUSTOM = "custom "
_DEFINED: dict[str, dict[str, type]] = defaultdict(dict)
"""By name and then module. A class that is defined again replaces the earlier one."""


def register(cls: type) -> None:
    """Make a class of estimators known."""
    _DEFINED[cls.__name__][cls.__module__] = cls


def estimator_names() -> list[str]:
    """Name every estimator that the package exports."""
    return [name for name in dir(nica_mne) if name[0].isupper() and estimator_class(name)]


def estimator_class(name: str) -> Any:
    """Give the exported estimator of this name, or None."""
    found = getattr(nica_mne, name, None)
    return found if isinstance(found, type) and found in _DEFINED[name].values() else None


def saved_name(cls: type) -> str:
    """Give the name under which a model file knows a class. It names no module."""
    return cls.__name__ if estimator_class(cls.__name__) is cls else _CUSTOM + cls.__name__


def find_saved(name: str) -> Any:
    """Give the class with this `saved_name`; None for an exported one that is unknown."""
    if not name.startswith(_CUSTOM):
        return estimator_class(name)
    name = name.removeprefix(_CUSTOM)
    found = [cls for cls in _DEFINED[name].values() if cls is not estimator_class(name)]
    if len(found) != 1:
        raise ValueError(
            f"The file holds a model of someone's own class, {name!r}, and {len(found)} of that "
            "name are defined. Import that class, and pass it to read_nica as estimator."
        )
    return found[0]
