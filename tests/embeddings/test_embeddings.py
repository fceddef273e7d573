"""Embeddings, through the estimators that take them."""

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter, spectrogram, welch
from sklearn.base import clone

import nica_mne as nica
from nica_mne.core.inference.starts import agreement
from nica_mne.core.stretches import from_lengths
from nica_mne.datasets import simulate_frequency_states, simulate_state_study
from nica_mne.embeddings.band_power import LogPower
from nica_mne.embeddings.delays import DelayedCopies
from nica_mne.embeddings.frames import FittedEmbedding
from tests.helpers import assert_close

QUICK = {"n_layers": 1, "random_state": 0}
EMBEDDINGS = [nica.Delays(), nica.BandPower(window=1.0)]


def share_right(truth, found):
    eye = np.eye(1 + max(truth.max(), found.max()))
    return agreement(eye[truth], eye[found])


@pytest.fixture(scope="module")
def study():
    study = simulate_state_study(3, 8, 3, duration=180, lifetime=4, effect=0, random_state=1)
    for raw in study.raws:
        raw.set_channel_types(dict.fromkeys(raw.ch_names, "eeg"), on_unit_change="ignore")
    return study


@pytest.fixture(scope="module", params=EMBEDDINGS, ids=repr)
def model(request, study):
    return nica.HMMNICA(n_states=3, embedding=request.param, **QUICK).fit(study.raws[0])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.integers(1, 3), st.integers(1, 3))
def test_delayed_copies_mirror_each_stretch(sizes, each_side, spacing):
    x, bounds = np.random.default_rng(0).normal(size=(sum(sizes), 1)), from_lengths(np.array(sizes))
    n, reach = 2 * each_side + 1, each_side * spacing
    embedding = FittedEmbedding(DelayedCopies(each_side, spacing), np.eye(n), np.empty(0))
    expected = [
        np.pad(x[start:stop, 0], reach, "reflect")[t : t + 2 * reach + 1 : spacing]
        for start, stop in bounds
        for t in range(stop - start)
    ]
    assert_close(embedding.frames(x, bounds, np.zeros(n))[0][embedding.nearest(bounds)], expected)


def test_log_power_is_the_spectrogram_at_the_nearest_window():
    x, bounds = np.random.default_rng(0).normal(size=(500, 1)), np.array([[0, 500]])
    features = LogPower(64, 16, np.array([4, 8, 20]) / 64)
    embedding = FittedEmbedding(features, np.eye(2), np.empty(0))
    _, times, power = spectrogram(x[:, 0], window="hann", nperseg=64, noverlap=48)
    expected = np.log([power[4:8].sum(axis=0), power[8:20].sum(axis=0)]).T
    found = embedding.frames(x, bounds, np.zeros(2))[0]
    np.testing.assert_allclose(found - found.mean(), expected - expected.mean(), atol=1e-5)
    nearest = np.abs(np.arange(500)[:, None] + 0.5 - times).argmin(axis=1)
    np.testing.assert_array_equal(embedding.nearest(bounds), nearest)


def test_delays_find_states_that_differ_in_frequency_alone():
    drawn = simulate_frequency_states(duration=120, random_state=3)
    model = nica.HMMNICA(**drawn.params, embedding=nica.Delays(), random_state=0).fit(drawn.X)
    assert share_right(drawn.labels, model.predict(drawn.X)) > 0.96
    assert model.identified_
    np.testing.assert_allclose(model.lifetimes_, 1, rtol=0.4)


def test_a_plain_fit_points_to_delays_only_where_they_help():
    drawn = simulate_frequency_states(duration=120, random_state=3)
    with pytest.warns(UserWarning, match="nica.Delays"):
        nica.HMMNICA(**drawn.params, random_state=0).fit(drawn.X)
    noise = lfilter([1], [1, -1.5, 0.9], np.random.default_rng(0).normal(size=(8000, 3)), axis=0)
    assert "Delays" not in nica.HMMNICA(n_states=3, **QUICK).fit(noise).summary()


