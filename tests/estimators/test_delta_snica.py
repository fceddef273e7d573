"""Switching dynamics under noise: inference against dense algebra, and recovery."""

import itertools

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

import nica_mne as nica
from nica_mne.core.inference import hmm, kalman
from nica_mne.core.metrics import matched_correlations
from nica_mne.core.stretches import from_lengths, indices
from nica_mne.datasets import mixings, simulate_snica
from tests.helpers import assert_close


def dense_prior(bounds, laws, variances, states):
    """Give the precision, shift and constant of the expected log-prior, term by term."""
    n, p = len(states), laws.shape[1] - 1
    precision, shift, constant = np.zeros((n, n)), np.zeros(n), 0.0
    for start, stop in bounds:
        for t in range(start, stop):
            if t < start + p:
                precision[t, t] += 1
                continue
            for law, variance, weight in zip(laws, variances, states[t], strict=True):
                row = np.zeros(n)
                row[t - np.arange(p + 1)] = np.r_[1, -law[:-1]]
                precision += weight * np.outer(row, row) / variance
                shift += weight * row * law[-1] / variance
                constant -= weight * (law[-1] ** 2 / variance + np.log(variance)) / 2
    return precision, shift, constant


def draw(rng, n, order, n_states):
    potentials = rng.normal(size=n), rng.uniform(0.1, 5, n)
    return potentials, (rng.normal(size=(n_states, order + 1)), rng.uniform(0.05, 2, n_states))


def beside_others(*arrays):
    """Make these the second of three signals, which must not disturb it."""
    return [np.stack([x[::-1], x, np.ones_like(x)], axis=-1) for x in arrays]


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(1, 4), st.integers(0, 99))
def test_many_chains_are_each_one_alone(sizes, k, seed):
    rng, bounds = np.random.default_rng(seed), from_lengths(np.array(sizes))
    fits, transmats = rng.normal(-300, 4, (sum(sizes), k, 5)), rng.dirichlet(np.ones(k), (5, k))
    together = hmm.many_chains(fits, transmats.transpose(1, 2, 0).copy(), bounds)
    for i, transmat in enumerate(transmats):
        alone = hmm.forward_backward(fits[..., i].copy(), np.full(k, 1 / k), transmat, bounds)
        for ours, theirs in zip(together, alone, strict=False):
            assert_close(ours[..., i], theirs, 1e-9)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=3), st.integers(0, 99))
def test_moments_in_states_give_the_expected_squared_errors(sizes, seed):
    rng, bounds, n = np.random.default_rng(seed), from_lengths(np.array(sizes)), sum(sizes)
    (targets, precisions), (laws, variances) = draw(rng, n, 2, 2)
    arrays = beside_others(targets, precisions, laws, variances, np.full((2, 2), 0.5))
    q = kalman.infer(*arrays, bounds=bounds, n_rounds=1)
    moments = kalman.state_moments(q.means, q.covariances, q.states, bounds)[..., 1]
    moments, weights = moments + np.triu(moments, 1).mT, np.column_stack([np.ones(2), -laws])
    q, later = q.of(1), np.ones(n, bool)
    later[indices(np.minimum(bounds, bounds[:, :1] + 2))] = False
    second = np.outer(q.means, q.means)
    for lag in range(min(3, n)):
        band = np.diag(q.covariances[lag:, lag], lag)
        second += band + band.T * (lag > 0)
    expected = 0.0
    for t, j in itertools.product(np.flatnonzero(later), range(2)):
        own, near = weights[j, :3], t - np.arange(3)
        square = own @ second[np.ix_(near, near)] @ own + 2 * weights[j, 3] * own @ q.means[near]
        expected += q.states[t, j] * (square + weights[j, 3] ** 2)
    assert np.einsum("ja,jab,jb->", weights, moments, weights) == pytest.approx(expected)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=3), st.integers(1, 3), st.integers(0, 99))
def test_the_kalman_pass_is_a_dense_gaussian_solve(sizes, order, seed):
    rng, bounds, n = np.random.default_rng(seed), from_lengths(np.array(sizes)), sum(sizes)
    (targets, precisions), dynamics = draw(rng, n, order, 3)
    states = rng.dirichlet(np.ones(3), n)
    weights = np.column_stack([np.ones(3), -dynamics[0]])
    arrays = beside_others(targets, precisions, weights, dynamics[1], states)
    means, bands, pivots = (x[..., 1] for x in kalman.smooth(*arrays[:2], bounds, *arrays[2:]))
    precision, shift, _ = dense_prior(bounds, *dynamics, states)
    covariance = np.linalg.inv(precision + np.diag(precisions))
    assert_close(means, covariance @ (shift + targets * precisions), 1e-7)
    for lag in range(order + 1):
        assert_close(bands[lag:, lag], np.diag(covariance, lag), 1e-7)
    assert_close(np.log(pivots).sum(), -np.linalg.slogdet(covariance)[1], 1e-7)


