"""A mixture of non-normalised exponential families, by noise-contrastive estimation."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from nica_mne.core.whitening import principal_axes

_N_STARTS, _EM_ITERATIONS, _LEAST_VARIANCE, _RIDGE = 4, 300, 1e-5, 1e-6
# Iterations with the first guess held, and with the clusters free. The second run is short: with
# h unknown, overlapping clusters are weakly determined, and drift if it goes on.
_ITERATIONS = (200, 20)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Cluster k has the density h(x) exp(weights[k] . T(x) + biases[k]).

    T holds each source, its magnitude and its square. The unknown h, with the network's Jacobian
    in it, is common to all clusters and to the data that the network was fitted on.
    """

    weights: np.ndarray
    biases: np.ndarray

    def probabilities(self, sources: np.ndarray) -> np.ndarray:
        """Give each sample's posterior, shape (n_samples, n_clusters)."""
        return softmax(_statistics(sources) @ self.weights.T + self.biases, axis=1)


def fit_mixture(
    sources: np.ndarray,
    n_clusters: int,
    noise: np.ndarray,
    segments: np.ndarray,
    rng: np.random.Generator,
) -> Mixture:
    """Fit clusters, the largest first, to ``sources`` by telling them from ``noise``.

    ``segments`` numbers each noise sample's segment from 0. Every segment is one more member of
    the family, so h cancels from the classification of a sample as new or as one segment's.
    """
    statistics = _statistics(np.vstack([sources, noise]))
    mean = statistics.mean(axis=0)
    variances, axes = principal_axes(np.cov(statistics.T))
    whitener = axes / np.sqrt(variances)[:, None]
    features = np.vstack([whitener @ (statistics - mean).T, np.ones(len(statistics))])
    features, n_new = features.astype(np.float32), len(sources)
    targets = np.zeros((n_clusters + segments.max() + 1, len(statistics)), np.float32)
    targets[n_clusters + segments, n_new + np.arange(len(noise))] = 1
    shares = targets[:n_clusters, :n_new]
    shares[:] = _first_guess(sources, n_clusters, rng).T

    def loss(flat: np.ndarray, free: bool) -> tuple[float, np.ndarray]:
        logits = flat.reshape(len(targets), -1).astype(np.float32) @ features
        logits -= logits.max(axis=0)
        own = 0.0
        if free:
            # With the clusters' posteriors as targets, and their entropy, this is the marginal.
            shares[:] = softmax(logits[:n_clusters, :n_new], axis=0).clip(1e-20)
            own = (shares * np.log(shares)).sum(dtype=float)
        odds = np.exp(logits.clip(-40))
        total = odds.sum(axis=0)
        value = np.log(total).sum(dtype=float) - (targets * logits).sum(dtype=float) + own
        gradient = ((odds / total - targets) @ features.T).ravel() / len(total)
        return value / len(total) + _RIDGE * flat @ flat / 2, gradient + _RIDGE * flat

    flat = np.zeros(len(targets) * len(features))
    for free, most in enumerate(_ITERATIONS):
        options = {"maxiter": most, "maxcor": 30}
        flat = minimize(loss, flat, (free,), "L-BFGS-B", jac=True, options=options).x
    table = flat.reshape(len(targets), -1)[np.argsort(-shares.sum(axis=1))]
    weights = table[:, :-1] @ whitener
    return Mixture(weights, table[:, -1] - weights @ mean)


def _statistics(sources: np.ndarray) -> np.ndarray:
    return np.hstack([sources, np.abs(sources), sources**2], dtype=np.float64)


def _first_guess(sources: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Give the posteriors of axis-aligned Gaussians, which the family holds for a flat h.

    Their means are free only if that lowers the Bayesian information criterion: clusters that
    differ in variance alone are otherwise pulled apart by location.
    """
    x = (sources - np.median(sources, axis=0)).T.astype(np.float32)
    fits = [
        _gaussians(x, n_clusters, free_means, rng)
        for free_means in (False, True)
        for _ in range(_N_STARTS)
    ]
    return max(fits, key=lambda fit: fit[0])[1].T.clip(1e-20)


def _gaussians(
    x: np.ndarray, n_clusters: int, free_means: bool, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Run EM on (n_sources, n_samples); give the penalised log-likelihood and the posteriors."""
    n, n_samples = x.shape
    moments = np.vstack([x * x, x, np.ones_like(x[:1])])
    means = free_means * x[:, rng.choice(n_samples, n_clusters, replace=False)].T
    variances = x.var(axis=1) * rng.lognormal(0, 0.5, means.shape) + _LEAST_VARIANCE
    counts, last = np.ones(n_clusters), -np.inf
    for _ in range(_EM_ITERATIONS):
        level = (
            np.log(counts / counts.sum()) - (means**2 / variances + np.log(variances)).sum(1) / 2
        )
        weights = np.column_stack([-0.5 / variances, means / variances, level])
        logits = weights.astype(np.float32) @ moments
        top = logits.max(axis=0)
        odds = np.exp((logits - top).clip(-40))
        posteriors, value = (
            odds / odds.sum(axis=0),
            (top + np.log(odds.sum(axis=0))).sum(dtype=float),
        )
        if value < last + 1e-6 * n_samples:
            break
        sums, last = posteriors @ moments.T, value
        counts = sums[:, -1] + 1e-6
        means = free_means * sums[:, n:-1] / counts[:, None]
        variances = (sums[:, :n] / counts[:, None] - means**2).clip(_LEAST_VARIANCE)
    return value - free_means * means.size * np.log(n_samples) / 2, posteriors
