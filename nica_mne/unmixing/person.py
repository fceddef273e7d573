"""The part of a fitted model that belongs to one person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nica_mne.adapters.channels import on_channels
from nica_mne.adapters.sensors import Sensors
from nica_mne.core.network_summary import NetworkSummary
from nica_mne.core.records import record
from nica_mne.embeddings.fitting import EmbeddedPerson
from nica_mne.unmixing.seen import Seen, SeenExactly, Unrecorded


@record
@dataclass(frozen=True, eq=False)
class Person:
    """How one person's channels enter the shared demixer.

    Attributes
    ----------
    sensors : Sensors
    filters : ndarray, shape (n_inputs, n_channels)
        To the inputs of the embedding or network or, without either, straight to the sources.
    mixing : ndarray, shape (n_channels, n_inputs)
        The way back from what ``filters`` give to the channels.
    patterns : ndarray, shape (n_channels, n_components)
        The covariance of each channel with each source. With an embedding, that of the channel's
        feature at the source's strongest delay or band.
    variances : ndarray, shape (n_components,)
        The sources' variances in this person; in a group, they are 1 only over everyone.
    positions : ndarray, shape (n_channels, 2)
        Where the channels lie on a flat map.
    seen : Seen
        What the training data are recognised by.
    summary : NetworkSummary | None
        None without a network, and with an embedding.
    embedded : EmbeddedPerson | None
        None without an embedding.
    """

    sensors: Sensors
    filters: np.ndarray
    mixing: np.ndarray
    patterns: np.ndarray
    variances: np.ndarray
    positions: np.ndarray
    seen: Seen | SeenExactly | Unrecorded
    summary: NetworkSummary | None = None
    embedded: EmbeddedPerson | None = None

    @property
    def magnitudes(self) -> np.ndarray:
        """Which sources follow the magnitude of a signal rather than its value."""
        if self.summary is None:
            return np.zeros(len(self.variances), bool)
        return self.summary.amplitudes.max(axis=0) > 0

    def among(self, values: np.ndarray, channels: Sequence[str]) -> np.ndarray:
        """Put rows of this person's channels on a group's, with NaN where the person has none."""
        return on_channels(values.T, self.sensors.names, channels, np.nan).T


def regression(filters: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Give the mixture of the columns of ``covariances`` that ``filters`` take to the identity.

    Given the channels' covariances with the filters' outputs, this is the regression on those.
    """
    return covariances @ np.linalg.pinv(filters @ covariances, 1e-6)
