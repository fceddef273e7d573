"""Fit on a filtered copy and use the original: what may, what must refuse, and the leak guards."""

from functools import cache

import mne
import numpy as np
import pytest

import nica_mne as nica
from tests.helpers import assert_close, make, make_epochs, make_raw, with_data


def original(seed=0):
    """Six drifting channels at 400 Hz."""
    raw = make_raw(n_times=6000, seed=seed).resample(400)
    drift = np.random.default_rng(seed).normal(size=(6, raw.n_times)).cumsum(axis=1)
    return with_data(raw, raw.get_data() + 2e-6 * drift + 1e-2)


@cache
def prepared():
    return original().filter(1, 40).resample(100)


@cache
def others(seed=0):
    raw, copy = original(seed), original(seed).filter(1, 40).resample(100)
    return {
        "original": raw,
        "band": raw.copy().resample(100),
        "rate": copy.copy().resample(250),
        "baseline": make_epochs(copy, baseline=(0, 0.2)),
        "all three": make_epochs(raw, baseline=(0, 0.2)),
    }


def test_a_default_fit_that_stays_linear_cleans_the_original():
    model = nica.TCL(random_state=0).fit(prepared())
    assert model.n_layers_ == 1
    model.exclude = [1]
    cleaned = model.apply(original()).filter(1, 40).resample(100)
    assert_close(1e5 * cleaned.get_data(), 1e5 * model.apply(prepared().copy()).get_data(), 0.01)
    sources = model.get_sources(original())
    assert sources.info["sfreq"] == 400
    expected = model.transform(prepared()).T
    assert_close(sources.filter(1, 40).resample(100).get_data(), expected, 0.01)
    epochs = others()["all three"]
    assert_close(
        *(
            1e5 * x.data
            for x in (model.apply(epochs.average()), model.apply(epochs.copy()).average())
        )
    )


def test_each_refusal_gives_its_own_reason():
    states = nica.HMMNICA(3, n_states=3, n_layers=1, random_state=0).fit(prepared())
    embedded = nica.PCL(3, embedding=nica.Delays(), n_layers=1, random_state=0).fit(prepared())
    network = make("TCL", max_steps=2).fit(prepared())
    for inst in (*others().values(), make_epochs(prepared()).average()):
        assert states.transform(inst).size
        for call in states.predict, states.predict_proba, states.score:
            with pytest.raises(ValueError, match="States and scores depend on the filter"):
                call(inst)
        with pytest.raises(ValueError, match=r"kept a network.*fit with n_layers=1"):
            network.apply(inst)
        with pytest.raises(ValueError, match="embedding depends on the filter"):
            embedded.transform(inst)


@pytest.mark.parametrize("sfreq", [25, 400, 5000])
def test_other_units_are_told_at_any_rate(sfreq):
    model = nica.LinearICA(method="pca").fit(prepared())
    raw = prepared().copy().crop(0, 10).resample(sfreq)
    for factor in (0.2, 5):
        model.transform(with_data(raw, factor * raw.get_data()))
        model.transform(with_data(raw, factor * raw.get_data()).crop(0, max(0.05, 15 / sfreq)))
    for factor in (1e-3, 1e3):
        with pytest.raises(ValueError, match="other units"):
            model.transform(with_data(raw, factor * raw.get_data()))


@pytest.mark.parametrize("decim", [None, 2])
def test_the_training_data_are_known_under_any_filter(decim):
    model = nica.TCL(n_layers=1, random_state=0).fit(prepared(), decim=decim)
    for name, inst in others().items():
        assert model.has_seen(inst), name
        assert not model.has_seen(others(seed=1)[name]), name


def test_labels_given_to_the_fit_are_not_decoded_under_another_filter():
    model = nica.GCL(3, n_layers=1, random_state=0).fit(make_epochs(prepared()), aux="events")
    for name in ("baseline", "all three"):
        with pytest.raises(ValueError, match="labels"):
            nica.decode(model, others()[name])
        assert not nica.decode(model, others(seed=1)[name]).transductive


def test_decoding_takes_its_bands_from_the_rate_of_the_trials():
    model, rng = nica.LinearICA(method="pca").fit(prepared()), np.random.default_rng(0)
    epochs = make_epochs(original(seed=1).filter(1, None))
    phases = rng.uniform(0, 7, (len(epochs), 1, 1))
    wave = (epochs.events[:, 2:, None] == 1) * np.sin(2 * np.pi * 11 * epochs.times + phases)
    data = epochs.get_data() + 6e-5 * wave * rng.normal(size=(6, 1))
    trials = mne.EpochsArray(data, epochs.info, epochs.events)
    assert nica.decode(model, trials, bands=[(9, 13)]).score > 0.9
