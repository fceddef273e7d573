"""Linear independent subspace analysis: ICA, then grouping of what stays dependent."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from nica_mne.core.stretches import spread
from nica_mne.core.structure.dependence import negentropy, pairwise_dependence, shift_apart
from nica_mne.core.whitening import principal_axes

_N_STARTS, _N_ASSIGNMENTS = 4, 50
_JUDGED_SAMPLES = 20_000
# Pairs under this dependence, about 0.01 nats, are never joined, however long the recording.
_LEAST_DEPENDENCE = 0.02
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class Subspaces:
    """Independent groups of white components.

    Attributes
    ----------
    filters : ndarray, shape (n_components, n_channels)
    groups : ndarray, shape (n_components,)
        Each component's group, numbered from 0.
    dependence : ndarray, shape (n_components, n_components)
    likelihood : float
        The channels' log-density, in nats a sample and up to a constant. Each group is taken as
        a tree of pairs, and what the components leave as Gaussian.
    """

    filters: np.ndarray
    groups: np.ndarray
    dependence: np.ndarray
    likelihood: float


def find_subspaces(
    x: np.ndarray,
    n_components: int,
    sizes: Sequence[int] | None,
    rng: np.random.Generator,
    start: np.ndarray | None = None,
) -> Subspaces:
    """Unmix the leading principal components of ``x``, into groups of ``sizes`` if given.

    It goes on from the filters ``start``, or from the best of a few random ones.
    """
    x = x - x.mean(axis=0)
    covariance = x.T @ x / len(x)
    variances, axes = (part[:n_components] for part in principal_axes(covariance))
    whitener = axes / np.sqrt(variances)[:, None]
    white = x @ whitener.T
    judged, n = spread(white, _JUDGED_SAMPLES), len(whitener)
    if start is None:
        tries = [_ica(judged, first) for first in rng.normal(size=(_N_STARTS, n, n))]
        rotation = max(tries, key=lambda one: negentropy(_blurred(judged @ one.T, len(x))).sum())
    else:
        rotation = start @ covariance @ whitener.T
    rotation = _ica(white, rotation)
    sources = _blurred(judged @ rotation.T, len(x))
    chance = pairwise_dependence(shift_apart(sources, np.arange(n), rng))
    usual = chance.sum() / max(1, n * n - n)
    excess = (pairwise_dependence(sources) - usual).clip(0)
    if sizes is None:
        least = max(2 * (chance.max() - usual), usual / 2, _LEAST_DEPENDENCE)
        groups = group_by_links(excess, least)
    else:
        groups = group_by_size(excess, sizes, rng)
    shared = -minimum_spanning_tree(-np.log1p(excess) * (groups[:, None] == groups)).sum() / 2
    volume = np.log(np.linalg.eigvalsh(covariance).clip(1e-8)).sum() / 2
    return Subspaces(
        rotation @ whitener, groups, excess, negentropy(sources).sum() + shared - volume
    )


def group_by_size(
    dependence: np.ndarray, sizes: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    """Swap components between groups of these sizes, for the most dependence inside them."""
    weights, results = np.sqrt(dependence), []
    for _ in range(_N_ASSIGNMENTS):
        groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        while True:
            together = groups[:, None] == groups
            pull = weights @ together
            gain = pull - pull.diagonal()[:, None] - weights
            i, j = np.unravel_index((gain + gain.T).argmax(), gain.shape)
            if gain[i, j] + gain[j, i] < 1e-9:
                break
            groups[[i, j]] = groups[[j, i]]
        results.append(((weights * together).sum(), groups))
    return max(results, key=lambda result: result[0])[1]


def group_by_links(dependence: np.ndarray, least: float) -> np.ndarray:
    """Join the components that a chain of pairs, each more dependent than ``least``, connects.

    Imperfect unmixing leaves faint links that chance does not explain. So a link must also bear
    comparison with the strongest ones at its two ends.
    """
    strongest = dependence.max(axis=1)
    bar = np.maximum(least, _LEAST_SHARE * np.sqrt(np.outer(strongest, strongest)))
    return connected_components(dependence > bar, directed=False)[1]


def count_sources(variances: np.ndarray) -> int | None:
    """Count the falling eigenvalues of a correlation matrix above a cliff; None without one.

    A square mixing's last eigenvalues are small by chance, so the fewer lie below a cliff, the
    higher it must be.
    """
    variances = np.maximum(variances, 1e-4)
    below = np.minimum(np.arange(len(variances) - 1, 0, -1), 3)
    height = np.log10(variances[:-1] / variances[1:]) * below * (variances[1:] < 0.25)
    return int(height.argmax()) + 1 if (height > 2).any() else None


def _ica(white: np.ndarray, start: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():
        # Inside a subspace no rotation need be best, so the iterations need not come to rest.
        warnings.simplefilter("ignore", ConvergenceWarning)
        ica = FastICA(whiten=False, w_init=start.astype(np.float32), max_iter=60, tol=1e-5)
        return ica.fit(white.astype(np.float32)).components_


def _blurred(sources: np.ndarray, n_samples: int) -> np.ndarray:
    """Add noise that drowns the error of an unmixing fitted to ``n_samples``.

    Where a source dwells on one value, that error alone would set its ranks, and it would seem
    to depend on all others. Every call adds the same noise, so that candidates compare.
    """
    size = np.clip(1.5 * np.sqrt(sources.shape[1] / n_samples), 0.05, 0.3)
    return sources + size * np.random.default_rng(0).normal(size=sources.shape)
