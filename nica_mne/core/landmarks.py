"""Recognise training data later, from a few short snippets of it."""

import numpy as np
from scipy.spatial import KDTree

from nica_mne.core.stretches import inside, spread

_MOST, _STEPS, _DIMS = 1024, 4, 2


def take_landmarks(projected: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Keep evenly spread snippets of a linear projection of the data, time first."""
    return _snippets(projected, spread(inside(bounds, _STEPS), _MOST)).astype(np.float32)


def holds_landmark(projected: np.ndarray, bounds: np.ndarray, landmarks: np.ndarray) -> bool:
    """Tell whether the same projection of other data passes through any of the landmarks."""
    # A quiet snippet would be close to any other quiet one.
    landmarks = landmarks[np.linalg.norm(landmarks, axis=1) > 0.01]
    distances, _ = KDTree(landmarks).query(
        _snippets(projected, inside(bounds, _STEPS)), distance_upper_bound=1e-4
    )
    return bool(np.isfinite(distances).any())


def _snippets(projected: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Take differences, which baseline correction leaves as they are."""
    windows = projected[ends[:, None] - np.arange(_STEPS + 1), :_DIMS]
    return np.diff(windows, axis=1).reshape(len(ends), _STEPS * windows.shape[2])