@pytest.mark.parametrize("n_states", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_is_below_the_evidence_and_exact_for_one_state(n_states, seed):
    rng, bounds, n = np.random.default_rng(seed), np.array([[0, 7]]), 7
    (targets, precisions), dynamics = draw(rng, n, 2, n_states)
    transmat, terms = rng.dirichlet(np.ones(n_states), n_states), []
    for path in map(np.array, itertools.product(range(n_states), repeat=n)):
        precision, shift, _ = dense_prior(bounds, *dynamics, np.eye(n_states)[path])
        covariance = np.linalg.inv(precision)
        seen = stats.multivariate_normal(covariance @ shift, covariance + np.diag(1 / precisions))
        terms.append(seen.logpdf(targets) + np.log(transmat[path[:-1], path[1:]]).sum())
    arrays = beside_others(targets, precisions, *dynamics, transmat)
    q = kalman.infer(*arrays, bounds=bounds, n_rounds=10).of(1)
    fit = (
        stats.norm.logpdf(targets, q.means, precisions**-0.5) - precisions * q.covariances[:, 0] / 2
    )
    gap = logsumexp(terms) - np.log(n_states) - (fit - q.divergence).sum()
    assert -1e-8 < gap < (1e-8 if n_states == 1 else 3)


@pytest.fixture(scope="module")
def fitted():
    sim, clean = (
        simulate_snica(2, 20_000, mixing=mixings.noisy_tanh(8, noise), random_state=4)
        for noise in (0.15, 0)
    )
    model = nica.DeltaSNICA(**sim.params, sfreq=100, max_steps=800, random_state=0)
    return model.fit(sim.X), sim, clean.X


def test_sources_states_and_noise_are_recovered(fitted):
    model, sim, clean = fitted
    match, correlations = matched_correlations(model.transform(sim.X), sim.sources)
    linear = nica.LinearICA(n_components=2, random_state=0).fit_transform(sim.X)
    assert correlations.mean() > max(0.95, nica.mcc(linear, sim.sources) + 0.02)
    agreement = (model.predict(sim.X) == sim.labels[:, match]).mean(axis=0)
    assert np.maximum(agreement, 1 - agreement).min() > 0.9
    assert_close(model.transmat_[:, [0, 1], [0, 1]], 0.99, 0.015)
    assert_close(model.noise_variance_ / (sim.X - clean).var(axis=0), 1, 0.2)
    assert (model.denoise(sim.X) - clean).var() < 0.25 * (sim.X - clean).var()


def test_uncertainty_is_the_size_of_the_error(fitted):
    model, sim, clean = fitted
    noise = np.random.default_rng(0).normal(size=clean.shape) * (sim.X - clean).std(axis=0)
    scatter = (model.transform(sim.X) - model.transform(clean + noise)).std(axis=0) / np.sqrt(2)
    assert_close(np.log(scatter / model.uncertainty(sim.X).mean(axis=0)), 0, np.log(2))


def test_epochs_and_raw_take_the_shapes_of_transform(fitted):
    model, sim, _ = fitted
    epochs = sim.X[:600].reshape(3, 200, 8).transpose(0, 2, 1)
    probabilities = model.predict_proba(epochs)
    assert probabilities.shape == (3, 2, 200, 2)
    assert_close(probabilities[1].transpose(1, 0, 2), model.predict_proba(sim.X[200:400]))
    assert_close(probabilities.argmax(axis=-1), model.predict(epochs))
    raw = mne.io.RawArray(sim.X.T.copy(), mne.create_info(8, 100.0, "eeg"))
    assert_close(model.denoise(raw).get_data().T, model.denoise(sim.X))
    assert_close(raw.get_data().T, sim.X, 0)


def test_smoothing_does_not_pass_white_noise_for_dynamics(fitted):
    model, sim, _ = fitted
    shuffled = np.random.default_rng(0).permutation(sim.X)[:6000]
    assert model.score(sim.X) > model.score(shuffled) + 1
    with pytest.warns(nica.NothingFoundWarning):
        nica.DeltaSNICA(n_components=2, n_layers=1, random_state=0).fit(shuffled)


def test_a_gain_that_all_channels_share_identifies_nothing():
    gain = np.exp(0.7 * np.sin(np.arange(8000) / 300))[:, None]
    noise = gain * np.random.default_rng(0).normal(size=(8000, 4))
    assert not nica.DeltaSNICA(n_layers=1, max_steps=100, random_state=0).fit(noise).identified_
