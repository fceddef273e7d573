"""Nonlinear ICA from a sparse mixing, against known sources and supports."""

import numpy as np
import pytest
import torch
from sklearn.utils.estimator_checks import parametrize_with_checks

import nica_mne as nica
from nica_mne.core.metrics import matched_correlations
from nica_mne.core.structure.sparse_networks import Shears
from nica_mne.core.structure.sparsity import is_structurally_sparse
from nica_mne.datasets import simulate_sparse
from tests.helpers import assert_close

RING = simulate_sparse(random_state=3)


def support_of(model, X, sources):
    return model.support_[:, matched_correlations(sources, model.transform(X))[0]]


@parametrize_with_checks([nica.SparseNICA()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_ring_is_run_the_right_way_round():
    model = nica.SparseNICA(max_steps=400, random_state=0).fit(RING.X)
    assert model.n_layers_ > 1
    assert model.identified_
    assert nica.mcc(model.transform(RING.X), RING.sources, method="spearman") > 0.985
    np.testing.assert_array_equal(support_of(model, RING.X, RING.sources), RING.support)
    assert "Another support is about as sparse" in model.summary()
    assert model.score(RING.X) == pytest.approx(model.score_, abs=0.01)
    assert_close(model.inverse_transform(model.transform(RING.X)), RING.X, 1e-3)


def test_without_the_penalty_nothing_is_identified():
    with pytest.warns(nica.NothingFoundWarning):
        model = nica.SparseNICA(sparsity=0, max_steps=100, random_state=0).fit(RING.X)
    assert nica.mcc(model.transform(RING.X), RING.sources, method="spearman") < 0.8


def test_a_dense_mixing_is_not_identified():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 4)) @ (np.eye(4) + 0.5)
    with pytest.warns(nica.NothingFoundWarning, match="sparse"):
        nica.SparseNICA(n_layers=1, random_state=0).fit(x)


def test_channels_that_are_nearly_alike_keep_the_search_stable():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 32)) + 5 * rng.normal(size=(1500, 1))
    found = nica.SparseNICA(n_layers=1, random_state=0).fit_transform(x)
    assert_close(np.corrcoef(found.T), np.eye(32), 1e-3)


def test_the_volume_preserving_network_undoes_shears():
    rng = np.random.default_rng(0)
    s = rng.normal(size=(4000, 3))
    x = s + np.column_stack([0 * s[:, 0], np.sin(2 * s[:, 0]), 0.7 * s[:, 0] ** 2])
    params = {"volume_preserving": True, "max_steps": 600, "n_layers": 3, "random_state": 0}
    model = nica.SparseNICA(**params).fit(x)
    assert nica.mcc(model.transform(x), s) > 0.97 > 0.9 > nica.mcc(x, s)
    assert support_of(model, x, s).astype(int).tolist() == [[1, 0, 0], [1, 1, 0], [1, 0, 1]]
    assert_close(model.inverse_transform(model.transform(x)), x, 1e-3)


def test_shears_change_every_volume_alike():
    rng = np.random.default_rng(0)
    arrays = Shears.start(rng.normal(size=(1, 3, 3)), 4, rng).arrays()
    network = Shears({**arrays, "down": rng.normal(size=arrays["down"].shape)})
    for point in torch.tensor(rng.normal(size=(5, 3)), dtype=torch.float32):
        jacobian = torch.func.jacrev(lambda x: network(x[:, None])[0, :, 0])(point)
        assert jacobian.det().item() == pytest.approx(np.linalg.det(arrays["entry"][0]), rel=1e-3)


def test_structural_sparsity_forbids_nested_supports():
    assert is_structurally_sparse(RING.support)
    assert not is_structurally_sparse(np.tri(3, dtype=bool))
    assert not is_structurally_sparse(~np.eye(3, dtype=bool))
    assert not is_structurally_sparse(np.ones((3, 2), bool))


@pytest.mark.parametrize(
    "params", [{"sparsity": -1}, {"sparsity": "high"}, {"volume_preserving": "yes"}], ids=str
)
def test_wrong_arguments_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        nica.SparseNICA(**params).fit(RING.X)
