"""Capacity, clustering and the Darmois construction, with the measures that they use."""

from functools import cache

import mne
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr
from sklearn.metrics import confusion_matrix

import nica_mne as nica
from nica_mne.core.structure.dependence import pairwise_dependence
from nica_mne.core.structure.mixture import _first_guess, fit_mixture
from nica_mne.datasets import mixings, simulate_clusters, simulate_tcl
from tests.helpers import assert_close, make_epochs, make_raw

BENT = simulate_tcl(3, 20, 400, std=(0.2, 2), mixing=mixings.leaky_rotations(2), random_state=0)


def accuracy(found, true):
    counts = confusion_matrix(true, found)
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(true)


# Capacity


def test_the_chosen_depth_recovers_about_as_well_as_the_best():
    model = nica.TCL(**BENT.params, refine=True, max_steps=400, random_state=0)
    found = nica.select_capacity(model, BENT.X, n_layers=[6, 1, 2])
    recovery = np.array([nica.mcc(m.transform(BENT.X), BENT.sources) for m in found.models])
    assert found.table["n_layers"].tolist() == [m.n_layers_ for m in found.models] == [1, 2, 6]
    assert recovery[0] + 0.05 < recovery.max() < recovery[found.best] + 0.02
    assert not hasattr(model, "n_components_")


def test_widths_give_ordinary_models(tmp_path):
    model = nica.TCL(**BENT.params, refine=False, n_layers=3, max_steps=300, random_state=0)
    found = nica.select_capacity(model, BENT.X, widths=[1, 24])
    assert [m.unmixing_.network.arrays()["up"].shape[1:3] for m in found.models] == [
        (2, 1),
        (2, 24),
    ]
    assert found.table["width"][found.best] == found.model.width == 24
    found.model.save(tmp_path / "m")
    read = nica.read_nica(tmp_path / "m")
    assert type(read) is type(found.model) is nica.TCL
    assert_close(read.transform(BENT.X), found.model.transform(BENT.X))


@pytest.mark.parametrize(
    "params", [{"widths": [8]}, {"n_layers": []}, {"n_layers": [2.5]}, {"n_layers": [999]}], ids=str
)
def test_wrong_sizes_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        nica.select_capacity(nica.TCL(), BENT.X, **params)


@pytest.mark.parametrize(
    "params", [{"width": 0}, {"width": 1025}, {"width": 2.5}, {"width": 8, "refine": True}], ids=str
)
@pytest.mark.parametrize("estimator", [nica.TCL, nica.PCL, nica.GCL, nica.IIA])
def test_a_wrong_width_is_named(estimator, params):
    with pytest.raises(ValueError, match="width"):
        estimator(**params).fit(BENT.X)


def test_mutual_information_of_gaussians_and_folds():
    true, noise = np.random.default_rng(0).normal(size=(2, 3000, 2))
    found = np.exp(0.9 * true + np.sqrt(1 - 0.81) * noise)[:, ::-1]
    assert nica.mutual_information_score(found, true) == pytest.approx(-np.log(0.19) / 2, abs=0.05)
    assert nica.mutual_information_score(noise, true) < 0.03
    assert nica.mutual_information_score(true**2, true) > 4


def test_cross_derivatives_by_hand():
    s = np.random.default_rng(0).normal(size=(1000, 2))
    s = (s - s.mean(axis=0)) / s.std(axis=0)
    assert nica.cross_derivative(lambda s: np.tanh(s[:, ::-1]), s) == pytest.approx(0, abs=1e-9)
    turned = nica.cross_derivative(lambda s: 5 * s @ [[1, 1], [-1, 1]], s)
    assert turned == pytest.approx(0.5, abs=0.02)
    product = s.prod(axis=1)
    expected = np.sqrt(1 / product.var() + np.mean(product**2) / product.var() ** 2)
    found = nica.cross_derivative(lambda s: s.prod(axis=1, keepdims=True), s)
    assert found == pytest.approx(expected)


