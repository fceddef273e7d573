"""A recording beside its sequence of states."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nica_mne.adapters.recordings import Recording


@dataclass(frozen=True)
class Run:
    """One recording as `describe_states` reads it.

    Attributes
    ----------
    recording : Recording
    subject : str | int
    channels : dict
        From the model's name for each of this person's channels to the recording's.
    sequence : ndarray of int, shape (n_times,)
        The state at each sample, and `GAP` outside ``good``.
    good : ndarray, shape (n_stretches, 2)
    """

    recording: Recording
    subject: Any
    channels: dict[str, str]
    sequence: np.ndarray
    good: np.ndarray

    def check_unchanged(self) -> None:
        """Refuse a recording that was cropped, resampled or stripped after its states were read."""
        if self.recording.inst is None:
            return
        now = Recording(self.recording.inst)
        if now.n_times != len(self.sequence) or now.names != self.recording.names:
            raise ValueError(
                f"A recording of subject {self.subject!r} has changed in length or channels "
                "since describe_states read it. Call describe_states again."
            )
