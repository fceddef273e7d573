"""Small simulated trials, and a model of their four channels."""

import mne
import numpy as np

import nica_mne as nica

INFO = mne.create_info(4, 100.0, "eeg")
PCA = nica.LinearICA(method="pca").fit(
    mne.io.RawArray(np.random.default_rng(0).normal(size=(4, 500)), INFO, verbose="error")
)


def trials(effect, n=60, seed=0, size=1.0):
    """Class 1 has an evoked wave, or more 10 Hz power, from 0.4 to 0.6 s."""
    rng = np.random.default_rng(seed)
    labels, x = rng.permutation(np.arange(n) % 2), rng.normal(size=(n, 4, 100))
    wave = np.sin(np.arange(20) * np.pi / 5 + rng.uniform(0, 2 * np.pi, (n, 1)))
    x[:, 0, 40:60] += (
        size * labels[:, None] * {"evoked": 1.2, "induced": 3.5 * wave, None: 0}[effect]
    )
    events = np.c_[150 * np.arange(n), np.zeros(n, int), labels + 1]
    return mne.EpochsArray(x, INFO, events, event_id={"off": 1, "on": 2})


def drifting(seed, n_blocks=12, size=4):
    """Noise whose level and power wander, in blocks of randomly ordered classes."""
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=(2, n_blocks * size, 4, 1)).cumsum(axis=1)
    labels = np.repeat(rng.permuted(np.tile([0, 1], (n_blocks // 2, 1)), axis=1), size)
    return 0.3 * walks[0] + np.exp(0.1 * walks[1]) * rng.normal(size=(len(labels), 4, 16)), labels
