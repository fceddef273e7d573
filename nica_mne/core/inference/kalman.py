"""Inference in switching autoregressions, each seen through a Gaussian potential on every sample.

In state j, s(t) is Gaussian with mean ``laws[j] @ [s(t-1), ..., s(t-p), 1]`` and variance
``variances[j]``. The first p samples of a stretch are standard normal. The potential
``exp(-precisions[t] * (s(t) - targets[t]) ** 2 / 2)`` stands for the observation.

Every array has one more axis, the last, of independent signals. A recursion in time must wait for
each of its steps, so the processor is kept busy with the same step of many signals.
"""

from typing import NamedTuple

import numpy as np

from nica_mne.core.compiled import kernel
from nica_mne.core.inference.hmm import many_chains
from nica_mne.core.stretches import indices


class Smoothed(NamedTuple):
    """A posterior that factorises into one over values and one over states.

    Attributes
    ----------
    means : ndarray, shape (n_samples, n_signals)
    covariances : ndarray, shape (n_samples, p + 1, n_signals)
        Of each sample with itself and with the p before it.
    states : ndarray, shape (n_samples, n_states, n_signals)
    transitions : ndarray, shape (n_states, n_states, n_signals)
    divergence : ndarray, shape (n_samples, n_signals)
        Each sample's share of the Kullback-Leibler divergence from the prior.
    """

    means: np.ndarray
    covariances: np.ndarray
    states: np.ndarray
    transitions: np.ndarray
    divergence: np.ndarray

    def of(self, signal: int) -> "Smoothed":
        """Give one signal's posterior, without the last axis."""
        return Smoothed(*(values[..., signal] for values in self))


def infer(
    targets: np.ndarray,
    precisions: np.ndarray,
    laws: np.ndarray,
    variances: np.ndarray,
    transmats: np.ndarray,
    *,
    bounds: np.ndarray,
    n_rounds: int,
) -> Smoothed:
    """Alternate Kalman smoothing, given the states, with forward-backward, given the values."""
    # A law's error is these weights times [s(t), ..., s(t-p), 1].
    weights = np.concatenate([np.ones_like(laws[:, :1]), -laws], axis=1)
    # Values smoothed under the wrong state confirm it. So the first states come from the
    # potentials themselves, with their noise added to each law's variance.
    covariances = np.zeros((len(targets), *laws.shape[1:]))
    covariances[:, 0] = 1 / precisions
    fits, spreads = _errors(targets, covariances, bounds, weights)
    spreads += variances
    firsts = indices(np.minimum(bounds, bounds[:, :1] + laws.shape[1] - 1))
    fits /= spreads
    fits += np.log(spreads, out=spreads)
    fits *= -0.5
    fits[firsts] = 0
    states, transitions, evidence = many_chains(fits, transmats, bounds)
    for _ in range(n_rounds):
        means, covariances, pivots = smooth(targets, precisions, bounds, weights, variances, states)
        fits, spreads = _errors(means, covariances, bounds, weights)
        fits += spreads
        fits *= -0.5 / variances
        fits -= np.log(variances) / 2
        fits[firsts] = -(means[firsts] ** 2 + covariances[firsts, 0])[:, None] / 2
        states, transitions, evidence = many_chains(fits, transmats, bounds)
    return Smoothed(means, covariances, states, transitions, (np.log(pivots) - 1) / 2 - evidence)


