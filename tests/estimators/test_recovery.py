"""With default settings, the estimators find known sources, and admit it when there are none."""

import warnings

import mne
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import confusion_matrix

import nica_mne as nica
from nica_mne.datasets import make_problem, mixings, simulate_hmm, simulate_pcl, simulate_tcl
from nica_mne.estimators.linear_ica import METHODS
from tests.helpers import sources

LINEAR = mixings.leaky_layers(1)
SIMULATORS = {
    nica.TCL: lambda mixing: simulate_tcl(4, 30, 600, std=(0.3, 3), mixing=mixing, random_state=11),
    nica.PCL: lambda mixing: simulate_pcl(4, 20_000, mixing=mixing, random_state=11),
    nica.HMMNICA: lambda mixing: simulate_hmm(4, 7, 30_000, mixing=mixing, random_state=11),
}


def state_accuracy(true, found):
    counts = confusion_matrix(true, found)
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(true)


def test_tcl_solves_its_benchmark_without_warnings():
    sim = make_problem("tcl-5-L4", random_state=21)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = nica.TCL(**sim.params, random_state=0).fit(sim.X)
    assert nica.mcc(model.transform(sim.X), sim.sources) > 0.99
    assert (model.objective_, model.identified_) == ("likelihood", True)
    assert model.score(sim.X) == pytest.approx(model.score_, abs=0.02)
    assert "kept  likelihood, 24 layers" in model.summary()


@pytest.mark.parametrize("estimator", SIMULATORS)
def test_linear_mixtures_keep_the_linear_model(estimator):
    sim = SIMULATORS[estimator](LINEAR)
    model = estimator(**sim.params, random_state=0).fit(sim.X)
    assert model.n_layers_ == 1
    assert nica.mcc(model.transform(sim.X), sim.sources) > 0.99


@pytest.mark.parametrize("estimator", SIMULATORS)
def test_a_curved_sheet_in_more_channels_is_flattened(estimator):
    sim = SIMULATORS[estimator](mixings.through_sensors(mixings.couplings(2), 10, saturate=True))
    model = estimator(**sim.params, max_steps=3000, random_state=0).fit(sim.X)
    assert model.n_layers_ > 1
    assert nica.mcc(model.transform(sim.X), sim.sources) > 0.97


@pytest.mark.parametrize("estimator", [nica.TCL, nica.PCL])
def test_the_contrastive_form_beats_the_linear_one(estimator):
    sim = SIMULATORS[estimator](mixings.leaky_rotations(2))
    linear = estimator(**sim.params, n_layers=1, random_state=0).fit_transform(sim.X)
    model = estimator(**sim.params, refine=False, max_steps=1600, random_state=0).fit(sim.X)
    assert model.objective_ == "contrastive"
    found, baseline = (
        nica.mcc(np.abs(x), np.abs(sim.sources)) for x in (model.transform(sim.X), linear)
    )
    assert found > baseline + 0.1


@pytest.mark.parametrize("estimator", [nica.TCL, nica.PCL, nica.HMMNICA])
def test_weak_sources_are_found_beneath_strong_noise(estimator):
    rng, true = np.random.default_rng(0), sources(3, 20_000)
    x = np.column_stack([true, 20 * rng.normal(size=(20_000, 13))]) @ rng.normal(size=(16, 16))
    assert (
        nica.mcc(estimator(n_components=3, n_layers=1, random_state=0).fit_transform(x), true)
        > 0.98
    )


@pytest.mark.parametrize("method", METHODS)
def test_linear_ica_recovers_the_mixing(method):
    mixing = np.random.default_rng(0).normal(size=(7, 4))
    x = sources(4, 20_000) @ mixing.T
    model = nica.LinearICA(method=method, random_state=0).fit(x)
    np.testing.assert_allclose(np.corrcoef(model.transform(x).T), np.eye(4), atol=0.05)
    assert (nica.amari_index(model.filters_, mixing) < 0.03) is (method != "pca")


@pytest.mark.parametrize(
    ("estimator", "band"),
    [
        (nica.TCL, None),
        (nica.TCL, (8, 12)),
        (nica.HMMNICA, None),
        (nica.HMMNICA, (8, 12)),
        (nica.PCL, None),
    ],
)
def test_stationary_noise_identifies_nothing(estimator, band):
    noise = np.random.default_rng(3).normal(size=(6, 12_000))
    raw = mne.io.RawArray(noise, mne.create_info(6, 100.0, "eeg"))
    with pytest.warns(nica.NothingFoundWarning, match="found nothing"):
        model = estimator(random_state=0).fit(raw.filter(*band) if band else raw)
    assert (model.identified_, model.n_layers_) == (False, 1)


def test_pcl_separates_gaussian_sources_by_autocorrelation_and_says_so():
    sim = simulate_pcl(
        3,
        20_000,
        coefficient=np.array([0.2, 0.6, 0.9]),
        distribution="gaussian",
        mixing=LINEAR,
        random_state=0,
    )
    model = nica.PCL(n_layers=1).fit(sim.X)
    assert nica.mcc(model.transform(sim.X), sim.sources) > 0.99
    assert model.gaussian_.all()
    assert "separated by their autocorrelations" in model.summary()
    assert not nica.PCL(n_layers=1).fit(SIMULATORS[nica.PCL](LINEAR).X).gaussian_.any()


def test_pcl_separates_rhythms_of_one_frequency_by_their_power():
    rng = np.random.default_rng(0)
    slow, fast = (
        mne.filter.filter_data(rng.normal(size=(4, 30_000)), 100, *b)
        for b in ((None, 0.5), (8, 12))
    )
    true = (fast * np.exp(0.7 * slow / slow.std())).T
    found = nica.PCL(sfreq=100, n_layers=1).fit_transform(true @ rng.normal(size=(4, 4)))
    assert nica.mcc(found, true) > 0.99


@pytest.mark.parametrize("kind", ["power", "means"])
def test_hmm_finds_the_states_and_their_number(kind):
    sim = simulate_hmm(4, 6, 40_000, kind=kind, mixing=LINEAR, random_state=5)
    model = nica.HMMNICA(sfreq=200, n_layers=1, random_state=0).fit(sim.X)
    assert model.n_states_ == 6
    assert state_accuracy(sim.labels, model.predict(sim.X)) > 0.97
    np.testing.assert_allclose(model.lifetimes_, 0.5, rtol=0.35)
    np.testing.assert_allclose(
        model.occupancy_, np.sort(np.bincount(sim.labels))[::-1] / 40_000, atol=0.01
    )
    assert ((model.transmat_ > 0.004).sum(axis=1) == 2).all()
