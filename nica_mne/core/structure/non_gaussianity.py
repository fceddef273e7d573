"""A held-out score for sources that are not Gaussian, whatever their order in time."""

import numpy as np
from scipy.special import ndtri

from nica_mne.core.stretches import Stretches, hold_out_spans, indices, memory, spread

_MOST_SAMPLES, _MOST_BINS = 100_000, 32


def shape_gains(stretches: Stretches) -> np.ndarray:
    """Give the log-loss gain of histograms over Gaussians, shape (n_sources, n_held_out).

    The bins are equally likely under the Gaussian, so no Jacobian enters.
    """
    train, test = map(indices, hold_out_spans(stretches.bounds, memory(stretches), 5))
    known, later = (stretches.data[spread(part, _MOST_SAMPLES)].T for part in (train, test))
    gains, n_bins = np.zeros(later.shape), int(np.clip(len(train) ** (1 / 3), 2, _MOST_BINS))
    for i, x in enumerate(known if len(train) else ()):
        edges = x.mean() + x.std() * ndtri(np.arange(1, n_bins) / n_bins)
        counts = np.bincount(edges.searchsorted(x), minlength=n_bins) + 2
        gains[i] = np.log(counts / counts.mean())[edges.searchsorted(later[i])]
    return gains
