"""Sources that are not Gaussian, whatever their order in time."""

import numpy as np
from scipy.special import ndtri

from nica_mne.core.models.base import SCORED_SAMPLES
from nica_mne.core.stretches import Stretches, hold_out_spans, indices, memory, spread


def shape_gains(stretches: Stretches) -> np.ndarray:
    """Give each held-out sample's log-loss gain of histograms over Gaussians, summed over sources.

    The bins are equally likely under the Gaussian, so no Jacobian enters.
    """
    train, test = map(indices, hold_out_spans(stretches.bounds, memory(stretches), 5))
    known, later = (stretches.data[spread(part, 8 * SCORED_SAMPLES)] for part in (train, test))
    gains, n_bins = np.zeros(len(later)), int(np.clip(len(known) ** (1 / 3), 2, 32))
    for x, y in zip(known.T, later.T, strict=True) if len(known) else ():
        edges = x.mean() + x.std() * ndtri(np.arange(1, n_bins) / n_bins)
        counts = np.bincount(edges.searchsorted(x), minlength=n_bins) + 2
        gains += np.log(counts / counts.mean())[edges.searchsorted(y)]
    return gains
