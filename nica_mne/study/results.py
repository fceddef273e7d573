"""The files that a fitted model gives: sources, and the report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import nica_mne
from nica_mne.decoding.results import Comparison
from nica_mne.estimators.jobs import run_batched
from nica_mne.files.atomic import atomic
from nica_mne.study.models import fit_data, subject_for
from nica_mne.study.prepared import Prepared, blaming


def write_model(path: Path, model: Any) -> None:
    """Save a model, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    model.save(path, overwrite=True)


def write_sources(model: Any, targets: Sequence[tuple[Prepared, Path]]) -> None:
    """Save each recording's sources as FIF."""
    run_batched(partial(_write_sources, model), [(item, path.absolute()) for item, path in targets])


def write_report(
    path: Path,
    model: Any,
    fit_on: Sequence[Prepared],
    comparison: Comparison | None,
    title: str | None = None,
) -> None:
    """Save the HTML report."""
    recordings, subjects = fit_data(model, fit_on)
    report = nica_mne.make_report(
        model, recordings, subjects=subjects, comparison=comparison, title=title
    )
    with atomic(path) as temporary:
        report.save(temporary, open_browser=False)


def _write_sources(model: Any, item: Prepared, path: Path) -> None:
    with blaming(item.entry):
        sources = model.get_sources(item.open(), subject=subject_for(model, item))
    with atomic(path) as temporary:
        sources.save(temporary, verbose="error")
