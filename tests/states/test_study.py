"""From simulated recordings of two groups to the state in which they differ."""

import numpy as np

import nica_mne as nica


def test_the_state_that_differs_is_found_with_its_rhythm_and_network():
    study = nica.datasets.simulate_state_study(12, 12, 3, duration=40, effect=3, random_state=1)
    model = nica.HMMNICA(n_states=3, embedding=nica.Delays(), picks="misc", random_state=0)
    model.fit(study.raws, subjects=study.subjects)
    states = nica.describe_states(model, study.raws, subjects=study.subjects)
    tests = states.test(study.groups)
    # The other states lose the time that this one gains.
    (found,) = tests.query("p_corrected < 0.05 and `mean patient` > `mean control`")["state"]
    assert not states.summary["flags"].any()

    rhythm, network = study.frequencies[0], study.maps[0] > 0
    assert abs(states.summary["peak_frequency"][found] - rhythm) <= 1
    assert abs(states.freqs[states.spectra[found, network].mean(axis=0).argmax()] - rhythm) <= 1
    power = states.power(rhythm - 1, rhythm + 1, relative=True).loc[found]
    assert np.array_equal(power > 0.5, network)
    coherent = states.coherence(rhythm - 1, rhythm + 1)[found] > 0.3
    assert np.array_equal(coherent, np.outer(network, network) | np.eye(12, dtype=bool))
