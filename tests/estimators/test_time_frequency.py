"""TCL with a variance for each segment and band, against known sources."""

import warnings

import mne
import numpy as np
import pytest
from scipy import signal

import nica_mne as nica

SFREQ = 100.0


def rhythms(peaks, n_times=6000, sfreq=SFREQ, seed=0):
    """Steady Gaussian rhythms, which only their spectra tell apart."""
    rng = np.random.default_rng(seed)
    parts = [
        signal.lfilter(*signal.iirpeak(peak, 2, sfreq), rng.normal(size=n_times)) for peak in peaks
    ]
    return np.transpose(parts) / np.std(parts, axis=1)


def mixed(sources, seed=0):
    n = sources.shape[1]
    return sources @ (np.eye(n) + np.random.default_rng(seed).uniform(0.2, 0.8, (n, n)))


def as_raw(x, sfreq=SFREQ):
    return mne.io.RawArray(1e-5 * x.T, mne.create_info(x.shape[1], sfreq, "eeg"))


def linear(estimator=nica.TCL, **params):
    return estimator(n_layers=1, random_state=0, **params)


def test_steady_rhythms_are_identified_by_their_spectra():
    true = rhythms([3, 6, 10, 20, 30])
    raw = as_raw(mixed(true))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = linear().fit(raw)
    assert nica.mcc(model.transform(raw), true) > 0.99
    assert model.score(raw) == pytest.approx(model.score_, abs=0.05)
    assert model.score_ > 0.1 + model.null_score_
    with pytest.warns(nica.NothingFoundWarning):
        published = linear(bands=None).fit(raw)
    assert published.bands_ is None


@pytest.mark.parametrize(
    ("sfreq", "band", "peaks", "seconds"),
    [
        (10, (0.1, 1), [0.15, 0.35, 0.8], 600),
        (100, (8, 13), [6, 10.5, 16], 120),
        (1000, (1, 40), [4, 10, 25], 40),
        (500, (30, 120), [35, 60, 95], 40),
        (1000, (150, 300), [140, 220, 320], 20),
    ],
)
def test_auto_bands_follow_the_rate_and_the_filter(sfreq, band, peaks, seconds):
    true = mne.filter.filter_data(rhythms(peaks, seconds * sfreq, sfreq).T, sfreq, *band).T
    model = linear(sfreq=sfreq).fit(mixed(true))
    assert nica.mcc(model.transform(mixed(true)), true) > 0.95
    assert len(model.bands_) > 3
    assert 0.5 * band[0] - 1 < model.bands_[0] <= 1.5 * band[0]
    assert 0.8 * band[1] < model.bands_[-1] < 1.3 * band[1] + 2


def test_strong_line_noise_takes_one_component():
    true = np.c_[
        rhythms([5, 10, 20], 10_000, 250), np.sin(2 * np.pi * 50.02 * np.arange(1e4) / 250)
    ]
    x = mixed(true * [1, 1, 1, 100])
    assert nica.mcc(linear(sfreq=250).fit_transform(x), true) > 0.99


def test_short_epochs_and_arrays_without_a_rate():
    true = rhythms([5, 12, 30])
    epochs = mixed(true).reshape(200, 30, 3).transpose(0, 2, 1)
    assert nica.mcc(np.hstack(linear(sfreq=SFREQ).fit_transform(epochs)).T, true) > 0.99
    model = linear().fit(mixed(true))
    assert nica.mcc(model.transform(mixed(true)), true) > 0.99
    assert model.bands_[-1] <= 0.5


def test_given_edges_are_obeyed():
    rng = np.random.default_rng(0)
    true = mne.filter.filter_data(rhythms([4, 9, 15]).T, SFREQ, None, 20).T
    # Above 30 Hz the same channels hold other, stronger sources with another mixing.
    above = mne.filter.filter_data(rhythms([33, 39, 45], seed=1).T, SFREQ, 35, None).T
    x = mixed(true) + 2 * above @ rng.normal(size=(3, 3))
    model = linear(sfreq=SFREQ, bands=[2, 6.5, 12, 19]).fit(x)
    np.testing.assert_array_equal(model.bands_, [2, 6.5, 12, 19])
    assert nica.mcc(model.transform(mixed(true)), true) > 0.98
    assert nica.mcc(linear(sfreq=SFREQ).fit(x).transform(mixed(true)), true) < 0.95


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"bands": "alpha"}, "rising edges"),
        ({"bands": [8]}, "rising edges"),
        ({"bands": [13, 8]}, "rising edges"),
        ({"bands": [1, np.nan]}, "rising edges"),
        ({"bands": [(1, 4), (4, 8)]}, "rising edges"),
        ({"bands": [1, 60], "sfreq": 100}, "half the sampling rate is 50 Hz"),
        ({"bands": [1, 4, 8]}, "Pass sfreq"),
        ({"bands": [1, 1.01, 8], "sfreq": 100, "segment_length": 1}, "cannot resolve"),
    ],
)
def test_wrong_bands_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        linear(**params).fit(rhythms([5, 12], 1000))


