"""Features, their weights and the solver, against other libraries."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyriemann.geometry.tangentspace import tangent_space
from scipy import stats
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nica_mne as nica
from benchmarks.svm import liblinear
from nica_mne.decoding import svm
from nica_mne.decoding.features import KINDS, Features, shrunk, tangent_vectors
from nica_mne.decoding.relevance import measure_relevance
from tests.decoding.trials import INFO, PCA, trials


@given(st.integers(0, 99), st.integers(2, 4), st.sampled_from([2, 15, 80]), st.integers(-2, 2))
def test_the_solver_equals_liblinear(seed, n_classes, width, exponent):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(n_classes), rng.binomial(n_classes - 1, 0.4, 40 - n_classes)]
    x = (rng.normal(size=(40, width)) + rng.normal(size=(n_classes, width))[labels]) / width**0.5
    problem = x.astype(np.float32), labels, n_classes, 10.0**exponent
    expected = liblinear(*problem, dual=False, tol=1e-10, max_iter=10**5)
    np.testing.assert_allclose(svm.classify(*problem), expected, atol=0.01 * abs(expected).max())


@pytest.mark.parametrize("C", [0.001, 10])
def test_regression_equals_a_scikit_learn_pipeline(C):
    epochs = trials("evoked")
    y = 1e-6 * (5 + epochs.get_data()[:, 0, 40:60].mean(axis=1))
    result = nica.decode(PCA, epochs, y, features="waveform", weighting=False, C=C)
    x = Features("waveform", None, 100.0)(PCA.transform(epochs))["waveform"].astype(float)
    ridge = make_pipeline(StandardScaler(), Ridge(0.5 / C))
    expected = cross_val_predict(ridge, x, y, cv=PredefinedSplit(result.folds))
    np.testing.assert_allclose(result.predictions, expected, atol=0.01 * y.std())


@pytest.mark.parametrize("n_classes", [0, 2, 7])
def test_evidence_follows_the_p_values_of_an_f_test(n_classes):
    rng, train = np.random.default_rng(0), np.arange(10, 100)
    y = rng.integers(n_classes, size=100) if n_classes else rng.normal(size=100)
    x = 100 + rng.normal(size=(100, 300)) + np.outer(y / y.std(), np.linspace(0, 1, 300))
    evidence = measure_relevance(x.astype(np.float32), train, y[None], n_classes).evidence[0]
    p = (f_classif if n_classes else f_regression)(x[train], y[train])[1]
    assert stats.spearmanr(evidence[p < 0.3], p[p < 0.3]).statistic < -0.9999
    assert (evidence < -np.log(p)).all()
    assert (evidence > -0.9 * np.log(p) - 4).all()


def test_the_tangent_space_is_pyriemanns():
    x = np.random.default_rng(0).normal(size=(5, 4, 30))
    matrices, (rows, columns) = x @ x.mT, np.triu_indices(4)
    ours = tangent_vectors(matrices) * np.where(rows == columns, 1, 2**0.5)
    np.testing.assert_allclose(ours, tangent_space(shrunk(matrices), np.eye(4)))


@given(st.integers(1, 9), st.integers(1, 300), st.sampled_from([None, 0.5, 80.0, 1000.0]))
def test_every_feature_is_described(n_signals, n_times, sfreq):
    x = np.random.default_rng(0).normal(size=(3, n_signals, n_times))
    x[0] = 0
    for kinds in ("auto", KINDS):
        features = Features(kinds, None, sfreq)
        flat = {k: tangent_vectors(v) if v.ndim == 3 else v for k, v in features(x).items()}
        described = features.describe(n_signals, n_times)["kind"].value_counts().to_dict()
        assert {kind: own.shape[1] for kind, own in flat.items()} == described
        assert all(np.isfinite(own).all() for own in flat.values())


@pytest.mark.parametrize("kind", ["spectrum", "covariance"])
def test_defaults_see_what_broad_bands_cannot(kind):
    rng = np.random.default_rng(0)
    labels, x = rng.permutation(60) % 2, rng.normal(size=(60, 4, 300))
    if kind == "spectrum":
        cycles = (17 + 2 * labels[:, None]) * np.arange(300) / 100 + rng.uniform(size=(60, 1))
        x[:, 0] += 0.7 * np.sin(2 * np.pi * cycles)
    else:
        x[:, 1] = 0.95 * x[:, 1] + 0.3 * (2 * labels[:, None] - 1) * x[:, 0]
    rest = rng.normal(size=(20000, 4)) * [1.6, 1.4, 1.2, 1]
    model = nica.LinearICA(method="pca").fit(mne.io.RawArray(rest.T, INFO))
    epochs = mne.EpochsArray(x, INFO)
    result = nica.decode(model, epochs, labels)
    assert result.score > 0.95
    assert {name for name, _ in result.chosen} == {kind}
    assert nica.decode(model, epochs, labels, features="power").score < 0.75


def test_weighting_finds_a_few_features_among_many_even_beside_an_easy_class():
    rng = np.random.default_rng(0)
    labels, x = rng.permutation(120) % 3, rng.normal(size=(120, 30, 64))
    rest = 1.1 ** -np.arange(30)[:, None] * rng.normal(size=(30, 30000))
    model = nica.LinearICA(method="pca").fit(mne.io.RawArray(rest, mne.create_info(30, 128, "eeg")))
    x[labels == 0, :5] *= 5
    x[labels == 1, 9, 19:32] += 1.0
    assert nica.decode(model, x, labels).score > 0.9
    assert nica.decode(model, x, labels, weighting=False).score < 0.85


def test_each_baseline_sees_what_it_is_made_for():
    rng = np.random.default_rng(0)
    labels, x = rng.permutation(60) % 2, rng.normal(size=(60, 4, 200))
    # Slow waves of any size hide the rhythm from a covariance that has no filter bank.
    times, phases = np.arange(200) / 100, rng.uniform(0, 7, (2, 60, 4, 1))
    x += rng.uniform(2, 20, (60, 4, 1)) * np.sin(4 * np.pi * times + phases[0])
    x[:, 0] += labels[:, None] * np.sin(40 * np.pi * times + phases[1, :, 0])
    names = ["tangent space", "CSP", "xDAWN"]
    induced = nica.compare(PCA, mne.EpochsArray(x, INFO), labels, baselines=names)
    assert min(induced["tangent space"].score, induced["CSP"].score) > 0.9 > induced["xDAWN"].score
    # A noise that all channels share hides the response from each of them.
    epochs = trials("evoked")
    x = epochs.get_data() + 20 * rng.normal(size=(60, 1, 100))
    evoked = nica.compare(PCA, mne.EpochsArray(x, INFO), epochs.events[:, 2], baselines="xDAWN")
    assert evoked["xDAWN"].score > 0.9
