"""Small recordings with known sources, and the list of estimators that every battery runs."""

from functools import partial

import mne
import numpy as np
from scipy.signal import lfilter

import nica_mne as nica

SFREQ = 100.0
_DEEP = {"n_layers": 3, "max_steps": 20}

# A new estimator joins the batteries here.
ESTIMATORS = {
    "TCL": partial(nica.TCL, refine=True, **_DEEP),
    "TCL-contrastive": partial(nica.TCL, refine=False, **_DEEP),
    "PCL": partial(nica.PCL, refine=True, **_DEEP),
    "HMMNICA": partial(nica.HMMNICA, n_states=5, **_DEEP),
    "GCL": partial(nica.GCL, refine=False, **_DEEP),
    "IVAE": partial(nica.IVAE, **_DEEP),
    "IIA": partial(nica.IIA, refine=True, **_DEEP),
    "DeltaSNICA": partial(nica.DeltaSNICA, n_layers=2, max_steps=6),
    "PNLISA": partial(nica.PNLISA, subspace_size=1, n_layers=2),
    "SparseNICA": partial(nica.SparseNICA, **_DEEP),
    "LinearICA": nica.LinearICA,
}
NONLINEAR = [name for name in ESTIMATORS if name != "LinearICA"]
TRAINED = [name for name in NONLINEAR if name != "PNLISA"]


def make(name, **params):
    return ESTIMATORS[name](**{"n_components": 3, "random_state": 0, **params})


def sources(n_sources, n_times, seed=0):
    """Draw sources that every method can find: heavy-tailed, autocorrelated, with states."""
    rng = np.random.default_rng(seed)
    levels = np.exp(np.random.default_rng(99).uniform(-1, 1, (8, n_sources)))
    states = np.repeat(rng.integers(8, size=n_times // 100 + 1), 100)[:n_times]
    noise = rng.laplace(size=(n_times, n_sources)) * levels[states]
    poles = np.linspace(0.1, 0.8, n_sources)
    return np.column_stack([lfilter([1], [1, -a], x) for a, x in zip(poles, noise.T, strict=True)])


def make_raw(types=("eeg",) * 6, n_times=3000, seed=0, first_samp=0):
    """Mix as many sources as there are channels, the same way for every seed."""
    n = len(types)
    mixing = np.random.default_rng(1).normal(size=(n, n)) + 2 * np.eye(n)
    units = [{"mag": 1e-13, "grad": 1e-11, "ref_meg": 1e-12}.get(kind, 1e-5) for kind in types]
    info = mne.create_info([f"CH{i}" for i in range(n)], SFREQ, list(types))
    data = np.array(units)[:, None] * (mixing @ sources(n, n_times, seed).T)
    return mne.io.RawArray(data, info, first_samp)


def with_data(raw, data):
    return raw.copy().apply_function(lambda _: data, picks="all", channel_wise=False)


def make_epochs(raw, length=1.0, **params):
    events = mne.make_fixed_length_events(raw, duration=length)
    events[:, 2] = 1 + np.arange(len(events)) % 2
    params = {"baseline": None, "preload": True, **params}
    return mne.Epochs(raw, events, {"a": 1, "b": 2}, 0, length - 1 / raw.info["sfreq"], **params)


def cut_like_epochs(raw):
    """Break time where `make_epochs` does, which matters to the methods that use neighbours."""
    edges = np.arange(1, raw.n_times // 100)
    return raw.copy().set_annotations(mne.Annotations(edges, 0, "EDGE"))


def assert_close(a, b, atol=1e-4):
    np.testing.assert_allclose(a, b, atol=atol, rtol=0)
