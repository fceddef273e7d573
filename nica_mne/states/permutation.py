"""Permutation tests of many measures at once, corrected by the maximum statistic.

``values`` have shape (n_tests, n_people), with NaN where a person has none. People are permuted
with all their values, missing ones too.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import permutation_test

Columns = dict[str, np.ndarray]
_BATCH = 500


def between_groups(
    values: np.ndarray, labels: Sequence[Any], groups: Sequence[Any], **options: Any
) -> Columns:
    """Compare two groups by Welch's t, first minus second, or more groups by F."""
    samples = [values[:, [label == group for label in labels]] for group in groups]
    means = {f"mean {group}": _moments(x)[1] for group, x in zip(groups, samples, strict=True)}
    name, statistic = ("t", _welch) if len(groups) == 2 else ("F", _anova)
    return means | _permute(samples, name, statistic, "independent", **options)


def within_people(
    first: np.ndarray, second: np.ndarray, conditions: Sequence[Any], **options: Any
) -> Columns:
    """Compare two conditions by the paired t, first minus second, flipping each person's sign."""
    change = first - second
    means = {
        f"mean {condition}": _moments(np.where(np.isnan(change), np.nan, x))[1]
        for condition, x in zip(conditions, (first, second), strict=True)
    }
    return means | _permute([change], "t", _one_sample, "samples", **options)


def against_covariate(values: np.ndarray, covariate: np.ndarray, **options: Any) -> Columns:
    """Test Pearson's r, as its t, which allows for the number of people who have a value."""
    columns = {"r": _pearson(values, covariate)[0]}
    statistic = partial(_slope, covariate)
    return columns | _permute([values], "t", statistic, "pairings", **options)


def _permute(
    samples: list[np.ndarray],
    name: str,
    statistic: Callable[..., np.ndarray],
    kind: str,
    n_permutations: int,
    rng: np.random.Generator,
) -> Columns:
    # SciPy permutes every row alike, so the null keeps the dependence between the tests.
    result = permutation_test(
        samples,
        lambda *x, axis: statistic(*x),
        permutation_type=kind,
        vectorized=True,
        n_resamples=n_permutations,
        batch=_BATCH,
        axis=-1,
        rng=rng,
    )
    size, null = np.abs(result.statistic), np.abs(result.null_distribution)
    null[np.isnan(null)] = 0
    # With few people all arrangements are tried, and the observed one is already among them.
    extra = len(null) == n_permutations

    def p_values(null: np.ndarray) -> np.ndarray:
        reached = (null >= size * (1 - 1e-9) - 1e-12).sum(axis=0)
        return np.where(np.isnan(size), np.nan, (reached + extra) / (len(null) + extra))

    return {
        name: result.statistic,
        "n_subjects": np.isfinite(np.hstack(samples)).sum(axis=1),
        "p": p_values(null),
        "p_corrected": p_values(null.max(axis=1, keepdims=True)),
    }


@np.errstate(invalid="ignore", divide="ignore")
def _moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the count, the mean and the sum of squares about it, along the last axis."""
    n = np.isfinite(x).sum(axis=-1)
    mean = np.nansum(x, axis=-1) / n
    return n, mean, np.nansum((x - mean[..., None]) ** 2, axis=-1)


@np.errstate(invalid="ignore", divide="ignore")
def _welch(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    n, mean, squares = np.stack([_moments(a), _moments(b)], axis=1)
    return (mean[0] - mean[1]) / np.sqrt((squares / (n - 1) / n).sum(axis=0))


@np.errstate(invalid="ignore", divide="ignore")
def _anova(*samples: np.ndarray) -> np.ndarray:
    n, mean, squares = np.stack([_moments(x) for x in samples], axis=1)
    total, n_groups = n.sum(axis=0), (n > 0).sum(axis=0)
    between = np.nansum(n * (mean - np.nansum(n * mean, axis=0) / total) ** 2, axis=0)
    ratio = between / (n_groups - 1) / (squares.sum(axis=0) / (total - n_groups))
    return np.where(n_groups > 1, ratio, np.nan)


@np.errstate(invalid="ignore", divide="ignore")
def _one_sample(x: np.ndarray) -> np.ndarray:
    n, mean, squares = _moments(x)
    return mean / np.sqrt(squares / (n - 1) / n)


@np.errstate(invalid="ignore", divide="ignore")
def _pearson(y: np.ndarray, covariate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x = np.where(np.isnan(y), np.nan, covariate)
    (n, x_mean, xx), (_, y_mean, yy) = _moments(x), _moments(y)
    xy = np.nansum((x - x_mean[..., None]) * (y - y_mean[..., None]), axis=-1)
    return np.where(n > 2, (xy / np.sqrt(xx * yy)).clip(-1, 1), np.nan), n


@np.errstate(invalid="ignore", divide="ignore")
def _slope(covariate: np.ndarray, y: np.ndarray) -> np.ndarray:
    r, n = _pearson(y, covariate)
    return r * np.sqrt((n - 2) / (1 - r**2))
