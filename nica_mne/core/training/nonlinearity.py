"""A quick test of whether a linear demixer has left anything for a network to gain."""

import numpy as np

from nica_mne.core.models.base import gaussianise
from nica_mne.core.stretches import spread

_SAMPLES, _BLOCKS = 24_000, 20
_SPLITS, _FEATURES, _RIDGE = 4, 96, 30
# Linear mixings give a median under 0.001 and real EEG about 0.002, from a few of its artefacts.
# The faintest mixing on which a network gained, 30 sources under two tanh layers, gave 0.004.
_LEAST_MEDIAN, _LEAST_MEAN = 0.003, 0.01
_TRACE = 0.0005


def looks_nonlinear(sources: np.ndarray, context: np.ndarray | None = None) -> bool:
    """Tell whether a linear demixer's outputs show enough of a nonlinear mixing for a network.

    A ``context`` that the network would see may act nonlinearly where the sources do not.
    """
    shares = nonlinear_shares(sources, context)
    found = bool(np.median(shares) > _LEAST_MEDIAN or shares.mean() > _LEAST_MEAN)
    return found or (context is not None and looks_nonlinear(sources))


def traces_are_left(sources: np.ndarray) -> bool:
    """Tell whether a network's outputs still predict each other a little more than by chance."""
    return bool(np.median(nonlinear_shares(sources)) > _TRACE)


def nonlinear_shares(sources: np.ndarray, context: np.ndarray | None = None) -> np.ndarray:
    """Give the shares of sources' variance that the others predict, but only nonlinearly.

    Independent sources predict nothing of one another. Nor do sources that merely grow loud
    together, as real rhythms do, since that says nothing of a sample's sign. A nonlinear mixing
    does leave such a trace. So half of the sources are regressed on random nonlinear features
    of the other half, and the fit is tried on other blocks of time.
    """
    rng, n = np.random.default_rng(0), sources.shape[1]
    x = spread(sources, _SAMPLES)
    x = x if context is None else np.hstack([x, spread(context, _SAMPLES)[:, : 2 * n]])
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-20)
    ranks = gaussianise(x[:, :n])
    x = x.clip(-4, 4)
    is_new = np.arange(len(x)) * _BLOCKS // len(x) % 2 == 1
    shares = []
    halves = [np.array_split(rng.permutation(n), 2) for _ in range(_SPLITS // 2)]
    for half, wanted in [*halves, *(pair[::-1] for pair in halves)]:
        given = np.r_[half, n : x.shape[1]]
        linear = np.column_stack([np.ones(len(x), np.float32), x[:, given]])
        weights = rng.normal(size=(len(given) + 1, min(_FEATURES, 12 * len(given))))
        weights[1:] /= np.linalg.norm(weights[1:], axis=0)
        weights[0] *= 0.7
        bent = np.abs(linear @ weights.astype(np.float32))
        # Saturation is odd, and acts where one source or all of them are large.
        size = np.sqrt(np.mean(x[:, given] ** 2, axis=1, keepdims=True))
        odd = x[:, given] * np.abs(x[:, given]), x[:, given] * size
        shares.append(_shares(linear, np.hstack([bent, *odd]), ranks[:, wanted], is_new))
    return np.concatenate(shares)


def _shares(
    linear: np.ndarray, features: np.ndarray, targets: np.ndarray, is_new: np.ndarray
) -> np.ndarray:
    """Give the share of each target that ``features`` predict in other blocks, beyond ``linear``.

    The prediction is scaled down as far as helps, so that overfitting costs nothing.
    """
    both, n, m = np.hstack([linear, features, targets]), linear.shape[1], features.shape[1]
    halves = []
    for x in (both[is_new], both[~is_new]):
        moments = (x.T @ x).astype(float)
        fit = np.linalg.solve(moments[:n, :n] + 1e-3 * np.eye(n), moments[:n, n:])
        halves.append(moments[n:, n:] - moments[n:, :n] @ fit)
    overlap, size, total = np.zeros((3, targets.shape[1]))
    for known, new in (halves, halves[::-1]):
        fit = np.linalg.solve(known[:m, :m] + _RIDGE * np.eye(m), known[:m, m:])
        overlap += (fit * new[:m, m:]).sum(axis=0)
        size += (fit * (new[:m, :m] @ fit)).sum(axis=0)
        total += np.diag(new)[m:]
    return overlap.clip(0) ** 2 / (size * total + 1e-12)
