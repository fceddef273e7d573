"""The table of components in an output folder: made once, then edited by a person and obeyed."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nica_mne.files.atomic import write_text
from nica_mne.files.resume import Ledger, file_hash
from nica_mne.study.artefacts import find_artefacts, to_remove
from nica_mne.study.component_table import follow_table, make_table, model_code
from nica_mne.study.outputs import table_text
from nica_mne.study.recordings import StudyRecording
from nica_mne.study.settings import Cleaning

TABLE = "components.tsv"
_STAGE = "table of components"
_TEXT, _WORKBOOKS = (".tsv", ".csv", ".txt"), (".xlsx", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class Review:
    """A folder's table. Once it differs from what was written, nothing replaces it."""

    folder: Path
    ledger: Ledger
    cleaning: Cleaning

    def check(self, model: Any) -> None:
        """Refuse what would lose or pass over an edit. ``model`` is None ahead of a new fit."""
        settings, edited = self._settings(), self.edited()
        if edited is None:
            made_from = {"inputs": {"the model": model and model_code(model)}}
            self.ledger.check(_STAGE, made_from | ({"settings": settings} if settings else {}))
        elif model is None:
            raise FileExistsError(
                f"{edited} has been edited, and a new fit gives other components. Move the table "
                "away, or choose another folder."
            )
        elif settings and settings != self.ledger.recorded("settings").get(_STAGE):
            raise FileExistsError(
                f"{edited} has been edited, and was not made with this {next(iter(settings))}. To "
                "keep the edits, leave that out. To search again, move the table away."
            )
        else:
            # A slip in the table shows before any recording is read.
            follow_table(model, edited)

    def settle(
        self, model: Any, items: Sequence[StudyRecording], say: Callable[[str], None]
    ) -> Path:
        """Let the model exclude what the table marks, making it first if need be. Give its path."""
        self.check(model)
        path, settings = self.edited() or self.folder / TABLE, self._settings()
        inputs = {"inputs": {"the model": model_code(model)}}
        asked = inputs | ({"settings": settings} if settings else {})
        if not self.edited() and not self.ledger.is_done(_STAGE, asked):
            say(f"Looking for artefacts in {len(items)} recording(s)...")
            text = table_text(make_table(model, *find_artefacts(model, items, self.cleaning)), "\t")
            if edited := self.edited():
                raise FileExistsError(f"{edited} was edited during the search, and is kept.")
            path.unlink(missing_ok=True)
            written = {"hash": hashlib.sha256(text.encode()).hexdigest()}
            self.ledger.record(_STAGE, inputs | {"settings": settings, "written": written}, [path])
            write_text(path, text, overwrite=False)
        follow_table(model, path)
        return path

    def edited(self) -> Path | None:
        """Find the table that a person changed, also if a spreadsheet gave it another ending."""
        files = [x for x in self.folder.iterdir() if re.match(r"components\.", x.name.lower())]
        written = self.ledger.recorded("written").get(_STAGE, {}).get("hash")
        tables = sorted(x for x in files if x.suffix.lower() in _TEXT and file_hash(x) != written)
        if len(tables) > 1:
            raise ValueError(f"{tables[0]} and {tables[1]} have both been edited: keep one.")
        saved = tables[0].stat().st_mtime if tables else 0
        for path in files:
            if path.suffix.lower() in _WORKBOOKS and path.stat().st_mtime > saved:
                raise ValueError(
                    f'{path} may hold edits, and cannot be read. Save it as "CSV UTF-8" under the '
                    "name components.csv, or move it away."
                )
        return tables[0] if tables else None

    def _settings(self) -> dict[str, Any]:
        """Give the flags of the search that were set."""
        kinds, numbers = to_remove(self.cleaning)
        flags = {
            "--remove": self.cleaning.remove and (" ".join(map(str, (*kinds, *numbers))) or "none"),
            "--eog-channels": self.cleaning.eog_channels,
            "--ecg-channel": self.cleaning.ecg_channel,
        }
        return {name: value for name, value in flags.items() if value}
