"""The files of a study: whose each is, where its events are, and how it is opened."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mne


class RecordingError(ValueError):
    """One recording cannot be used; the message begins with its name."""


@dataclass(frozen=True)
class InputFile:
    """One recording on disk.

    Attributes
    ----------
    name : str
        As messages and tables give it.
    path : Path
        Absolute, since workers have their own current folders.
    subject : str | int | None
    events : str | Path | None
        Their source, for a recording that is to be decoded.
    tested : bool
        Whether its trials belong to a separate test set.
    """

    name: str
    path: Path
    subject: Any = None
    events: str | Path | None = None
    tested: bool = False

    def open(self) -> Any:
        """Give Raw, left on disk where the format allows, or Epochs."""
        if not self.path.exists():
            raise FileNotFoundError("There is no such file.")
        is_fif = self.path.name.lower().endswith((".fif", ".fif.gz"))
        kind = mne.what(self.path) if is_fif else "raw"
        if kind == "epochs":
            return mne.read_epochs(self.path)
        # A file recorded with active shielding is read with MNE's warning, as mne-bids reads it.
        # mne.what takes it for another kind.
        options = {"allow_maxshield": True} if is_fif else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Invalid tag with only")
            try:
                return mne.io.read_raw(self.path, **options)
            except RuntimeWarning as warning:
                raise ValueError(f"The file is cut short ({warning})") from warning
            except ValueError as error:
                if kind in ("raw", "unknown"):
                    raise
                raise ValueError(f"It holds {kind} data, and must hold Raw or Epochs.") from error

    def sidecars(self) -> list[Path]:
        """Name the files that are read with it, other than those of its samples."""
        return [self.path.with_suffix(".vmrk")]

    @property
    def files(self) -> list[Path]:
        """The files that the user named for it."""
        return [self.path, self.events] if isinstance(self.events, Path) else [self.path]


def list_inputs(
    files: Sequence[Path], subjects: Sequence[str] | None, events: Sequence[str] | None = None
) -> list[InputFile]:
    """Pair files with people and sources of events, given once or for each.

    Without ``subjects``, people are read from names that all begin as BIDS names do.
    """
    if not files:
        raise ValueError("Name at least one recording.")
    paths = [path.expanduser().absolute() for path in files]
    if twice := [path for path, count in Counter(map(Path.resolve, paths)).items() if count > 1]:
        raise ValueError(f"{twice[0]} is given twice.")
    found = [re.match(r"sub-([a-zA-Z0-9+]+)[_.]", path.name) for path in paths]
    named = [match[1] for match in found if match]
    if subjects is None and len(set(named)) > 1 and len(named) < len(paths):
        raise ValueError("Only some of the files' names say whose they are: add --subjects.")
    people = _for_each("--subjects", subjects or (named if all(found) else [None]), paths)
    sources = [_source(source) for source in events] if events else [None]
    if len(paths) > 1 and len(sources) == 1 and isinstance(sources[0], Path):
        raise ValueError(
            f"--events names one table for {len(paths)} recordings: name one for each."
        )
    columns = map(str, files), paths, people, _for_each("--events", sources, paths)
    return [InputFile(*row) for row in zip(*columns, strict=True)]


def list_test_inputs(
    training: Sequence[InputFile],
    files: Sequence[Path] | None,
    subjects: Sequence[str] | None,
    events: Sequence[str] | None,
) -> list[InputFile]:
    """List a separate test set. By default it has the person and the events of ``training``."""
    if not files:
        if subjects or events:
            raise ValueError("--test-subjects and --test-events are for the files of --test.")
        return []
    source, *other_sources = {file.events for file in training}
    if not events and (other_sources or isinstance(source, Path)):
        raise ValueError("Name the events of --test too, with --test-events.")
    inputs = list_inputs(files, subjects, events or [str(source)])
    trained = {file.path.resolve() for file in training}
    if both := [file.name for file in inputs if file.path.resolve() in trained]:
        raise ValueError(f"{both[0]} is given both to train on and to test.")
    person, *others = {file.subject for file in training}
    if inputs[0].subject is None and others:
        raise ValueError("Say with --test-subjects whose the files of --test are.")
    if inputs[0].subject is not None and person is None:
        raise ValueError("Say with --subjects whose the training files are, as for --test.")
    return [replace(file, subject=file.subject or person, tested=True) for file in inputs]


@contextmanager
def name_in_errors(file: InputFile) -> Iterator[None]:
    """Name the recording in whatever goes wrong with it; readers raise all kinds of errors."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        plain = isinstance(error, ValueError | OSError | RuntimeError) and str(error)
        cause = " ".join((plain or f"It cannot be read ({error!r})").split())
        raise RecordingError(f"{file.name}: {cause.rstrip('.')}.") from error


def _source(text: str) -> str | Path:
    path = Path(text).expanduser()
    return path.absolute() if path.suffix and path.is_file() else text


def _for_each(flag: str, values: Sequence[Any], paths: Sequence[Path]) -> list[Any]:
    if len(values) not in (1, len(paths)):
        raise ValueError(f"{flag} has {len(values)} values for {len(paths)} recording(s).")
    return list(values) * (len(paths) // len(values))
