"""Whole people held out, and a few components chosen from many dimensions."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning

import nica_mne as nica
from nica_mne.core.held_out import chance_between, leave_out, recordings_at
from nica_mne.core.models.autoregressive import Autoregression
from nica_mne.core.models.successors import RIVALS
from nica_mne.core.networks.first_layer import silenced_units
from nica_mne.core.stretches import Stretches, from_lengths


def slow(rng, n_times, coefficients):
    """Give Gaussian AR(1) signals of unit variance."""
    return np.column_stack(
        [lfilter([np.sqrt(1 - a * a)], [1, -a], rng.normal(size=n_times)) for a in coefficients]
    )


def study(n_people, n_runs, length=300):
    """Give white noise in which every run is broken in two."""
    runs = np.repeat(np.arange(n_people * n_runs), 2)
    data = np.random.default_rng(0).normal(size=(len(runs) * length, 2)).astype(np.float32)
    return Stretches(data, from_lengths(np.full(len(runs), length)), runs // n_runs, None, runs)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((10, 2), "3 of the 10 people"),
        ((2, 4), "2 of the 8 recordings"),
        ((5, 1), "None"),
        ((1, 40, 50), "None"),
    ],
)
def test_people_are_left_out_or_else_long_recordings(shape, expected):
    assert str(leave_out(study(*shape), 1, 1)) == expected


@given(st.integers(6, 14), st.integers(1, 3), st.sets(st.integers(1, 9), min_size=1, max_size=3))
def test_no_one_is_on_both_sides_and_rivals_share_a_recording(n_people, n_runs, lags):
    data, rng = study(n_people, n_runs), np.random.default_rng(0)
    model = Autoregression(data, np.array(sorted(lags)), whole=True)
    for batches in (model, model.successors()):
        train, test = (batches.draw(rng, 512, held_out) for held_out in (False, True))
        assert not np.intersect1d(data.people_at(train), data.people_at(test)).size
    assert (train // 300 == train[-1] // 300).all()
    assert not np.ptp(recordings_at(data, train[-1]).reshape(-1, RIVALS), axis=1).any()


def test_people_who_merely_differ_pass_one_time_in_twenty():
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(4), 50)
    draws = rng.normal(size=(2000, 4))[:, owners] + rng.normal(size=(2000, 200))
    assert 0.035 < np.mean([x.mean() > chance_between(x, owners) for x in draws]) < 0.065


def test_the_linear_form_prefers_persistence_to_heavy_tails():
    rng = np.random.default_rng(0)
    wanted = slow(rng, 8000, [0.8, 0.7])
    # Spikes owe nothing to their past, but their likelihood is high.
    spikes = rng.standard_t(2.5, size=(8000, 2)).clip(-30, 30) * (rng.random((8000, 2)) < 0.1)
    spikes = spikes / spikes.std(axis=0)
    data = np.hstack([wanted, spikes]).astype(np.float32)
    model = Autoregression(Stretches(data, from_lengths([8000]), np.zeros(1, int)), np.array([1]))
    start = np.hstack([np.eye(2), 1.3 * np.eye(2)]) / np.hypot(1, 1.3)
    assert nica.mcc(data @ model._most_likely(data, start, False).T, wanted) < 0.5
    assert nica.mcc(data @ model.fit_filters(data, start, rng).T, wanted) > 0.97


def people(bend, n_people=9):
    """Give two slow sources for each person, and their features: sources times a noisy gain."""
    rng = np.random.default_rng(0)
    mixing, sources = (
        rng.normal(size=(6, 6)),
        [slow(rng, 1500, [0.97, 0.9]) for _ in range(n_people)],
    )
    features = []
    for own in sources:
        noise = rng.normal(size=(1500, 4))
        features.append(np.hstack([own + bend * (np.abs(noise[:, :2]) - 0.8), noise]) @ mixing)
    return features, sources


def test_a_small_network_is_kept_and_serves_someone_new(tmp_path):
    features, sources = people(bend=1.2)
    scores = []
    for n_layers in (1, "auto"):
        model = nica.PCL(
            2, lags=[1], refine=False, n_layers=n_layers, max_steps=1200, random_state=0
        )
        model.fit(features[:-1], subjects=range(8)).add_subject(features[-1], 8)
        scores.append(nica.mcc(model.transform(features[-1], subject=8), sources[-1]))
    assert scores[0] + 0.08 < scores[1]
    assert (model.n_layers_, model.objective_) == (3, "contrastive")
    assert "2 of the 8 people" in model.summary()
    assert len(list(silenced_units(model.unmixing_.network, 6))) == 2 + 64
    model.save(tmp_path / "m.safetensors")
    np.testing.assert_array_equal(
        nica.read_nica(tmp_path / "m.safetensors").transform(features[0], subject=0),
        model.transform(features[0], subject=0),
    )


def test_a_linear_mixing_of_many_people_trains_no_network():
    features, sources = people(bend=0)
    model = nica.PCL(2, lags=[1], random_state=0).fit(features, subjects=range(9))
    assert len(model.candidates_) == 1
    assert nica.mcc(model.transform(features[0], subject=0), sources[0]) > 0.95


def test_the_small_network_is_not_used_on_waveforms():
    info = mne.create_info(6, 100, "eeg")
    raws = [mne.io.RawArray(1e-5 * x.T, info) for x in people(bend=1.2)[0]]
    model = nica.PCL(2, lags=[0.01], refine=False, n_layers=3, max_steps=4, random_state=0)
    with pytest.warns(ConvergenceWarning):
        assert model.fit(raws, subjects=range(9)).unmixing_.network.kind == "residual"
