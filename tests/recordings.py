"""Small recordings on a real montage, with a blink of known shape."""

import mne
import numpy as np

from tests.helpers import SFREQ, sources

NAMES = ["Fp1", "Fp2", "C3", "C4", "O1", "O2", "Cz", "Pz"]


def placed(raw):
    """Name the channels of a small EEG as electrodes, and give them positions."""
    names = dict(zip(raw.ch_names, NAMES, strict=False))
    return raw.rename_channels(names).set_montage("colin27_1005")


def blinking(n_times=4000, seed=0):
    """Give six EEG channels with blinks and an EOG channel, and the EEG without the blinks."""
    rng, times = np.random.default_rng(seed), np.arange(n_times)
    fields = np.array([[0.2, 0, 1, 0.3, 0.2, -0.5], [0, 0.2, -0.3, 0.4, 1, 0.8]])
    brain = 2e-5 * (sources(2, n_times, seed) @ fields + 0.05 * rng.normal(size=(n_times, 6))).T
    onsets = np.cumsum(rng.integers(150, 650, n_times // 150))
    blink = 4e-4 * np.exp(-(((times[:, None] - onsets) / 20) ** 2)).sum(axis=1)
    info = mne.create_info([*NAMES[:6], "EOG"], SFREQ, ["eeg"] * 6 + ["eog"])
    data = np.vstack([brain + np.outer([1, 0.9, 0.3, 0.3, 0.1, 0.1], blink), blink])
    return mne.io.RawArray(data, info).set_montage("colin27_1005"), brain
