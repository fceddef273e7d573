"""Post-nonlinear independent subspace analysis, against known sources and brute force."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

import nica_mne as nica
from nica_mne.core.structure.subspaces import count_sources, group_by_size
from nica_mne.datasets import simulate_pnl_isa
from tests.helpers import assert_close


def fit(sim, X=None, **params):
    return nica.PNLISA(random_state=0, **params).fit(sim.X if X is None else X)


def error(model, sim, X=None):
    found = model.transform(sim.X if X is None else X)
    return nica.block_amari_index(found, sim.sources, model.subspaces_, sim.subspaces)


@parametrize_with_checks([nica.PNLISA()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_sizes_and_number_are_found_and_hold_for_new_data():
    sim = simulate_pnl_isa((3, 2, 1, 2), 16_000, n_channels=16, random_state=0)
    model = fit(sim, sim.X[:8000])
    assert (model.n_components_, model.rank_, model.n_layers_) == (8, 16, 2)
    assert sorted(map(len, model.subspaces_)) == [1, 2, 2, 3]
    assert np.concatenate(model.subspaces_).tolist() == list(range(8))
    later = model.transform(sim.X[8000:])
    assert nica.block_amari_index(later, sim.sources[8000:], model.subspaces_, sim.subspaces) < 0.02
    assert nica.mcc(later, sim.sources[8000:]) > nica.mcc(sim.X[8000:], sim.sources[8000:])
    for part in (part for part in model.subspaces_ if len(part) > 1):
        assert set(model.dependence_[part].argmax(axis=1)) <= set(part)
    centred = sim.X[:8000] - sim.X[:8000].mean(axis=0)
    assert_close(model.patterns_, centred.T @ model.transform(sim.X[:8000]) / 8000, 1e-3)


def test_the_error_falls_as_the_root_of_the_sample_size():
    sims = [simulate_pnl_isa((2, 2, 2), n, random_state=1) for n in (1000, 16_000)]
    few, many = (error(fit(sim, subspace_size=2), sim) for sim in sims)
    assert many < few / 2.5
    assert many < 0.012


def test_the_curves_are_undone_even_for_few_sources():
    sim = simulate_pnl_isa((2, 2), 8000, random_state=0)
    bent, linear = (fit(sim, subspace_size=2, n_layers=n) for n in ("auto", 1))
    missed = [np.linalg.lstsq(sim.sources, m.transform(sim.X))[1].mean() for m in (bent, linear)]
    assert missed[0] / 8000 < 0.005 < 0.05 < missed[1] / 8000
    assert_close(bent.inverse_transform(bent.transform(sim.X)), sim.X, 1e-3)


def test_a_linear_mixing_stays_linear():
    sim = simulate_pnl_isa((3, 1, 2), 5000, saturate=False, random_state=0)
    model = fit(sim, subspace_size=[1, 2, 3])
    assert model.n_layers_ == 1
    assert error(model, sim) < 0.025
    assert_close((sim.X - sim.X.mean(axis=0)) @ model.filters_.T, model.transform(sim.X))
    assert model.has_seen(sim.X[:500])


def test_clipped_channels_and_values_beyond_the_fit():
    sim = simulate_pnl_isa((2, 2, 2), 5000, saturate=False, random_state=0)
    clipped = sim.X.clip(-1.3, 1.3)
    model = fit(sim, clipped, subspace_size=2, n_layers=2)
    assert error(model, sim, clipped) < 0.04
    assert np.abs(model.transform(3 * sim.X)).max() < 30


def test_gaussian_noise_identifies_nothing():
    noise = np.random.default_rng(0).normal(size=(4000, 4))
    with pytest.warns(nica.NothingFoundWarning):
        model = nica.PNLISA(random_state=0).fit(noise)
    assert model.subspaces_ == [[0], [1], [2], [3]]
    assert model.score(noise) < 0.01


@pytest.mark.parametrize(
    "params",
    [
        {"subspace_size": 0},
        {"subspace_size": "all"},
        {"subspace_size": []},
        {"subspace_size": [2, 0.5]},
        {"subspace_size": [3, 3]},
        {"subspace_size": 5},
        {"subspace_size": 2, "n_components": 3},
        {"subspace_size": [2, 2], "n_components": 3},
        {"n_layers": 3},
    ],
    ids=str,
)
def test_wrong_arguments_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        fit(simulate_pnl_isa((2, 2), 500, random_state=0), **params)


@given(st.integers(0, 1000), st.sampled_from([(2, 2, 2), (1, 2, 3), (4, 2)]))
def test_grouping_matches_brute_force(seed, sizes):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((6, 6)), 1)
    weights += weights.T

    def inside(groups):
        return (weights * (np.array(groups)[:, None] == groups)).sum()

    best = max(map(inside, set(permutations(np.repeat(np.arange(len(sizes)), sizes)))))
    assert inside(group_by_size(weights**2, sizes, rng)) == pytest.approx(best)


def test_only_a_cliff_counts_sources():
    assert count_sources(np.array([3, 2, 0.9, 0.04, 0.03, 0.02])) == 3
    assert count_sources(np.array([3, 1.5, 0.9, 0.4, 0.15, 0.01])) is None
    assert count_sources(np.array([12, 1.5, 0.9, 0.6, 0.5, 0.4])) is None


def test_the_block_amari_index_by_hand():
    true = np.random.default_rng(0).normal(size=(500, 4))
    turned = true[:, [3, 2, 0, 1]] @ np.kron(np.eye(2), [[3, 4], [-4, 3]])
    assert nica.block_amari_index(turned + 7, true, 2) == pytest.approx(0, abs=1e-12)
    leaky = true @ np.kron([[1, 0.1], [0, 1]], np.eye(2))
    assert nica.block_amari_index(leaky, true, [[0, 1], [2, 3]]) == pytest.approx(0.2 / 4)
    assert nica.block_amari_index(true, true, [[0, 2], [1, 3]], 2) == pytest.approx(1)
    for wrong in (3, 0, [2, 2], [[0, 1], [1, 2]], 4):
        with pytest.raises(ValueError, match="subspaces"):
            nica.block_amari_index(true, true, wrong)
