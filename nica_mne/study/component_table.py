"""The table that says which of a model's components are removed, and that people edit."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from nica_mne.files.resume import fingerprint
from nica_mne.study.text_tables import Rows, column_key, is_given, read_table

_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def model_code(model: Any) -> str:
    """Give a word that changes with each fit, but not with ``exclude`` or people added later.

    It has no digits, which a spreadsheet would take for a number or count upward.
    """
    first = model.unmixing_.people[0]
    return fingerprint(None, first.filters, first.patterns)[:10].translate(_LETTERS)


def make_table(model: Any, bad: Collection[int], notes: Mapping[int, str]) -> pd.DataFrame:
    """Tabulate the components with the columns of MNE-BIDS-Pipeline, and the model's code."""
    numbers = range(model.n_components_)
    return pd.DataFrame(
        {
            "component": numbers,
            "type": "ica",
            "description": "Independent Component",
            "status": ["bad" if k in bad else "good" for k in numbers],
            "status_description": [notes.get(k) for k in numbers],
            "model": model_code(model),
        }
    )


def follow_table(model: Any, path: Path) -> None:
    """Make a table's bad components the model's ``exclude``, and its notes the ``labels_``."""
    rows = _read(path)
    _check_model(path, rows, model_code(model))
    statuses: dict[int, str] = {}
    labels = defaultdict(list)
    for line, (component, status, note, _) in rows:
        where = f"Line {line} of {path.name}"
        if (k := _number(component)) not in range(model.n_components_):
            raise ValueError(
                f"{where} has the component {component!r}. It must be a number from 0 to "
                f"{model.n_components_ - 1}."
            )
        if status.lower() not in ("good", "bad"):
            raise ValueError(f"{where} has the status {status!r}. It must be good or bad.")
        if statuses.setdefault(k, status.lower()) != status.lower():
            raise ValueError(f"{where} gives component {k} a second, different status: keep one.")
        if is_given(note):
            labels[" ".join(note.split())].append(k)
    if absent := [k for k in range(model.n_components_) if k not in statuses]:
        raise ValueError(
            f"{path.name} has no row for component {absent[0]}. Keep a row for each of the "
            f"{model.n_components_}, with the status good or bad."
        )
    if "good" not in statuses.values():
        raise ValueError(f"{path.name} marks every component as bad. Mark those to keep as good.")
    model.exclude = sorted(k for k, status in statuses.items() if status == "bad")
    model.labels_ = {note: sorted(set(own)) for note, own in sorted(labels.items())}


def _read(path: Path) -> Rows:
    """Give each row's component, status, note and model. Other columns are the user's own."""
    # Only a note can hold letters that depend on the encoding, and no result depends on a note.
    _, header, rows = read_table(
        path,
        lambda cells: {"component", "status"} <= set(map(column_key, cells)),
        "columns 'component' and 'status'",
        errors="replace",
    )
    keys, wanted = list(map(column_key, header)), ("component", "status", "status_description")
    if twice := [key for key in (*wanted, "model") if keys.count(key) > 1]:
        raise ValueError(f"{path.name} has the column {twice[0]!r} twice: keep one.")
    named = [(line, dict(zip(keys, cells, strict=True))) for line, cells in rows]
    return [(line, [row.get(key, "") for key in (*wanted, "model")]) for line, row in named]


def _number(cell: str) -> int:
    """Read a component's number or name, in any format of a spreadsheet; -1 if it is neither."""
    try:
        number = float(cell.lower().lstrip("'").removeprefix("ica").replace(",", "."))
    except ValueError:
        return -1
    return int(number) if number.is_integer() else -1


def _check_model(path: Path, rows: Rows, code: str) -> None:
    codes = [(line, cells[-1]) for line, cells in rows if is_given(cells[-1])]
    others = [(line, own) for line, own in codes if own.lower() != code]
    if not codes:
        raise ValueError(
            f"{path.name} does not say which model it is for. If its numbers are those of this "
            f"model, give it a column 'model' that holds {code}."
        )
    if len(others) == len(codes):
        raise ValueError(
            f"{path} belongs to another model, whose components have other numbers. Use that "
            "model, or move the table away to get a new one."
        )
    if others:
        line, own = others[0]
        raise ValueError(f"Line {line} of {path.name} has the model {own!r}, and not {code}.")
