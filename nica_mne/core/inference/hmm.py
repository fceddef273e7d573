"""Inference in a hidden Markov chain, as pure functions of log-likelihoods.

Every stretch starts afresh from ``initial``. The passes are scaled, so any length is safe.
"""

from typing import NamedTuple

import numpy as np

from nica_mne.core.compiled import kernel

# Far below any real probability, yet it keeps a sample that no reachable state explains from
# dividing by zero.
_LEAST_LOG_RATIO = -200.0


class Posterior(NamedTuple):
    """What the data say about the states.

    Attributes
    ----------
    states : ndarray, shape (n_samples, n_states)
        Each sample's state probabilities.
    transitions : ndarray, shape (n_states, n_states)
        The expected number of steps from each state to each.
    log_predictive : ndarray, shape (n_samples,)
        Each sample's log-likelihood given the earlier ones; their sum is the data's.
    gains : ndarray, shape (n_samples,)
        How much of that the earlier ones add, over taking the states to follow ``initial``.
    """

    states: np.ndarray
    transitions: np.ndarray
    log_predictive: np.ndarray
    gains: np.ndarray


def forward_backward(
    log_likelihoods: np.ndarray,
    initial: np.ndarray,
    transmat: np.ndarray,
    bounds: np.ndarray,
    causal: bool = False,
    first: np.ndarray | None = None,
) -> Posterior:
    """Find the states given each whole stretch or, if ``causal``, given its past alone.

    ``log_likelihoods`` has shape (n_samples, n_states), and ``bounds`` covers it. A causal pass
    counts no transitions. ``first`` replaces ``initial`` for the very first sample.
    """
    states, peaks = _subtract_peaks(log_likelihoods)
    np.exp(states, out=states)
    alone = states @ initial
    transmat = np.ascontiguousarray(transmat, dtype=np.float64)
    starts = np.array([initial if first is None else first, initial], dtype=np.float64)
    transitions, scales = _passes(states, starts, transmat, bounds, causal)
    return Posterior(states, transitions, np.log(scales) + peaks, np.log(scales / alone))


@kernel(fastmath=True)
def _subtract_peaks(log_likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n, k = log_likelihoods.shape
    ratios, peaks = np.empty((n, k)), np.empty(n)
    for t in range(n):
        peak = log_likelihoods[t, 0]
        for j in range(1, k):
            peak = max(peak, log_likelihoods[t, j])
        for j in range(k):
            ratios[t, j] = max(log_likelihoods[t, j] - peak, _LEAST_LOG_RATIO)
        peaks[t] = peak
    return ratios, peaks


@kernel(fastmath=True)
def _passes(
    states: np.ndarray, starts: np.ndarray, transmat: np.ndarray, bounds: np.ndarray, causal: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Turn the likelihoods in ``states`` into posteriors, in place.

    The backward pass corrects the filtered probabilities by the ratio of the next sample's
    smoothed and predicted ones, so it needs no second table and no scaling of its own.
    """
    n, k = states.shape
    scales, transitions = np.empty(n), np.zeros((k, k))
    predicted, ratio, reverse = np.empty(k), np.empty(k), transmat.T.copy()
    for start, stop in bounds:
        predicted[:] = starts[min(start, 1)]
        for t in range(start, stop):
            total = 0.0
            for j in range(k):
                states[t, j] *= predicted[j]
                total += states[t, j]
            scales[t] = total
            for j in range(k):
                states[t, j] /= total
            for j in range(k):
                total = 0.0
                for i in range(k):
                    total += reverse[j, i] * states[t, i]
                predicted[j] = total
        for t in range(start - 1 if causal else stop - 2, start - 1, -1):
            for j in range(k):
                total = 1e-300
                for i in range(k):
                    total += reverse[j, i] * states[t, i]
                ratio[j] = states[t + 1, j] / total
            for i in range(k):
                filtered, total = states[t, i], 0.0
                for j in range(k):
                    total += transmat[i, j] * ratio[j]
                    transitions[i, j] += filtered * ratio[j]
                states[t, i] = filtered * total
    return transitions * transmat, scales


def many_chains(
    log_likelihoods: np.ndarray, transmats: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run `forward_backward` on many small chains, which lie along a last axis of every array.

    All states are equally likely at a start. Gives the first three fields of a `Posterior`.
    """
    peaks = log_likelihoods.max(axis=1)
    states = log_likelihoods - peaks[:, None]
    np.exp(np.maximum(states, _LEAST_LOG_RATIO, out=states), out=states)
    transitions, scales = _many_passes(states, transmats, bounds)
    return states, transitions * transmats, np.log(scales) + peaks


@kernel()
def _many_passes(
    states: np.ndarray, transmats: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Do as `_passes`, whose loops over states are too short to pay where those are few."""
    n, k, m = states.shape
    scales, transitions = np.zeros((n, m)), np.zeros((k, k, m))
    predicted, total = np.zeros((n + 1, k, m)), np.empty(m)
    for start, stop in bounds:
        predicted[start].fill(1 / k)
        for t in range(start, stop):
            for j in range(k):
                for c in range(m):
                    states[t, j, c] *= predicted[t, j, c]
                    scales[t, c] += states[t, j, c]
            for i in range(k):
                for c in range(m):
                    states[t, i, c] /= scales[t, c]
                for j in range(k):
                    for c in range(m):
                        predicted[t + 1, j, c] += transmats[i, j, c] * states[t, i, c]
        for t in range(stop - 2, start - 1, -1):
            for j in range(k):
                for c in range(m):
                    predicted[t + 1, j, c] = states[t + 1, j, c] / (predicted[t + 1, j, c] + 1e-300)
            for i in range(k):
                total.fill(0)
                for j in range(k):
                    for c in range(m):
                        total[c] += transmats[i, j, c] * predicted[t + 1, j, c]
                        transitions[i, j, c] += states[t, i, c] * predicted[t + 1, j, c]
                for c in range(m):
                    states[t, i, c] *= total[c]
    return transitions, scales


@kernel(fastmath=True)
def viterbi(
    log_likelihoods: np.ndarray,
    log_initial: np.ndarray,
    log_transmat: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Find the most probable sequence of states. All logarithms must be finite."""
    n, k = log_likelihoods.shape
    path, origins = np.empty(n, np.int64), np.empty((n, k), np.int16)
    following = np.empty(k)
    for start, stop in bounds:
        best = log_initial + log_likelihoods[start]
        for t in range(start + 1, stop):
            for j in range(k):
                origin = 0
                for i in range(1, k):
                    if best[i] + log_transmat[i, j] > best[origin] + log_transmat[origin, j]:
                        origin = i
                origins[t, j] = origin
                following[j] = best[origin] + log_transmat[origin, j] + log_likelihoods[t, j]
            best, following = following, best
        path[stop - 1] = best.argmax()
        for t in range(stop - 1, start, -1):
            path[t - 1] = origins[t, path[t]]
    return path
