"""The part of a fitted model that belongs to one person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nica_mne.adapters.channels import on_channels
from nica_mne.adapters.layout import flat_positions
from nica_mne.adapters.reduce import Survey
from nica_mne.adapters.sensors import Sensors
from nica_mne.core.landmarks import take_landmarks
from nica_mne.core.portrait import Portrait
from nica_mne.core.stretches import Stretches


@dataclass(frozen=True)
class Person:
    """How one person's channels enter the shared demixer.

    Attributes
    ----------
    sensors : Sensors
    filters : ndarray, shape (n_inputs, n_channels)
        To the network's inputs or, without a network, straight to the sources.
    patterns : ndarray, shape (n_channels, n_components)
    landmarks : ndarray
        Snippets of the data behind ``filters``, by which they are recognised.
    mixing : ndarray, shape (n_channels, n_inputs)
        The way back from what ``filters`` give to the channels.
    variances : ndarray, shape (n_components,)
        The sources' variances in this person; in a group, they are 1 only over everyone.
    positions : ndarray, shape (n_channels, 2)
        Where the channels lie on a flat map.
    portrait : Portrait | None
        None without a network, and in files of format 1.
    """

    sensors: Sensors
    filters: np.ndarray
    patterns: np.ndarray
    landmarks: np.ndarray
    mixing: np.ndarray
    variances: np.ndarray
    positions: np.ndarray
    portrait: Portrait | None = None

    @classmethod
    def of(
        cls,
        found: Survey,
        entry: np.ndarray,
        reduced: Stretches,
        inputs: np.ndarray,
        sources: np.ndarray,
    ) -> "Person":
        """Describe someone whose channels ``entry`` took to ``reduced``.

        The matrix ``inputs`` takes those on to the demixer's inputs, which gave ``sources``.
        """
        projected = reduced.data @ inputs.T.astype(np.float32)
        loadings = reduced.data.T @ sources.astype(np.float32) / len(projected)
        # What lies outside the reduced data is uncorrelated with them, and so left out.
        across = found.covariance @ entry.T
        patterns = across @ np.linalg.pinv(entry @ across, 1e-8, hermitian=True) @ loadings
        filters = inputs @ entry
        return cls(
            found.sensors,
            filters,
            patterns,
            take_landmarks(projected, reduced.bounds),
            way_back(filters, across @ inputs.T),
            sources.var(axis=0, dtype=float),
            flat_positions(found.recordings[0].info, found.sensors.names),
        )

    @property
    def magnitudes(self) -> np.ndarray:
        """Which sources follow the magnitude of a signal rather than its value."""
        if self.portrait is None:
            return np.zeros(len(self.variances), bool)
        return self.portrait.amplitudes.max(axis=0) > 0

    def patterns_among(self, channels: Sequence[str]) -> np.ndarray:
        """Give the patterns on a group's channels, with NaN where this person has none."""
        return on_channels(self.patterns.T, self.sensors.names, channels, np.nan).T


def way_back(filters: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Give the mixture of the columns of ``covariances`` that ``filters`` take to the identity.

    Given the channels' covariances with the filters' outputs, this is the regression on those.
    """
    return covariances @ np.linalg.pinv(filters @ covariances, 1e-6)
