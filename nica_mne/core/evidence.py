"""Is a held-out gain more than noise? Gains are in time order, and neighbours are dependent."""

import numpy as np
from scipy.special import stdtrit

CLEARLY = 3.5
"""The standard errors by which a score must beat its surrogates'."""
_N_CHUNKS = 30


def chunk_means(gains: np.ndarray) -> np.ndarray:
    """Average over contiguous chunks of the first axis, which are about independent."""
    chunks = np.array_split(gains, max(1, min(_N_CHUNKS, len(gains))))
    return np.array([chunk.mean(axis=0, dtype=float) for chunk in chunks])


def standard_error(gains: np.ndarray) -> float:
    """Estimate the error of the mean of dependent gains, from contiguous chunks of them."""
    if len(gains) < 2:
        return np.inf
    means = chunk_means(gains)
    return float(np.std(means, ddof=1) / np.sqrt(len(means)))


def stands_out(means: np.ndarray, level: float = 5e-4) -> bool:
    """Tell whether any column of `chunk_means`, or their mean, is clearly above zero.

    One clear component is thus enough among many of noise, and so are many faint ones. The mean
    has a t-test at this ``level``, and the columns share another.
    """
    if len(means) < 2:
        return False
    table = np.column_stack([means.mean(axis=1), means])
    levels = np.r_[level, np.full(means.shape[1], level / means.shape[1])]
    errors = table.std(axis=0, ddof=1) / np.sqrt(len(table))
    return bool((table.mean(axis=0) > stdtrit(len(table) - 1, 1 - levels) * errors + 1e-9).any())


def unit_rows(x: np.ndarray) -> np.ndarray:
    """Scale each row to a mean square of 1, which removes any gain that the columns share."""
    return x / np.sqrt(np.einsum("ij,ij->i", x, x) / x.shape[1] + 1e-20)[:, None]
