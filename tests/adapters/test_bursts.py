"""Rare huge artefacts are left out of a fit; blinks, heartbeats and loud segments are not."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nica_mne as nica
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.reduce import survey
from nica_mne.adapters.scan import find_good
from nica_mne.core.stretches import indices
from tests.helpers import ESTIMATORS, assert_close, make, make_epochs, make_raw, with_data


def spoil(raw, starts, n_channels, size, seed=0):
    x = raw.get_data()
    for start in starts:
        noise = np.random.default_rng([seed, start]).normal(size=(n_channels, 100))
        x[:n_channels, start : start + 100] += 5e-5 * size * noise
    return with_data(raw, x)


def n_used(x):
    return survey([Recording(x)], None, True).n_samples


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_burst_is_left_out_as_if_it_were_marked(name):
    raw = make_raw()
    marked = raw.copy().set_annotations(mne.Annotations([12], [1], "BAD"))
    a, b = (make(name).fit(x) for x in (spoil(raw, [1200], 6, 1e3), marked))
    assert a.n_samples_ == 2900
    assert_close(a.transform(raw), b.transform(raw), 0.01)


def test_a_burst_spoils_neither_an_array_nor_the_score():
    raw = make_raw()
    x = spoil(raw, [1200], 6, 1e3).get_data().T
    model = nica.TCL(n_layers=1, sfreq=100, random_state=0).fit(x)
    assert model.n_samples_ == 2900
    marked = raw.set_annotations(mne.Annotations([12], [1], "BAD"))
    assert model.score(x) == pytest.approx(model.score(marked), abs=1e-4)


@given(
    st.lists(st.integers(1, 5900), min_size=1, max_size=4),
    st.integers(1, 12),
    st.floats(1.7, 8),
    st.sampled_from(["raw", "epochs", "trials", "array"]),
)
def test_bursts_of_any_size_and_extent_do_not_reach_the_covariance(starts, n_channels, power, kind):
    raw = make_raw(("eeg",) * 12, 6000)
    spoilt = spoil(raw, starts, n_channels, 10**power)
    epochs, x = make_epochs(spoilt, 2.0), spoilt.get_data()
    items = {"raw": [spoilt], "epochs": [epochs], "array": [x.T]}.get(kind)
    items = items or [trial[None] for trial in epochs.get_data()]
    found = survey([Recording(item) for item in items], None, True)
    used = np.concatenate([200 * i + indices(good) for i, good in enumerate(found.good)])
    assert len(used) >= 6000 - 400 * len(starts)
    assert np.abs(x[:, used]).max() < 3 * np.abs(raw.get_data()).max()
    assert_close(1e8 * found.covariance, 1e8 * np.cov(x[:, used], bias=True), 1e-8)


@pytest.mark.parametrize("shape", [np.ones(100), np.hanning(100)], ids=["jump", "wave"])
def test_slow_artefacts_and_the_ringing_of_a_filter_are_left_out(shape):
    raw = make_raw(n_times=6000)
    x = raw.get_data()
    x[2, 3030:3130] += 1e3 * x.std() * shape
    for prepare in (lambda r: r, lambda r: r.copy().filter(1, 40)):
        clean, spoilt = (
            survey([Recording(prepare(r))], None, True) for r in (raw, with_data(raw, x))
        )
        assert spoilt.n_samples >= 5500
        np.testing.assert_allclose(spoilt.variances, clean.variances, rtol=0.2)


def test_bursts_are_logged_and_do_not_pass_for_a_reference(caplog):
    raw = make_raw(("eeg",) * 12)
    spoilt = spoil(raw, [1200], 8, 1e4)
    mne.utils.logger.addHandler(caplog.handler)
    model = make("LinearICA", verbose=True).fit(spoilt)
    mne.utils.logger.removeHandler(caplog.handler)
    assert "1 burst(s) of huge artefact, 100 samples in all, at 12.000 s" in caplog.text
    assert_close(model.transform(raw)[:1200], model.transform(spoilt)[:1200])
    good = find_good(Recording(spoilt), raw.ch_names, keep_bursts=False)
    assert good.tolist() == [[0, 1200], [1300, 3000]]


@pytest.mark.parametrize("interval", [90, 500, 2500])
@pytest.mark.parametrize("size", [10, 100])
def test_blinks_stay_however_rare(interval, size):
    raw, times = make_raw(("eeg",) * 12, 6000), np.arange(6000)
    blinks = np.exp(-(((times[:, None] - times[40::interval]) / 9) ** 2)).sum(axis=1)
    x = raw.get_data()
    assert (
        n_used(with_data(raw, x + size * x.std() * np.outer(np.linspace(1, 0.2, 12), blinks)))
        == 6000
    )


def test_heartbeats_and_electrode_offsets_at_a_join_stay():
    raw = make_raw()
    x = raw.get_data()
    x[:3, ::90] += 200 * x.std()
    joined = mne.concatenate_raws([with_data(raw, x), with_data(raw, x + 0.1)])
    assert n_used(joined) == 6000


@pytest.mark.parametrize("name", ["tcl-5-L4", "hmm-power", "ivae", "iia", "snica", "causal"])
def test_the_loud_segments_of_simulations_stay(name):
    x = nica.datasets.make_problem(name, 0).X
    assert n_used(x) == len(x)
