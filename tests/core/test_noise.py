"""The model of noise, against known sources, and the margin that a network must clear."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

import nica_mne as nica
from nica_mne.core.models.autoregressive import Autoregression
from nica_mne.core.models.base import SourceModel
from nica_mne.core.models.segments import SegmentScales
from nica_mne.core.stretches import Stretches, whole
from nica_mne.core.surrogates import flip_signs
from nica_mne.core.training.nonlinearity import looks_nonlinear
from nica_mne.datasets import simulate_pcl, simulate_tcl
from nica_mne.datasets.mixings import couplings, leaky_layers, through_sensors

MIXING = np.array([[1.0, 0.8, 0.2], [0.1, 0.6, 0.9], [0.7, 0.2, 0.6]])


def regression(x, y):
    return LinearRegression().fit(x, y).predict(x)


@pytest.mark.parametrize("method", ["TCL", "PCL"])
@pytest.mark.parametrize("noise", [0, 1])
def test_noise_is_modelled_where_there_is_some(method, noise):
    rng = np.random.default_rng(1)
    if method == "TCL":
        s = simulate_tcl(3, 30, 800, std=(0.2, 2), random_state=0).sources
    else:
        s = simulate_pcl(3, 40_000, random_state=0).sources
    # Noise that the sources share is what turns a demixer away from them.
    shared = rng.normal(size=(len(s), 1)) + 0.4 * rng.normal(size=s.shape)
    x = ((s + noise * shared) @ MIXING.T).astype(np.float32)
    stretches = Stretches(x, whole(x), np.zeros(1, int))
    model = (
        SegmentScales(stretches, 800) if method == "TCL" else Autoregression(stretches, np.r_[1])
    )
    params = {"segment_length": 800} if method == "TCL" else {"lags": [1]}
    outputs = getattr(nica, method)(**params, n_layers=1, random_state=0).fit_transform(x)
    targets = model.denoised(outputs.astype(np.float32))
    if not noise:
        assert targets is None
        return
    known, best = targets.samples[0], nica.mcc(regression(x, s), s)
    assert nica.mcc(outputs, s) < best - 0.01
    assert nica.mcc(regression(x[known], targets.means[known]), s[known]) > best - 0.004


def test_a_noisy_mixing_is_undone_and_cleaned_by_a_denoising_network(tmp_path):
    sim = simulate_tcl(4, 24, 500, mixing=through_sensors(couplings(2), 6, 0.2), random_state=0)
    nica.TCL(**sim.params, max_steps=400, random_state=0).fit(sim.X).save(tmp_path / "m")
    model, linear = nica.read_nica(tmp_path / "m"), nica.TCL(**sim.params, n_layers=1).fit(sim.X)
    found = model.transform(sim.X)
    assert model.objective_ == "denoising"
    assert nica.mcc(found, sim.sources) > nica.mcc(regression(sim.X, sim.sources), sim.sources)
    assert nica.mcc(found, sim.sources) > nica.mcc(linear.transform(sim.X), sim.sources) + 0.02
    # The components are correlated, and yet a removed one leaves little of itself in any channel.
    correlations = np.corrcoef(found.T) - np.eye(4)
    assert np.abs(correlations).max() > 0.3
    for k, removed in enumerate(found.T):
        assert np.abs(np.corrcoef(removed, model.apply(sim.X, exclude=[k]).T)[0, 1:]).max() < 0.2


@given(st.integers(1, 40), st.integers(1, 9), st.integers(0, 99))
def test_flipped_signs_keep_magnitudes_and_hold_for_a_block(n, block, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3)).astype(np.float32)
    signs = flip_signs(x, block, rng) / x
    np.testing.assert_array_equal(np.abs(signs), 1)
    np.testing.assert_array_equal(signs, signs[np.arange(n) // block * block])


def test_flipped_signs_remove_the_trace_of_a_nonlinear_mixing():
    sim = simulate_tcl(4, 20, 1000, mixing=couplings(2), random_state=0)
    outputs = nica.TCL(**sim.params, n_layers=1).fit_transform(sim.X).astype(np.float32)
    assert looks_nonlinear(outputs)
    assert not looks_nonlinear(flip_signs(outputs, 64, np.random.default_rng(0)))


def test_a_linear_mixing_keeps_no_network_even_if_one_is_tried(monkeypatch):
    monkeypatch.setattr(SourceModel, "screened", False)
    sim = simulate_tcl(4, 20, 500, mixing=leaky_layers(1), random_state=1)
    # All sources share a loudness that changes from sample to sample, which a network can use.
    x = sim.X * np.exp(np.random.default_rng(0).normal(0, 0.7, (len(sim.X), 1)))
    model = nica.TCL(**sim.params, max_steps=400, random_state=0).fit(x)
    linear, *networks = model.candidates_
    assert max(network["score"] for network in networks) > 1.15 * linear["score"]
    assert linear["kept"]


def test_the_innovations_of_a_linear_mixing_need_no_network():
    sim = simulate_tcl(4, 20, 500, mixing=leaky_layers(1), random_state=0)
    x = lfilter([1], [1, -1.6, 0.9], sim.X, axis=0)
    model = nica.IIA(**sim.params, lags=[1, 2], random_state=0).fit(x)
    assert len(model.candidates_) == 1
    assert nica.mcc(model.transform(x), sim.sources) > 0.95
