"""Small recordings on a real montage, with a blink of known shape."""

import mne
import numpy as np

from tests.helpers import SFREQ, make_raw

NAMES = ["Fp1", "Fp2", "C3", "C4", "O1", "O2", "Cz", "Pz"]


def placed(raw):
    """Name the channels of a small EEG as electrodes, and give them positions."""
    names = dict(zip(raw.ch_names, NAMES, strict=False))
    return raw.rename_channels(names).set_montage("colin27_1005")


def blinking(n_times=4000, seed=0):
    """Give six EEG channels with blinks and an EOG channel, and the EEG without the blinks."""
    raw = placed(make_raw(("eeg",) * 6, n_times, seed))
    brain, times = raw.get_data(), np.arange(n_times)
    onsets = np.cumsum(np.random.default_rng(seed).integers(150, 450, n_times // 150))
    blink = np.exp(-(((times[:, None] - onsets) / 8) ** 2)).sum(axis=1) * 1e-3
    info = mne.create_info([*raw.ch_names, "EOG"], SFREQ, ["eeg"] * 6 + ["eog"])
    data = np.vstack([brain + np.outer([1, 0.9, 0.3, 0.3, 0.1, 0.1], blink), blink])
    return mne.io.RawArray(data, info).set_montage("colin27_1005"), brain
