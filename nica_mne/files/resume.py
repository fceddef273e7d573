"""The one rule for resuming: earlier work counts only if its settings and inputs are unchanged."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from nica_mne.files.atomic import PARTIAL, discard_partial, read_json, write_json

LEDGER, LOCK = "nica-mne-run.json", ".nica-mne.lock"
Provenance = Mapping[str, Mapping[str, Any]]
"""What a stage is made from: its "settings", "inputs" and "choices", each by name.

Choices are meant to be revised, so a change in them redoes the stage without ``overwrite``.
"""


def fingerprint(document: Any, *arrays: np.ndarray) -> str:
    """Hash something like JSON, and the values of any arrays."""
    digest = hashlib.sha256(json.dumps(document, default=repr).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def file_hash(path: Path) -> str:
    """Hash a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Ledger:
    """The files that each stage of work wrote to a folder, and what they were made from.

    Files are written whole, so one that exists is done. A file that is not on record is the
    user's, and goes only if ``overwrite`` is set and a result is about to take its name.
    """

    def __init__(self, folder: Path, overwrite: bool = False) -> None:
        self._folder, self._overwrite = folder, overwrite
        self._stages: dict[str, Any] = read_json(folder / LEDGER)

    def is_done(self, stage: str, made_from: Provenance) -> bool:
        """Tell whether all of a stage's files exist, and were made in this way."""
        files = self.files(stage)
        return bool(files) and all(map(Path.exists, files)) and not self._changes(stage, made_from)

    def check(self, stage: str, made_from: Provenance, files: Sequence[Path] = ()) -> None:
        """Refuse, unless asked, to replace what was made otherwise. ``made_from`` may be a part."""
        if self._overwrite:
            return
        own = set(self.files(stage))
        fixed = {part: values for part, values in made_from.items() if part != "choices"}
        if any(map(Path.exists, own)) and (changes := self._changes(stage, fixed)):
            more = f" and {len(changes) - 3} more" if changes[3:] else ""
            raise FileExistsError(
                f"The {stage} in {self._folder} came from other settings or inputs: "
                f"{'; '.join(changes[:3])}{more}. Add --overwrite to redo what depends on them, "
                "or choose another folder."
            )
        for path in files:
            if path.exists() and path not in own:
                raise FileExistsError(f"{path} exists. Add --overwrite to replace it.")

    def begin(self, stage: str, made_from: Provenance, files: Sequence[Path]) -> None:
        """Remove a stage's files if they are out of date, and record how they will be made."""
        if stage not in self._stages or self._changes(stage, made_from):
            self.check(stage, made_from, files)
            for path in (*self.files(stage), *files):
                path.unlink(missing_ok=True)
            self.record(stage, made_from, files)

    def record(self, stage: str, made_from: Provenance, files: Iterable[Path]) -> None:
        """Note that these files are a stage's."""
        names = [path.relative_to(self._folder).as_posix() for path in files]
        self._stages[stage] = {**json.loads(json.dumps(made_from)), "files": names}
        write_json(self._folder / LEDGER, self._stages)

    def remove(self, stage: str) -> None:
        """Delete a stage's files, and forget it."""
        for path in self.files(stage):
            path.unlink(missing_ok=True)
        self._stages.pop(stage, None)
        if self._stages:
            write_json(self._folder / LEDGER, self._stages)
        else:
            (self._folder / LEDGER).unlink(missing_ok=True)

    def files(self, stage: str) -> list[Path]:
        """Give the files on record for a stage."""
        return [self._folder / name for name in self._stages.get(stage, {}).get("files", ())]

    def recorded(self, part: str) -> dict[str, Any]:
        """Give one part of the provenance, for each stage that has it."""
        return {stage: own[part] for stage, own in self._stages.items() if part in own}

    def _changes(self, stage: str, made_from: Provenance) -> list[str]:
        changes = []
        for part, new in json.loads(json.dumps(made_from)).items():
            old = self._stages.get(stage, {}).get(part, {})
            for name in (name for name in old | new if old.get(name) != new.get(name)):
                if part == "settings":
                    changes.append(f"{name} was {_word(old.get(name))}, now {_word(new.get(name))}")
                else:
                    what = "is new" if name not in old else "changed" if name in new else "is gone"
                    changes.append(f"{name} {what}")
        return changes


@contextmanager
def locked(folder: Path, names: Collection[str] | None = None) -> Iterator[None]:
    """Take a folder for this process alone, and clear the partial files of one that was killed.

    Where other programs may write too, give the ``names`` of the files that this one writes.
    """
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise OSError(f"Another run is writing to {folder}. Wait, or write elsewhere.") from error
    with lock:
        for partial in list(folder.glob(f"{'**/' * (names is None)}{PARTIAL}*")):
            if names is None or any(path.name in names for path in partial.glob("*")):
                discard_partial(partial)
        yield


@contextmanager
def work_folder(folder: Path, names: Collection[str] | None = None) -> Iterator[None]:
    """Make and lock a folder. It goes afterwards if it is empty, unless the user made it."""
    made_here = folder / ".made-by-nica-mne"
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        made_here.touch()
    if not folder.is_dir():
        raise FileExistsError(f"{folder} is a file, and a folder of that name is needed.")
    with ExitStack() as after_release, locked(folder, names):
        after_release.callback(_tidy, folder, made_here)
        yield


def _tidy(folder: Path, made_here: Path) -> None:
    with suppress(OSError):
        (folder / LOCK).unlink(missing_ok=True)
        if list(folder.iterdir()) == [made_here]:
            made_here.unlink()
            folder.rmdir()


def _word(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
