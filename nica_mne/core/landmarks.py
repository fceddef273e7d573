"""Recognise training data later, from a few short snippets of it."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import entr
from sklearn.metrics.cluster import contingency_matrix

from nica_mne.core.stretches import inside, spread

_MOST, _STEPS, _DIMS = 1024, 4, 2


def landmark_places(bounds: np.ndarray) -> np.ndarray:
    """List the samples at which the landmarks end."""
    return spread(inside(bounds, _STEPS), _MOST)


def take_landmarks(projected: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Keep evenly spread snippets of a linear projection of the data, time first."""
    return _snippets(projected, landmark_places(bounds)).astype(np.float32)


def find_landmarks(
    projected: np.ndarray, bounds: np.ndarray, landmarks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the samples at which the same projection of other data meets landmarks, and which."""
    # A quiet snippet would be close to any other quiet one.
    loud, ends = np.flatnonzero(np.linalg.norm(landmarks, axis=1) > 0.01), inside(bounds, _STEPS)
    distances, nearest = KDTree(landmarks[loud]).query(
        _snippets(projected, ends), distance_upper_bound=1e-4
    )
    return ends[np.isfinite(distances)], loud[nearest[np.isfinite(distances)]]


def reveals_labels(pairs: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether marks depend on labels. Each of ``pairs`` is a trial and a mark found in it.

    It is a permutation test of their mutual information. Marks that settle the labels entirely
    need less evidence, so that a handful of trials is enough.
    """
    trials, marks = pairs.T
    if not len(trials):
        return False
    counts, own = contingency_matrix(trials, marks), labels[np.unique(trials)]
    classes, rng = (own[:, None] == np.unique(own)).astype(float), np.random.default_rng(0)

    def information(order: np.ndarray) -> float:
        table = classes[order].T @ counts
        return float(entr(table.sum(axis=1)).sum() - entr(table).sum())

    found = information(np.arange(len(own)))
    share = np.mean([information(rng.permutation(len(own))) >= found - 1e-6 for _ in range(2000)])
    settled = ((classes.T @ counts > 0).sum(axis=0) == 1).all()
    return bool(share <= (0.1 if settled else 0.002))


def _snippets(projected: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Take differences, which baseline correction leaves as they are."""
    windows = projected[ends[:, None] - np.arange(_STEPS + 1), :_DIMS]
    return np.diff(windows, axis=1).reshape(len(ends), _STEPS * windows.shape[2])
