"""Write a file whole or not at all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

PARTIAL = ".nica-partial-"


@contextmanager
def atomic(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Give a place to write, which becomes ``path`` on success, after any parts split from it.

    Without ``overwrite``, no file is replaced, even one that another process wrote meanwhile.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as folder:
        yield Path(folder, path.name)
        files = sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name)
        for file in files:
            with file.open("ab") as opened:
                os.fsync(opened.fileno())
        if not overwrite:
            _reserve([path.with_name(file.name) for file in files])
        for file in files:
            file.replace(path.with_name(file.name))


def discard_partial(folder: Path) -> None:
    """Remove what a killed `atomic` left: its folder, and the empty files that held its names."""
    for file in folder.glob("*"):
        if (held := folder.with_name(file.name)).is_file() and not held.stat().st_size:
            held.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def write_text(path: Path, text: str, overwrite: bool = True, encoding: str = "utf-8") -> None:
    """Write text, with the same line ends on every system."""
    with atomic(path, overwrite) as temporary:
        temporary.write_bytes(text.encode(encoding))


def write_json(path: Path, document: Any) -> None:
    """Write a JSON document."""
    write_text(path, json.dumps(document, indent=1) + "\n")


def read_json(path: Path) -> Any:
    """Read a JSON document; an absent one is empty."""
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}): delete it.") from error


def _reserve(paths: list[Path]) -> None:
    """Take all of these names or none. Unlike a hard link, this works on every file system."""
    for i, path in enumerate(paths):
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            for taken in paths[:i]:
                taken.unlink()
            raise FileExistsError(f"{path} exists, and is not overwritten unless asked.") from None
