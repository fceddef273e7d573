"""The file in which a long fit keeps its progress."""

import time
from os import PathLike
from pathlib import Path
from typing import Any

import mne
import numpy as np

from nica_mne.core.training.journal import Journal
from nica_mne.files.resume import fingerprint
from nica_mne.unmixing import model_file

_NAME = "checkpoint"
SECONDS_BETWEEN_SAVES = 20.0


class CheckpointFile:
    """A `Journal` on disk, in the format of model files.

    Attributes
    ----------
    seed : int
        ``random_state`` if that is an integer, or else one that is kept in the file.
    """

    def __init__(
        self, fname: str | PathLike[str], random_state: Any, rng: np.random.Generator
    ) -> None:
        self.path = Path(fname).expanduser()
        self.seed, self._saved_at = int(rng.integers(2**63)), time.monotonic()
        self._state: dict[str, Any] = {"fingerprint": "", "entries": {}}
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"The folder {self.path.parent} does not exist.")
        self._is_ours = self.path.exists()
        if self._is_ours:
            params, self._state = self._read()
            self.seed = params["random_state"]
        if isinstance(random_state, int | np.integer):
            self.seed = int(random_state)

    def journal(self, settings: list[Any], *arrays: np.ndarray) -> Journal:
        """Give the saved progress if it is of these settings and data, or else an empty record."""
        made_from = fingerprint([settings, self.seed], *arrays)
        if self._state["fingerprint"] != made_from:
            self._state = {"fingerprint": made_from, "entries": {}}
        elif self._state["entries"]:
            mne.utils.logger.info(f"Resuming from {self.path}")
        return Journal(self._state["entries"], self._save_if_due)

    def close(self, finished: bool) -> None:
        """Remove the file of a finished fit; save the progress of any other."""
        if not finished:
            self._save()
        elif self._is_ours:
            self.path.unlink(missing_ok=True)

    def _read(self) -> tuple[dict[str, Any], dict[str, Any]]:
        try:
            return model_file.read(self.path, {_NAME: _NAME}.get)[1:]
        except ValueError as error:
            raise FileExistsError(
                f"{self.path} exists and is not a checkpoint. Name another file."
            ) from error

    def _save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            self._save()

    def _save(self) -> None:
        if not self._is_ours and self.path.exists():
            # It appeared during the fit, and is replaced only if it is a checkpoint too.
            self._read()
        model_file.write(self.path, _NAME, {"random_state": self.seed}, self._state, overwrite=True)
        self._is_ours, self._saved_at = True, time.monotonic()
