"""The recordings of a BIDS data set, read through mne-bids, and the names of their derivatives."""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mne
import numpy as np

from nica_mne import __version__
from nica_mne.adapters.channels import listed
from nica_mne.adapters.marks import is_join
from nica_mne.study.event_table import read_event_table
from nica_mne.study.inputs import InputFile
from nica_mne.study.settings import Selection
from nica_mne.study.workers import import_extra

_DATATYPES = ("meg", "eeg", "ieeg")
# The file to open, of those that share a recording's name. BTi's is a folder with no extension.
_EXTENSIONS = (".fif", ".ds", ".con", ".sqd", ".vhdr", ".edf", ".bdf", ".set", ".mefd", "")
_SIDECARS = ("events.tsv", "channels.tsv", "electrodes.tsv", "coordsystem.json")
_LEAST_PRESENT = 0.95


@dataclass(frozen=True)
class BIDSFile(InputFile):
    """A recording whose sidecars give its channel types, bad channels and BAD spans."""

    root: Path = field(kw_only=True)

    def open(self) -> Any:
        if not self.path.exists() or self.path.suffix.lower() not in _EXTENSIONS:
            raise FileNotFoundError("The recording's own file is missing, or is a broken link.")
        self._check_tables()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unable to map the following column")
            raw = import_extra("mne_bids", "bids").read_raw_bids(_locate(self.root, self.path))
        # Most readers take a file whose copying was broken off for a shorter recording.
        sidecar = _sidecar(self.root, self.path, ".json")
        stated = json.loads(sidecar.read_bytes()).get("RecordingDuration") if sidecar else None
        if isinstance(stated, int | float) and raw.duration < _LEAST_PRESENT * stated - 1:
            raise ValueError(
                f"It is cut short: it holds {raw.duration:g} s, and its RecordingDuration is "
                f"{stated:g} s. Restore the file, or correct its sidecar."
            )
        return self._with_joins(raw)

    def sidecars(self) -> list[Path]:
        found = (_sidecar(self.root, self.path, name) for name in (*_SIDECARS, ".json"))
        return [*super().sidecars(), *filter(None, found)]

    def _check_tables(self) -> None:
        """Name what mne-bids would stumble on or, for the bad channels, pass over."""
        tables = {
            self.root / "participants.tsv": ["participant_id"],
            next(self.path.parents[1].glob("sub-*_scans.tsv"), None): ["filename"],
            _sidecar(self.root, self.path, "events.tsv"): ["onset", "duration"],
            _sidecar(self.root, self.path, "channels.tsv"): ["name", "type"],
        }
        for table, columns in tables.items():
            if table is not None and table.exists():
                _check_table(table, columns)

    def _with_joins(self, raw: Any) -> Any:
        """Restore the joins that mne-bids drops: the file's own, and those in a value column."""
        notes = mne.Annotations([], [], [])
        if self.path.suffix.lower() in (".set", ".vhdr"):
            with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
                notes += super().open().set_meas_date(None).annotations
        if (table := _sidecar(self.root, self.path, "events.tsv")) is not None:
            # A table that names no events must not stop a fit, which needs none.
            with suppress(ValueError):
                notes += read_event_table(table, None)
        known = [note["onset"] for note in raw.annotations if is_join(note["description"])]
        for onset, text in zip(notes.onset + raw.first_time, notes.description, strict=True):
            if is_join(text) and not np.isclose(known, onset, 0, 1e-4).any():
                raw.annotations.append(onset, 0, text)
        return raw


def find_recordings(root: Path, selection: Selection) -> tuple[list[InputFile], list[InputFile]]:
    """Give the recordings to fit, and those to decode."""
    import_extra("mne_bids", "bids")
    paths = _list_recordings(root)
    if not paths:
        raise FileNotFoundError(f"{root} is not a BIDS folder with MEG or EEG in sub-*/ folders.")
    paths = _keep(paths, "datatype", "--datatype", selection.datatype and [selection.datatype])
    paths = _keep(paths, "sub", "--subjects", selection.subjects)
    paths = _keep(paths, "ses", "--sessions", selection.sessions)
    fit = _keep(paths, "task", "--fit-task", selection.fit_task)
    task = _keep(paths, "task", "--decode-task", selection.decode_task)
    task, test = task if selection.decode_task else [], _test_set(paths, selection)
    task = [path for path in task if path not in test]
    if test and not task:
        raise ValueError("A test set needs other recordings to train on: see --decode-task.")
    processing = selection.processing and [selection.processing]
    fit, task = (_keep(x, "proc", "--processing", x and processing) for x in (fit, task + test))
    for entity, flag in (("datatype", "--datatype"), ("proc", "--processing")):
        if len(labels := sorted({_label(path, entity) for path in (*fit, *task)})) > 1:
            raise ValueError(f"The recordings are {listed(labels)}: choose one with {flag}.")

    def file(path: Path, events: str | Path | None = None) -> InputFile:
        name = path.relative_to(root).as_posix()
        return BIDSFile(
            name, path, _label(path, "sub"), events, bool(events) and path in test, root=root
        )

    tables = (_sidecar(root, path, "events.tsv") or "auto" for path in task)
    return list(map(file, fit)), list(map(file, task, tables))


