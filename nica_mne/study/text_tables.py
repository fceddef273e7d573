"""Tables of text, as BIDS defines them and as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from unicodedata import normalize

Rows = list[tuple[int, list[str]]]
"""Each filled row's line in the file, and its cells."""


def read_table(
    path: Path, is_header: Callable[[list[str]], bool], needed: str, errors: str = "strict"
) -> tuple[str, list[str], Rows]:
    """Give the separator, the header, and the filled rows below it, each as long as the header.

    ``needed`` words the columns by which ``is_header`` knows it. ``errors`` is that of `open`.
    """
    try:
        text = normalize("NFC", path.read_text("utf-8-sig", errors))
        if "\0" in text:
            raise csv.Error("It is not text.")
        for separator in "\t;,":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
            for i, (_, cells) in enumerate(rows):
                if is_header(cells):
                    header = cells[: max(j for j, cell in enumerate(cells) if cell) + 1]
                    body = [row for row in rows[i + 1 :] if any(row[1]) and row[1] != cells]
                    return separator, header, _aligned(path, body, len(header), separator)
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f'{path.name} is not a UTF-8 table: save it as "CSV UTF-8".') from error
    raise ValueError(
        f"{path.name} has no {needed}. Columns must be separated by tabs, commas or semicolons."
    )


def column_key(cell: str) -> str:
    """Spell a column's name in lower case, with underscores between its words."""
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def is_given(cell: str) -> bool:
    """Tell whether a cell holds a value."""
    return cell.lower() not in ("", "n/a")


def _aligned(path: Path, rows: Rows, width: int, separator: str) -> Rows:
    """Fill short rows. Refuse long ones, and a quotation mark that swallows the rows after it."""
    for line, cells in rows:
        if any(re.search(r"\n[\d.,]+[\t;,]", cell) for cell in cells):
            raise ValueError(f"A quotation mark is left open above line {line} of {path.name}.")
        if any(cells[width:]):
            raise ValueError(
                f"Line {line} of {path.name} has more cells than the header. Put quotes around "
                f"values that hold {separator!r}, or write decimals with a point."
            )
    return [(line, (cells + [""] * width)[:width]) for line, cells in rows]
