"""Intervals over people, and paired tests between two results on the same trials."""

import numpy as np
from scipy import stats

from nica_mne.decoding.scoring import Scorer

_MOST_STRETCHES = 200


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    """Give the 95% t interval of the mean of those values that are defined."""
    values = values[np.isfinite(values)]
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return float(values.mean() - half), float(values.mean() + half)


def sign_flip_test(gains: np.ndarray) -> float:
    """Give the two-sided p-value of the gains' sum, were each as likely to have the other sign."""
    if len(gains := gains[np.isfinite(gains)]) < 2:
        return np.nan
    test = stats.permutation_test(
        (gains,), np.sum, permutation_type="samples", vectorized=True, batch=500, rng=0
    )
    return float(test.pvalue)


def gains_by_block(
    scorer: Scorer, truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """Give each block's part in a difference of scores, by trading its outputs between the two.

    Many blocks are joined into stretches of time.
    """
    n_blocks, gains = blocks.max() + 1, []
    stretches = blocks * min(n_blocks, _MOST_STRETCHES) // n_blocks
    difference = scorer(truth, ours) - scorer(truth, theirs)
    for stretch in np.unique(stretches):
        own = (stretches == stretch)[:, None]
        traded = scorer(truth, np.array([np.where(own, theirs, ours), np.where(own, ours, theirs)]))
        gains.append((difference - traded[0] + traded[1]) / 2)
    return np.array(gains)
