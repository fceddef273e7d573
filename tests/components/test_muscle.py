"""Muscle components, among simulated sources whose kinds are known."""

import mne
import numpy as np
import pytest
from scipy.signal import lfilter

import nica_mne as nica


def tense(seed=0, sfreq=200.0, n_times=8000):
    """Give EEG, and its sources: a muscle, a blink, an alpha rhythm and broad white noise."""
    rng = np.random.default_rng(seed)
    montage = mne.channels.make_standard_montage("biosemi32")
    info = mne.create_info(montage.ch_names, sfreq, "eeg").set_montage(montage)
    places = {channel["ch_name"]: channel["loc"][:3] for channel in info["chs"]}
    centres = {"T7": 0.025, "Fp1": 0.03, "Pz": 0.07, "Cz": 0.12}
    distances = [np.linalg.norm([*places.values()] - places[name], axis=1) for name in centres]
    fields = np.exp(-((np.transpose(distances) / [*centres.values()]) ** 2))
    levels = np.exp(rng.uniform(-1, 1, (4, n_times // 200))).repeat(200, axis=1)
    poles = [[1], [1, -0.95], [1, -1.8, 0.9], [1]]
    noise = levels * rng.normal(size=levels.shape)
    sources = np.array([lfilter([1], a, x) for a, x in zip(poles, noise, strict=True)])
    sources /= sources.std(axis=1, keepdims=True)
    data = fields @ sources + 0.01 * rng.normal(size=(32, n_times))
    return mne.io.RawArray(1e-5 * data, info), sources


@pytest.mark.parametrize("h_freq", [None, 30])
def test_only_the_muscle_is_marked(h_freq):
    raw, sources = tense()
    raw.filter(1, h_freq)
    model = nica.LinearICA(n_components=4, method="nonstationary", random_state=0).fit(raw)
    match = np.abs(np.corrcoef(sources, model.transform(raw).T)[:4, 4:]).argmax(axis=1)
    found, scores = model.find_bads_muscle(raw)
    assert found == model.labels_["muscle"] == [match[0]]
    assert scores[match[0]] > 0.8
    assert model.exclude == []
    epochs = mne.make_fixed_length_epochs(raw, 1)
    assert model.find_bads_muscle(epochs)[0] == found
    assert model.find_bads_muscle(raw, 0.5, 2.0, 20.0)[0] == found


def test_a_blink_whose_spectrum_ends_in_flat_noise_is_no_muscle():
    rest = nica.datasets.simulate_meg_study(rest_duration=40, n_trials=1, random_state=0).rest
    model = nica.LinearICA(15, picks="grad", method="nonstationary", random_state=0).fit(rest)
    assert model.find_bads_muscle(rest)[1][model.find_bads_eog(rest)[0][0]] < 0.1


def test_without_positions_the_spectrum_decides():
    raw, sources = tense()
    x = raw.get_data().T
    model = nica.LinearICA(n_components=4, method="nonstationary", sfreq=200).fit(x)
    match = np.abs(np.corrcoef(sources, model.transform(x).T)[:4, 4:]).argmax(axis=1)
    assert set(model.find_bads_muscle(x)[0]) == {match[0], match[3]}
    with pytest.raises(ValueError, match="too few frequencies"):
        model.find_bads_muscle(x, l_freq=120, h_freq=150)
    with pytest.raises(ValueError, match="sfreq="):
        model.set_params(sfreq=None).fit(x).find_bads_muscle(x)
