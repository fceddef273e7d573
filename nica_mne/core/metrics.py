"""How close estimated sources are to known ones."""

from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata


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
    """
    if method not in ("pearson", "spearman"):
        raise ValueError(f"method must be 'pearson' or 'spearman', got {method!r}.")
    pair = [np.asarray(x, dtype=np.float64) for x in (estimated, true)]
    if pair[0].ndim != 2 or pair[1].ndim != 2 or len(pair[0]) != len(pair[1]):
        raise ValueError(
            "estimated and true must both have shape (n_times, n_components) with the same "
            f"n_times, got {pair[0].shape} and {pair[1].shape}."
        )
    if method == "spearman":
        pair = [rankdata(x, axis=0) for x in pair]
    return float(matched_correlations(*pair)[1].mean())


def matched_correlations(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Match columns one to one; give the columns of ``b``, and their absolute correlations."""
    correlation = np.abs(_unit_columns(a).T @ _unit_columns(b))
    rows, columns = linear_sum_assignment(correlation, maximize=True)
    return columns, correlation[rows, columns]


def amari_index(unmixing: np.ndarray, mixing: np.ndarray) -> float:
    """Distance of ``unmixing @ mixing`` from a scaled permutation: 0 at best, 1 at worst.

    Parameters
    ----------
    unmixing : ndarray, shape (n_sources, n_channels)
    mixing : ndarray, shape (n_channels, n_sources)
    """
    gain = np.abs(np.asarray(unmixing) @ np.asarray(mixing))
    n = len(gain)
    if gain.shape != (n, n) or n < 2:
        raise ValueError(f"unmixing @ mixing must be square and 2 x 2 or more, got {gain.shape}.")
    excess = sum((gain.sum(axis) / gain.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / (2 * n * (n - 1)))


def _unit_columns(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(axis=0)
    norm = np.linalg.norm(x, axis=0)
    return x / np.where(norm > 0, norm, 1.0)
