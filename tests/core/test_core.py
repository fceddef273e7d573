"""The engine's parts, against brute force, autograd and other libraries."""

from itertools import product

import numpy as np
import pytest
import torch
from hmmlearn.hmm import GaussianHMM
from hypothesis import given
from hypothesis import strategies as st
from pyriemann.geometry.ajd import ajd_pham
from scipy import integrate, signal, stats

import nica_mne as nica
from nica_mne.core import stretches
from nica_mne.core.diagonalise import diagonalise
from nica_mne.core.inference.gaussian_hmm import Chain, Steps
from nica_mne.core.inference.hmm import forward_backward, viterbi
from nica_mne.core.models.autoregressive import Autoregression
from nica_mne.core.models.marginal import Marginal
from nica_mne.core.models.segments import SegmentScales
from nica_mne.core.networks import flow as flow_module
from nica_mne.core.networks.activations import flow_stack, tensor_stack
from nica_mne.core.networks.flow import Flow
from nica_mne.core.surrogates import randomise_phases
from nica_mne.core.training.soap import Soap
from nica_mne.core.whitening import Moments
from tests.helpers import assert_close

sizes = st.lists(st.integers(1, 300), min_size=1, max_size=8).map(np.array)
seeds = st.integers(0, 2**16)


def white(lengths, n_dims=2):
    data = np.random.default_rng(0).normal(size=(sum(lengths), n_dims)).astype(np.float32)
    return stretches.Stretches(
        data, stretches.from_lengths(np.array(lengths)), np.zeros(len(lengths), int)
    )


@given(st.lists(st.booleans(), min_size=1, max_size=60), st.lists(st.integers(0, 60), max_size=5))
def test_stretches_cover_the_mask_and_respect_cuts(keep, cuts):
    bounds = stretches.from_mask(np.array(keep), np.array(cuts))
    assert stretches.indices(bounds).tolist() == np.flatnonzero(keep).tolist()
    assert not any(start < cut < stop for start, stop in bounds for cut in cuts)


@given(sizes, st.integers(4, 80))
def test_segments_never_cross_a_break(lengths, length):
    bounds = stretches.from_lengths(lengths)
    segments, owner = stretches.tile(bounds, length), np.repeat(np.arange(len(lengths)), lengths)
    assert (owner[segments[:, 0]] == owner[segments[:, 1] - 1]).all()
    assert (np.abs(stretches.lengths(segments) - length) <= length / 2).all()
    assert (
        stretches.indices(segments).tolist()
        == np.flatnonzero(2 * lengths[owner] >= length).tolist()
    )


@given(sizes, st.integers(1, 10))
def test_held_out_spans_keep_their_distance(lengths, gap):
    train, test = map(
        stretches.indices, stretches.hold_out_spans(stretches.from_lengths(lengths + 50), gap, 1)
    )
    assert np.abs(train[:, None] - test).min() > gap
    assert 0.15 < len(test) / (lengths + 50).sum() <= 0.2


@given(sizes, st.sets(st.integers(1, 12), min_size=1, max_size=3), seeds)
def test_lag_pairs_never_cross_a_break(lengths, lags, seed):
    lengths, lags = np.append(lengths, 600), np.array(sorted(lags))
    model, owner = Autoregression(white(lengths), lags), np.repeat(np.arange(len(lengths)), lengths)
    train, test = (
        model.draw(np.random.default_rng(seed), 256, held_out) for held_out in (False, True)
    )
    assert not np.intersect1d(train, test).size
    for index in (train, test):
        assert (owner[index] == owner[index[0]]).all()
        assert (index[-model.lagged.shape[1] :] - index[model.lagged] == lags[:, None, None]).all()


@given(sizes, seeds)
def test_moments_in_chunks_equal_numpy(lengths, seed):
    x = 1e6 + np.random.default_rng(seed).normal(size=(3, lengths.sum()))
    moments = Moments(3)
    for start, stop in stretches.from_lengths(lengths):
        moments.add(x[:, start:stop])
    assert_close(moments.covariance, np.cov(x, bias=True), 1e-8)


def test_diagonalisation_agrees_with_phams_algorithm():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5, 5)) @ (rng.normal(size=(12, 5, 80)) * rng.uniform(0.3, 3, (12, 5, 1)))
    covariances = x @ x.mT / 80
    ours = diagonalise(covariances, np.ones(12), np.eye(5), shrinkage=0)
    assert (
        nica.amari_index(ours, np.linalg.inv(ajd_pham(covariances, eps=1e-12, n_iter_max=500)[0]))
        < 1e-3
    )


def bent_flow(n_units=3, n_layers=4, n_restarts=2):
    rng = np.random.default_rng(0)
    flow = Flow.start(np.eye(n_units), n_layers, n_restarts, rng)
    for name, scale in (("layers", 0.2), ("activations", 2.0)):
        flow.weights[name].data += scale * torch.tensor(rng.normal(size=flow.weights[name].shape))
    return flow


