"""A saved model, with recordings prepared as those of its fit were."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nica_mne.adapters.channels import listed
from nica_mne.study import models
from nica_mne.study.entries import Entry
from nica_mne.study.prepared import Prepared, blaming, prepare_all
from nica_mne.study.settings import Applying, Preparation, Workers, flag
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
    steps = preparation_of(model, preparation, applying.prepared)
    entries = _identify(model, entries, applying.add_subjects)
    # A cluster's workers cannot see this computer's temporary folder.
    shared = Path.cwd() if workers.scheduler else None
    with TemporaryDirectory(prefix="nica-mne-work-", dir=shared) as folder, working(workers):
        items, _ = prepare_all(
            entries,
            steps,
            Path(folder),
            picks=model.picks,
            label_column=label_column,
            known_bads=_known_bads(model, entries),
        )
        models.add_newcomers(model, items)
        for item in items:
            with blaming(item.entry):
                subject = models.subject_for(model, item)
                model.check_recording(item.open(), subject=subject)
        yield items


def preparation_of(model: Any, given: Preparation, already: bool) -> Preparation:
    """Give the steps of the model's fit; for one fitted in Python, those ``given``."""
    if model.preparation_ is not None:
        stored = Preparation(
            **{f.name: model.preparation_.get(f.name) for f in fields(Preparation)}
        )
        for name, value in asdict(given).items():
            if value not in (None, fitted := getattr(stored, name)):
                raise ValueError(
                    f"{flag(name)} is {value}, but was {fitted or 'not set'} when the model was "
                    "fitted. Leave it out: the model's own preparation is repeated."
                )
        given = stored
    return Preparation() if already else given


def _known_bads(model: Any, entries: Sequence[Entry]) -> dict[Any, list[str]]:
    """Give the channels that were bad at the fit, for the people of these entries."""
    stored = (model.preparation_ or {}).get("bads_by_person", [[]] * len(model.subjects_ or [0]))
    if model.subjects_ is None:
        return {entry.subject: stored[0] for entry in entries}
    return dict(zip(model.subjects_, stored, strict=False))


def _identify(model: Any, entries: Sequence[Entry], add: bool) -> list[Entry]:
    """Spell people as a group model does. Unless they are to be added, it must know them."""
    if model.subjects_ is None:
        return list(entries)
    known = {str(subject): subject for subject in model.subjects_}
    for entry in entries:
        if entry.subject is None:
            raise ValueError(f"Say with --subjects whose data these are: {listed(list(known))}.")
        if entry.subject not in known and not add:
            raise ValueError(
                f"The model knows {listed(list(known))}, but not {entry.subject!r}. To align "
                "someone new on their own recordings, add --add-subjects."
            )
    return [replace(entry, subject=known.get(entry.subject, entry.subject)) for entry in entries]