def test_one_band_where_more_gain_nothing_and_for_the_published_estimator():
    sim = nica.datasets.make_problem("tcl-5-L4", random_state=0)
    assert linear(**sim.params).fit(sim.X).bands_ is None
    with pytest.warns(nica.NothingFoundWarning):
        assert linear(refine=False).fit(mixed(rhythms([5, 12, 30]))).bands_ is None


def test_each_person_has_their_own_spectra():
    # Pooled over the two people, the two sources would have the same spectrum.
    people = [rhythms([6, 20], seed=1), rhythms([20, 6], seed=2)]
    raws = [as_raw(mixed(true)) for true in people]
    model = linear().fit(raws, subjects=[0, 1])
    for subject, true in enumerate(people):
        assert nica.mcc(model.transform(raws[subject], subject=subject), true) > 0.99


@pytest.mark.parametrize("band", [None, (1, 40)])
@pytest.mark.parametrize("estimator", [nica.TCL, nica.GCL, nica.IVAE, nica.IIA, nica.HMMNICA])
def test_a_gain_that_all_channels_share_identifies_nothing(estimator, band):
    gain = np.exp(0.7 * np.sin(np.arange(8000) / 150))[:, None]
    raw = as_raw(mixed(np.random.default_rng(0).normal(size=(8000, 5)) * gain))
    with pytest.warns(nica.NothingFoundWarning):
        assert not linear(estimator).fit(raw.filter(*band) if band else raw).identified_


@pytest.mark.parametrize("estimator", [nica.TCL, nica.GCL, nica.HMMNICA])
def test_one_plain_source_among_heavy_tailed_noise_is_identified(estimator):
    rng = np.random.default_rng(0)
    sources = rng.standard_t(2.5, size=(12_000, 20))
    sources[:, 0] = rng.normal(size=12_000) * np.exp(np.sin(np.arange(12_000) / 90))
    assert linear(estimator).fit(as_raw(mixed(sources))).identified_


def test_a_network_undoes_a_nonlinear_mixing_of_steady_rhythms():
    true = rhythms([4, 12, 30], 12_000)
    x = nica.datasets.mixings.leaky_layers(2)(true, np.random.default_rng(0))
    model = nica.TCL(sfreq=SFREQ, refine=True, max_steps=1200, random_state=0).fit(x)
    plain = linear(sfreq=SFREQ).fit(x)
    assert model.n_layers_ > 1
    assert model.candidates_[0]["score"] == plain.score_
    assert nica.mcc(model.transform(x), true) > 0.98 > nica.mcc(plain.transform(x), true)


def test_no_network_is_tried_on_a_linear_mixing_of_rhythms_that_grow_loud_together():
    gain = np.exp(0.7 * np.sin(np.arange(6000) / 150))[:, None]
    model = nica.TCL(sfreq=SFREQ, random_state=0).fit(mixed(gain * rhythms([4, 12, 20, 30])))
    assert len(model.candidates_) == 1
    assert "no sign of a nonlinear mixing" in model.summary()


@pytest.mark.parametrize("estimator", [nica.GCL, nica.IVAE])
def test_bands_separate_what_two_classes_leave_open(estimator):
    aux = np.arange(8000) // 400 % 2
    true = rhythms([4, 9, 15, 22, 30], 8000)
    true[aux == 1, 0] *= 2
    with_bands, without = (
        linear(estimator, sfreq=SFREQ, bands=bands).fit_transform(mixed(true), aux=aux)
        for bands in ("auto", None)
    )
    assert nica.mcc(with_bands, true) > 0.99
    assert nica.mcc(without, true) < 0.95


def test_a_persons_bad_channel_is_not_taken_for_a_source():
    rng = np.random.default_rng(0)
    raws = [as_raw(mixed(rng.normal(size=(6000, 6)))).filter(1, 20) for _ in range(3)]
    raws[0].info["bads"] = ["2"]
    with pytest.warns(nica.NothingFoundWarning):
        assert linear().fit(raws, subjects=range(3)).bands_ is None
