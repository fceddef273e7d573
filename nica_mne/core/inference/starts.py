"""Several starts of a hidden Markov model: how well they agree, and what they agree on."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment


def matched(states: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Renumber state probabilities, shape (n_steps, n_states), to overlap most with others."""
    return states[:, linear_sum_assignment(reference.T @ states, maximize=True)[1]]


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Give the share of steps whose most probable state is the same, once states are matched."""
    one, other = (np.eye(x.shape[1])[x.argmax(axis=1)] for x in (first, second))
    return float((matched(other, one) * one).sum(axis=1).mean())


def consensus(starts: Sequence[np.ndarray], reference: np.ndarray) -> np.ndarray:
    """Average the starts' state probabilities, matched first to ``reference`` and then to that."""
    for _ in range(3):
        reference = np.mean([matched(states, reference) for states in starts], axis=0)
    return reference
