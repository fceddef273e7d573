"""The part of a fitted model that belongs to one person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nica_mne.adapters.channels import on_channels
from nica_mne.adapters.reduce import Survey
from nica_mne.adapters.sensors import Sensors
from nica_mne.core.landmarks import take_landmarks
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
    """

    sensors: Sensors
    filters: np.ndarray
    patterns: np.ndarray
    landmarks: np.ndarray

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
        return cls(
            found.sensors, inputs @ entry, patterns, take_landmarks(projected, reduced.bounds)
        )

    def patterns_among(self, channels: Sequence[str]) -> np.ndarray:
        """Give the patterns on a group's channels, with NaN where this person has none."""
        return on_channels(self.patterns.T, self.sensors.names, channels, np.nan).T
