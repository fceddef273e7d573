"""The simulated states are what their descriptions say."""

import numpy as np
from scipy.signal import welch

from nica_mne.datasets import simulate_frequency_states, simulate_state_study


def test_frequency_states_differ_in_spectrum_and_not_in_variance():
    drawn = simulate_frequency_states(random_state=0)
    own = [drawn.sources[drawn.labels == state] for state in range(4)]
    np.testing.assert_allclose([x.var(axis=0) for x in own], 1, atol=0.25)
    assert np.ptp([(x[1:] * x[:-1]).mean(axis=0) for x in own], axis=0).mean() > 0.4


def test_a_study_has_its_rhythms_maps_and_effect():
    study = simulate_state_study(4, random_state=0)
    shares = np.array([(states == 0).mean() for states in study.states])
    patient = np.array(study.groups) == "patient"
    assert shares[patient].mean() > shares[~patient].mean() + 0.04
    data, states = study.raws[0].get_data(), study.states[0]
    for state, (frequency, truth) in enumerate(zip(study.frequencies, study.maps, strict=True)):
        own = data[:, states == state]
        assert np.corrcoef(own.var(axis=1), truth)[0, 1] > 0.8
        freqs, power = welch(own, 100, nperseg=100)
        excess = power[truth > 0].mean(axis=0) - power[truth == 0].mean(axis=0)
        assert abs(freqs[excess.argmax()] - frequency) <= 1
