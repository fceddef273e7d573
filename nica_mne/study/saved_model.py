"""A saved model, with recordings prepared as those of its fit were."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nica_mne.adapters.channels import listed
from nica_mne.adapters.recordings import Recording
from nica_mne.estimators.reading import read_nica
from nica_mne.study import models
from nica_mne.study.component_table import follow_table
from nica_mne.study.inputs import InputFile, name_in_errors
from nica_mne.study.recordings import StudyRecording, kept_copies, load_recordings
from nica_mne.study.settings import Epoching, InputOptions, Preparation, Workers, flag
from nica_mne.study.workers import use_workers


def read_model(path: Path, components: Path | None) -> Any:
    """Read a model. Given its table of components, it excludes those that are marked bad."""
    model = read_nica(path.expanduser())
    if components is not None:
        follow_table(model, components.expanduser())
    return model


@contextmanager
def recordings_for(
    model: Any,
    inputs: Sequence[InputFile],
    preparation: Preparation,
    options: InputOptions,
    workers: Workers,
    epoching: Epoching | None = None,
    keep_in: Path | None = None,
) -> Iterator[list[StudyRecording]]:
    """Give recordings that the model accepts. The workers last as long.

    So do the prepared copies, unless ``keep_in`` names a folder where they serve later calls.
    """
    steps = preparation_of(model, preparation, options.prepared)
    inputs = _identify(model, inputs, options.add_subjects)
    with _copies(keep_in, workers) as folder, use_workers(workers):
        items, _ = load_recordings(
            inputs,
            steps,
            folder,
            picks=model.picks_,
            epoching=epoching,
            known_bads=_known_bads(model, inputs),
        )
        models.add_new_subjects(model, items)
        for item in items:
            with name_in_errors(item.file):
                subject = models.subject_for(model, item)
                model.unmixing_.of(subject).input_chunks(Recording(item.open()))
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


@contextmanager
def _copies(keep_in: Path | None, workers: Workers) -> Iterator[Path]:
    """Give the folder for prepared copies."""
    if keep_in is not None:
        with kept_copies(keep_in):
            yield keep_in
        return
    # A cluster's workers cannot see this computer's temporary folder.
    shared = Path.cwd() if workers.scheduler else None
    with TemporaryDirectory(prefix="nica-mne-work-", dir=shared) as folder:
        yield Path(folder)


def _known_bads(model: Any, inputs: Sequence[InputFile]) -> dict[Any, list[str]]:
    """Give the channels that were bad at the fit, for the people of these inputs."""
    stored = (model.preparation_ or {}).get("bads_by_person", [[]] * len(model.subjects_ or [0]))
    if model.subjects_ is None:
        return {file.subject: stored[0] for file in inputs}
    return dict(zip(model.subjects_, stored, strict=False))


def _identify(model: Any, inputs: Sequence[InputFile], add: bool) -> list[InputFile]:
    """Spell people as a group model does. Unless they are to be added, it must know them."""
    if model.subjects_ is None:
        return list(inputs)
    known = {str(subject): subject for subject in model.subjects_}
    for file in inputs:
        if file.subject is None:
            raise ValueError(f"Say with --subjects whose data these are: {listed(list(known))}.")
        if file.subject not in known and not add:
            raise ValueError(
                f"The model knows {listed(list(known))}, but not {file.subject!r}. To align "
                "someone new on their own recordings, add --add-subjects."
            )
    return [replace(file, subject=known.get(file.subject, file.subject)) for file in inputs]
