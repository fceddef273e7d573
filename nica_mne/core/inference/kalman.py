"""Inference in one switching autoregression, seen through a Gaussian potential on each sample.

In state j, s(t) is Gaussian with mean ``laws[j] @ [s(t-1), ..., s(t-p), 1]`` and variance
``variances[j]``. The first p samples of a stretch are standard normal. The potential
``exp(-precisions[t] * (s(t) - targets[t]) ** 2 / 2)`` stands for the observation.
"""

from typing import NamedTuple

import numpy as np

from nica_mne.core.compiled import kernel
from nica_mne.core.inference.hmm import forward_backward


class Smoothed(NamedTuple):
    """A posterior that factorises into one over values and one over states.

    Attributes
    ----------
    means : ndarray, shape (n_samples,)
    covariances : ndarray, shape (n_samples, p + 1)
        Of each sample with itself and with the p before it.
    states : ndarray, shape (n_samples, n_states)
    transitions : ndarray, shape (n_states, n_states)
    divergence : ndarray, shape (n_samples,)
        Each sample's share of the Kullback-Leibler divergence from the prior.
    """

    means: np.ndarray
    covariances: np.ndarray
    states: np.ndarray
    transitions: np.ndarray
    divergence: np.ndarray


def infer(
    targets: np.ndarray,
    precisions: np.ndarray,
    bounds: np.ndarray,
    laws: np.ndarray,
    variances: np.ndarray,
    transmat: np.ndarray,
    n_rounds: int,
) -> Smoothed:
    """Alternate Kalman smoothing, given the states, with forward-backward, given the values."""
    initial = np.full(len(laws), 1 / len(laws))
    # Values smoothed under the wrong state confirm it. So the first states come from the
    # potentials themselves, with their noise added to each law's variance.
    fits = _noisy_fits(targets, precisions, bounds, laws, variances)
    chain = forward_backward(fits, initial, transmat, bounds)
    for _ in range(n_rounds):
        means, covariances, pivots = smooth(
            targets, precisions, bounds, laws, variances, chain.states
        )
        fits = _expected_fits(means, covariances, bounds, laws, variances)
        chain = forward_backward(fits, initial, transmat, bounds)
    divergence = (np.log(pivots) - 1) / 2 - chain.log_predictive
    return Smoothed(means, covariances, chain.states, chain.transitions, divergence)


@kernel(fastmath=True)
def smooth(
    targets: np.ndarray,
    precisions: np.ndarray,
    bounds: np.ndarray,
    laws: np.ndarray,
    variances: np.ndarray,
    states: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run the Kalman smoother, in information form, with the laws weighted by ``states``.

    Gives means, covariances as in `Smoothed`, and pivots, whose product is the determinant of the
    posterior's precision.
    """
    n, p = len(targets), laws.shape[1] - 1
    # Entry [t, i] of a band belongs to samples t and t - i.
    band, shift = np.zeros((n, p + 1)), targets * precisions
    means, covariances = np.empty(n), np.zeros((n, p + 1))
    weights = np.hstack((np.ones((len(laws), 1)), -laws[:, :p]))
    band[:, 0] = precisions
    for start, stop in bounds:
        band[start : min(start + p, stop), 0] += 1
        for t in range(start + p, stop):
            for j in range(len(laws)):
                for a in range(p + 1):
                    weight = states[t, j] / variances[j] * weights[j, a]
                    shift[t - a] += weight * laws[j, p]
                    for b in range(a, p + 1):
                        band[t - a, b - a] += weight * weights[j, b]
        # Filter: integrate out each sample in turn, leaving its gains on the next p in the band.
        for t in range(start, stop):
            reach = min(p, stop - 1 - t)
            for a in range(reach, 0, -1):
                gain = band[t + a, a] / band[t, 0]
                shift[t + a] -= gain * shift[t]
                for b in range(1, a + 1):
                    band[t + a, a - b] -= gain * band[t + b, b]
                band[t + a, a] = gain
        for t in range(stop - 1, start - 1, -1):
            reach = min(p, stop - 1 - t)
            mean, variance = shift[t] / band[t, 0], 1 / band[t, 0]
            for a in range(1, reach + 1):
                across = 0.0
                for b in range(1, reach + 1):
                    across -= band[t + b, b] * covariances[t + max(a, b), abs(a - b)]
                covariances[t + a, a] = across
                mean -= band[t + a, a] * means[t + a]
                variance -= band[t + a, a] * across
            means[t], covariances[t, 0] = mean, variance
    return means, covariances, band[:, 0].copy()


@kernel(fastmath=True)
def state_moments(
    means: np.ndarray, covariances: np.ndarray, states: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Sum the second moments of ``[s(t), ..., s(t-p), 1]`` in each state."""
    p = covariances.shape[1] - 1
    moments = np.zeros((states.shape[1], p + 2, p + 2))
    for start, stop in bounds:
        for t in range(start + p, stop):
            for j in range(states.shape[1]):
                weight = states[t, j]
                moments[j, -1, -1] += weight
                for a in range(p + 1):
                    moments[j, a, -1] += weight * means[t - a]
                    moments[j, -1, a] += weight * means[t - a]
                    for b in range(p + 1):
                        spread = covariances[t - min(a, b), abs(a - b)]
                        moments[j, a, b] += weight * (means[t - a] * means[t - b] + spread)
    return moments


@kernel(fastmath=True)
def _expected_fits(
    means: np.ndarray,
    covariances: np.ndarray,
    bounds: np.ndarray,
    laws: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:
    """Give each sample's expected log-density under each law, less a constant."""
    fits, p = np.empty((len(means), len(laws))), laws.shape[1] - 1
    weights, logs = np.hstack((np.ones((len(laws), 1)), -laws[:, :p])), np.log(variances)
    for start, stop in bounds:
        for t in range(start, min(start + p, stop)):
            fits[t] = -(means[t] ** 2 + covariances[t, 0]) / 2
        for t in range(start + p, stop):
            for j in range(len(laws)):
                error, spread = -laws[j, p], 0.0
                for a in range(p + 1):
                    error += weights[j, a] * means[t - a]
                    for b in range(p + 1):
                        pair = weights[j, a] * weights[j, b]
                        spread += pair * covariances[t - min(a, b), abs(a - b)]
                fits[t, j] = -((error * error + spread) / variances[j] + logs[j]) / 2
    return fits


@kernel(fastmath=True)
def _noisy_fits(
    targets: np.ndarray,
    precisions: np.ndarray,
    bounds: np.ndarray,
    laws: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:
    fits, p = np.zeros((len(targets), len(laws))), laws.shape[1] - 1
    for start, stop in bounds:
        for t in range(start + p, stop):
            for j in range(len(laws)):
                error, variance = targets[t] - laws[j, p], variances[j] + 1 / precisions[t]
                for a in range(1, p + 1):
                    error -= laws[j, a - 1] * targets[t - a]
                    variance += laws[j, a - 1] ** 2 / precisions[t - a]
                fits[t, j] = -(error * error / variance + np.log(variance)) / 2
    return fits
