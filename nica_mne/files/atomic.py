"""Write a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PARTIAL = ".nica-partial-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a place to write, which becomes ``path`` on success, after any parts split from it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as folder:
        yield Path(folder, path.name)
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
            with file.open("ab") as opened:
                os.fsync(opened.fileno())
            file.replace(path.with_name(file.name))
