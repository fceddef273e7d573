"""What each result in a folder was made from, so that a run resumes and notices changes."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nica_mne.study.outputs import read_json, write_json

NAME = "nica-mne-run.json"
Recipe = Mapping[str, Mapping[str, Any]]
"""The "settings" and the "inputs" of a stage, each by name."""


class Ledger:
    """Each stage's recipe and files. Files are written whole, so one that exists is done."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self._folder, self._overwrite = folder, overwrite
        self._stages: dict[str, Any] = read_json(folder / NAME)

    def is_done(self, stage: str, recipe: Recipe) -> bool:
        """Tell whether all of a stage's files exist, and were made by this recipe."""
        files = self._files(stage)
        return bool(files) and all(map(Path.exists, files)) and not self._changes(stage, recipe)

    def check(self, stage: str, recipe: Recipe, files: Sequence[Path] = ()) -> None:
        """Refuse, unless asked, to replace what was made otherwise. ``recipe`` may be a part."""
        if self._overwrite:
            return
        own = set(self._files(stage))
        if any(map(Path.exists, own)) and (changes := self._changes(stage, recipe)):
            more = f" and {len(changes) - 3} more" if changes[3:] else ""
            raise FileExistsError(
                f"The {stage} in {self._folder} came from other settings or inputs: "
                f"{'; '.join(changes[:3])}{more}. Add --overwrite to redo what depends on them, "
                "or choose another folder."
            )
        for path in files:
            if path.exists() and path not in own:
                raise FileExistsError(f"{path} exists. Add --overwrite to replace it.")

    def begin(self, stage: str, recipe: Recipe, files: Sequence[Path]) -> None:
        """Remove a stage's files if they are out of date, and record how they will be made."""
        if stage in self._stages and not self._changes(stage, recipe):
            return
        for path in (*self._files(stage), *files):
            path.unlink(missing_ok=True)
        names = [path.relative_to(self._folder).as_posix() for path in files]
        self._stages[stage] = {**json.loads(json.dumps(recipe)), "files": names}
        write_json(self._folder / NAME, self._stages)

    def _files(self, stage: str) -> list[Path]:
        return [self._folder / name for name in self._stages.get(stage, {}).get("files", ())]

    def _changes(self, stage: str, recipe: Recipe) -> list[str]:
        changes = []
        for part, new in json.loads(json.dumps(recipe)).items():
            old = self._stages.get(stage, {}).get(part, {})
            for name in (name for name in old | new if old.get(name) != new.get(name)):
                if part == "settings":
                    changes.append(f"{name} was {_word(old.get(name))}, now {_word(new.get(name))}")
                else:
                    what = "is new" if name not in old else "changed" if name in new else "is gone"
                    changes.append(f"{name} {what}")
        return changes


def fingerprint(document: Any) -> str:
    """Hash something like JSON."""
    return hashlib.sha256(json.dumps(document, default=str).encode()).hexdigest()[:16]


def digest(path: Path) -> str:
    """Hash a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _word(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
