"""What the embeddings share: their contract, and the moments from which they are fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from nica_mne.core.bands import pass_band
from nica_mne.core.stretches import Stretches, lengths, tile
from nica_mne.embeddings.frames import Features

MOST_OUTPUTS = 64
"""The most dimensions that an embedding leaves, unless more components are asked for."""
_BELOW_MAINS_HZ = 48


@dataclass(frozen=True)
class Plan:
    """An embedding, with its defaults settled on some data.

    Attributes
    ----------
    settled : Embedding
        The same arguments without any None.
    signals : ndarray, shape (n_signals, n_dims)
        From the white data to the signals that are embedded.
    features : Features
    """

    settled: "Embedding"
    signals: np.ndarray
    features: Features


class Embedding(BaseEstimator):
    """The arguments of an embedding. A fit leaves them as they are."""

    aligns: ClassVar[bool] = False
    """Whether each person of a group has their frames whitened, as their channels are."""
    usual_components: ClassVar[int] = MOST_OUTPUTS
    """The most components that a method takes by default."""

    def check_params(self) -> None:
        """Refuse wrong arguments, without reading any data."""
        raise NotImplementedError

    def describe(self, unit: str) -> str:
        """Word a settled embedding for a paper's methods.

        Parameters
        ----------
        unit : "s" | "samples"
            The unit of its times.
        """
        raise NotImplementedError

    def least_block(self, sfreq: float | None) -> float:
        """Give the least samples that a block of a thinned recording needs to be of use.

        Parameters
        ----------
        sfreq : float | None
            The sampling rate, in Hz.
        """
        return 0.0

    def plan(self, white: Stretches, colouring: np.ndarray, passed: tuple[float, float]) -> Plan:
        """Settle the defaults.

        Parameters
        ----------
        white : Stretches
            The white training data, shape (n_samples, n_dims).
        colouring : ndarray, shape (n_channels, n_dims)
            From those to the scaled channels.
        passed : (float, float)
            The band that the recordings' filters are known to pass, in cycles a sample.
        """
        raise NotImplementedError

    def reduce(self, plan: Plan, signals: Stretches, means: np.ndarray, least: int) -> np.ndarray:
        """Give the weights from features to the dimensions worth keeping, the best first.

        Parameters
        ----------
        plan : Plan
            From `plan`.
        signals : Stretches
            The signals that are embedded, shape (n_samples, n_signals).
        means : ndarray, shape (n_people, n_features)
            Each person's mean features.
        least : int
            The fewest dimensions to keep, if the rank allows.
        """
        raise NotImplementedError

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, getattr(other, name)) for name, value in vars(self).items()
        )

    __hash__ = None  # type: ignore[assignment]


def check_embedding(embedding: Any) -> None:
    """Refuse anything but None or an embedding with sound arguments."""
    if embedding is None:
        return
    if not isinstance(embedding, Embedding):
        raise ValueError(
            f"embedding must be None, nica.Delays() or nica.BandPower(), got {embedding!r}."
        )
    embedding.check_params()


def check_room(white: Stretches, length: int, least: int, name: str) -> None:
    """Refuse data that do not hold ``least`` windows of ``length`` side by side."""
    sizes = lengths(white.bounds)
    if (sizes // length).sum() < least:
        raise ValueError(
            f"The data are too short for a {name} of {white.describe(length)}: that takes at least "
            f"{white.describe(least * length)}, in unbroken stretches of {white.describe(length)} "
            f"or more. There are {white.describe(sizes.sum())}, and the longest stretch is "
            f"{white.describe(sizes.max())}. Lower {name}, or give more data."
        )


def flattened(chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Put each window's features in one row."""
    return (chunk.reshape(len(chunk), -1) for chunk in chunks)


def leading_axes(covariance: np.ndarray, most: int) -> np.ndarray:
    """Give up to ``most`` whitening filters as columns, strongest first, within the rank."""
    variances, axes = np.linalg.eigh(covariance)
    keep = np.flatnonzero(variances > 1e-5 * variances[-1])[::-1][:most]
    return axes[:, keep] / np.sqrt(variances[keep])


def held_band(white: Stretches, passed: tuple[float, float]) -> tuple[float, float]:
    """Find the frequencies that the data hold, in cycles a sample: within ``passed`` if any are."""
    size = int(min(1024, np.median(lengths(white.bounds))))
    low, high = pass_band(white.data, tile(white.bounds, size))
    inner = max(low, passed[0]), min(high, passed[1])
    return inner if inner[0] < inner[1] else passed


def usual_top(white: Stretches, low: float, high: float) -> float:
    """Stop a band below the mains, unless the user has filtered for higher frequencies."""
    mains = _BELOW_MAINS_HZ / white.sfreq if white.sfreq else np.inf
    return min(high, mains) if low < mains / 2 else high
