"""The direction of a pair, and the independence test behind it."""

import mne
import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import rankdata

import nica_mne as nica
from nica_mne.core.stretches import tile
from nica_mne.core.structure.dependence import entropy, hsic_test
from nica_mne.datasets import simulate_causal_pair

QUICK = {"n_layers": 6, "max_steps": 600, "random_state": 0}


@pytest.mark.parametrize(("seed", "method"), [(0, "tests"), (2, "likelihood")])
def test_the_cause_is_found_in_either_column(seed, method):
    sim = simulate_causal_pair(2, autocorrelation=0.5, random_state=seed)
    flipped = sim.X[:, ::-1] if sim.cause != seed // 2 else sim.X
    result = nica.causal_direction(flipped, **sim.params, method=method, **QUICK)
    assert result.cause == seed // 2
    assert (result.log_likelihood_ratios.mean() > 0) == (result.cause == 0)
    assert result.p_values[1 - result.cause].max() < 0.002


def test_channels_are_picked_and_bad_spans_left_out():
    sim = simulate_causal_pair(1, random_state=1)
    data = 1e-6 * np.vstack([np.arange(len(sim.X)), sim.X.T])
    data[1:, 1030:1500] = np.nan
    raw = mne.io.RawArray(data, mne.create_info(["other", "a", "b"], 256.0, "seeg"))
    raw.annotations.append(4, 2, "BAD")
    result = nica.causal_direction(raw, segment_length=2, picks=["a", "b"], n_layers=1)
    assert str(result) == ("a -> b", "b -> a")[sim.cause]
    with pytest.raises(ValueError, match="two good channels, got 3"):
        nica.causal_direction(raw)


@pytest.mark.parametrize("method", ["tests", "likelihood"])
def test_unrelated_and_stationary_pairs_are_undecided(method):
    unrelated = simulate_causal_pair(random_state=0).sources
    stationary = np.random.default_rng(0).normal(size=(10_240, 2)) @ [[1, 1], [0, 1]]
    for x in (unrelated, stationary):
        result = nica.causal_direction(x, segment_length=512, method=method, n_layers=1)
        assert (result.cause, str(result)) == (None, "undecided")


def test_the_tests_do_not_decide_under_field_spread():
    x = simulate_causal_pair(random_state=0).sources @ [[1, 0.6], [0.5, 1]]
    result = nica.causal_direction(x, segment_length=512, n_layers=1)
    assert result.cause is None
    assert result.p_values.max() < 0.002


@pytest.mark.parametrize(
    "params", [{"method": "vote"}, {"alpha": 0}, {"alpha": 5}, {"segment_length": 8}], ids=str
)
def test_wrong_arguments_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        nica.causal_direction(simulate_causal_pair(random_state=0).X, n_layers=1, **params)


def test_hsic_keeps_its_level_under_autocorrelation_and_shared_variance():
    rng, segments = np.random.default_rng(0), tile(np.array([[0, 1280]]), 256)
    p_values = []
    for _ in range(200):
        a, b = lfilter([1], [1, -0.9], rng.normal(size=(2, 1280))) * np.repeat(rng.random(5), 256)
        p_values.append(hsic_test(a, b, segments, rng, 200))
    assert 0.01 <= np.mean(np.array(p_values) <= 0.05) <= 0.09
    assert 0.42 < np.mean(p_values) < 0.58


def test_hsic_agrees_with_kernel_matrices():
    rng = np.random.default_rng(0)
    a, noise = rng.normal(size=(2, 200))
    for strength in (0, 0.15, 1):
        b, grams = noise + strength * a**2, []
        for x in (a, b):
            u = (rankdata(x) - 0.5) / 200
            # The Gaussian kernel, reflected at both ends of the ranks.
            gaps = (u[:, None] - u, u[:, None] + u, 2 - u[:, None] - u)
            grams.append(sum(np.exp(-(gap**2) / (2 * 0.2**2)) for gap in gaps))
        centred = (np.eye(200) - 1 / 200) @ grams[0] @ (np.eye(200) - 1 / 200)
        values = np.array([(centred * np.roll(grams[1], k, (0, 1))).sum() for k in range(200)])
        p_value = hsic_test(a, b, np.array([[0, 200]]), rng, 20_000)
        assert p_value == pytest.approx(np.mean(values >= values[0]), abs=0.02)
    assert p_value < 0.01


def test_entropies_of_known_distributions():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=20_000), rng.laplace(size=20_000), rng.random(20_000)])
    known = [np.log(2 * np.pi * np.e) / 2, 1 + np.log(2), 0]
    np.testing.assert_allclose(entropy(x), known, atol=0.03)


@pytest.mark.parametrize("seed", [1, 2, 4])
@pytest.mark.parametrize("effect_noise", [1, 0.02])
def test_a_cause_that_is_measured_with_noise_leaves_the_pair_undecided(seed, effect_noise):
    sim = simulate_causal_pair(1, random_state=seed)
    cause, disturbance = sim.sources[:, sim.cause], sim.sources[:, 1 - sim.cause]
    measured = cause + cause.std() * np.random.default_rng(seed).normal(size=len(cause))
    pair = np.column_stack([measured, cause + effect_noise * disturbance])
    result = nica.causal_direction(pair, **sim.params, n_layers=1, random_state=0)
    assert result.violations
    assert result.verdict("tests") is result.verdict("likelihood") is None
