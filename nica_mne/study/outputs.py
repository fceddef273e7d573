"""Writing results: whole or not at all, never over an input, and as text that stays text."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import mne
import pandas as pd

import nica_mne
from nica_mne.decoding.results import Comparison
from nica_mne.estimators.jobs import run_batched
from nica_mne.files.atomic import atomic, write_text
from nica_mne.study.inputs import name_in_errors
from nica_mne.study.models import fit_data, subject_for
from nica_mne.study.recordings import StudyRecording

TABLES, FIF = (".tsv", ".csv"), (".fif", ".fif.gz")
FIGURES = (".png", ".svg", ".pdf")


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


def fif_name(file: Path, word: str) -> str:
    """Name what is made from a recording, with the ending that MNE expects of Raw and Epochs."""
    stem = Path(file.name.removesuffix(".gz")).stem
    is_epochs = file.is_file() and file.name.lower().endswith(FIF) and mne.what(file) == "epochs"
    return f"{re.sub(r'[-_](raw|epo)$', '', stem)}_{word}_{'epo' if is_epochs else 'raw'}.fif"


def write_model(path: Path, model: Any, overwrite: bool) -> None:
    """Save a model. If its name was taken during the fit, keep both files."""
    try:
        with atomic(path, overwrite) as temporary:
            model.save(temporary)
    except FileExistsError as error:
        model.save(spare := path.with_stem(f"{path.stem}-{uuid4().hex[:8]}"))
        raise FileExistsError(f"{path} appeared during the fit. This model is {spare}.") from error


def write_sources(
    model: Any, targets: Sequence[tuple[StudyRecording, Path]], overwrite: bool
) -> None:
    """Save each recording's sources as FIF."""
    jobs = [(item, path.absolute()) for item, path in targets]
    run_batched(partial(_write_sources, model, overwrite), jobs)


def write_report(
    path: Path,
    model: Any,
    fit_on: Sequence[StudyRecording],
    comparison: Comparison | None,
    title: str | None = None,
    overwrite: bool = False,
) -> None:
    """Save the HTML report."""
    recordings, subjects = fit_data(model, fit_on)
    report = nica_mne.make_report(
        model, recordings, subjects=subjects, comparison=comparison, title=title
    )
    save_report(path, report, overwrite)


def save_report(path: Path, report: Any, overwrite: bool) -> None:
    """Save an `mne.Report` as HTML."""
    with atomic(path, overwrite) as temporary:
        report.save(temporary, open_browser=False)


def write_figure(path: Path, result: Any, overwrite: bool = False) -> None:
    """Save what a result's ``plot`` draws, in the format that the name says."""
    import matplotlib.pyplot as plt

    figure = result.plot(show=False)
    with atomic(path, overwrite) as temporary:
        figure.savefig(temporary, dpi=150)
    plt.close(figure)


def write_table(path: Path, table: pd.DataFrame, overwrite: bool = False) -> None:
    """Write CSV or, as BIDS has it, TSV."""
    # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
    separator, encoding = (",", "utf-8-sig") if path.suffix == ".csv" else ("\t", "utf-8")
    write_text(path, table_text(table, separator), overwrite, encoding)


def table_text(table: pd.DataFrame, separator: str) -> str:
    """Give a table as text. A cell that would be taken for a formula gets a quote."""
    table = table.map(lambda x: f"'{x}" if _is_formula(x) else x)
    return table.to_csv(sep=separator, index=False, na_rep="n/a", lineterminator="\n")


def _write_sources(model: Any, overwrite: bool, item: StudyRecording, path: Path) -> None:
    with name_in_errors(item.file):
        sources = model.get_sources(item.open(), subject=subject_for(model, item))
    with atomic(path, overwrite) as temporary:
        sources.save(temporary, verbose="error")


def _is_formula(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