@kernel()
def smooth(
    targets: np.ndarray,
    precisions: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray,
    states: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run the Kalman smoother, in information form, with the laws weighted by ``states``.

    Gives means, covariances as in `Smoothed`, and pivots, whose product is the determinant of the
    posterior's precision.
    """
    (n, m), p = targets.shape, weights.shape[1] - 2
    # Entry [t, a] of a band belongs to samples t and t - a.
    band, covariances = np.zeros((n, p + 1, m)), np.zeros((n, p + 1, m))
    shift, means, own = np.empty((n, m)), np.empty((n, m)), np.empty(m)
    scaled = np.empty_like(weights)
    for j in range(len(weights)):
        for a in range(p + 2):
            for i in range(m):
                scaled[j, a, i] = weights[j, a, i] / variances[j, i]
    for start, stop in bounds:
        for t in range(start, stop):
            for i in range(m):
                shift[t, i] = targets[t, i] * precisions[t, i]
                band[t, 0, i] = precisions[t, i] + (t < start + p)
            for j in range(len(weights) * (t >= start + p)):
                for a in range(p + 1):
                    for i in range(m):
                        own[i] = states[t, j, i] * scaled[j, a, i]
                        shift[t - a, i] -= own[i] * weights[j, p + 1, i]
                    for b in range(a, p + 1):
                        for i in range(m):
                            band[t - a, b - a, i] += own[i] * weights[j, b, i]
        # Filter: integrate out each sample in turn, leaving its gains on the next p in the band.
        for t in range(start, stop):
            for a in range(min(p, stop - 1 - t), 0, -1):
                for i in range(m):
                    own[i] = band[t + a, a, i] / band[t, 0, i]
                for i in range(m):
                    shift[t + a, i] -= own[i] * shift[t, i]
                for b in range(1, a + 1):
                    for i in range(m):
                        band[t + a, a - b, i] -= own[i] * band[t + b, b, i]
                for i in range(m):
                    band[t + a, a, i] = own[i]
        for t in range(stop - 1, start - 1, -1):
            reach = min(p, stop - 1 - t)
            for i in range(m):
                covariances[t, 0, i] = 1 / band[t, 0, i]
                means[t, i] = shift[t, i] * covariances[t, 0, i]
            for a in range(1, reach + 1):
                own.fill(0)
                for b in range(1, reach + 1):
                    for i in range(m):
                        own[i] -= band[t + b, b, i] * covariances[t + max(a, b), abs(a - b), i]
                for i in range(m):
                    covariances[t + a, a, i] = own[i]
                for i in range(m):
                    covariances[t, 0, i] -= band[t + a, a, i] * own[i]
                for i in range(m):
                    means[t, i] -= band[t + a, a, i] * means[t + a, i]
    return means, covariances, band[:, 0]


@kernel()
def state_moments(
    means: np.ndarray, covariances: np.ndarray, states: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Sum the second moments of ``[s(t), ..., s(t-p), 1]`` in each state; the upper half alone."""
    (_, k, m), p = states.shape, covariances.shape[1] - 1
    moments, own = np.zeros((k, p + 2, p + 2, m)), np.empty(m)
    for start, stop in bounds:
        for t in range(start + p, stop):
            for a in range(p + 2):
                for b in range(a, p + 2):
                    if b <= p:
                        for i in range(m):
                            own[i] = (
                                means[t - a, i] * means[t - b, i] + covariances[t - a, b - a, i]
                            )
                    elif a <= p:
                        for i in range(m):
                            own[i] = means[t - a, i]
                    else:
                        own.fill(1)
                    for j in range(k):
                        for i in range(m):
                            moments[j, a, b, i] += states[t, j, i] * own[i]
    return moments


@kernel()
def _errors(
    means: np.ndarray, covariances: np.ndarray, bounds: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the squared mean and the variance of each law's error; 0 where there is no past."""
    (n, m), k, p = means.shape, len(weights), weights.shape[1] - 2
    squares, spreads, error = np.zeros((n, k, m)), np.zeros((n, k, m)), np.empty(m)
    for start, stop in bounds:
        for t in range(start + p, stop):
            for j in range(k):
                for i in range(m):
                    error[i] = weights[j, p + 1, i]
                for a in range(p + 1):
                    for i in range(m):
                        error[i] += weights[j, a, i] * means[t - a, i]
                    for b in range(a, p + 1):
                        times = 1.0 + (b > a)
                        for i in range(m):
                            pair = times * weights[j, a, i] * weights[j, b, i]
                            spreads[t, j, i] += pair * covariances[t - a, b - a, i]
                for i in range(m):
                    squares[t, j, i] = error[i] * error[i]
    return squares, spreads