@pytest.mark.parametrize("name", ["TCL", "PCL"])
def test_components_of_delays_are_the_rhythms(name, study):
    model = getattr(nica, name)(n_components=6, embedding=nica.Delays(), **QUICK)
    frequencies, power = welch(model.fit_transform(study.raws[0]).T, 100)
    peaks = frequencies[power.argmax(axis=1)]
    assert np.abs(peaks[:, None] - study.frequencies).min(axis=0).max() < 1


def test_a_network_on_band_power_survives_its_file(study, tmp_path):
    power = nica.BandPower(1.0)
    model = nica.PCL(3, embedding=power, n_layers=2, max_steps=10, refine=True, random_state=0)
    sources = model.fit_transform(study.raws[0])
    assert_close(np.r_[sources.mean(axis=0), sources.std(axis=0) - 1], 0, atol=0.05)
    model.save(tmp_path / "model.safetensors")
    assert_close(nica.read_nica(tmp_path / "model.safetensors").transform(study.raws[0]), sources)


def test_states_and_lifetimes_are_those_of_the_recording(model, study):
    states = model.predict(study.raws[0])
    assert share_right(study.states[0], states) > 0.9
    assert model.identified_
    assert model.predict_proba(study.raws[0]).shape == (18000, 3)
    visit = 180 / (1 + np.count_nonzero(np.diff(states)))
    assert 0.6 * visit < model.lifetimes_.mean() < 1.6 * visit
    assert_close(model.transform(study.raws[0]).std(axis=0).round(1), 1)


def test_no_window_crosses_a_gap(model, study):
    raw = study.raws[0].copy().set_annotations(mne.Annotations([30], [2], ["BAD"]))
    spoilt = raw.copy()
    spoilt[:, 3000:3200] = np.nan
    good = np.r_[:3000, 3200:18000]
    assert_close(model.transform(spoilt)[good], model.transform(raw)[good])
    assert_close(model.transform(raw)[3200:], model.transform(raw.get_data(start=3200).T))
    epochs = mne.make_fixed_length_epochs(raw, 3, preload=True)
    assert_close(model.predict_proba(epochs)[4], model.predict_proba(epochs[4])[0])


def test_files_hold_the_embedding_and_disk_is_like_memory(model, study, tmp_path):
    model.save(tmp_path / "model.safetensors")
    study.raws[0].save(tmp_path / "rest_raw.fif", fmt="double")
    read, raw = (
        nica.read_nica(tmp_path / "model.safetensors"),
        mne.io.read_raw(tmp_path / "rest_raw.fif"),
    )
    assert (read.embedding, read.embedding_) == (model.embedding, model.embedding_)
    assert_close(read.predict_proba(raw), model.predict_proba(study.raws[0]))
    assert_close(read.get_components(), model.get_components())
    assert read.has_seen(raw)
    assert not read.has_seen(study.raws[1])


def test_settled_arguments_give_the_same_fit(model, study):
    assert None not in model.embedding_.get_params().values()
    assert None in model.embedding.get_params().values()
    again = clone(model).set_params(embedding=model.embedding_).fit(study.raws[0])
    assert_close(again.transform(study.raws[0]), model.transform(study.raws[0]))


def test_nested_arguments_belong_to_the_clone():
    first = nica.HMMNICA(embedding=nica.Delays())
    second = clone(first).set_params(embedding__span=0.2)
    assert (first.embedding, second.embedding) == (nica.Delays(), nica.Delays(0.2))


def test_what_needs_the_channels_or_the_past_alone_is_refused(model, study):
    raw = study.raws[0]
    for call in (
        lambda: model.apply(raw.copy(), exclude=[0]),
        lambda: model.inverse_transform(model.transform(raw)),
        lambda: model.get_explained_variance_ratio(raw),
        lambda: model.plot_overlay(raw, [0]),
        lambda: model.plot_first_layer(0),
        lambda: model.predict_proba(raw, causal=True),
        lambda: model.transform(raw.copy().resample(50)),
        lambda: model.transform(raw.get_data(stop=4).T),
    ):
        with pytest.raises(ValueError, match="embedding"):
            call()
    with pytest.raises(ValueError, match="Hz"):
        model.transform(raw.copy().filter(8, 12))
    assert not hasattr(model, "filters_")


