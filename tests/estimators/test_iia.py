"""Innovations: their recovery, their time base, and the way back to the signal."""

import numpy as np
import pytest

import nica_mne as nica
from nica_mne.datasets import simulate_iia
from tests.helpers import assert_close

BENT = simulate_iia(3, 40, 256, random_state=0)


def test_a_linear_autoregression_keeps_the_linear_form():
    sim = simulate_iia(4, 40, 256, slope=1.0, random_state=0)
    model = nica.IIA(**sim.params, refine=True, random_state=0).fit(sim.X)
    assert model.n_layers_ == 1
    assert nica.mcc(model.transform(sim.X), sim.sources) > 0.99
    assert nica.mcc(nica.TCL(n_layers=1).fit_transform(sim.X), sim.sources) < 0.7


@pytest.mark.parametrize(("refine", "least"), [(True, 0.98), (False, 0.9)])
def test_nonlinear_innovations_are_recovered(refine, least):
    model = nica.IIA(**BENT.params, refine=refine, n_layers=5, max_steps=800, random_state=0)
    found = model.fit_transform(BENT.X)
    assert nica.mcc(np.abs(found), np.abs(BENT.sources)) > least


@pytest.mark.parametrize("n_layers", [1, 4])
def test_an_innovation_depends_on_its_own_lags_alone(n_layers):
    model = nica.IIA(lags=[1, 3], n_layers=n_layers, max_steps=20, random_state=0).fit(BENT.X)
    x = BENT.X[:50].copy()
    before = model.transform(x)
    x[20] += 1
    assert np.flatnonzero((model.transform(x) != before).any(axis=1)).tolist() == [20, 21, 23]
    assert_close(before[:3], 0)
    assert_close(model.transform(x[:2]), 0)


@pytest.mark.parametrize("n_layers", [1, 4])
def test_the_recursion_gives_the_signal_back(n_layers):
    model = nica.IIA(lags=[1, 2], n_layers=n_layers, refine=True, max_steps=200, random_state=0)
    model.fit(BENT.X)
    inputs = (BENT.X - BENT.X.mean(axis=0)) @ model.unmixing_.people[0].filters.T
    # It starts from rest, which a stable autoregression soon forgets.
    assert_close(model.unmixing_.mix(model.transform(BENT.X))[200:], inputs[200:], 0.01)
