"""The table that says which components to trust."""

import mne
import numpy as np
import pytest
from scipy.signal import lfilter

import nica_mne as nica
from tests.helpers import ESTIMATORS, make, make_epochs, make_raw


def test_true_dipoles_are_reliable_dipolar_and_peak_at_their_frequency():
    rng, montage = np.random.default_rng(0), mne.channels.make_standard_montage("biosemi32")
    info = mne.create_info(montage.ch_names, 100.0, "eeg").set_montage(montage)
    sphere, frequencies = mne.make_sphere_model("auto", "auto", info), [6, 11, 21]
    places = sphere["r0"] + np.array([[0.04, 0, 0.03], [-0.03, 0.03, 0.02], [0, -0.04, 0.03]])
    dipoles = mne.Dipole(np.arange(3), places, np.ones(3), np.eye(3), np.ones(3))
    fields = mne.make_forward_dipole(dipoles, sphere, info)[0]["sol"]["data"]
    poles = [[1, -1.96 * np.cos(2 * np.pi * f / 100), 0.98**2] for f in frequencies]
    sources = np.array([lfilter([1], own, rng.normal(size=12_000)) for own in poles])
    data = fields @ (sources / sources.std(axis=1, keepdims=True))
    raw = mne.io.RawArray(1e-8 * (data + 0.2 * data.std() * rng.normal(size=data.shape)), info)
    model = nica.TCL(n_components=12, random_state=0).fit(raw)
    table = model.describe_components(inst=raw)
    true = [np.abs(model.score_sources(raw, source)).argmax() for source in sources]
    assert table["peak frequency"].iloc[true].tolist() == pytest.approx(frequencies, abs=0.5)
    assert table[["reliability", "dipole fit"]].iloc[true].min(axis=None) > 0.95
    assert table.drop(table.index[true])[["reliability", "dipole fit"]].median().max() < 0.7
    assert list(model.describe_components(inst=raw.info))[-1] == "dipole fit"


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_is_measured_on_demand(name):
    raw = make_raw()
    model = make(name).fit(raw)
    assert "reliability" not in model.describe_components()
    table = model.describe_components(inst=raw)
    assert table["reliability"].between(0, 1).all()
    assert table["peak frequency"].between(0, 50).all()
    assert "dipole fit" not in table


def test_reliability_is_missing_where_no_refit_can_be_made():
    epochs = make_epochs(make_raw())
    model = make("GCL", n_layers=1).fit(epochs, aux="events")
    assert model.describe_components(inst=epochs)["reliability"].isna().all()
