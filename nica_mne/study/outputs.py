"""Writing results: whole or not at all, never over an input, and as text that stays text."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from nica_mne.files.atomic import atomic

TABLES = (".tsv", ".csv")


def check_outputs(
    paths: Sequence[Path], suffixes: tuple[str, ...], inputs: Iterable[Path], overwrite: bool
) -> None:
    """Refuse, before any work is done, what could not or must not be written."""
    read = {_identity(path) for path in inputs if path.exists()}
    seen = set()
    for path in paths:
        if not path.name.endswith(suffixes):
            raise ValueError(f"The name of {path} must end in {' or '.join(suffixes)}.")
        if path.resolve() in seen:
            raise ValueError(f"Two outputs would both be {path}: name them apart.")
        seen.add(path.resolve())
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise PermissionError(f"No file can be written at {path}: choose another place.")
        if path.exists() and _identity(path) in read:
            raise FileExistsError(f"{path} is an input, and those are never overwritten.")
        if path.exists() and not overwrite:
            raise FileExistsError(f"{path} exists. Add --overwrite to replace it.")


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    """Write text, with the same line ends on every system."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode(encoding))


def write_json(path: Path, document: Any) -> None:
    """Write a JSON document."""
    write_text(path, json.dumps(document, indent=1) + "\n")


def read_json(path: Path) -> Any:
    """Read a JSON document; an absent one is empty."""
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}): delete it.") from error


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write CSV or, as BIDS has it, TSV. Text that would be taken for a formula gets a quote."""
    table = table.map(lambda x: f"'{x}" if _is_formula(x) else x)
    # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
    separator, encoding = (",", "utf-8-sig") if path.suffix == ".csv" else ("\t", "utf-8")
    text = table.to_csv(sep=separator, index=False, na_rep="n/a", lineterminator="\n")
    write_text(path, text, encoding)


def _is_formula(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
