"""The trainer: divergence, restarts, devices and what it reports."""

import numpy as np
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning
from torch.utils._python_dispatch import TorchDispatchMode

import nica_mne as nica
from nica_mne.core.networks import demixers, flow
from nica_mne.core.training import candidates
from nica_mne.core.training.trainer import Training
from nica_mne.datasets import simulate_tcl
from tests.helpers import TRAINED, make, make_raw

BENT = simulate_tcl(3, 12, 500, random_state=0)


@pytest.mark.parametrize("refine", [True, False])
def test_divergence_never_gives_nan(refine, monkeypatch):
    for network in (flow.Flow, demixers.Residual):
        monkeypatch.setattr(network, "rate", 1e6)
    model = nica.TCL(**BENT.params, n_layers=6, refine=refine, max_steps=400, random_state=0)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        sources = model.fit_transform(BENT.X)
    assert nica.mcc(sources, BENT.sources) > 0.7


def test_a_flow_is_undone_exactly():
    model = nica.TCL(**BENT.params, n_layers=8, refine=True, max_steps=300, random_state=0)
    inputs = (BENT.X - BENT.X.mean(axis=0)) @ model.fit(BENT.X).unmixing_.people[0].filters.T
    np.testing.assert_allclose(model.unmixing_.mix(model.transform(BENT.X)), inputs, atol=1e-3)


def test_too_few_steps_warn_whatever_the_log_level():
    with pytest.warns(ConvergenceWarning, match="max_steps"):
        model = nica.TCL(**BENT.params, max_steps=200, verbose="error", random_state=0).fit(BENT.X)
    assert max(tried["steps"] for tried in model.candidates_) == 200


@pytest.fixture
def side_by_side(monkeypatch):
    """Stack the restarts, as on a GPU, and list the runs."""
    runs, result = [], Training.result
    monkeypatch.setattr(Training, "result", lambda self: runs.append(self) or result(self))
    monkeypatch.setattr(candidates, "_STACKED_ON", ("cpu",))
    return runs


@pytest.mark.parametrize("name", [name for name in TRAINED if name != "SparseNICA"])
def test_the_best_of_stacked_restarts_is_kept(name, side_by_side):
    model = make(name, n_restarts=3, max_steps=40).fit(BENT.X)
    best = side_by_side[-1].best
    assert len(set(best.losses)) == 3
    kept = next(
        iter(getattr(model.unmixing_.network, "inner", model.unmixing_.network).weights.values())
    )
    assert any(value[[best.losses.argmin()]].equal(kept) for value in best.values)


def test_restarts_are_jobs_whose_result_does_not_depend_on_their_number(monkeypatch):
    scores, train = [], candidates._train
    several = make("TCL", n_restarts=3, n_jobs=2).fit(BENT.X)
    monkeypatch.setattr(candidates, "_train", lambda *a: scores.append((c := train(*a)).score) or c)
    one = make("TCL", n_restarts=3).fit(BENT.X)
    np.testing.assert_array_equal(one.transform(BENT.X), several.transform(BENT.X))
    assert len(set(scores)) == 3
    assert one.score_ == max(scores)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in TRAINED if name not in ("DeltaSNICA", "SparseNICA")),
        *((name, {"refine": False}) for name in ("PCL", "IIA")),
        ("TCL", {"bands": [1, 10, 25, 45]}),
    ],
)
def test_a_step_could_be_captured_as_a_graph(name, params, side_by_side, monkeypatch):
    """On the meta device any reading back fails, and any tensor left on the CPU shows."""
    make(name, n_restarts=2, **params).fit(make_raw())
    old, devices = side_by_side[-1], set()
    monkeypatch.setattr(Training, "_snapshot", lambda self: None)
    run = Training(
        old.network,
        old.head,
        old.model,
        old.data,
        np.random.default_rng(0),
        torch.device("meta"),
        None,
    )

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            devices.update(x.device.type for x in args if isinstance(x, torch.Tensor))
            return func(*args, **(kwargs or {}))

    with Watch():
        run._update()
    assert devices == {"meta"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_training_on_a_gpu(tmp_path):
    model = nica.TCL(**BENT.params, device="cuda", random_state=0).fit(BENT.X)
    model.save(tmp_path / "m.safetensors")
    assert (
        nica.mcc(nica.read_nica(tmp_path / "m.safetensors").transform(BENT.X), BENT.sources) > 0.95
    )


@pytest.mark.parametrize(
    "params",
    [
        {"device": "cuda:99"},
        {"device": "tpu"},
        {"n_layers": 0},
        {"refine": "yes"},
        {"max_steps": 0},
        {"n_restarts": 10**6},
    ],
    ids=str,
)
def test_wrong_settings_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        nica.TCL(**params).fit(BENT.X)


@pytest.mark.parametrize("verbose", [True, False])
def test_the_progress_bar_follows_verbose(verbose, capsys):
    make("TCL", verbose=verbose).fit(make_raw())
    assert ("likelihood fit" in capsys.readouterr().err) is verbose


@pytest.mark.parametrize("estimator", [nica.TCL, nica.PCL, nica.HMMNICA])
def test_the_scale_of_a_flow_does_not_wander(estimator):
    x = make_raw(("eeg",) * 3, 6000).get_data().T
    model = estimator(n_layers=24, max_steps=1600, random_state=0)
    model.set_params(**({"n_states": 5} if estimator is nica.HMMNICA else {"refine": True})).fit(x)
    assert np.linalg.norm(model.unmixing_.closing, axis=1).min() > 0.1
    assert np.linalg.norm(model.unmixing_.closing, axis=1).max() < 10
