"""Other units are refused; louder, quieter, drifting and averaged data are not."""

from functools import cache

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nica_mne as nica
from tests.helpers import assert_close, make_epochs, make_raw, with_data

MIXED = ("eeg",) * 3 + ("mag",) * 2 + ("grad",) * 2


def pca(**params):
    return nica.LinearICA(n_components=3, method="pca", **params)


@cache
def fitted(on_array=False):
    raw = make_raw(MIXED).filter(1, 40)
    return pca(sfreq=100).fit(raw.get_data().T if on_array else raw)


def scaled(factor, picks="all", seed=1):
    return make_raw(MIXED, seed=seed).filter(1, 40).apply_function(lambda x: factor * x, picks)


@pytest.mark.parametrize("factor", [1e-15, 1e-6, 1 / 300, 300, 1e6])
@pytest.mark.parametrize("picks", ["all", "mag"])
@pytest.mark.parametrize("on_array", [False, True])
def test_other_units_are_refused_by_every_method(factor, picks, on_array):
    model, raw = fitted(on_array), scaled(factor, picks)
    before, words = raw.get_data(), "larger" if factor > 1 else "smaller"
    for x in (raw, make_epochs(raw), before.T):
        for call in (model.transform, model.score, lambda x: model.apply(x, exclude=[0])):
            with pytest.raises(ValueError, match=f"{words}.*other units"):
                call(x)
    np.testing.assert_array_equal(raw.get_data(), before)


def test_the_error_names_the_type_and_the_factor():
    with pytest.raises(ValueError, match=r"the grad channels are about 1,000,000 times larger"):
        fitted().transform(scaled(1.3e6, "grad", seed=0))


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_other_units_are_refused_in_chunks_and_averages(factor):
    raw = scaled(factor)
    for x in (raw.get_data()[:, 500:516].T, make_epochs(raw).average()):
        with pytest.raises(ValueError, match="other units"):
            fitted().transform(x)


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_runs_in_other_units_are_refused_but_people_are_not(factor):
    runs = [scaled(1, seed=0), scaled(factor).crop(0, 20)]
    joined = mne.concatenate_raws([run.copy() for run in runs])
    with pytest.raises(ValueError, match=r"in recording 2 .*other units"):
        pca().fit(runs)
    with pytest.raises(ValueError, match="other units"):
        pca().fit([run.get_data().T for run in runs])
    for call in (pca().fit, fitted().transform):
        with pytest.raises(ValueError, match=r"from 30.000 s on .*other units"):
            call(joined)
    alike = [runs[0], scaled(1).crop(0, 20)]
    a, b = (pca().fit(own, subjects=[0, 1]).transform(own[1], subject=1) for own in (runs, alike))
    assert_close(a, b)


@given(st.floats(-1.2, 1.2), st.integers(0, 2900), st.integers(1, 1000))
def test_louder_and_quieter_data_of_any_length_pass(exponent, start, length):
    model = fitted()
    x = 10**exponent * make_raw(MIXED, seed=1).get_data()[:, start : start + length]
    offset = model.transform(np.zeros((1, 7)))
    assert_close(model.transform(x.T), x.T @ model.filters_.T + offset)


def test_runs_that_differ_a_few_times_over_are_learnt_from_whole():
    assert pca().fit([scaled(1, seed=0), scaled(8).crop(0, 9.99)]).n_samples_ == 4000


def test_the_unfiltered_original_passes_with_its_offsets_and_drift():
    raw, rng = make_raw(MIXED), np.random.default_rng(0)
    x = raw.get_data()
    slow = 1e5 + 1e3 * np.sin(raw.times / 7 + rng.uniform(0, 6, (7, 1)))
    extra = x.std(axis=1, keepdims=True) * slow * rng.normal(size=(7, 1))
    change = fitted().transform(with_data(raw, x + extra)) - fitted().transform(raw)
    assert_close(change, extra.T @ fitted().filters_.T, 0.1)


def test_artefacts_silence_and_averages_pass():
    raw = scaled(1)
    x, expected = raw.get_data(), fitted().transform(raw)
    x[:, 1400:1600] *= 100
    x[:, 2000:] = 0
    spoilt = with_data(raw, x).filter(1, 40, l_trans_bandwidth=1).get_data()
    assert_close(fitted().transform(with_data(raw, x))[:1400], expected[:1400])
    for start in (1500, 2900):
        assert np.isfinite(fitted().transform(spoilt[:, start : start + 16].T)).all()
    average = make_epochs(scaled(1 / 200)).average()
    average.nave = 30 * 200**2
    assert fitted().get_sources(average).data.shape == (3, 100)


def test_data_frame_columns_are_matched_by_name():
    x = make_raw().get_data().T
    frame = pd.DataFrame(x, columns=list("abcdef"))
    model = pca().fit(frame)
    other = frame[list("fedcba")].assign(g=1.0)
    assert_close(model.transform(other), model.transform(x))
    cleaned = model.apply(other, exclude=[0])
    assert_close(1e5 * np.asarray(cleaned)[:, 5::-1], 1e5 * model.apply(x, exclude=[0]))
    with pytest.raises(ValueError, match="missing here: 'a'"):
        model.transform(frame.rename(columns={"a": "z"}))
    # A model of a bare array knows no names, and takes frames by position.
    assert_close(pca().fit(x).transform(frame), model.transform(x))
    model = pca().fit(raw := make_raw())
    assert_close(model.transform(raw.to_data_frame(scalings={"eeg": 1})), model.transform(x))
