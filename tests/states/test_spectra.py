"""Spectra, maps and coherence of states, against SciPy and known signals."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from nica_mne.states import spectra
from tests.states.known import as_raw, describe, noise, random_path

WELCH = {"fs": 100, "window": signal.windows.tukey(202, 0.5)[1:-1], "noverlap": 0, "axis": 0}


def test_spectra_are_welch_s_in_tesla_and_in_any_chunks(monkeypatch):
    x = 1e-14 * signal.lfilter([1], [1, -0.8], noise(8000), axis=0) + 1e-11
    path = np.repeat([0, 1], 4000)
    expected = [signal.welch(half, **WELCH)[1][1:-1].T for half in np.split(x, 2)]
    monkeypatch.setattr(spectra, "_CHUNK_VALUES", 1)
    states = describe([as_raw(x, types="mag")], [path])
    assert_allclose(states.spectra, expected, rtol=1e-3)
    assert_allclose(states.power(8, 12), np.sum(np.array(expected)[..., 15:24], 2) / 2, rtol=1e-3)


def test_visits_far_shorter_than_the_window_keep_their_power_and_frequency():
    path, t = random_path(30_000, 3, 10), np.arange(30_000) / 100
    x = noise(30_000)
    x[:, 0] += 2 * np.sin(2 * np.pi * 11 * t) * (path == 0)
    x[:, 1] += 2 * np.sin(2 * np.pi * 23 * t) * (path == 1)
    states = describe([as_raw(x)], [path])
    assert_allclose(states.power(), [[3, 1, 1], [1, 3, 1], [1, 1, 1]], rtol=0.07)
    assert_allclose(states.summary["peak_frequency"][:2], [11, 23], atol=0.5)
    assert np.isnan(states.summary["peak_frequency"][2])
    assert_allclose(states.power(relative=True).iloc[0], [0.8, -0.4, 0], atol=0.08)


def test_values_in_bad_spans_and_pending_projectors_are_handled():
    x, path = noise(3000, 4), random_path(3000, 2, 30)
    raws = [as_raw(x.copy()).set_eeg_reference(projection=True) for _ in range(2)]
    raws[0].apply_proj()
    raws[1][:, 1010:1150] = np.nan
    for raw in raws:
        raw.set_annotations(mne.Annotations(10, 2, "BAD"))
    first, second = (describe([raw], [path]).spectra for raw in raws)
    assert_allclose(first, second, rtol=1e-4)


def test_people_s_levels_spectra_and_bad_channels_do_not_pass_for_a_state():
    odds = [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]
    paths = [random_path(20_000, 2, 50, i, own) for i, own in enumerate(odds)]
    signals = [noise(20_000, 4, seed) for seed in range(3)]
    signals[0] = 10 * signals[0] + 20 * np.sin(np.arange(20_000))[:, None]
    raws = list(map(as_raw, signals))
    raws[0].info["bads"] = ["CH1"]
    raws[2].reorder_channels(["CH3", "CH2", "CH1", "CH0"])
    states = describe(raws, paths, [1, 2, 3])
    assert states.ch_names == ["CH0", "CH1", "CH2", "CH3"]
    assert np.isnan(states.subject_spectra[0, :, 1]).all()
    assert_allclose(states.power().iloc[0], states.power().iloc[1], rtol=0.06)
    assert_allclose(states.power(12, 20, relative=True), 0, atol=0.1)
    assert np.isfinite(states.coherence(5, 10)).all()
    assert np.isnan(states.coherence(5, 10, subject=1)[:, 1]).all()


def test_coherence_agrees_with_scipy_and_tells_a_lag_from_none():
    x = noise(60_000)
    x[:, 1] += 2 * x[:, 0]
    x[1:, 2] += 2 * x[:-1, 0]
    path = np.repeat([0, 1], 30_000)
    x[30_000:] = noise(30_000, seed=1)
    states = describe([as_raw(x)], [path])
    freqs, expected = signal.coherence(x[:30_000, :1], x[:30_000], **WELCH)
    band = (freqs >= 23) & (freqs <= 27)
    assert_allclose(states.coherence(23, 27)[0, 0], expected[band].mean(axis=0), atol=0.005)
    assert_allclose(states.coherence(23, 27, imaginary=True)[0, 0], [0, 0, 0.8], atol=0.03)
    assert_allclose(states.coherence(23, 27, picks=["CH2", "CH0"])[:, 0, 1], [0.8, 0], atol=0.03)


@pytest.mark.parametrize("imaginary", [False, True])
def test_a_rare_state_is_not_more_coherent(imaginary):
    path = np.zeros(6000, int)
    path[np.add.outer([250, 1450, 3050, 4650], np.arange(60))] = 1
    coherence = describe([as_raw(noise(6000, 12))], [path]).coherence(imaginary=imaginary)
    # The plain estimate from four windows is 0.25.
    assert_allclose(coherence[:, *np.triu_indices(12, 1)].mean(axis=1), 0, atol=0.03)


def test_bands_sizes_and_changed_recordings_are_refused(monkeypatch):
    raw = as_raw(noise(2000)).filter(4, 30)
    states = describe([raw], [random_path(2000, 2, 30)])
    assert states.freqs[[0, -1]].tolist() == [4, 30]
    with pytest.raises(ValueError, match=r"They run from 4 to 30 in steps of 0\.5 Hz"):
        states.power(35, 45)
    monkeypatch.setattr(spectra, "_MOST_CROSS_VALUES", 100)
    with pytest.raises(ValueError, match="Narrow fmin and fmax, or use picks"):
        states.coherence()
    raw.crop(5)
    with pytest.raises(ValueError, match="has changed"):
        states.coherence(9, 10)
