"""Linear ICA from variance that changes: joint diagonalisation by likelihood.

The criterion is that of Pham & Cardoso (2001), extended to fewer components than dimensions by
treating the others as stationary. pyRiemann's solvers cover the square case only.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nica_mne.core.cells import Cells, whitener
from nica_mne.core.threads import in_threads

# A component's least gain in one iteration, and in ten. Components that the data determine settle
# within a few; the others would creep on for hundreds, fitting noise.
_TOLERANCE, _CREEP = 1e-8, 5e-5
_MOST_IN_FLOAT64 = 2**20
_MAX_ITERATIONS = 300
_LARGEST_HALF = 128
_PART_PRODUCTS = 2**25


def segment_covariances(data: np.ndarray, segments: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Give each segment's second moments along the rows of ``basis``, segments first."""
    moments = np.empty((len(segments), len(basis), len(basis)), np.float32)
    columns = basis.T.astype(np.float32)
    for out, (start, stop) in zip(moments, segments, strict=True):
        x = data[start:stop] @ columns
        out[...] = x.T @ x / (stop - start)
    return moments


def changing_directions(data: np.ndarray, segments: np.ndarray, n: int) -> np.ndarray:
    """Find the ``n`` orthonormal directions of white data whose variance changes most.

    Each segment's departure from the identity is measured twice, in its two halves. Their
    product has no bias towards narrow-band directions, whose estimates are noisier.
    """
    eye = np.eye(data.shape[1], dtype=data.dtype)
    total = np.zeros(eye.shape)
    for start, stop in segments:
        first, second = (
            x.T @ x / np.float32(len(x)) - eye for x in np.array_split(data[start:stop], 2)
        )
        total += first @ second
    return np.linalg.eigh(total + total.T)[1].T[::-1][:n]