def derivative(file: InputFile, out: Path, desc: str = "nica") -> Path:
    """Name the file of a recording's sources, or of what ``desc`` stands for."""
    entities, datatype = _stem(file.path).rsplit("_", 1)
    return out / Path(file.name).parent / f"{entities}_desc-{desc}_{datatype}.fif"


def description(root: Path) -> dict[str, Any]:
    """Give the ``dataset_description.json`` of the derivatives."""
    return {
        "Name": "Nonlinear ICA sources",
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "nica-mne", "Version": __version__}],
        "DatasetLinks": {"raw": root.as_uri()},
    }


def _test_set(paths: list[Path], selection: Selection) -> list[Path]:
    if not (selection.test_task or selection.test_sessions):
        return []
    paths = _keep(paths, "task", "--test-task", selection.test_task or selection.decode_task)
    return _keep(paths, "ses", "--test-sessions", selection.test_sessions)


def _list_recordings(root: Path) -> list[Path]:
    """List each recording once, also one whose samples are missing: it must not go unnoticed."""
    files = defaultdict(list)
    for datatype in _DATATYPES:
        for level in ("sub-*", "sub-*/ses-*"):
            for folder in root.glob(f"{level}/{datatype}"):
                for path in sorted(folder.iterdir()):
                    if re.fullmatch(rf"sub-.*_task-.*_{datatype}", _stem(path)):
                        files[folder / _stem(path)].append(path)
    order = {extension: i for i, extension in enumerate(_EXTENSIONS)}
    return [
        min(files[stem], key=lambda path: order.get(path.suffix.lower(), len(order)))
        for stem in sorted(files, key=_natural)
    ]


def _natural(path: Path) -> list[str]:
    """Sort run-2 before run-10, as folds follow time."""
    return [part.zfill(12) for part in re.split(r"(\d+)", path.as_posix())]


def _stem(path: Path) -> str:
    return re.sub(r"_split-\d+", "", path.name.split(".")[0])


def _label(path: Path, entity: str) -> str:
    *pairs, datatype = _stem(path).split("_")
    entities = {"datatype": datatype} | dict(pair.partition("-")[::2] for pair in pairs)
    return entities.get(entity, "none")


def _keep(paths: list[Path], entity: str, flag: str, wanted: Sequence[str] | Any) -> list[Path]:
    if not wanted:
        return paths
    labels = sorted({_label(path, entity) for path in paths})
    wanted = [label.removeprefix(f"{entity}-") for label in wanted]
    if absent := [label for label in wanted if label not in labels]:
        raise ValueError(f"{flag} {absent[0]} matches no recording. There are {listed(labels)}.")
    return [path for path in paths if _label(path, entity) in wanted]


def _check_table(table: Path, columns: Sequence[str]) -> None:
    """Refuse a table that is not as BIDS defines it, naming the line."""
    header, *lines = table.read_text("utf-8-sig", "replace").split("\n")
    names = header.split("\t")
    if not set(columns) <= set(names):
        raise ValueError(
            f"{table.name} begins with {header[:40]!r}. BIDS needs UTF-8 text whose first line "
            f"names the columns {listed(columns)}, with tabs between them."
        )
    for number, line in enumerate(lines, 2):
        if line and len(cells := line.split("\t")) != len(names):
            raise ValueError(
                f"Line {number} of {table.name} has {len(cells)} cell(s), and its header has "
                f"{len(names)}. Remove stray tabs, spaces and line breaks."
            )
        if line and "onset" in columns:
            for cell in (cells[names.index(name)].strip() for name in columns):
                if not re.fullmatch(r"(n/a|nan|[-+]?[0-9.,]+(e[-+]?[0-9]+)?)?", cell.lower()):
                    raise ValueError(f"Line {number} of {table.name} holds {cell!r} as a time.")


def _locate(root: Path, path: Path) -> Any:
    located = import_extra("mne_bids", "bids").get_bids_path_from_fname(path, check=False)
    return located.update(root=root, extension=path.suffix or ".pdf")


def _sidecar(root: Path, path: Path, name: str) -> Path | None:
    suffix, extension = name.split(".")
    return _locate(root, path).find_matching_sidecar(
        suffix or _label(path, "datatype"), f".{extension}", on_error="ignore"
    )
