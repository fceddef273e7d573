"""Covariance, rank and whitening, all in float64."""

import numpy as np

_RELATIVE_RANK = 1e-6**2
_CLIFF = 20.0**2


class Moments:
    """Mean and covariance of channels, accumulated over chunks."""

    def __init__(self, n_channels: int) -> None:
        self.count = 0
        self.mean = np.zeros(n_channels)
        self._scatter = np.zeros((n_channels, n_channels))

    @property
    def covariance(self) -> np.ndarray:
        """The covariance of all that was added."""
        return self._scatter / self.count

    def add(self, x: np.ndarray) -> None:
        """Add samples of shape (n_channels, n_times)."""
        mean = x.mean(axis=1)
        centred = x - mean[:, None]
        self._pool(x.shape[1], mean, centred @ centred.T)

    def merge(self, other: "Moments", matrix: np.ndarray | None) -> None:
        """Add the samples behind ``other``, as if they had passed through ``matrix``."""
        if not other.count:
            return
        if matrix is None:
            self._pool(other.count, other.mean, other._scatter)
        else:
            self._pool(other.count, matrix @ other.mean, matrix @ other._scatter @ matrix.T)

    def remove(self, other: "Moments") -> None:
        """Take out the samples behind ``other``, which are among those that were added."""
        self._pool(-other.count, other.mean, -other._scatter)

    def of(self, channels: np.ndarray) -> "Moments":
        """Give the moments of the channels that a mask selects."""
        if channels.all():
            return self
        chosen = Moments(int(channels.sum()))
        chosen.count, chosen.mean = self.count, self.mean[channels]
        chosen._scatter = self._scatter[np.ix_(channels, channels)]
        return chosen

    def _pool(self, count: int, mean: np.ndarray, scatter: np.ndarray) -> None:
        shift, share = mean - self.mean, count / (self.count + count)
        self._scatter += scatter + np.outer(shift, shift * (self.count * share))
        self.mean += shift * share
        self.count += count


def rounding_variance(x: np.ndarray) -> np.ndarray:
    """Estimate the noise that storage added to each row, from the grid its values lie on."""
    steps = np.diff(np.sort(x[:, :2048], axis=1), axis=1)
    least = np.where(steps > 0, steps, np.inf).min(axis=1, initial=np.inf)
    # A handful of distinct values is a coarse signal, such as a switch, not a rounded one.
    grid = np.where((steps > 0).sum(axis=1) >= 15, least, 0)
    return grid**2 / 12 + (np.finfo(np.float32).eps * x[:, :2048].mean(axis=1)) ** 2


def principal_axes(
    covariance: np.ndarray, rounding: np.ndarray | None = None, packed: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Find the directions that hold signal, strongest first.

    Parameters
    ----------
    covariance : ndarray, shape (n_channels, n_channels)
        Of channels on comparable scales.
    rounding : ndarray, shape (n_channels,) | None
        Each channel's `rounding_variance`. A direction with hardly more than that is lost rank.
    packed : bool
        Whether the data were once stored as integers. Filtering removes the grid but not its
        noise, so lost rank then shows only as a cliff in the spectrum.

    Returns
    -------
    variances : ndarray, shape (rank,)
    axes : ndarray, shape (rank, n_channels)
    """
    variances, vectors = np.linalg.eigh(covariance)
    variances, axes = variances[::-1], vectors.T[::-1]
    keep = variances > _RELATIVE_RANK * variances[0]
    if rounding is not None:
        keep[1:] &= variances[1:] > 1.5 * axes[1:] ** 2 @ rounding
    if packed:
        cliff = (variances[:-1] > _CLIFF * variances[1:]) & (variances[1:] < 1e-5 * variances[0])
        # A few strong directions above a cliff are artefacts, such as mains hum.
        cliff[: max(3, len(variances) // 8)] = False
        keep[1:] &= ~np.logical_or.accumulate(cliff)
    return variances[keep], axes[keep] * peak_signs(axes[keep])[:, None]


def matrix_power(matrix: np.ndarray, power: float) -> np.ndarray:
    """Give the symmetric power of a positive semidefinite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(0) ** power @ vectors.T


def square_root(matrix: np.ndarray) -> np.ndarray:
    """Give the symmetric square root of a positive semidefinite matrix."""
    return matrix_power(matrix, 0.5)


def peak_signs(rows: np.ndarray) -> np.ndarray:
    """Give the sign of each row's largest entry; of near ties, the first."""
    size = np.abs(rows)
    peak = (size >= (1 - 1e-6) * size.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.where(rows[np.arange(len(rows)), peak] < 0, -1.0, 1.0)
