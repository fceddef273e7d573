"""Carry a recording to the head position of a fit, and a model's fields back."""

from dataclasses import dataclass

import mne
import numpy as np

from nica_mne.adapters.head import FARTHEST, MEG_TYPES, STILL, Head, Placement
from nica_mne.adapters.projectors import Projectors, without
from nica_mne.adapters.recordings import Recording

# Shorter data are a stream's chunks or single trials, and are logged once for each position.
_LOGGED_SAMPLES = 1024


@dataclass(frozen=True)
class Carrier:
    """The way between a recording's head position and the fit's, on all of a model's channels.

    Attributes
    ----------
    head : Head | None
        Without it nothing is carried.
    names : list of str
        The model's MEG channels.
    meg : ndarray of bool, shape (n_channels,)
        Where they lie among all.
    ignored : ndarray, shape (n_meg, n_vectors)
        The fit's projection vectors that the model never sees.
    """

    head: Head | None
    names: list[str]
    meg: np.ndarray
    ignored: np.ndarray

    @classmethod
    def of(
        cls, head: Head | None, names: list[str], types: list[str], projectors: Projectors | None
    ) -> "Carrier":
        """Pick out what concerns the MEG channels."""
        meg, projectors = np.isin(types, MEG_TYPES), projectors or Projectors.of([], names)
        vectors = projectors.vectors[meg]
        return cls(head, np.array(names)[meg].tolist(), meg, vectors[:, ~projectors.needed])

    def placement(self, recording: Recording) -> Placement | None:
        """Give the recording's head position if it has to be carried; refuse one too far away."""
        if self.head is None or recording.info is None:
            return None
        new = Placement.of(recording.info, self._rows(recording))
        if new is None or (distance := new.distance(self.head.placement)) < STILL:
            return None
        if distance > FARTHEST:
            raise ValueError(
                f"The head position differs from the fit's by {1000 * distance:.0f} mm at the "
                f"sensors, and only {1000 * FARTHEST:.0f} mm can be corrected. Check "
                "info['dev_head_t']. If it is right, fit on this recording, or give it a label of "
                "its own in a group model (subjects=, add_subject)."
            )
        return new

    def to_fit(self, recording: Recording, filters: np.ndarray) -> np.ndarray:
        """Make filters of the fit's position work on the recording as it is, and log it."""
        if self.head is None or recording.info is None:
            return filters
        long = recording.n_times >= _LOGGED_SAMPLES and recording.n_epochs != 1
        if (new := self.placement(recording)) is None:
            if long and Placement.of(recording.info, self._rows(recording)) is None:
                mne.utils.logger.info("The head position is unknown, and taken to be the fit's.")
            return filters
        # A view of the wanted samples is a fit's second pass, and the first has logged it.
        if recording.wanted is None and (long or not self.head.knows(new)):
            mne.utils.logger.info(
                f"Carrying the MEG to the head position of the fit, which differs by "
                f"{1000 * new.distance(self.head.placement):.1f} mm at the sensors."
            )
        carried = filters.copy()
        own = filters[:, self.meg] @ self._map(recording, new)
        carried[:, self.meg] = without(self.ignored, own.T).T
        return carried

    def from_fit(self, recording: Recording, loadings: np.ndarray) -> np.ndarray:
        """Take fields at the fit's position, one a column, to the recording's."""
        if (new := self.placement(recording)) is None:
            return loadings
        moved = loadings.astype(float)
        own = np.linalg.solve(self._map(recording, new), moved[self.meg])
        moved[self.meg] = without(self.ignored, own)
        return moved

    def _rows(self, recording: Recording) -> np.ndarray:
        n = len(self.names)
        return np.arange(n) if recording.names[:n] == self.names else recording.rows(self.names)

    def _map(self, recording: Recording, new: Placement) -> np.ndarray:
        assert self.head is not None
        rows = self._rows(recording)
        return self.head.map_from(new, recording.info, rows, self.ignored)
