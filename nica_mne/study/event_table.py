"""Event tables, as BIDS defines them and as spreadsheets save them."""

import csv
import io
import re
from pathlib import Path
from unicodedata import normalize

import mne

from nica_mne.adapters.channels import listed
from nica_mne.adapters.marks import is_mark

_LABEL_COLUMNS = ("trial_type", "description", "condition", "label", "event", "value")
_UNITS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3}
_TIME_COLUMN = re.compile(rf"(onset|duration)_?({'|'.join(_UNITS)})")
_Rows = list[tuple[int, list[str]]]


def read_event_table(path: Path, label_column: str | None) -> mne.Annotations:
    """Read onsets, durations and names. Rows whose onset or name is n/a are left out.

    A row that marks a bad span or a join keeps that name, whichever column names the events.
    """
    separator, header, rows = _find_table(path)
    keys = [_key(cell) for cell in header]
    times = {found[1]: (i, _UNITS[found[2]]) for i, found in _time_columns(header)}
    wanted = _LABEL_COLUMNS if label_column is None else (_key(label_column),)
    columns = [keys.index(key) for key in wanted if key in keys]
    if not columns:
        raise ValueError(
            f"{path.name} has no column {' or '.join(wanted)}. Choose one of {listed(header)} "
            "with --label-column."
        )
    if len(times) < len(_time_columns(header)) or keys.count(keys[columns[0]]) > 1:
        raise ValueError(f"{path.name} has a column twice, among {listed(header)}: keep one.")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise ValueError(
                f"Line {line} of {path.name} has more cells than the header. Put quotes around "
                f"values that hold {separator!r}, or write decimals with a point."
            )
        cells += [""] * (len(header) - len(cells))
    labels = [i for key in _LABEL_COLUMNS for i in range(len(keys)) if keys[i] == key]
    filled = {i for i in (*columns, *labels) if any(_is_given(cells[i]) for _, cells in rows)}
    named, onset = next((i for i in columns if i in filled), columns[0]), times["onset"][0]
    usual = next((i for i in labels if i in filled), named)
    for _, cells in rows:
        # Elsewhere than in the usual column, "bad" beside a name may be a rating.
        marks = [i for i in labels if is_mark(cells[i])]
        if _is_given(cells[named]):
            marks = [i for i in marks if i == usual or cells[i].startswith(("BAD", "boundary"))]
        cells[named] = cells[marks[0]] if marks else cells[named]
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
    names = [re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(cells[named].split())) for _, cells in rows]
    return mne.Annotations(seconds["onset"], seconds.get("duration", [0] * len(rows)), names)


def _find_table(path: Path) -> tuple[str, list[str], _Rows]:
    """Give the separator, the header, and each filled row below it with its line."""
    try:
        text = normalize("NFC", path.read_text(encoding="utf-8-sig"))
        for separator in "\t;,":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
            for i, (_, cells) in enumerate(rows):
                if any(found[1] == "onset" for _, found in _time_columns(cells)):
                    header = cells[: max(j for j, cell in enumerate(cells) if cell) + 1]
                    body = [row for row in rows[i + 1 :] if any(row[1]) and row[1] != cells]
                    _check_quotes(path, body)
                    return separator, header, body
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f'{path.name} is not a UTF-8 table: save it as "CSV UTF-8".') from error
    raise ValueError(
        f"{path.name} has no column 'onset', in seconds from the recording's first sample. "
        "Columns must be separated by tabs, commas or semicolons."
    )


def _check_quotes(path: Path, rows: _Rows) -> None:
    """Refuse a quotation mark that swallows the rows after it."""
    for line, cells in rows:
        if any(re.search(r"\n[\d.,]+[\t;,]", cell) for cell in cells):
            raise ValueError(f"A quotation mark is left open above line {line} of {path.name}.")


def _key(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _time_columns(cells: list[str]) -> list[tuple[int, re.Match[str]]]:
    matches = (_TIME_COLUMN.fullmatch(_key(cell)) for cell in cells)
    return [(i, found) for i, found in enumerate(matches) if found]


def _is_given(cell: str) -> bool:
    return cell.lower() not in ("", "n/a")


def _numbers(path: Path, rows: _Rows, column: int, separator: str) -> list[float]:
    """Read a column with decimal points or commas, refusing what may be groups of thousands."""
    texts = [(line, cells[column] if _is_given(cells[column]) else "0") for line, cells in rows]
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
