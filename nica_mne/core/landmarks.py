"""Recognise training data later, from a few short snippets of it."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import entr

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


def as_marks(values: np.ndarray) -> np.ndarray:
    """Give classes as one column, and columns of continuous values as their quartiles."""
    if values.ndim == 1:
        return values[:, None]
    return (values[:, None] > np.quantile(values, [0.25, 0.5, 0.75], axis=0)).sum(
        axis=1, dtype="u1"
    )


def reveals_labels(trials: np.ndarray, marks: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether rows of marks, each found in one of the trials, depend on those trials' labels.

    It is a permutation test of the greatest mutual information of any column. Marks that settle
    the labels entirely need less evidence, so that a handful of trials is enough.
    """
    if not len(trials):
        return False
    found, trials = np.unique(trials, return_inverse=True)
    values, codes = np.unique(marks, return_inverse=True)
    counts = np.zeros((len(found), marks.shape[1], len(values)))
    np.add.at(counts, (trials[:, None], np.arange(marks.shape[1]), codes), 1)
    classes = (np.unique(labels[found])[:, None] == labels[found]).astype(float)

    def information(members: np.ndarray) -> float:
        table = np.tensordot(members, counts, 1)
        margins = entr(table.sum(axis=0)).sum(axis=1) + entr(table.sum(axis=2)).sum(axis=0)
        return float((margins - entr(table).sum(axis=(0, 2))).max())

    rng, least = np.random.default_rng(0), information(classes) - 1e-6
    share = np.mean([information(rng.permutation(classes, axis=1)) >= least for _ in range(2000)])
    settled = ((np.tensordot(classes, counts, 1) > 0).sum(axis=0) <= 1).all(axis=1).any()
    return bool(share <= (0.1 if settled else 0.002))


def _snippets(projected: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Take differences, which baseline correction leaves as they are."""
    windows = projected[ends[:, None] - np.arange(_STEPS + 1), :_DIMS]
    return np.diff(windows, axis=1).reshape(len(ends), _STEPS * windows.shape[2])
