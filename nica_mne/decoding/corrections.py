"""P-values that are corrected for many windows, from the scores of a permutation test.

Each function takes scores of shape (1 + n_permutations, ...), those of the true labels first.
"""

import numpy as np
from scipy import ndimage

_CLUSTER_LEVEL, _ROUNDING = 0.95, 1e-12


def by_maximum(scores: np.ndarray) -> np.ndarray:
    """Compare each score with the best score of each labelling."""
    return _shares(scores.reshape(len(scores), -1).max(axis=1), scores[0])


def by_clusters(scores: np.ndarray) -> np.ndarray:
    """Compare each patch of high scores with the heaviest patch of each labelling.

    A score is high if it is in the top 5% of all. A patch weighs the sum of its scores above the
    mean. Scores outside any patch get a p-value of 1.
    """
    excess, masses = scores - scores.mean(), np.zeros(scores.shape)
    high = (scores >= np.quantile(scores, _CLUSTER_LEVEL) - _ROUNDING) & (excess > _ROUNDING)
    for own, mass, marked in zip(excess, masses, high, strict=True):
        patches = ndimage.label(marked)[0]
        mass[marked] = np.bincount(patches.ravel(), own.ravel())[patches[marked]]
    return by_maximum(masses)


def _shares(null: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (len(null) - np.searchsorted(np.sort(null), values - _ROUNDING)) / len(null)


CORRECTIONS = {"max": by_maximum, "cluster": by_clusters}
