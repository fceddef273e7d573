"""A hidden Markov model with independent Gaussian emissions, fitted by EM."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.linalg import matrix_power
from sklearn.cluster import KMeans

from nica_mne.core.compiled import kernel
from nica_mne.core.inference.hmm import Posterior, forward_backward, viterbi
from nica_mne.core.stretches import from_lengths, lengths, spread, tile

Emissions = Literal["variance", "mean", "both"]
_VARIANCE_FLOOR = 1e-4


class Steps(NamedTuple):
    """Sources as a chain sees them, in steps of one sample or of ``size`` in one state.

    Left free to switch at every sample, the states of a model that does not fit yet turn into
    a mixture for the samples' distribution and lose their persistence. Steps of several samples
    prevent that, and make EM as many times cheaper.
    """

    moments: np.ndarray
    """For each step: its number of samples, their sums, and the sums of their squares."""
    bounds: np.ndarray
    size: int = 1
    weight: float = 1.0
    """What a sample counts for as evidence: under 1 where neighbours share their data."""

    @classmethod
    def of(
        cls, sources: np.ndarray, bounds: np.ndarray, size: int = 1, weight: float = 1.0
    ) -> "Steps":
        """Take the samples in ``bounds`` by ``size``; each stretch's last step may be shorter."""
        counts = -(-lengths(bounds) // size)
        moments = np.zeros((counts.sum(), 1 + 2 * sources.shape[1]), sources.dtype)
        _add_moments(np.ascontiguousarray(sources), np.ascontiguousarray(bounds), size, moments)
        return cls(moments, from_lengths(counts), size, weight)

    def pooled(self, size: int) -> "Steps":
        """Join single samples into steps of ``size``."""
        n = self.moments.shape[1] // 2
        return Steps.of(self.moments[:, 1 : 1 + n], self.bounds, size, self.weight)

    def by_sample(self, values: np.ndarray) -> np.ndarray:
        """Repeat each step's row of ``values`` for its samples."""
        return np.repeat(values, self.moments[:, 0].astype(int), axis=0)


@kernel(fastmath=True)
def _add_moments(x: np.ndarray, bounds: np.ndarray, size: int, moments: np.ndarray) -> None:
    n, step = x.shape[1], 0
    for start, stop in bounds:
        for first in range(start, stop, size):
            row = moments[step]
            sums, squares = row[1 : 1 + n], row[1 + n :]
            for t in range(first, min(first + size, stop)):
                row[0] += 1
                for i in range(n):
                    sums[i] += x[t, i]
                    squares[i] += x[t, i] * x[t, i]
            step += 1


@dataclass(frozen=True)
class Chain:
    """The parameters: ``means`` and ``variances`` have shape (n_states, n_components)."""

    initial: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    transmat: np.ndarray

    def log_likelihoods(self, steps: Steps) -> np.ndarray:
        """Give each step's log-density in each state."""
        offset = (self.means**2 / self.variances + np.log(2 * np.pi * self.variances)).sum(axis=1)
        natural = np.column_stack([-offset / 2, self.means / self.variances, -0.5 / self.variances])
        return steps.moments @ (steps.weight * natural.T).astype(steps.moments.dtype)

    def infer(self, steps: Steps, causal: bool = False, previous: Any = None) -> Posterior:
        """Give the posterior over states; ``previous`` is that of the sample before the first."""
        first = None
        if previous is not None:
            previous = np.asarray(previous, dtype=float)
            if previous.shape != self.initial.shape or not np.isclose(previous.clip(0).sum(), 1):
                raise ValueError(
                    f"previous must be {len(self.initial)} probabilities that sum to 1."
                )
            first = previous @ self.transmat
        values, transmat = self.log_likelihoods(steps), matrix_power(self.transmat, steps.size)
        return forward_backward(values, self.initial, transmat, steps.bounds, causal, first)

    def decode(self, steps: Steps) -> np.ndarray:
        """Give the most probable sequence of states."""
        values, transmat = self.log_likelihoods(steps), matrix_power(self.transmat, steps.size)
        return viterbi(values, np.log(self.initial), np.log(transmat), steps.bounds)


@dataclass(frozen=True)
class Counts:
    """Expected sufficient statistics: each state's `Steps.moments`, and transitions by sample."""

    moments: np.ndarray
    transitions: np.ndarray
    emissions: Emissions

    @classmethod
    def of(cls, steps: Steps, posterior: Posterior, emissions: Emissions) -> "Counts":
        """Count under this posterior."""
        moments = (posterior.states.T.astype(steps.moments.dtype) @ steps.moments).astype(float)
        within = np.diag(moments[:, 0] * (1 - 1 / steps.size))
        return cls(moments, posterior.transitions + within, emissions)

    def chain(self) -> Chain:
        """Maximise the expected likelihood."""
        transmat = self.transitions + 0.1 / len(self.transitions)
        return Chain(*self._emission(self.moments), transmat / transmat.sum(axis=1, keepdims=True))

    def merged(self, lag: int) -> "Counts":
        """Join the two states that are least worth telling apart.

        A pair is worth it only if its emissions differ and the difference lasts for ``lag``
        samples. By likelihood alone, the halves of one curved cluster would outrank two states.
        """
        chain, n = self.chain(), len(self.moments)
        kept, gone = np.triu_indices(n, 1)
        # For each pair, the matrix that adds up the old states into the new ones.
        target = np.where(np.arange(n) == gone[:, None], kept[:, None], np.arange(n))
        joins = np.eye(n - 1)[target - (target > gone[:, None])].mT
        joint = chain.initial[:, None] * matrix_power(chain.transmat, lag)
        costs = np.minimum(
            self._fit(self.moments) - self._fit(joins @ self.moments),
            _information(joint) - _information(joins @ joint @ joins.mT),
        )
        join = joins[costs.argmin()]
        return Counts(join @ self.moments, join @ self.transitions @ join.T, self.emissions)

    def _emission(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give shares, means and variances. One average sample each keeps states alive."""
        moments = moments + self.moments.sum(axis=0) / self.moments[:, 0].sum()
        shares = moments[..., :1] / moments[..., :1].sum(axis=-2, keepdims=True)
        means, squares = np.split(moments[..., 1:] / moments[..., :1], 2, axis=-1)
        means = np.zeros_like(means) if self.emissions == "variance" else means
        variances = squares - means**2
        if self.emissions == "mean":
            variances[:] = shares.mT @ variances
        return shares[..., 0], means, variances + _VARIANCE_FLOOR * (shares.mT @ squares) + 1e-12

    def _fit(self, moments: np.ndarray) -> np.ndarray:
        """Give the emissions' expected log-likelihood per sample, up to a constant."""
        shares, _, variances = self._emission(moments)
        return -(shares * np.log(variances).sum(axis=-1)).sum(axis=-1) / 2


def _information(joint: np.ndarray) -> np.ndarray:
    apart = joint.sum(axis=-1, keepdims=True) * joint.sum(axis=-2, keepdims=True)
    return (joint * np.log(joint / apart)).sum(axis=(-2, -1))


def expect_maximise(steps: Steps, counts: Counts, most: int) -> tuple[Counts, Posterior]:
    """Run EM for ``most`` rounds, or until the likelihood stops rising.

    On single samples it also stops when the states begin to lose their persistence.
    """
    last = None
    for _ in range(most):
        posterior = counts.chain().infer(steps)
        if last and steps.size == 1 and posterior.gains.mean() < last.gains.mean() - 1e-3:
            return counts, last
        counts = Counts.of(steps, posterior, counts.emissions)
        if (
            last
            and posterior.log_predictive.mean()
            < last.log_predictive.mean() + 2e-4 * steps.size * steps.weight
        ):
            break
        last = posterior
    return counts, posterior


def seed_states(
    steps: Steps, n_states: int, emissions: Emissions, rng: np.random.Generator
) -> Counts:
    """Start from k-means on the moments of a few steps at a time.

    It uses twice the states and merges them: k-means alone often splits one state and joins
    two others, which EM cannot undo.
    """
    span = int(
        np.clip(min(len(steps.moments) / (8 * n_states), lengths(steps.bounds).mean()), 1, 3)
    )
    starts = spread(tile(steps.bounds, span)[:, 0], 3000)
    moments = steps.moments[np.minimum(starts[:, None] + np.arange(span), len(steps.moments) - 1)]
    moments = moments.sum(axis=1, dtype=float)
    means, squares = np.hsplit(moments[:, 1:] / moments[:, :1], 2)
    means = np.zeros_like(means) if emissions == "variance" else means
    variances = np.abs(squares - means**2) + _VARIANCE_FLOOR * squares.mean(axis=0) + 1e-30
    features = means / np.sqrt(variances.mean(axis=0))
    if emissions != "mean":
        features = np.hstack([features, np.log(variances) / np.sqrt(2)])
    n_seeds = max(n_states, min(n_states + min(n_states, 12), len(features) // 2))
    # The offsets make repeated windows distinct, so that k-means finds all of its clusters.
    features += 1e-6 * np.arange(len(features))[:, None] / len(features)
    labels = KMeans(n_seeds, max_iter=30, random_state=rng.integers(2**31)).fit_predict(features)
    sticky = np.eye(n_seeds) * 2 * span * steps.size + 1 / n_seeds
    counts = Counts(np.eye(n_seeds)[labels].T @ moments, sticky, emissions)
    while len(counts.moments) > n_states:
        excess = len(counts.moments) - n_states
        counts = expect_maximise(steps, counts, 5)[0]
        for _ in range(-(-excess * 2 // 3)):
            counts = counts.merged(2 * steps.size)
    return counts
