"""A study's recordings, each checked and prepared by a job of its own, and then left on disk."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import mne
import numpy as np
from joblib import effective_n_jobs

from nica_mne import __version__
from nica_mne.adapters.channels import pick_channels
from nica_mne.adapters.export import fif_date
from nica_mne.adapters.marks import is_event
from nica_mne.adapters.recordings import Recording
from nica_mne.estimators.jobs import run_batched
from nica_mne.files.atomic import atomic, read_json, write_json
from nica_mne.files.resume import LEDGER, Ledger, file_hash, fingerprint, work_folder
from nica_mne.study.events import read_trials
from nica_mne.study.inputs import InputFile, RecordingError, name_in_errors
from nica_mne.study.preprocessing import check_preparation, mark, preprocess
from nica_mne.study.settings import Epoching, Preparation

_PROBES, _PROBE_SAMPLES = 8, 128
_COPY = "copy"
_LARGEST_SINGLE_INTEGER = 2**24


@dataclass(frozen=True)
class StudyRecording:
    """A recording that is ready to be opened.

    Attributes
    ----------
    events, marks : Annotations
        Its events, and the bad spans and joins of their table. Empty unless it is to be decoded.
    values : dict
        A continuous target, by the onsets of ``events``. Empty without one.
    bads : list of str
        The channels to be left out, as in this person's other recordings.
    varying : list of str
        The picked channels whose samples vary.
    files : list of Path
        All that is read for it.
    orig_format : str
        How those store samples, which tells a fit how much rounding to expect.
    digest : str
        Of their content.
    copy : Path | None
        The prepared samples; None where the original serves.
    """

    file: InputFile
    steps: Preparation
    picks: Any
    events: mne.Annotations
    marks: mne.Annotations
    values: dict[float, float]
    bads: list[str]
    varying: list[str]
    files: list[Path]
    orig_format: str
    digest: str = ""
    copy: Path | None = None

    @property
    def content(self) -> str:
        """A word that changes when its files or its bad channels do."""
        return fingerprint([self.digest, self.bads])

    def open(self) -> Any:
        """Give Raw or Epochs that read their samples only when asked."""
        with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
            if self.copy is None:
                return self.original()
            if self.copy.name.endswith("epo.fif"):
                # Unloaded, they hold their file open and cannot be sent to workers.
                return mne.read_epochs(self.copy, preload=effective_n_jobs(None) > 1)
            raw = mne.io.read_raw_fif(self.copy, allow_maxshield="yes")
        raw.orig_format = self.orig_format
        return raw

    def original(self) -> Any:
        """Give the recording as it is on disk, with its bad channels and spans marked."""
        return mark(self.file.open(), self.steps, self.picks, self.bads, self.marks)


def load_recordings(
    inputs: Sequence[InputFile],
    steps: Preparation,
    folder: Path,
    *,
    picks: Any = None,
    epoching: Epoching | None = None,
    known_bads: Mapping[Any, Sequence[str]] | None = None,
    skip: bool = False,
) -> tuple[list[StudyRecording], dict[InputFile, str]]:
    """Prepare into ``folder`` what is not there yet. Also give why any were skipped.

    A channel that is bad, flat or missing in only some of a person's recordings is marked bad in
    all: a model needs the same channels in each, and so does an average reference. People whom a
    model has met get their ``known_bads`` instead.
    """
    check_preparation(steps)
    skipped: dict[InputFile, str] = {}

    def attempt(
        work: Callable[[Any], StudyRecording], items: Mapping[InputFile, Any]
    ) -> list[StudyRecording]:
        outcomes = run_batched(partial(_attempt, work), [(item,) for item in items.values()])
        results = dict(zip(items, (result for result, _ in outcomes), strict=True))
        skipped.update({e: result for e, result in results.items() if isinstance(result, str)})
        if skipped and (not skip or len(skipped) == len(inputs)):
            first, *others = skipped.values()
            raise RecordingError(first + f" {len(others)} more failed too." * bool(others))
        warn_once({e.name: notes for e, (_, notes) in zip(items, outcomes, strict=True)})
        return [result for result in results.values() if isinstance(result, StudyRecording)]

    opened = attempt(
        partial(_inspect, steps, picks, epoching or Epoching()), {x: x for x in inputs}
    )
    people = defaultdict(list)
    for item in opened:
        people[item.file.subject].append(item)
    bads = {subject: _left_out(own) for subject, own in people.items()} | dict(known_bads or {})
    marked = {item.file: replace(item, bads=sorted(bads[item.file.subject])) for item in opened}
    return attempt(partial(_cached, folder.absolute()), marked), skipped


@contextmanager
def kept_copies(folder: Path) -> Iterator[None]:
    """Lock a folder for `load_recordings`, whose copies stay there for the next call.

    A mistake leaves nothing behind, and takes nothing from work that waits to resume.
    """
    with work_folder(folder):
        resuming = any(folder.glob(f"*/{LEDGER}"))
        try:
            yield
        except (ValueError, TypeError, FileExistsError):
            if not resuming:
                remove_copies(folder)
            raise


def remove_copies(folder: Path) -> None:
    """Delete what `load_recordings` wrote to ``folder``, and nothing else."""
    for path in list(folder.glob(f"*/{LEDGER}")):
        if (ledger := Ledger(path.parent)).files(_COPY):
            ledger.remove(_COPY)
            with suppress(OSError):
                path.parent.rmdir()


def save_fif(inst: Any, path: Path) -> None:
    """Save loaded Raw or Epochs whole, with every trigger code, and the date if FIF can hold it."""
    if inst.info["meas_date"] != fif_date(inst.info):
        inst.set_meas_date(None)
    stim = mne.pick_types(inst.info, stim=True, exclude=())
    codes = inst.get_data(stim) if len(stim) else np.zeros(1)
    is_exact = np.abs(codes).max() <= _LARGEST_SINGLE_INTEGER
    with atomic(path) as temporary:
        inst.save(temporary, fmt="single" if is_exact else "double", verbose="error")


def _attempt(
    work: Callable[[Any], StudyRecording], item: Any
) -> tuple[StudyRecording | str, list[str]]:
    """Give a job's result or why it failed, and its warnings, which a worker would keep."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", ".*does not conform to MNE naming")
        try:
            result: StudyRecording | str = work(item)
        except RecordingError as error:
            result = str(error)
    concerns = (RuntimeWarning, UserWarning)
    return result, [str(note.message) for note in caught if issubclass(note.category, concerns)]


