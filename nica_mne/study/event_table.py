"""Event tables, as BIDS defines them and as spreadsheets save them."""

import re
from pathlib import Path

import mne

from nica_mne.adapters.channels import listed
from nica_mne.adapters.marks import is_mark
from nica_mne.study.text_tables import Rows, column_key, is_given, read_table

_LABEL_COLUMNS = ("trial_type", "description", "condition", "label", "event", "value")
_UNITS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3}
_TIME_COLUMN = re.compile(rf"(onset|duration)_?({'|'.join(_UNITS)})")


def read_event_table(
    path: Path, label_column: str | None, numeric: bool = False
) -> mne.Annotations:
    """Read onsets, durations and names. Rows whose onset or name is n/a are left out.

    A row that marks a bad span or a join keeps that name, whichever column names the events.
    If the names are ``numeric``, they are spelt as Python's floats, and empty or NaN is n/a.
    """
    separator, header, rows = read_table(
        path,
        lambda cells: any(found[1] == "onset" for _, found in _time_columns(cells)),
        "column 'onset', in seconds from the recording's first sample",
    )
    keys = [column_key(cell) for cell in header]
    times = {found[1]: (i, _UNITS[found[2]]) for i, found in _time_columns(header)}
    wanted = _LABEL_COLUMNS if label_column is None else (column_key(label_column),)
    columns = [keys.index(key) for key in wanted if key in keys]
    if not columns:
        raise ValueError(
            f"{path.name} has no column {' or '.join(wanted)}. Choose one of {listed(header)} "
            f"with {'--target' if numeric else '--label-column'}."
        )
    if len(times) < len(_time_columns(header)) or keys.count(keys[columns[0]]) > 1:
        raise ValueError(f"{path.name} has a column twice, among {listed(header)}: keep one.")
    labels = [i for key in _LABEL_COLUMNS for i in range(len(keys)) if keys[i] == key]
    filled = {i for i in (*columns, *labels) if any(is_given(cells[i]) for _, cells in rows)}
    named, onset = next((i for i in columns if i in filled), columns[0]), times["onset"][0]
    usual = next((i for i in labels if i in filled), named)
    for _, cells in rows:
        # Elsewhere than in the usual column, "bad" beside a name may be a rating.
        marks = [i for i in labels if is_mark(cells[i])]
        if is_given(cells[named]):
            marks = [i for i in marks if i == usual or cells[i].startswith(("BAD", "boundary"))]
        cells[named] = cells[marks[0]] if marks else cells[named]
        if numeric and cells[named].lower() in ("", "nan", "na"):
            cells[named] = "n/a"
    rows = [row for row in rows if all(row[1][i].lower() != "n/a" for i in (onset, named))]
    for line, cells in rows:
        if empty := [header[i] for i in (onset, named) if not cells[i]]:
            raise ValueError(
                f"Line {line} of {path.name} has no {empty[0]}. Fill it in, or write n/a to leave "
                "the row out."
            )
    seconds = {
        name: [unit * x for x in _numbers(path, rows, i, separator)]
        for name, (i, unit) in times.items()
    }
    if numeric:
        valued = [row for row in rows if not is_mark(row[1][named])]
        for (_, cells), value in zip(valued, _numbers(path, valued, named, separator), strict=True):
            cells[named] = repr(value)
    names = [re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(cells[named].split())) for _, cells in rows]
    return mne.Annotations(seconds["onset"], seconds.get("duration", [0] * len(rows)), names)


def _time_columns(cells: list[str]) -> list[tuple[int, re.Match[str]]]:
    matches = (_TIME_COLUMN.fullmatch(column_key(cell)) for cell in cells)
    return [(i, found) for i, found in enumerate(matches) if found]


def _numbers(path: Path, rows: Rows, column: int, separator: str) -> list[float]:
    """Read a column with decimal points or commas, refusing what may be groups of thousands."""
    texts = [(line, cells[column] if is_given(cells[column]) else "0") for line, cells in rows]
    marked = {mark: [row for row in texts if mark in row[1]] for mark in ",."}
    # Where cells are parted by semicolons, decimals are mostly marked by commas.
    unusual = marked["." if separator == ";" else ","]
    grouped = all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) for _, text in unusual)
    small = any(re.fullmatch(r"[1-9]\d{0,2}", text) for _, text in texts)
    if all(marked.values()) or (unusual and grouped and (small or separator != ";")):
        line, text = unusual[0]
        raise ValueError(
            f"Line {line} of {path.name} holds {text!r}, whose mark may stand for decimals or for "
            "thousands. Write all decimals with a point and no thousands separator, as CSV."
        )
    for line, text in texts:
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", text):
            raise ValueError(f"Line {line} of {path.name} holds {text!r} where a number must be.")
    return [float(text.replace(",", ".")) for _, text in texts]
