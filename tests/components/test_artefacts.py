"""The eyes are told from the brain, which an EOG electrode also hears."""

import mne
import numpy as np
import pytest
from scipy.signal import lfilter

import nica_mne as nica

RATE, N_TIMES, N_SOURCES = 100, 12_000, 20


def recording(heard, seed, blink_size=1.0, noise=0.1):
    """Mix a blink with rhythms, of which the EOG hears the first ``heard`` at unit size."""
    rng, times = np.random.default_rng(seed), np.arange(N_TIMES)
    onsets = np.cumsum(rng.integers(200, 700, 40))
    sources = [np.exp(-(((times[:, None] - onsets) / 9) ** 2)).sum(axis=1)]
    for frequency in np.r_[9.5, np.linspace(6, 30, N_SOURCES - 2)]:
        poles = [1, -1.9 * np.cos(2 * np.pi * frequency / RATE), 0.95**2]
        gain = np.repeat(rng.uniform(0.3, 2, N_TIMES // RATE), RATE)
        sources.append(lfilter([1], poles, gain * rng.normal(size=N_TIMES)))
    sources = np.array(sources) / np.std(sources, axis=1, keepdims=True)
    eog = blink_size * sources[0] + sources[1 : 1 + heard].sum(axis=0)
    eog += noise * rng.normal(size=N_TIMES)
    data = np.vstack([rng.normal(size=(N_SOURCES, N_SOURCES)) @ sources, eog])
    raw = mne.io.RawArray(1e-5 * data, mne.create_info(21, RATE, ["eeg"] * N_SOURCES + ["eog"]))
    model = nica.TCL(n_layers=1, random_state=0).fit(raw)
    return raw, model, np.abs(model.score_sources(raw, sources[0])).argmax()


@pytest.mark.parametrize("seed", [0, 1])
def test_a_blink_that_is_no_outlier_among_the_correlations_is_marked(seed):
    raw, model, blink = recording(heard=5, seed=seed)
    found, scores = model.find_bads_eog(raw)
    assert abs(scores[blink]) < 0.6
    assert found == [blink]


@pytest.mark.parametrize("seed", [0, 1])
def test_alpha_that_the_eog_hears_is_spared(seed):
    raw, model, blink = recording(heard=1, seed=seed)
    found, scores = model.find_bads_eog(raw)
    assert np.sort(np.abs(scores))[-2] > 0.35
    assert found == [blink]
    assert model.find_bads_eog(mne.make_fixed_length_epochs(raw, 2))[0] == [blink]


def test_an_eog_without_blinks_marks_nothing_and_a_noisy_one_the_blink():
    raw, model, _ = recording(heard=1, seed=0, blink_size=0)
    found, scores = model.find_bads_eog(raw)
    assert (found, np.abs(scores).max() > 0.9) == ([], True)
    raw, model, blink = recording(heard=0, seed=0, noise=6)
    assert model.find_bads_eog(raw)[0] == [blink]


def test_a_step_at_a_join_is_not_taken_for_the_eyes():
    raw, model, blink = recording(heard=1, seed=0)
    steps = np.random.default_rng(0).normal(size=(21, 1)) * 1e-2 * (raw.times >= 60)
    joined = mne.io.RawArray(raw.get_data() + steps, raw.info)
    joined.set_annotations(mne.Annotations([60], [0], ["EDGE boundary"]))
    found, scores = model.find_bads_eog(joined)
    assert found == [blink]
    np.testing.assert_allclose(scores, model.find_bads_eog(raw)[1], atol=0.03)


def test_a_trace_of_the_heartbeat_does_not_mark_a_brain_component():
    rng, beat = np.random.default_rng(0), np.exp(-(((np.arange(100) - 50) / 1.5) ** 2))
    trials = rng.normal(size=(80, 3, 100)) + np.outer([30, 12, 2.5], beat)
    info = mne.create_info(3, RATE, "eeg")
    apart = mne.EpochsArray(rng.normal(size=trials.shape) * np.c_[[3, 2, 1]], info)
    model = nica.LinearICA(method="pca").fit(apart)
    found, scores = model.find_bads_ecg(mne.EpochsArray(trials, info), method="ctps")
    assert scores.min() > 0.3
    assert sorted(found) == [0, 1]
