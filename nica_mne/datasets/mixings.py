"""Random invertible mixings for simulated sources, all on (n_times, n_sources) arrays."""

from collections.abc import Callable

import numpy as np
from scipy.stats import ortho_group

from nica_mne.docstrings import fill_doc

Mixing = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def mixing_matrix(n: int, rng: np.random.Generator, n_rows: int | None = None) -> np.ndarray:
    """Draw U(-1, 1) entries with unit columns, from the best-conditioned quarter of draws.

    Parameters
    ----------
    n : int
        The number of sources.
    rng : numpy.random.Generator
        The source of randomness.
    n_rows : int | None
        The number of channels; None is ``n``.

    Returns
    -------
    matrix : ndarray, shape (n_rows, n)
    """
    draws = rng.uniform(-1, 1, (400, n_rows or n, n))
    draws /= np.linalg.norm(draws, axis=1, keepdims=True)
    condition = np.linalg.cond(draws)
    return draws[np.argmax(condition <= np.quantile(condition, 0.25))]


@fill_doc
def leaky_layers(n_layers: int, slope: float = 0.2, bias: bool = False) -> Mixing:
    """Mix by ``n_layers`` matrices with a leaky ReLU between them; 1 layer is linear.

    Parameters
    ----------
    n_layers : int
        The number of layers.
    slope : float
        The slope of the leaky ReLU below zero.
    bias : bool
        Whether each layer adds offsets from U(0, 1).

    %(mixing_returns)s
    """

    def mix(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        n = x.shape[1]
        for layer in range(n_layers):
            x = np.maximum(x, slope * x) if layer else x
            x = x @ mixing_matrix(n, rng).T + (rng.uniform(0, 1, n) if bias else 0)
        return x

    return mix


@fill_doc
def leaky_rotations(n_rounds: int, slope: float = 0.2) -> Mixing:
    """Mix by rounds of a leaky ReLU followed by an orthogonal matrix.

    Parameters
    ----------
    n_rounds : int
        The number of rounds.
    slope : float
        The slope of the leaky ReLU below zero.

    %(mixing_returns)s
    """

    def mix(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        for _ in range(n_rounds):
            x = np.maximum(x, slope * x) @ _rotation(x, rng)
        return x

    return mix


@fill_doc
def tanh_layers(n_layers: int) -> Mixing:
    """Mix by ``n_layers`` matrices with ``tanh(z) + 0.1 z`` between them.

    Parameters
    ----------
    n_layers : int
        The number of layers.

    %(mixing_returns)s
    """

    def mix(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        for layer in range(n_layers):
            x = _xtanh(x) if layer else x
            x = x / x.std(axis=0) @ mixing_matrix(x.shape[1], rng).T
        return x

    return mix


@fill_doc
def repeated_tanh(n_layers: int) -> Mixing:
    """Mix by one matrix, ``n_layers`` times, with ``tanh(z) + 0.1 z`` between.

    Parameters
    ----------
    n_layers : int
        The number of layers.

    %(mixing_returns)s
    """

    def mix(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        matrix = mixing_matrix(x.shape[1], rng)
        for layer in range(n_layers):
            x = (_xtanh(x) if layer else x) @ matrix.T
        return x

    return mix


@fill_doc
def noisy_tanh(n_channels: int, noise: float) -> Mixing:
    """Spread over more channels, twice apply ``tanh(z) + 0.1 z`` and a matrix, and add noise.

    Parameters
    ----------
    n_channels : int
        The number of channels.
    noise : float
        The variance of the noise, as a share of each channel's.

    %(mixing_returns)s
    """

    def mix(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        x = x @ mixing_matrix(x.shape[1], rng, n_channels).T
        for _ in range(2):
            x = _xtanh(x) @ mixing_matrix(n_channels, rng).T
        return x + np.sqrt(noise) * x.std(axis=0) * rng.normal(size=x.shape)

    return mix


@fill_doc
def couplings(n_layers: int) -> Mixing:
    """Mix by rotations, each followed by a small network shifting one half by the other.

    Parameters
    ----------
    n_layers : int
        The number of layers.

    %(mixing_returns)s
    """

    def mix(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        half = x.shape[1] // 2
        for _ in range(n_layers):
            x = x / x.std(axis=0) @ _rotation(x, rng)
            inner = rng.normal(size=(half, 16)) / np.sqrt(half)
            hidden = np.tanh(x[:, :half] @ inner + rng.normal(size=16))
            x[:, half:] += hidden @ rng.normal(size=(16, x.shape[1] - half)) / 2
        return x @ _rotation(x, rng)

    return mix


@fill_doc
def through_sensors(
    mixing: Mixing, n_channels: int, noise: float = 0.0, saturate: bool = False
) -> Mixing:
    """Spread a mixing over more channels, which may saturate, and add white noise.

    Parameters
    ----------
    %(sim_mixing)s
    n_channels : int
        The number of channels.
    noise : float
        The variance of the noise, as a share of each channel's.
    saturate : bool
        Whether each channel passes through a saturating curve.

    %(mixing_returns)s
    """

    def mix(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        x = mixing(x, rng) @ rng.normal(size=(x.shape[1], n_channels))
        x /= x.std(axis=0)
        x = _xtanh(x) if saturate else x
        return x + np.sqrt(noise) * x.std(axis=0) * rng.normal(size=x.shape)

    return mix


def _xtanh(z: np.ndarray) -> np.ndarray:
    return np.tanh(z) + 0.1 * z


def _rotation(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return ortho_group.rvs(x.shape[1], random_state=rng)
