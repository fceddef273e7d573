"""Scores by which a source is recognised as an artefact."""

import numpy as np
from scipy.signal import hilbert

from nica_mne.core.metrics import cross_correlations


def correlations(sources: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Give the Pearson correlation of each row of ``sources`` with ``target``."""
    return cross_correlations(sources.T, target[:, None])[:, 0]


def outliers(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Mark scores beyond a z-score, and then those beyond it among the rest."""
    found = np.zeros(len(scores), bool)
    for _ in range(2):
        if len(rest := scores[~found]):
            found |= np.abs(scores - rest.mean()) > threshold * rest.std()
    return found


def phase_locking(trials: np.ndarray) -> np.ndarray:
    """Score how far each source's phase repeats over (trials, sources, times), from 0 to 1.

    This is cross-trial phase statistics: Kuiper's test of uniform phases, at the best latency,
    as -log p over twice the number of trials.
    """
    n = len(trials)
    ranks = np.arange(n)[:, None] / n
    distances = []
    for source in trials.transpose(1, 0, 2):
        gaps = np.sort(np.angle(hilbert(source)), axis=0) / (2 * np.pi) - ranks
        distances.append((np.ptp(gaps, axis=0) + 1 / n).max())
    squares = np.maximum(((n**0.5 + 0.155 + 0.24 / n**0.5) * np.array(distances)) ** 2, 0.75)
    return ((2 * squares - np.log(8 * squares - 2)) / (2 * n)).clip(0, 1)
