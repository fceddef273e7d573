"""The designs of ``nica-mne decode``, beside the same calls in Python."""

import shutil
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

import nica_mne as nica
from tests.commands import annotated_task, make_task, refused, run
from tests.helpers import assert_close, make_raw

DECODE = ("decode", "m.safetensors", "task_raw.fif", "--out", "scores.csv", "--overwrite")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    annotated_task(first_samp=730).save("task_raw.fif")
    model = nica.LinearICA(n_components=3, method="pca").fit(make_raw())
    model.save("m.safetensors")
    return model


def trials(name="task_raw.fif"):
    return mne.Epochs(mne.io.read_raw(name), tmin=0, tmax=0.8, baseline=None, preload=True)


def assert_scores(comparison):
    assert_close(pd.read_csv("scores.csv")["score"], [x.score for x in comparison.values()])


def test_a_score_features_and_the_components_scores(model):
    flags = ("--scoring", "roc_auc", "--features", "power", "waveform", "--unweighted")
    assert not run(*DECODE, *flags, "--component-scores", "parts.csv", "--figure", "a.svg")
    expected = nica.compare(
        model, trials(), scoring="roc_auc", features=["power", "waveform"], weighting=False
    )
    assert_scores(expected)
    columns, parts = ["alone", "without"], pd.read_csv("parts.csv", index_col="component")
    own = next(iter(expected.values())).component_scores
    assert parts.index.tolist() == own.index.tolist()
    assert_close(parts[columns], own[columns])
    assert "ROC AUC" in Path("a.svg").read_text()


def test_a_target_stays_with_its_trial_where_others_are_left_out(model):
    _, onsets, names = make_task()
    values = (names == "left") - np.linspace(0, 0.3, 30).round(2)
    table = pd.DataFrame({"onset": onsets, "duration": 0.8, "trial_type": names, "RT": values})
    table.loc[2, "RT"] = np.nan
    table.loc[30] = 5.9, 1, "BAD_cough", np.nan
    table[::-1].to_csv("events.csv", sep=";", decimal=",", na_rep="NaN", index=False)
    kept, flags = np.delete(np.arange(30), [2, 4]), ("--target", "RT", "--predictions", "p.csv")
    assert not run(*DECODE, "--events", "events.csv", *flags)
    assert_close(pd.read_csv("p.csv")[["onset", "target"]], table.loc[kept, ["onset", "RT"]])
    assert_scores(nica.compare(model, trials()[kept], values[kept], scoring="r2"))
    assert not run(*DECODE, "--events", "events.csv", *flags, "--classes", "left")
    assert_close(pd.read_csv("p.csv")["target"], values[kept][names[kept] == "left"])
    refused("where a number must be", *DECODE, "--events", "events.csv", "--target", "trial_type")

    epochs = trials()
    epochs.metadata = table[:30]
    epochs.save("task-epo.fif")
    assert not run(*DECODE[:2], "task-epo.fif", *DECODE[3:], *flags)
    assert_close(pd.read_csv("p.csv")["target"], np.delete(values, 2))


def test_a_separate_test_set(model):
    annotated_task(2).save("other_raw.fif")
    assert not run(*DECODE, "--test", "other_raw.fif", "--predictions", "p.csv")
    assert_scores(nica.compare(model, trials(), test=trials("other_raw.fif")))
    table = pd.read_csv("p.csv")
    assert set(table["recording"]) == {"other_raw.fif"}
    assert table["class"].tolist() == make_task(2)[2].tolist()
    shutil.copy("task_raw.fif", "other_raw.fif")
    refused("other_raw.fif is the same recording", *DECODE, "--test", "other_raw.fif")


def test_generalisation_over_time(model):
    flags = "--generalize --time-window 0.3 --time-step 0.25 --correction max --n-permutations 19"
    assert not run(*DECODE, *flags.split(), "--figure", "matrix.png")
    options = {"generalize": True, "correction": "max", "n_permutations": 19}
    expected = nica.decode_over_time(model, trials(), window=0.3, step=0.25, **options)
    table = pd.read_csv("scores.csv").pivot(index="training_time", columns="test_time")
    assert_close(table.index, expected.x)
    assert_close(table["score"], expected.scores)
    assert_close(table["p"], expected.p_values)
    assert Path("matrix.png").stat().st_size
