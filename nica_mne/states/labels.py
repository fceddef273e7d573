"""Users' values for each person or recording, from a list, a dict or a Series."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.channels import listed

_MISSING = ("", "n/a", "na", "nan")


def of_people(name: str, given: Any, subjects: Sequence[Any]) -> list[Any]:
    """Give each person's value, or None if it is missing. ``subjects`` names each recording's."""
    people = list(dict.fromkeys(subjects))
    if isinstance(given, pd.Series) and _is_numbered(given):
        given = _by_row(name, given, people)
    if isinstance(given, Mapping | pd.Series):
        pairs = list(given.items())
    elif len(values := _as_list(name, given)) in (len(people), len(subjects)):
        pairs = list(zip(people if len(values) == len(people) else subjects, values, strict=True))
    else:
        raise ValueError(
            f"{name} has {len(values)} values for {len(people)} people in {len(subjects)} "
            "recordings. Give one for each person, or a dict from subject to value."
        )
    found: dict[str, list[Any]] = {}
    for key, value in pairs:
        found.setdefault(_key(key), []).append(_clean(value))
    if absent := [person for person in people if _key(person) not in found]:
        raise ValueError(
            f"{name} lacks the subjects {listed(absent)}; it has {listed(list(found))}. "
            "To leave someone out, give None as their value."
        )
    known = [{value for value in found[_key(person)] if value is not None} for person in people]
    if mixed := [person for person, own in zip(people, known, strict=True) if len(own) > 1]:
        raise ValueError(
            f"{name} differs between the recordings of {listed(mixed)}. To compare recordings "
            "within people, use conditions."
        )
    return [next(iter(own), None) for own in known]


def of_recordings(name: str, given: Any, recordings: Sequence[Any]) -> list[Any]:
    """Give each recording's value, or None if it is missing."""
    if isinstance(given, Mapping):
        if absent := [key for key in recordings if key not in given]:
            raise ValueError(f"{name} lacks the recordings {listed(absent)}.")
        given = [given[key] for key in recordings]
    elif isinstance(given, pd.Series) and set(recordings) <= set(given.index):
        given = given.loc[list(recordings)]
    if len(values := _as_list(name, given)) != len(recordings):
        raise ValueError(f"{name} has {len(values)} values for {len(recordings)} recordings.")
    return list(map(_clean, values))


def levels(name: str, values: Sequence[Any]) -> list[Any]:
    """List the distinct labels in sorted order, refusing two spellings of one."""
    found = sorted(set(values) - {None}, key=lambda value: (isinstance(value, str), value))
    if len({str(value).casefold() for value in found}) < len(found):
        raise ValueError(f"{name} spells one label in several ways: {found}.")
    return found


def numbers(name: str, values: Sequence[Any]) -> np.ndarray:
    """Give values as finite numbers, with NaN for the missing ones."""
    series = pd.Series(values, dtype=object)
    array = pd.to_numeric(series, errors="coerce").to_numpy(float)
    if len(wrong := series[series.notna() & ~np.isfinite(array)]):
        raise ValueError(
            f"{name} must hold numbers, got {listed(wrong.unique())}. For labels, use groups."
        )
    return array


def _is_numbered(series: pd.Series) -> bool:
    """Tell an index that pandas made up, perhaps since sorted or filtered, from one of subjects."""
    return series.index.name is None and series.index.dtype.kind == "i" and 0 in series.index


def _by_row(name: str, series: pd.Series, people: list[Any]) -> Any:
    """Read a numbered Series as a list, unless its numbers could name other people."""
    keys = list(map(_key, people))
    if keys == list(map(str, range(len(keys)))):
        return series.sort_index().tolist() if series.index.max() == len(series) - 1 else series
    if any(key.isdigit() for key in keys):
        raise ValueError(
            f"The index of {name} is 0, 1, 2 and so on, which may count rows or name subjects. "
            "Pass table.set_index('subject')[column], or a list."
        )
    return series.tolist()


def _as_list(name: str, given: Any) -> list[Any]:
    if np.ndim(given) != 1:
        raise TypeError(f"{name} must be a list, a dict or a Series, got {type(given).__name__}.")
    return list(given)


def _key(subject: Any) -> str:
    """Let 7, 7.0 and "7" name one person, as a spreadsheet may give any of them."""
    whole = isinstance(subject, float) and subject.is_integer()
    return str(int(subject) if whole else subject).strip()


def _clean(value: Any) -> Any:
    if isinstance(value, str):
        return None if value.strip().lower() in _MISSING else value.strip()
    if pd.isna(value):
        return None
    return value.item() if isinstance(value, np.generic) else value
