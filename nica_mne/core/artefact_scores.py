"""Scores by which a source is recognised as an artefact."""

import numpy as np
from scipy import stats
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import hilbert

from nica_mne.core.metrics import cross_correlations

# In seconds: a smoothing that halves 4 Hz and leaves 1% of 10 Hz, and the width of a blink.
_SMOOTHING, _BLINK = 0.048, 0.3
_DEVIATIONS = 3
# The least share of an ocular source's variance that outlasts the smoothing.
_SLOW = 0.1
# An ocular source follows the EOG's deflections this closely, and makes up this share of them.
_FOLLOWS, _SHARE = 0.3, 0.06
# Failing that, the best source needs the first correlation, and one that blinks the second.
_STRONG, _WEAK = 0.6, 0.25


def correlations(sources: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Give the Pearson correlation of each row of ``sources`` with ``target``."""
    return cross_correlations(sources.T, target[:, None])[:, 0]


def ocular(sources: np.ndarray, eog: np.ndarray, sfreq: float) -> np.ndarray:
    """Mark the centred (n_sources, n_times) sources that come from the eyes.

    An EOG electrode also hears the brain, so a correlation with it proves little. The eyes make
    large, slow deflections, and their sources are quiet in between.
    """
    deflections = eog * _deflected(eog, sfreq)
    weights = np.linalg.lstsq(sources @ sources.T, sources @ eog)[0]
    shares = weights * (sources @ deflections) / max(deflections @ deflections, 1e-300)
    slow = gaussian_filter1d(np.vstack([sources, eog]), _SMOOTHING * sfreq)
    is_slow = slow[:-1].var(axis=1) > _SLOW * sources.var(axis=1)
    found = is_slow & (np.abs(correlations(sources, deflections)) >= _FOLLOWS) & (shares >= _SHARE)
    if found.any():
        return found
    # In a noisy EOG no blink stands out, but it does in its own source.
    sizes = is_slow * np.abs(correlations(slow[:-1], slow[-1]))
    for k in np.argsort(-sizes)[: (sizes >= _WEAK).sum()]:
        power = sources[k] ** 2
        if power[_deflected(sources[k], sfreq)].sum() > power.sum() / 2:
            return np.arange(len(sizes)) == k
    return sizes >= max(sizes.max(), _STRONG)


def _deflected(signal: np.ndarray, sfreq: float) -> np.ndarray:
    """Mark the samples around which the slow part of a signal lies far from its median."""
    slow = gaussian_filter1d(signal, _SMOOTHING * sfreq)
    limit = _DEVIATIONS * stats.median_abs_deviation(slow, scale="normal")
    return maximum_filter1d(np.abs(slow - np.median(slow)) > limit, 1 + round(_BLINK * sfreq))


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


def evoked_share(trials: np.ndarray) -> np.ndarray:
    """Give the share of each source's variance that repeats over (trials, sources, times)."""
    n, centred = len(trials), trials - trials.mean(axis=2, keepdims=True)
    share = centred.mean(axis=0).var(axis=1) / np.maximum(centred.var(axis=(0, 2)), 1e-300)
    # Noise alone leaves 1 / n of its variance in the average.
    return (n * share - 1) / (n - 1)
