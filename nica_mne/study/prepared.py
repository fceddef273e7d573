"""A study's recordings, each checked and prepared by a job of its own, and then left on disk."""

import shutil
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from nica_mne.adapters.events import is_event
from nica_mne.adapters.recordings import Recording
from nica_mne.estimators.jobs import run_batched
from nica_mne.files.atomic import atomic
from nica_mne.study.entries import Entry
from nica_mne.study.events import read_events
from nica_mne.study.ledger import digest, fingerprint
from nica_mne.study.outputs import read_json, write_json
from nica_mne.study.preparation import changes_samples, check_preparation, mark, prepare
from nica_mne.study.settings import Preparation

_PROBES, _PROBE_SAMPLES = 8, 128


class RecordingError(ValueError):
    """One recording cannot be used; the message begins with its name."""


@dataclass(frozen=True)
class Prepared:
    """A recording that is ready to be opened.

    Attributes
    ----------
    events : Annotations
        With any BAD rows of its table. Empty unless the entry asks for events.
    bads : list of str
        The channels to be left out, as in this person's other recordings.
    live : list of str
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

    entry: Entry
    steps: Preparation
    events: mne.Annotations
    bads: list[str]
    live: list[str]
    files: list[Path]
    orig_format: str
    digest: str = ""
    copy: Path | None = None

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
        return mark(self.entry.open(), self.steps, self.bads, self.events[~is_event(self.events)])


def prepare_all(
    entries: Sequence[Entry],
    steps: Preparation,
    folder: Path,
    *,
    picks: Any = None,
    label_column: str | None = None,
    known_bads: Mapping[Any, Sequence[str]] | None = None,
    skip: bool = False,
) -> tuple[list[Prepared], dict[Entry, str]]:
    """Prepare into ``folder`` what is not there yet. Also give why any were skipped.

    A channel that is bad, flat or missing in only some of a person's recordings is marked bad in
    all: a model needs the same channels in each, and so does an average reference. People whom a
    model has met get their ``known_bads`` instead.
    """
    check_preparation(steps)
    skipped: dict[Entry, str] = {}

    def attempt(work: Callable[[Any], Prepared], items: Mapping[Entry, Any]) -> list[Prepared]:
        outcomes = run_batched(partial(_attempt, work), [(item,) for item in items.values()])
        results = dict(zip(items, (result for result, _ in outcomes), strict=True))
        skipped.update({e: result for e, result in results.items() if isinstance(result, str)})
        if skipped and (not skip or len(skipped) == len(entries)):
            first, *others = skipped.values()
            raise RecordingError(first + f" {len(others)} more failed too." * bool(others))
        _warn_once({e.name: notes for e, (_, notes) in zip(items, outcomes, strict=True)})
        return [result for result in results.values() if isinstance(result, Prepared)]

    opened = attempt(partial(_inspect, steps, picks, label_column), {x: x for x in entries})
    people = defaultdict(list)
    for item in opened:
        people[item.entry.subject].append(item)
    bads = {subject: _left_out(own) for subject, own in people.items()} | dict(known_bads or {})
    marked = {item.entry: replace(item, bads=sorted(bads[item.entry.subject])) for item in opened}
    return attempt(partial(_prepare, picks, folder.absolute()), marked), skipped


@contextmanager
def blaming(entry: Entry) -> Iterator[None]:
    """Name the recording in whatever goes wrong with it; readers raise all kinds of errors."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        plain = isinstance(error, ValueError | OSError | RuntimeError) and str(error)
        cause = " ".join((plain or f"It cannot be read ({error!r})").split())
        raise RecordingError(f"{entry.name}: {cause.rstrip('.')}.") from error


def _attempt(work: Callable[[Any], Prepared], item: Any) -> tuple[Prepared | str, list[str]]:
    """Give a job's result or why it failed, and its warnings, which a worker would keep."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", ".*does not conform to MNE naming")
        try:
            result: Prepared | str = work(item)
        except RecordingError as error:
            result = str(error)
    concerns = (RuntimeWarning, UserWarning)
    return result, [str(note.message) for note in caught if issubclass(note.category, concerns)]


def _warn_once(notes: Mapping[str, Sequence[str]]) -> None:
    names = defaultdict(list)
    for name, own in notes.items():
        for note in dict.fromkeys(own):
            names[note].append(name)
    for note, (first, *others) in names.items():
        more = f" and {len(others)} more" * bool(others)
        warnings.warn(f"{first}{more}: {' '.join(note.split())}", stacklevel=1)


def _inspect(steps: Preparation, picks: Any, label_column: str | None, entry: Entry) -> Prepared:
    """Read a recording's header and events, which finds most mistakes within moments."""
    with blaming(entry):
        events, inst = mne.Annotations([], [], []), entry.open()
        mark(inst, steps, [], events)
        live = _live_channels(Recording(inst), picks)
        if entry.events is not None:
            events = read_events(inst, entry.events, label_column)
        named = [*entry.files, *map(Path, filter(None, getattr(inst, "filenames", ())))]
        found = (x for path in (*named, *entry.companions()) for x in (path, *path.rglob("*")))
        files = sorted({path for path in found if path.is_file()})
    return Prepared(
        entry, steps, events, inst.info["bads"], live, files, getattr(inst, "orig_format", "")
    )


def _live_channels(recording: Recording, picks: Any) -> list[str]:
    """Name the picked channels that vary within a few short stretches, spread over the time."""
    names = pick_channels([recording], picks)
    starts = np.linspace(0, recording.n_times, _PROBES, endpoint=False, dtype=int)
    stops = np.minimum(starts + _PROBE_SAMPLES, recording.n_times)
    x = np.hstack(list(map(partial(recording.read, recording.rows(names)), starts, stops)))
    if not (varies := (x != x[:, :1]).any(axis=1)).any():
        raise ValueError("Every picked channel is flat.")
    return list(compress(names, varies))


def _left_out(items: Sequence[Prepared]) -> set[str]:
    live = [set(item.live) for item in items]
    return (set.union(*live) - set.intersection(*live)).union(*(item.bads for item in items))


def _prepare(picks: Any, folder: Path, item: Prepared) -> Prepared:
    """Prepare a recording, unless its files and the settings are those of the last time."""
    folder /= f"{item.entry.path.stem}_{fingerprint([item.entry.name, item.entry.events is None])}"
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in item.files]
    spans = item.events.onset[~is_event(item.events)].tolist()
    key = fingerprint([stamps, asdict(item.steps), item.bads, spans, picks, __version__])
    record = read_json(note := folder / f"{key}.json")
    if not record or (record["copy"] and not (folder / record["copy"]).exists()):
        shutil.rmtree(folder, ignore_errors=True)
        with blaming(item.entry):
            # The warnings of opening it were given when it was inspected.
            with warnings.catch_warnings(action="ignore"):
                inst = item.original()
            prepare(inst, item.steps, picks)
            record = {"digest": fingerprint(sorted(map(digest, item.files))), "copy": None}
        if changes_samples(item.steps) or inst.preload:
            record["copy"] = key + ("_epo.fif" if isinstance(inst, mne.BaseEpochs) else "_raw.fif")
            inst.info["subject_info"] = None
            with atomic(folder / record["copy"]) as temporary:
                inst.save(temporary, verbose="error")
        write_json(note, record)
    return replace(item, digest=record["digest"], copy=record["copy"] and folder / record["copy"])
