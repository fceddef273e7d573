"""The table of visits, against counting by hand."""

from itertools import groupby, pairwise

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nica_mne as nica
from nica_mne.core.stretches import from_mask
from nica_mne.states.visits import count_visits, tabulate
from tests.helpers import make, make_epochs, make_raw
from tests.states.known import as_raw, describe, noise, random_path

COLUMNS = ["occupancy", "lifetime", "interval", "switching_rate", "n_visits"]


def by_hand(stretches, state, rate):
    visits, waits, entries = [], [], 0
    for stretch in map(list, stretches):
        visits += [len(list(run)) for value, run in groupby(stretch) if value == state]
        on = [t for t, value in enumerate(stretch) if value == state]
        waits += [b - a - 1 for a, b in pairwise(on) if b - a > 1]
        entries += sum(a != state and b == state for a, b in pairwise(stretch))
    total = sum(map(len, stretches))
    means = [np.mean(x) / rate if x else np.nan for x in (visits, waits)]
    return [sum(visits) / total, *means, entries / total * rate, len(visits)]


@given(st.lists(st.integers(-1, 2), min_size=1, max_size=40), st.lists(st.integers(0, 40)))
def test_counts_agree_with_brute_force(values, cuts):
    sequence = np.array([*values, 0])
    good = from_mask(sequence >= 0, np.array(cuts, int))
    table = tabulate(count_visits(sequence, good, 4), [], 10.0)
    stretches = [sequence[a:b] for a, b in good]
    assert_allclose(table[COLUMNS], [by_hand(stretches, state, 10) for state in range(4)])


def test_bad_spans_joins_and_flat_ends_end_a_visit(tmp_path):
    x, path = noise(3000), random_path(3000, 3, 80)
    x[2900:], path[900:1300], path[1900:2100] = 0, 1, 2
    raw = as_raw(x, first_samp=123)
    raw.set_annotations(mne.Annotations([10, 20], [2, 0], ["BAD_move", "EDGE boundary"]))
    raw.save(tmp_path / "a_raw.fif")
    raw = mne.io.read_raw(tmp_path / "a_raw.fif")
    states = describe([raw], [path])
    stretches = path[:1000], path[1200:2000], path[2000:2900]
    assert_allclose(states.table[COLUMNS], [by_hand(stretches, k, 100) for k in range(3)])
    assert_allclose(states.table["duration"], 27)
    assert_array_equal(np.flatnonzero(states.sequences[0] < 0), np.r_[1000:1200, 2900:3000])
    assert not raw.preload


@pytest.mark.parametrize("sfreq", [None, 50.0])
def test_epochs_and_arrays_with_and_without_a_rate(sfreq):
    x, path = noise(1200).reshape(20, 60, 3).transpose(0, 2, 1), random_path(1200, 2, 30)
    states, trials = describe([x], [path], sfreq=sfreq), path.reshape(20, 60)
    assert_allclose(states.table[COLUMNS], [by_hand(trials, k, sfreq or 1) for k in range(2)])
    assert_array_equal(states.sequences[0], trials)
    assert 0.48 < states.freqs[-1] / (sfreq or 1) < 0.5


def test_a_person_s_recordings_are_pooled_and_absent_states_are_kept():
    paths = [random_path(n, k, 20, n) for n, k in [(900, 3), (400, 2), (500, 3)]]
    raws = [as_raw(noise(len(path), seed=len(path))) for path in paths]
    states = describe(raws, paths, ["b", "a", "b"], names=["x", "y", "z"])
    assert states.table["recording"].tolist() == list("xxxyyyzzz")
    assert states.subjects == ["b", "a"]
    expected = [by_hand(own, k, 100) for own in (paths[::2], paths[1:2]) for k in range(3)]
    assert_allclose(states.subject_table[COLUMNS], expected)
    assert np.isnan(states.subject_spectra[1, 2]).all()
    assert np.isfinite(states.spectra).all()


def test_short_epochs_shorten_the_lifetime_but_not_the_corrected_one():
    path = random_path(200_000, 2, 50)
    cuts = np.arange(0, len(path), 100)
    table = tabulate(count_visits(path, from_mask(path >= 0, cuts), 2), [], 100.0)
    assert_allclose(table["lifetime"], 0.5, rtol=0.1)
    assert_allclose(table["corrected_lifetime"], 1, rtol=0.1)


@pytest.mark.filterwarnings("ignore:Check before interpreting")
def test_real_models_give_their_own_predictions():
    raw = make_raw()
    model, epochs = make("HMMNICA", n_layers=1).fit(raw), make_epochs(raw)
    states = nica.describe_states(model, [raw, epochs], subjects=["one", "other"])
    assert_array_equal(states.sequences[0], model.predict(raw))
    assert_array_equal(states.sequences[1], model.predict(epochs))
    with pytest.raises(ValueError, match="leave component out"):
        nica.describe_states(model, raw, component=0)
    model = make("DeltaSNICA", n_layers=1, max_steps=1).fit(raw.crop(0, 10))
    with pytest.raises(ValueError, match="Choose one with component, from 0 to 2"):
        nica.describe_states(model, raw)
    states = nica.describe_states(model, raw, component=2)
    assert_array_equal(states.sequences[0], model.predict(raw)[:, 2])
    with pytest.raises(TypeError, match="needs a model with states"):
        nica.describe_states(nica.TCL(), raw)