def changing_cells(cells: Cells, n: int) -> np.ndarray:
    """Do as `changing_directions` over cells, whose halves are their even and odd coefficients.

    The directions are white among the coefficients.
    """
    n_dims, sizes = cells.values.shape[1], cells.counts.ravel()
    products, moments = np.zeros((n_dims, n_dims)), np.zeros((n_dims, n_dims))
    white = whitener((cells.values.T @ cells.values).astype(float) / sizes.sum())
    values = cells.values @ white.T.astype(np.float32)
    for half in np.unique(sizes[sizes > 1] // 2):
        rows = cells.bounds[sizes // 2 == half, :1] + 2 * np.arange(min(half, _LARGEST_HALF))
        first, second = values[rows], values[rows + 1]
        carried = (first @ second.mT @ second).reshape(-1, n_dims) / rows.shape[1]
        first, second = first.reshape(-1, n_dims), second.reshape(-1, n_dims)
        products += first.T @ carried
        moments += first.T @ first + second.T @ second
    departures = products - moments
    return np.linalg.eigh(departures + departures.T)[1].T[::-1][:n] @ white


def diagonalise(
    covariances: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    shrinkage: float,
    total: np.ndarray | None = None,
) -> np.ndarray:
    """Find the filters whose outputs are uncorrelated in every regime and change most.

    Parameters
    ----------
    covariances : ndarray, shape (n_regimes, n_dims, n_dims)
    weights : ndarray, shape (n_regimes,)
        The number of samples in each regime.
    start : ndarray, shape (n_components, n_dims)
    shrinkage : float
        The share of the mean covariance mixed into each. It puts a floor under the variances,
        and biases nothing, since the true filters diagonalise the mean too.
    total : ndarray, shape (n_dims, n_dims) | None
        The covariance of all the data, where the regimes' means differ.

    Returns
    -------
    filters : ndarray, shape (n_components, n_dims)
    """
    weights = weights / weights.sum()
    mean = np.einsum("t,tij->ij", weights, covariances)
    total = mean if total is None else total
    dtype: Any = np.float64 if covariances.size <= _MOST_IN_FLOAT64 else np.float32
    stacked = covariances.reshape(-1, len(mean)).astype(dtype, copy=False)

    def spread_of(filters: np.ndarray) -> _Spread:
        rows = filters.astype(dtype)
        products = (rows @ stacked.T).reshape(len(rows), len(weights), -1)
        shared = shrinkage * filters @ mean
        variances = (1 - shrinkage) * (products @ rows[..., None])[..., 0].T.astype(float)
        variances += (shared * filters).sum(axis=1)
        precisions = weights[:, None] / variances
        pull = (precisions.T.astype(dtype, order="C")[:, None] @ products)[:, 0]
        gradient = (1 - shrinkage) * pull + precisions.sum(axis=0)[:, None] * shared
        return _Spread(weights @ np.log(variances).sum(axis=1), gradient, variances, precisions)

    return _minimise(spread_of, start, total, _CREEP)


def diagonalise_cells(
    cells: Cells, start: np.ndarray, shrinkage: float, emphasis: np.ndarray, creep: float = _CREEP
) -> np.ndarray:
    """Do as `diagonalise` with a regime for each cell of time and frequency.

    A cell holds fewer coefficients than there are dimensions, so no covariance is built: a step
    is two matrix products. Each variance moves by ``shrinkage`` towards the mean of its band in
    its person. ``emphasis`` is the weight of a coefficient in each band. The search ends when ten
    steps gain under ``creep`` nats a component.
    """
    x, n = cells.values, len(start)
    sizes = cells.counts * emphasis
    weights = (sizes / sizes.sum()).astype(np.float32)[..., None]
    for_each = 1 / np.maximum(cells.counts, 1).astype(np.float32)[..., None]
    outputs, size = np.empty((len(x), n), np.float32), max(256, _PART_PRODUCTS // start.size)
    parts = [slice(first, first + size) for first in range(0, len(x), size)]

    def spread_of(filters: np.ndarray) -> _Spread:
        columns = filters.T.astype(np.float32)
        in_threads(lambda rows: np.matmul(x[rows], columns, out=outputs[rows]), parts)
        powers = cells.powers(outputs)
        variances = (1 - shrinkage) * powers + shrinkage * cells.band_means(powers) + 1e-12
        precisions = weights / variances
        slopes = (1 - shrinkage) * precisions
        slopes += shrinkage * cells.shares * cells.band_sums(precisions)
        cells.scale(outputs, slopes * for_each)
        loss = (weights * np.log(variances)).sum(dtype=float)
        gradient = np.sum(in_threads(lambda rows: outputs[rows].T @ x[rows], parts), axis=0)
        return _Spread(loss, gradient, powers.reshape(-1, n), slopes.reshape(-1, n))

    covariances, _ = replace(cells, people=0 * cells.people).band_covariances()
    total = np.average(covariances, 0, sizes.sum(axis=0)[sizes.any(axis=0)]) + 1e-7 * np.eye(
        x.shape[1]
    )
    return _minimise(spread_of, start, total, creep)


class _Spread(NamedTuple):
    """The outputs' mean log-variance, summed over outputs, and what its derivatives need."""

    loss: float
    half_gradient: np.ndarray
    variances: np.ndarray
    precisions: np.ndarray
    """The derivative of the loss by each of the variances, shape (n_regimes, n_components)."""


def _minimise(
    spread_of: Callable[[np.ndarray], _Spread], start: np.ndarray, total: np.ndarray, creep: float
) -> np.ndarray:
    """Minimise Pham's criterion; the filters' outputs have unit variance under ``total``."""

    def evaluate(filters: np.ndarray) -> tuple[float, np.ndarray, Callable]:
        loss, gradient, variances, precisions = spread_of(filters)
        gram = filters @ total @ filters.T
        inverse = np.linalg.solve(gram, filters @ total)

        def solve(g: np.ndarray) -> np.ndarray:
            # At the optimum the Hessian falls apart into a 2 x 2 block for each pair of
            # components, and one number for a component's leak into the other dimensions.
            curvature, relative = (precisions.T @ variances).astype(float), g @ filters.T
            ridge = 1 - np.sqrt(curvature * curvature.T)
            curvature = curvature + np.maximum(ridge + 0.01, 0)
            turn = (curvature.T * relative - relative.T) / (curvature * curvature.T - 1)
            leak = np.maximum(precisions.sum(axis=0) - 1 / np.diag(gram), 0.01 / np.diag(gram))
            outside = g - relative @ inverse
            return turn @ filters + (outside - outside @ inverse.T @ filters) / leak[:, None]

        return (loss - np.linalg.slogdet(gram)[1]) / 2, gradient - inverse, solve

    filters = _quasi_newton(evaluate, start / np.linalg.norm(start, axis=1, keepdims=True), creep)
    return filters / np.sqrt(((filters @ total) * filters).sum(axis=1, keepdims=True))


def _quasi_newton(evaluate: Callable, x: np.ndarray, creep: float) -> np.ndarray:
    """Run L-BFGS from a Hessian that ``evaluate`` supplies, which SciPy's cannot take."""
    loss, gradient, solve = evaluate(x)
    pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=10)
    losses: deque[float] = deque([np.inf], maxlen=11)
    for _ in range(_MAX_ITERATIONS):
        direction, alphas = -gradient, []
        for move, change in reversed(pairs):
            alphas.append(np.vdot(move, direction) / np.vdot(move, change))
            direction = direction - alphas[-1] * change
        direction = solve(direction)
        for (move, change), alpha in zip(pairs, reversed(alphas), strict=True):
            direction += (alpha - np.vdot(change, direction) / np.vdot(move, change)) * move
        direction /= max(1, 2 * np.linalg.norm(direction, axis=1).max())
        for _ in range(12):
            trial = evaluate(x + direction)
            if trial[0] < loss:
                break
            direction /= 2
        else:
            if not pairs:
                break
            pairs.clear()
            continue
        if np.vdot(direction, trial[1] - gradient) > 0:
            pairs.append((direction, trial[1] - gradient))
        x, progress = x + direction, loss - trial[0]
        loss, gradient, solve = trial
        losses.append(loss)
        if progress < _TOLERANCE * len(x) or losses[0] - loss < creep * len(x):
            break
    return x
