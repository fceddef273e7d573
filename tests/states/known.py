"""Describe sequences of states that the test chooses."""

import warnings

import mne
import numpy as np

import nica_mne as nica
from nica_mne.adapters.export import to_array
from nica_mne.adapters.recordings import Recording


def with_states(recordings, paths, subjects=None, **params):
    """Give a model that knows the recordings' channels, and predicts these paths in turn."""
    model = nica.LinearICA(n_components=1, random_state=0, **params)
    model.fit(recordings, subjects=subjects)
    n_states, queue = max(np.max(path) for path in paths) + 1, []

    def predict(recording: Recording, subject=None):
        queue[:] = queue or paths
        return to_array(recording, np.ravel(queue.pop(0))[:, None])[:, 0]

    model.predict, model.plot_states, model.transmat_ = predict, None, np.eye(n_states)
    return model


def describe(recordings, paths, subjects=None, sfreq=None, **options):
    model = with_states(recordings, paths, subjects, sfreq=sfreq)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Check before interpreting")
        return nica.describe_states(model, recordings, subjects=subjects, **options)


def noise(n_times, n_channels=3, seed=0):
    return np.random.default_rng(seed).normal(size=(n_times, n_channels))


def as_raw(x, names=None, types="eeg", sfreq=100.0, first_samp=0):
    info = mne.create_info(names or [f"CH{i}" for i in range(x.shape[1])], sfreq, types)
    return mne.io.RawArray(x.T, info, first_samp)


def random_path(n_times, n_states, stay, seed=0, odds=None):
    rng = np.random.default_rng(seed)
    return rng.choice(n_states, n_times + 1, p=odds)[np.cumsum(rng.random(n_times) < 1 / stay)]
