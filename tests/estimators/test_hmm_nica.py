"""What HMMNICA offers beyond sources."""

from datetime import UTC, datetime

import mne
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import nica_mne as nica
from nica_mne.datasets import mixings, simulate_hmm
from tests.helpers import assert_close, make, make_epochs, make_raw


@pytest.fixture(scope="module")
def model():
    return make("HMMNICA").fit(make_raw())


def test_causal_probabilities_ignore_the_future_and_stream(model):
    x = make_raw(seed=1).get_data().T
    whole = model.predict_proba(x, causal=True)
    assert_close(whole.sum(axis=1), 1)
    assert np.abs(model.predict_proba(x) - whole).max() > 0.3
    previous = None
    for start in range(0, 320, 16):
        chunk = model.predict_proba(x[start : start + 16], causal=True, previous=previous)
        assert_close(chunk, whole[start : start + 16])
        previous = chunk[-1]


def test_no_transition_crosses_an_edge(model):
    first, second = make_raw(seed=1), make_raw(seed=2)
    joined = model.predict_proba(mne.concatenate_raws([first.copy(), second]))
    assert_close(joined, np.vstack(model.predict_proba([first, second])))
    epochs = make_epochs(first)
    assert_close(model.predict_proba(epochs)[4], model.predict_proba(epochs[4])[0])
    assert (
        model.predict(epochs).shape == model.predict([epochs[:10], epochs[10:]]).shape == (30, 100)
    )


@pytest.mark.parametrize("date", [None, datetime(2020, 5, 17, tzinfo=UTC)])
def test_annotations_fall_on_their_samples(model, date):
    raw = (
        make_raw(first_samp=777)
        .set_meas_date(date)
        .set_annotations(mne.Annotations([5], [2], ["BAD"]))
    )
    expected = model.predict(raw)
    expected[500:700] = -1
    painted = np.full(3000, -1)
    for note in raw.set_annotations(model.get_annotations(raw)).annotations:
        start = round(100 * note["onset"]) - 777
        painted[start : start + round(100 * note["duration"])] = int(note["description"].split()[1])
    np.testing.assert_array_equal(painted, expected)


def test_means_are_zero_on_high_passed_data():
    sim = simulate_hmm(3, 5, 5000, kind="means", random_state=0)
    raw = mne.io.RawArray(sim.X.T, mne.create_info(3, 100.0, "eeg"))
    assert make("HMMNICA").fit(raw).emissions_ == "both"
    assert not make("HMMNICA").fit(raw.filter(0.2, None)).means_.any()
    assert make("HMMNICA").fit(make_raw().filter(8, 12).get_data().T).emissions_ == "variance"
    assert_close(make("HMMNICA", emissions="mean").fit(make_raw()).variances_.std(axis=0), 0)


def test_unused_states_are_named():
    sim = simulate_hmm(2, 2, 6000, mixing=mixings.leaky_layers(1), kind="means", random_state=0)
    with pytest.warns(ConvergenceWarning, match="all but unused"):
        nica.HMMNICA(n_states=40, n_layers=1, emissions="mean", n_starts=1, random_state=0).fit(
            sim.X
        )


def test_starts_agree_on_real_states_and_not_on_noise():
    sim = simulate_hmm(4, 5, 10_000, mixing=mixings.leaky_layers(1), random_state=0)
    model = nica.HMMNICA(**sim.params, n_layers=1, random_state=0)
    assert model.fit(sim.X).agreement_ > 0.9
    assert f"{model.agreement_:.0%} of the samples" in model.summary()
    assert model.fit(np.random.default_rng(0).normal(size=(5000, 4))).agreement_ < 0.9
    assert "Another seed may" in model.summary()
    assert model.set_params(n_starts=1).fit(sim.X).agreement_ is None