@given(st.integers(1, 7), st.integers(2, 5), st.integers(1, 40), seeds)
def test_compiled_stack_equals_autograd(n_units, n_layers, n_samples, seed):
    rng = np.random.default_rng(seed)
    x, *up = (
        torch.tensor(rng.normal(size=s)).float()
        for s in [(n_units, n_samples), *2 * [(2, n_units, n_samples)]]
    )
    weights = (
        torch.tensor(rng.normal(size=(2, n_layers, n_units, n_units + 1)) / 3)
        .float()
        .requires_grad_()
    )
    shapes = torch.tensor(rng.uniform(0.1, 0.4, (2, n_layers - 1, 5, n_units))).float()
    shapes[:, :, 0] += 1
    shapes.requires_grad_()
    results = []
    for stack in (flow_stack, tensor_stack):
        outputs = stack(x, weights, shapes)
        results.append([*outputs, *torch.autograd.grad(outputs, (weights, shapes), up)])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


def test_flow_log_jacobian_is_that_of_finite_differences():
    flow, x = bent_flow(), torch.tensor([[0.3], [-1.2], [0.7]])
    step = 3e-3 * torch.eye(3)
    jacobian = (flow(x + step) - flow(x - step)) / 6e-3
    claimed = flow.with_slopes(x)[1].sum(dim=(1, 2)) + flow.log_determinant()
    torch.testing.assert_close(claimed, jacobian.slogdet()[1], atol=5e-3, rtol=0)


@pytest.mark.parametrize("n_context", [0, 2])
def test_the_local_gradient_is_the_slope_of_the_exact_loss_along_a_step(n_context, monkeypatch):
    monkeypatch.setattr(flow_module, "_WHITENING", 0)
    monkeypatch.setitem(flow_module._PACES, "layers", 1.0)
    rng, index = np.random.default_rng(0), torch.arange(64).view(4, 16)
    arrays = Flow.start_arrays(np.eye(3, 3 + n_context), 4, 1, rng)
    arrays = {name: x + rng.normal(0, 0.2, x.shape) for name, x in arrays.items()}
    arrays["activations"][:, :, :3] *= 8
    x, head = torch.tensor(rng.normal(size=(3 + n_context, 64))).float(), Marginal(3, 1)
    flow, step = Flow(arrays), torch.tensor(rng.normal(0, 1e-3, arrays["layers"].shape)).float()
    flow.refresh(x)
    (gradient,) = torch.autograd.grad(flow.loss(x, head, index, False), flow.weights["layers"])
    ends = [Flow(arrays), Flow(arrays)]
    with torch.no_grad():
        for end, sign in zip(ends, (1, -1), strict=True):
            end.move("layers", sign * step)
        after, before = (end.loss(x, head, index, True).item() for end in ends)
        claimed = (flow.local("layers", gradient) * step).sum().item()
    assert claimed == pytest.approx((after - before) / 2, rel=0.02)


def test_turning_layers_without_kinks_changes_no_output():
    rng = np.random.default_rng(0)
    flow, x = Flow.start(rng.normal(size=(5, 5)), 6, 2, rng), rng.normal(size=(50, 5))
    before, step = flow.demix(x), torch.tensor(rng.normal(0, 0.01, (2, 6, 5, 6))).float()
    first, step[:, -1] = flow.arrays()["layers"][0, 0], 0
    with torch.no_grad():
        flow.move("layers", step)
    assert np.abs(flow.arrays()["layers"][0, 0] - first).max() > 0.02
    np.testing.assert_allclose(flow.demix(x), before, atol=1e-3)


def test_segment_likelihood_is_the_integral_over_scales():
    head = SegmentScales(white([100]), 10).likelihood(np.zeros((100, 1)), 1, None)
    s = np.array([0.3, -1.1, 0.6, 2.0])

    def joint(rate):
        return stats.gennorm.pdf(s, 1.5, scale=rate ** (-1 / 1.5)).prod() * stats.gamma.pdf(
            rate, 1, scale=1 / 0.3
        )

    loss = head(torch.tensor(s).float().view(1, 1, 1, 4), None).item() + np.log(2)
    assert loss == pytest.approx(-np.log(integrate.quad(joint, 0, np.inf)[0]) / 4, abs=1e-4)


def test_soap_solves_an_ill_conditioned_problem_and_isolates_restarts():
    rng = np.random.default_rng(0)
    left, right = (
        torch.tensor(np.linalg.qr(rng.normal(size=(6, 6)))[0] * np.geomspace(1, 0.03, 6)).float()
        for _ in range(2)
    )
    x = torch.ones(2, 6, 6, requires_grad=True)
    optimiser = Soap([x], [])
    for step in range(1000):
        (gradient,) = torch.autograd.grad((left.T @ x @ right).square().sum(), x)
        gradient[1] = torch.nan
        optimiser.prepare(0.05 * (1 - step / 1000), step + 1)
        x.data += optimiser.steps([gradient])[0]
        optimiser.refresh()
    assert (left.T @ x[0] @ right).norm() < 1e-3 * (left.T @ x[1] @ right).norm()
    assert (x[1] == 1).all()


