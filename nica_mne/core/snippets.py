"""Find snippets of five samples in data that are unchanged but for a level, a trend or a scale."""

import numpy as np
from scipy.spatial import KDTree

from nica_mne.core.stretches import inside

_STEPS = 4


def find_snippets(
    signals: np.ndarray, bounds: np.ndarray, snippets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the samples of ``signals`` (time first) at which a snippet ends, and its number.

    A snippet holds the four steps between five samples, for each signal.
    """
    ends = inside(bounds, _STEPS)
    steps = np.diff(signals[ends[:, None] - np.arange(_STEPS + 1)], axis=1)
    known = snippets.reshape(len(snippets), _STEPS, signals.shape[1])
    found = [_nearest(steps, known, scaled=False)]
    # The shape of one signal alone would be met by chance.
    if signals.shape[1] > 1:
        found.append(_nearest(np.diff(steps, axis=1), np.diff(known, axis=1), scaled=True))
    rows, numbers = np.unique(np.hstack(found), axis=1)
    return ends[rows], numbers


def _nearest(x: np.ndarray, known: np.ndarray, scaled: bool) -> np.ndarray:
    """Pair rows of ``x`` with the rows of ``known`` that they equal, perhaps but for a scale."""
    x, known = (own.reshape(len(own), own.shape[1] * own.shape[2]) for own in (x, known))
    # A quiet snippet would be close to any other quiet one.
    loud = np.flatnonzero(np.linalg.norm(known, axis=1) > 0.01)
    if scaled:
        x, known = (own / (np.linalg.norm(own, axis=1)[:, None] + 1e-30) for own in (x, known))
    distances, nearest = KDTree(known[loud]).query(x, distance_upper_bound=1e-4)
    rows = np.flatnonzero(np.isfinite(distances))
    return np.array([rows, loud[nearest[rows]]])