def test_tables_figures_and_scores(model, study):
    raw = study.raws[0]
    assert model.describe_components(inst=raw)["reliability"].max() > 0.8
    assert model.score(raw) > 0.3
    assert model.plot_components([0], show=False).axes
    assert model.plot_state_maps(show=False).axes


@pytest.mark.parametrize("embedding", EMBEDDINGS, ids=repr)
def test_a_newcomer_gets_the_states_of_the_group(embedding, study):
    model = nica.HMMNICA(n_states=3, embedding=embedding, **QUICK)
    model.fit(study.raws[:2], subjects=study.subjects[:2]).add_subject(study.raws[2], "sub-03")
    found = [model.predict(x, subject=s) for x, s in zip(study.raws, study.subjects, strict=True)]
    assert share_right(np.concatenate(study.states), np.concatenate(found)) > 0.88


def test_people_whose_spectra_differ_still_share_states(study):
    x = [raw.get_data().T for raw in study.raws[:2]]
    x[1] = lfilter([1], [1, -0.8], x[1], axis=0)
    model = nica.HMMNICA(n_states=3, embedding=nica.Delays(), sfreq=100, random_state=0)
    found = [model.fit(x, subjects=[0, 1]).predict(x[0], subject=0), model.predict(x[1], subject=1)]
    assert share_right(np.concatenate(study.states[:2]), np.concatenate(found)) > 0.85


def test_band_maps_show_where_and_in_which_band_a_state_adds_power(study):
    power = nica.BandPower(bands=[3, 10, 21, 30])
    model = nica.HMMNICA(n_states=3, embedding=power, **QUICK).fit(study.raws[0])
    states, maps = model.predict(study.raws[0]), nica.band_maps(model)
    for state, (frequency, truth) in enumerate(zip(study.frequencies, study.maps, strict=True)):
        own = maps @ model.means_[np.bincount(states[study.states[0] == state]).argmax()]
        band, channel = np.unravel_index(own.argmax(), own.shape)
        assert band == np.digitize(frequency, power.bands) - 1
        assert truth[channel] > 0


@pytest.mark.parametrize("embedding", EMBEDDINGS, ids=repr)
@pytest.mark.parametrize("name", ["TCL", "PCL", "HMMNICA"])
def test_an_embedding_makes_no_structure_out_of_noise(name, embedding):
    x = np.random.default_rng(0).normal(size=(12000, 6))
    model = getattr(nica, name)(n_components=4, embedding=embedding, sfreq=100, random_state=0)
    with pytest.warns(nica.NothingFoundWarning):
        model.set_params(n_layers=1).fit(x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"embedding": "delays"}, "nica.Delays"),
        ({"embedding": nica.Delays(-1)}, "span must be"),
        ({"embedding": nica.Delays(0.001)}, "at least 2"),
        ({"embedding": nica.Delays(5)}, "limit"),
        ({"embedding": nica.BandPower(window=30)}, "too short for a window"),
        ({"embedding": nica.BandPower(1, 2)}, "exceeds the window"),
        ({"embedding": nica.BandPower(bands=[(1, 4), (4, 8)])}, "rising edges"),
        ({"embedding": nica.BandPower(bands=[1, 80])}, "half the sampling rate"),
        ({"embedding": nica.BandPower(1, bands=[8.1, 8.2])}, "cannot resolve"),
        ({"embedding": nica.Delays(), "n_components": 0.9}, "number of components"),
        ({"embedding": nica.Delays(), "n_components": 500}, "dimensions"),
    ],
)
def test_wrong_arguments_are_named(arguments, message, study):
    with pytest.raises(ValueError, match=message):
        nica.HMMNICA(**arguments, **QUICK).fit(study.raws[0])