@given(st.lists(st.integers(1, 4), min_size=1, max_size=2), st.integers(2, 3), seeds)
def test_hmm_passes_equal_brute_force(lengths, k, seed):
    rng = np.random.default_rng(seed)
    values, bounds = (
        rng.normal(-500, 3, (sum(lengths), k)),
        stretches.from_lengths(np.array(lengths)),
    )
    initial, transmat = rng.dirichlet(np.ones(k)), rng.dirichlet(np.ones(k), k)
    smoothed, filtered = np.zeros((2, sum(lengths), k))
    transitions, total, best = np.zeros((k, k)), 0, []
    for start, stop in bounds:
        for end in range(start + 1, stop + 1):
            paths = np.array(list(product(range(k), repeat=end - start)))
            weights = initial[paths[:, 0]] * transmat[paths[:, :-1], paths[:, 1:]].prod(axis=1)
            weights *= np.exp(values[np.arange(start, end), paths] + 500).prod(axis=1)
            filtered[end - 1] = weights @ np.eye(k)[paths[:, -1]] / weights.sum()
        visits, shares = np.eye(k)[paths], weights / weights.sum()
        smoothed[start:stop] = np.einsum("p,ptk->tk", shares, visits)
        transitions += np.einsum("p,pti,ptj->ij", shares, visits[:, :-1], visits[:, 1:])
        total += np.log(weights.sum()) - 500 * (stop - start)
        best += paths[weights.argmax()].tolist()
    posterior = forward_backward(values, initial, transmat, bounds)
    assert_close(posterior.states, smoothed, 1e-9)
    assert_close(posterior.transitions, transitions, 1e-9)
    assert posterior.log_predictive.sum() == pytest.approx(total)
    assert_close(
        forward_backward(values, initial, transmat, bounds, causal=True).states, filtered, 1e-9
    )
    assert viterbi(values, np.log(initial), np.log(transmat), bounds).tolist() == best


def test_hmm_equals_hmmlearn_on_long_stretches():
    rng = np.random.default_rng(0)
    transmat = 0.9 * np.eye(4) + 0.1 * rng.dirichlet(np.ones(4), 4)
    chain = Chain(np.full(4, 0.25), rng.normal(size=(4, 3)), rng.uniform(0.3, 2, (4, 3)), transmat)
    oracle = GaussianHMM(4)
    oracle.startprob_, oracle.transmat_ = chain.initial, chain.transmat
    oracle.means_, oracle.covars_, oracle.n_features = chain.means, chain.variances, 3
    x, lengths = rng.normal(size=(50_000, 3)), np.array([30_000, 1, 19_999])
    steps = Steps.of(x, stretches.from_lengths(lengths))
    assert chain.infer(steps).log_predictive.sum() == pytest.approx(oracle.score(x, lengths))
    assert_close(chain.infer(steps).states, oracle.predict_proba(x, lengths), 1e-7)
    np.testing.assert_array_equal(chain.decode(steps), oracle.predict(x, lengths))


def test_phase_randomisation_keeps_spectra_and_removes_bursts():
    rng = np.random.default_rng(0)
    x = signal.lfilter([1], [1, -0.8], rng.normal(size=(8000, 2)), axis=0) @ [[1, 0.7], [0, 1]]
    x[:1000] *= 5
    y = randomise_phases(x, rng)
    assert_close(np.cov(y.T), np.cov(x.T), 0.01)
    assert_close(*(np.abs(np.fft.rfft(z, axis=0))[1:-1] for z in (x, y)), 1e-6)
    assert 0.7 < y[:1000].var() / y[1000:].var() < 1.4


@given(seeds)
def test_metrics_ignore_order_sign_and_scale(seed):
    rng = np.random.default_rng(seed)
    s, mixing = rng.normal(size=(200, 4)), rng.normal(size=(4, 4))
    shuffle = np.diag(rng.uniform(1, 5, 4) * rng.choice([-1, 1], 4))[rng.permutation(4)]
    assert nica.mcc(s @ shuffle + 3, s) == pytest.approx(1)
    assert nica.mcc(np.exp(s @ shuffle), s, method="spearman") == pytest.approx(1)
    assert nica.amari_index(shuffle @ np.linalg.inv(mixing), mixing) < 1e-8


def test_metrics_on_known_values():
    a, b = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
    assert nica.mcc(np.c_[a, a], np.c_[a, b]) == pytest.approx(0.5)
    assert nica.mcc(np.c_[a + b, a - b], np.c_[a, b]) == pytest.approx(0.5**0.5)
    assert nica.amari_index(np.ones((3, 3)), np.eye(3)) == 1
