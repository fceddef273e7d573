"""Fits that are killed or interrupted, and data that are too many to hold."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import nica_mne as nica
from nica_mne.adapters import group, reduce
from nica_mne.core.training import candidates, trainer
from nica_mne.core.training.trainer import Training
from nica_mne.datasets import simulate_tcl
from nica_mne.estimators import checkpoints
from tests.helpers import TRAINED, assert_close, make, make_epochs, make_raw, sources


@pytest.fixture
def periods(monkeypatch):
    """Count the periods of training; the one numbered ``stop`` raises ``error`` instead."""

    class Periods:
        count, stop, error = 0, None, SystemExit

    def period(self, factors, real=Training._period):
        Periods.count += 1
        if Periods.count == Periods.stop:
            raise Periods.error
        return real(self, factors)

    monkeypatch.setattr(Training, "_period", period)
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    return Periods


@pytest.mark.parametrize("name", TRAINED)
def test_a_killed_fit_resumes_to_the_same_result(name, periods, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_PERIOD", 3)
    monkeypatch.setattr(candidates, "_FIRST_SHARE", 0)
    monkeypatch.setattr(candidates, "_LEAST_CYCLE", 4)
    raw, fname = make_raw(), tmp_path / "progress"
    expected = make(name, max_steps=12).fit_transform(raw)
    total, periods.count, periods.stop = periods.count, 0, periods.count
    with pytest.raises(SystemExit):
        make(name, max_steps=12).fit(raw, checkpoint=fname)
    resumed = make(name, max_steps=12).fit(raw, checkpoint=fname)
    assert periods.count == total + 1
    np.testing.assert_array_equal(resumed.transform(raw), expected)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("params", "seed", "redone"),
    [({}, 0, 1), ({}, 1, 2), ({"n_layers": 4}, 0, 2), ({"random_state": 1}, 0, 2)],
)
def test_progress_counts_only_for_the_same_data_and_settings(
    params, seed, redone, periods, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer, "_PERIOD", 10)
    periods.stop, common = 2, {"n_components": 6, "random_state": None}
    with pytest.raises(SystemExit):
        make("TCL", **common).fit(make_raw(), checkpoint=tmp_path / "p")
    make("TCL", **common | params).fit(make_raw(seed=seed), checkpoint=tmp_path / "p")
    assert periods.count == 2 + redone


def test_a_checkpoint_overwrites_no_other_file(tmp_path):
    make("TCL").fit(make_raw()).save(tmp_path / "m")
    with pytest.raises(FileExistsError, match="not a checkpoint"):
        make("TCL").fit(make_raw(), checkpoint=tmp_path / "m")
    assert nica.read_nica(tmp_path / "m").n_components_ == 3


def test_a_file_that_takes_the_checkpoints_name_meanwhile_stays(tmp_path):
    progress = checkpoints.CheckpointFile(path := tmp_path / "p", 0, np.random.default_rng(0))
    path.write_text("mine")
    progress.close(finished=True)
    with pytest.raises(FileExistsError, match="not a checkpoint"):
        progress.close(finished=False)
    assert path.read_text() == "mine"


@pytest.mark.parametrize("n_restarts", [1, 2])
def test_ctrl_c_keeps_the_best_model_so_far(n_restarts, periods, tmp_path):
    sim = simulate_tcl(3, 12, 500, random_state=0)
    periods.stop, periods.error = 4, KeyboardInterrupt
    model = nica.TCL(**sim.params, n_restarts=n_restarts, random_state=0)
    with pytest.warns(ConvergenceWarning, match="interrupted"):
        model.fit(sim.X, checkpoint=tmp_path / "p")
    assert (model.interrupted_, periods.count) == (True, 4)
    assert model.score_ > model.candidates_[0]["score"]
    assert nica.mcc(model.transform(sim.X), sim.sources) > 0.9
    assert (tmp_path / "p").exists()


@given(st.lists(st.integers(2, 999), min_size=1, max_size=6), st.integers(12, 4000))
def test_short_recordings_leave_their_share_to_the_long(sizes, total):
    kept = np.minimum(sizes, group._fair_share(sizes, total))
    assert min(total, sum(sizes)) - len(sizes) < kept.sum() <= total


@pytest.mark.parametrize("wrap", [lambda raw: raw, make_epochs], ids=["Raw", "Epochs"])
def test_a_sample_of_everyone_stands_for_all_the_data(wrap):
    raws = [make_raw(("eeg",) * 3, n, seed) for seed, n in enumerate((40_000, 2000, 30_000))]
    raws[0].set_annotations(mne.Annotations([90], [20], ["BAD"]))
    model = make("TCL", n_layers=1, max_samples=20_000).fit(
        list(map(wrap, raws)), subjects=range(3)
    )
    assert model.n_samples_ == 20_000
    for seed, raw in enumerate(raws):
        assert nica.mcc(model.transform(raw, subject=seed), sources(3, raw.n_times, seed)) > 0.98


def test_files_read_by_several_jobs_into_a_memory_map_give_the_same(tmp_path, monkeypatch):
    for seed in range(3):
        make_raw(seed=seed).save(tmp_path / f"{seed}_raw.fif")
    raws = [mne.io.read_raw(tmp_path / f"{seed}_raw.fif") for seed in range(3)]
    raws[2].info["bads"] = ["CH1"]
    expected = make("TCL").fit(raws, subjects=[1, 2, 3]).transform(raws[2], subject=3)
    monkeypatch.setattr(reduce, "VALUES_IN_MEMORY", 10)
    assert isinstance(reduce._allocate((4, 3)).base, np.memmap)
    model = make("TCL", n_jobs=2).fit(raws, subjects=[1, 2, 3])
    assert_close(model.transform(raws[2], subject=3), expected, 0)
