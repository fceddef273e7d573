"""How close estimated sources are to known ones."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri
from scipy.stats import rankdata

from nica_mne.core.stretches import spread


def mcc(
    estimated: np.ndarray, true: np.ndarray, *, method: Literal["pearson", "spearman"] = "pearson"
) -> float:
    """Mean absolute correlation over the best one-to-one matching of components.

    Parameters
    ----------
    estimated, true : ndarray, shape (n_times, n_components)
        The widths may differ: every column of the narrower one is matched.
        A constant column correlates with nothing.
    method : "pearson" | "spearman"
        Spearman's correlation ignores monotone distortions of a component.

    Returns
    -------
    mcc : float
        From 0 to 1.
    """
    if method not in ("pearson", "spearman"):
        raise ValueError(f"method must be 'pearson' or 'spearman', got {method!r}.")
    pair = _pair(estimated, true)
    if method == "spearman":
        pair = [rankdata(x, axis=0) for x in pair]
    return float(matched_correlations(*pair)[1].mean())


def cross_correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Correlate each column of ``a`` with each of ``b``; a constant one gives 0."""
    return _unit_columns(a).T @ _unit_columns(b)


def matched_correlations(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Match columns one to one; give the columns of ``b``, and their absolute correlations."""
    correlation = np.abs(cross_correlations(a, b))
    rows, columns = linear_sum_assignment(correlation, maximize=True)
    return columns, correlation[rows, columns]


def amari_index(unmixing: np.ndarray, mixing: np.ndarray) -> float:
    """Distance of ``unmixing @ mixing`` from a scaled permutation: 0 at best, 1 at worst.

    Parameters
    ----------
    unmixing : ndarray, shape (n_sources, n_channels)
        The estimated filters, such as ``model.filters_``.
    mixing : ndarray, shape (n_channels, n_sources)
        The true mixing matrix.

    Returns
    -------
    index : float
    """
    gain = np.abs(np.asarray(unmixing) @ np.asarray(mixing))
    n = len(gain)
    if gain.shape != (n, n) or n < 2:
        raise ValueError(f"unmixing @ mixing must be square and 2 x 2 or more, got {gain.shape}.")
    return _amari(gain)


def block_amari_index(
    estimated: np.ndarray,
    true: np.ndarray,
    subspaces: Sequence[Sequence[int]] | int,
    true_subspaces: Sequence[Sequence[int]] | int | None = None,
) -> float:
    """The Amari index of whole subspaces: 0 if each estimated one spans a true one, 1 at worst.

    It takes the norm of each block of the least-squares map from true to estimated sources.

    Parameters
    ----------
    estimated, true : ndarray, shape (n_times, n_components)
        The sources.
    subspaces, true_subspaces : list of list of int | int
        The columns of each subspace, as in ``PNLISA.subspaces_``, or one size for subspaces that
        lie side by side. By default the true ones are laid out as the estimated ones are.

    Returns
    -------
    index : float
    """
    found, sources = (x - x.mean(axis=0) for x in _pair(estimated, true))
    rows = _membership(subspaces, found.shape[1])
    columns = _membership(subspaces if true_subspaces is None else true_subspaces, sources.shape[1])
    if len(rows) != len(columns) or len(rows) < 2:
        raise ValueError(
            "The index needs as many estimated subspaces as true ones, and 2 or more; got "
            f"{len(rows)} and {len(columns)}."
        )
    gain = np.linalg.lstsq(sources, found)[0].T
    return _amari(np.sqrt(rows @ gain**2 @ columns.T))


def mutual_information_score(estimated: np.ndarray, true: np.ndarray) -> float:
    """Mean mutual information, in nats, over the best one-to-one matching of components.

    Unlike `mcc` it forgives any invertible distortion of a component, and goes on rising where
    correlations are all near 1. It is estimated from nearest neighbours among at most 5,000
    samples, which caps it near 6.5.

    Parameters
    ----------
    estimated, true : ndarray, shape (n_times, n_components)
        The sources. The widths may differ.

    Returns
    -------
    information : float
        In nats.
    """
    from sklearn.feature_selection import mutual_info_regression

    kept = (spread(x, 5000) for x in _pair(estimated, true))
    found, sources = (ndtri(rankdata(x, axis=0) / (len(x) + 1)) for x in kept)
    table = np.array([mutual_info_regression(found, s, random_state=0) for s in sources.T])
    return float(table[linear_sum_assignment(table, maximize=True)].mean())


def cross_derivative(
    function: Callable[[np.ndarray], np.ndarray], sources: np.ndarray, step: float = 1.0
) -> float:
    """How far the map from true to estimated sources is from component-wise, which scores 0.

    An output y depends on one source alone if, for every two sources j and k, both
    d2y / (ds_j ds_k) and (dy / ds_j) (dy / ds_k) vanish (Lyu & Fu 2022). The first alone would
    pass a linear mixing. This is the root of their squares, summed over pairs and averaged over
    outputs and samples, with all signals scaled to unit variance.

    Parameters
    ----------
    function : callable
        From true sources to estimated ones, as ``lambda s: model.transform(mix(s))``.
    sources : ndarray, shape (n_times, n_sources)
        Derivatives are taken at up to 1,000 of these.
    step : float
        Of the finite differences, in standard deviations. Much narrower ones measure the
        roughness of a ReLU network more than its mixing.

    Returns
    -------
    size : float
        0 or more, without a unit.
    """
    sources = np.asarray(sources, dtype=np.float64)
    if sources.ndim != 2 or min(sources.shape) < 2 or not step > 0:
        raise ValueError(
            "sources must have shape (n_times, n_sources), 2 x 2 or more, and step must be "
            f"positive; got {sources.shape} and {step}."
        )
    points, scale = spread(sources, 1000), function(sources).std(axis=0)
    total = 0.0
    for j, k in combinations(np.diag(step * sources.std(axis=0) / 2), 2):
        a, b, c, d = (function(points + move) / scale for move in (j + k, j - k, k - j, -j - k))
        along_j, along_k = (a + b - c - d) / (2 * step), (a - b + c - d) / (2 * step)
        total += np.mean(((a - b - c + d) / step**2) ** 2 + (along_j * along_k) ** 2)
    return float(np.sqrt(total))


def _pair(estimated: np.ndarray, true: np.ndarray) -> list[np.ndarray]:
    pair = [np.asarray(x, dtype=np.float64) for x in (estimated, true)]
    if pair[0].ndim != 2 or pair[1].ndim != 2 or len(pair[0]) != len(pair[1]):
        raise ValueError(
            "estimated and true must both have shape (n_times, n_components) with the same "
            f"n_times, got {pair[0].shape} and {pair[1].shape}."
        )
    return pair


def _amari(gain: np.ndarray) -> float:
    excess = sum((gain.sum(axis) / gain.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / (2 * len(gain) * (len(gain) - 1)))


def _membership(subspaces: Sequence[Sequence[int]] | int, n: int) -> np.ndarray:
    """Mark the columns of each subspace, shape (n_subspaces, n)."""
    parts: Sequence[Sequence[int]]
    if isinstance(subspaces, int | np.integer):
        parts = [range(i, i + subspaces) for i in range(0, n, max(1, subspaces))]
    else:
        parts = subspaces
    if any(np.ndim(part) != 1 for part in parts) or sorted(np.concatenate(parts)) != [*range(n)]:
        raise ValueError(
            f"subspaces must be a size that divides {n}, or lists that hold each of the {n} "
            f"columns once; got {subspaces!r}."
        )
    return np.array([np.isin(np.arange(n), part) for part in parts])


def _unit_columns(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(axis=0)
    norm = np.linalg.norm(x, axis=0)
    return x / np.where(norm > 0, norm, 1.0)