# Clustering


@cache
def clustered():
    sim = simulate_clusters(3, n_sources=3, mixing=mixings.leaky_rotations(2), random_state=0)
    model = nica.TCL(**sim.params, refine=True, n_layers=8, max_steps=800, random_state=0)
    return sim, nica.cluster(model.fit(sim.X), sim.new.X, 3, reference=sim.X, random_state=0)


def test_unseen_clusters_come_near_the_bayes_accuracy():
    sim, found = clustered()
    assert accuracy(found.labels, sim.new.labels) > sim.bayes_accuracy - 0.04
    linear = nica.TCL(**sim.params, n_layers=1).fit(sim.X)
    other = nica.cluster(linear, sim.new.X, 3, reference=sim.X, random_state=0)
    assert accuracy(other.labels, sim.new.labels) < sim.bayes_accuracy - 0.06


def test_the_contrast_finds_clusters_that_gaussians_would_not():
    rng = np.random.default_rng(0)
    labels, segments = rng.integers(2, size=4000), np.repeat(np.arange(8), 1000)
    scales = np.array([[0.4, 1.5, 1.5], [1.5, 0.4, 1.5]])
    new = scales[labels] * rng.laplace(size=(4000, 3))
    noise = rng.uniform(0.3, 2, (8, 3))[segments] * rng.laplace(size=(8000, 3))
    true = 1 / (1 + np.exp(np.abs(new) @ (1 / scales[0] - 1 / scales[1])))
    both = (fit_mixture(new, 2, noise, segments, rng).probabilities(new), _first_guess(new, 2, rng))
    contrast, gaussians = (np.abs(p.T - true).mean(axis=1).min() for p in both)
    assert contrast < 0.6 * gaussians


def test_clusters_keep_the_layout_of_raw_and_epochs():
    raw, other = make_raw(), make_raw(seed=1)
    model, epochs = nica.TCL(n_components=3, n_layers=1).fit(raw), make_epochs(other)
    found = nica.cluster(model, epochs, 2, reference=raw, random_state=0)
    assert found.labels.shape == (30, 100)
    np.testing.assert_array_equal(found.predict([other, raw])[0], found.labels.ravel())
    assert_close(found.predict_proba(epochs).sum(axis=1), 1)
    for n_clusters, x in ((1, other), (101, other), (9, epochs[0])):
        with pytest.raises(ValueError, match="n_clusters"):
            nica.cluster(model, x, n_clusters, reference=raw)


# The Darmois construction


def test_darmois_outputs_are_independent_and_are_not_the_sources():
    sources = np.random.default_rng(0).laplace(size=(8000, 2))
    x = np.tanh(sources @ [[1, 1], [-1, 1]] / 3)
    outputs = nica.darmois(x, random_state=0)
    assert pairwise_dependence(outputs)[0, 1] < 1.25 * pairwise_dependence(sources)[0, 1]
    assert pairwise_dependence(x)[0, 1] > 2 * pairwise_dependence(sources)[0, 1]
    assert_close(np.quantile(outputs, [0.1, 0.5, 0.9], axis=0).T, [[0.1, 0.5, 0.9]] * 2, 0.02)
    assert nica.mcc(outputs, sources, method="spearman") < 0.75


def test_darmois_of_gaussians_is_the_cholesky_factor():
    white = np.random.default_rng(0).normal(size=(3000, 3))
    data = np.tril(np.ones((3, 3))) @ white.T
    raw = mne.io.RawArray(1e-6 * data, mne.create_info(3, 100.0, "eeg"))
    outputs = nica.darmois(make_epochs(raw), random_state=0)
    assert np.abs(np.hstack(outputs).T - ndtr(white)).mean() < 0.03
    with pytest.raises(ValueError, match="3 of rank 2"):
        nica.darmois(raw.set_eeg_reference())