def warn_once(notes: Mapping[str, Sequence[str]]) -> None:
    """Give each of the recordings' warnings once, with the name of the first that has it."""
    names = defaultdict(list)
    for name, own in notes.items():
        for note in dict.fromkeys(own):
            names[note].append(name)
    for note, (first, *others) in names.items():
        more = f" and {len(others)} more" * bool(others)
        warnings.warn(f"{first}{more}: {' '.join(note.split())}", stacklevel=1)


def _inspect(steps: Preparation, picks: Any, epoching: Epoching, file: InputFile) -> StudyRecording:
    """Read a recording's header and events, which finds most mistakes within moments."""
    with name_in_errors(file):
        events, inst = mne.Annotations([], [], []), file.open()
        mark(inst, steps, picks, [], events)
        varying = _varying_channels(Recording(inst), picks)
        values: dict[float, float] = {}
        if file.events is not None:
            events, values = read_trials(inst, file.events, epoching)
        named = [*file.files, *map(Path, filter(None, getattr(inst, "filenames", ())))]
        found = (x for path in (*named, *file.sidecars()) for x in (path, *path.rglob("*")))
        files = sorted({path for path in found if path.is_file()})
    real, stored_as = is_event(events.description), getattr(inst, "orig_format", "")
    bads = inst.info["bads"]
    return StudyRecording(
        file, steps, picks, events[real], events[~real], values, bads, varying, files, stored_as
    )


def _varying_channels(recording: Recording, picks: Any) -> list[str]:
    """Name the picked channels that vary within a few short stretches, spread over the time."""
    names = pick_channels([recording], picks)
    starts = np.linspace(0, recording.n_times, _PROBES, endpoint=False, dtype=int)
    stops = np.minimum(starts + _PROBE_SAMPLES, recording.n_times)
    x = np.hstack(list(map(partial(recording.read, recording.rows(names)), starts, stops)))
    if not (varies := (x != x[:, :1]).any(axis=1)).any():
        raise ValueError("Every picked channel is flat.")
    return list(compress(names, varies))


def _left_out(items: Sequence[StudyRecording]) -> set[str]:
    varying = [set(item.varying) for item in items]
    return (set.union(*varying) - set.intersection(*varying)).union(*(item.bads for item in items))


def _cached(folder: Path, item: StudyRecording) -> StudyRecording:
    """Preprocess a recording, unless its files and the settings are those of the last time."""
    folder /= f"{item.file.path.stem}_{fingerprint([item.file.name, item.file.events is None])}"
    marks = [item.marks.onset.tolist(), item.marks.duration.tolist()]
    settings = {"bads": item.bads, "marks": marks, "picks": item.picks, "version": __version__}
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in item.files]
    made_from = {"settings": asdict(item.steps) | settings, "inputs": {"files": stamps}}
    ledger, key = Ledger(folder), fingerprint(made_from)
    if not ledger.is_done(_COPY, made_from):
        ledger.remove(_COPY)
        with name_in_errors(item.file):
            # The warnings of opening it were given when it was inspected.
            with warnings.catch_warnings(action="ignore"):
                inst = item.original()
            preprocess(inst, item.steps, item.picks)
            digest, name = fingerprint(sorted(map(file_hash, item.files))), ""
        if inst.preload:
            name = key + ("_epo.fif" if isinstance(inst, mne.BaseEpochs) else "_raw.fif")
            inst.info["subject_info"] = None
            save_fif(inst, folder / name)
        write_json(folder / f"{key}.json", {"digest": digest, "copy": name or None})
        ledger.record(_COPY, made_from, folder.glob(f"{key}*"))
    note = read_json(folder / f"{key}.json")
    return replace(item, digest=note["digest"], copy=note["copy"] and folder / note["copy"])
