"""A saved model, with recordings prepared as those of its fit were."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nica_mne.study import models
from nica_mne.study.entries import Entry
from nica_mne.study.prepared import Prepared, prepare_all
from nica_mne.study.settings import Applying, Preparation, Workers
from nica_mne.study.workers import working


@contextmanager
def prepared_for(
    model: Any,
    entries: Sequence[Entry],
    preparation: Preparation,
    applying: Applying,
    workers: Workers,
    label_column: str | None = None,
) -> Iterator[list[Prepared]]:
    """Give recordings that the model accepts. Their copies, and the workers, last as long."""
    steps = models.preparation_of(model, preparation, applying.prepared)
    entries = models.identify(model, entries, applying.add_subjects)
    # A cluster's workers cannot see this computer's temporary folder.
    shared = Path.cwd() if workers.scheduler else None
    with TemporaryDirectory(prefix="nica-mne-work-", dir=shared) as folder, working(workers):
        items, _ = prepare_all(
            entries,
            steps,
            Path(folder),
            picks=model.picks,
            label_column=label_column,
            known_bads=models.known_bads(model, entries),
        )
        models.add_newcomers(model, items)
        models.check_usable(model, items)
        yield items
