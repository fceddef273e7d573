"""``nica-mne clean``: what it removes, what it keeps, and whose word counts."""

import shutil
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

import nica_mne as nica
from nica_mne.files.atomic import PARTIAL
from nica_mne.study import cleaning
from tests.commands import annotated_task, refused, run, set_status, snapshot, with_blinks
from tests.helpers import assert_close, make_raw

TYPES = ("eeg",) * 12
MODEL = ("--method", "linear-ica", "--l-freq", 1)
CLEAN = ("clean", "m.safetensors", "task_raw.fif", "--out", "out")
TABLE, CLEANED = Path("out/components.tsv"), Path("out/task_clean_raw.fif")
cleaning_report = cleaning.cleaning_report


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    with_blinks(make_raw(TYPES, 6000)).save(folder / "rest_raw.fif")
    with_blinks(annotated_task(types=TYPES, first_samp=730), 1).save(folder / "task_raw.fif")
    assert not run("fit", folder / "rest_raw.fif", "--out", folder / "m.safetensors", *MODEL)
    return folder


@pytest.fixture(autouse=True)
def model(files, tmp_path, monkeypatch):
    """The model, with its recordings in the current folder. Reports are left empty."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path, dirs_exist_ok=True))
    monkeypatch.setattr(cleaning, "cleaning_report", lambda *_: mne.Report())
    return nica.read_nica("m.safetensors")


def read(name):
    return mne.io.read_raw(name, preload=True)


def blinks(raw):
    """Give the power of the EEG's covariance with the EOG."""
    return (np.cov(raw.get_data(["CH0", "CH1", "CH2", "EOG"]))[-1, :-1] ** 2).sum()


def marked(path=TABLE):
    return pd.read_csv(path, sep="\t").query("status == 'bad'")["component"].tolist()


def assert_removed(model, components, path=CLEANED, name="task_raw.fif", **subject):
    expected = model.apply(read(name), exclude=components, **subject)
    assert_close(read(path).get_data(), expected.get_data(), 1e-9)


def test_blinks_go_and_all_else_stays(model, monkeypatch):
    monkeypatch.setattr(cleaning, "cleaning_report", cleaning_report)
    raw, stim = read("task_raw.fif"), np.zeros((1, 4000))
    stim[0, 100::500] = 2**24 + 1
    raw.add_channels([mne.io.RawArray(stim, mne.create_info(["STI"], 100, "stim"), 730)], True)
    raw.set_meas_date(10**9).annotations.append(12, 1, "BAD_cough")
    raw.save("task_raw.fif", fmt="double", overwrite=True)
    before = snapshot()
    assert not run(*CLEAN)
    assert before.items() <= snapshot().items()
    cleaned = read(CLEANED)
    assert blinks(cleaned) < 0.03 * blinks(raw)
    assert_removed(model, marked())
    assert (cleaned.get_data(["EOG", "STI"]) == raw.get_data(["EOG", "STI"])).all()
    assert cleaned.annotations == read("task_raw.fif").annotations
    assert (cleaned.first_samp, cleaned.info["highpass"]) == (730, 0)
    page = Path("out/cleaning.html").read_text("utf-8")
    assert all(word in page for word in ("detected as eye", "Before and after", "task_raw.fif"))


def test_an_edit_is_followed_and_never_replaced(model, monkeypatch):
    assert not run(*CLEAN, "--remove", 2, "ICA004")
    assert_removed(model, [2, 4])
    stamp = CLEANED.stat().st_mtime_ns
    assert not run(*CLEAN)
    assert CLEANED.stat().st_mtime_ns == stamp
    refused('--remove was "2 4", now "3". Add --overwrite', *CLEAN, "--remove", 3)
    assert not run(*CLEAN, "--remove", 3, "--overwrite")
    set_status(TABLE, 5, "bad")
    monkeypatch.setattr(mne.io.BaseRaw, "filter", lambda *_, **__: pytest.fail("filtered again"))
    edited = TABLE.read_bytes()
    for flags in ((), ("--remove", 3), ("--remove", 3, "--overwrite")):
        assert not run(*CLEAN, *flags)
        assert_removed(model, [3, 5])
    refused("has been edited.*--remove", *CLEAN, "--remove", "eog", "--overwrite")
    assert not run("fit", "task_raw.fif", "--out", "m.safetensors", "--overwrite", *MODEL[:2])
    refused("belongs to another model", *CLEAN, "--overwrite")
    assert TABLE.read_bytes() == edited


def test_a_table_that_a_spreadsheet_saved_under_another_ending(model):
    assert not run(*CLEAN, "--remove", 1)
    table = pd.read_csv(TABLE, sep="\t").assign(status=["Bad "] + ["good"] * 11)
    Path("out/components.xlsx").write_bytes(b"PK")
    refused("components.xlsx may hold edits", *CLEAN)
    table[::-1].to_csv("out/components.csv", sep=";", index=False)
    assert not run(*CLEAN)
    assert_removed(model, [0])
    set_status(TABLE, 5, "bad")
    refused("both been edited", *CLEAN)


def test_a_table_serves_other_folders_and_decoding(model):
    assert not run(*CLEAN, "--remove", *range(1, 12))
    assert not run(*CLEAN[:-1], "other", "--components", TABLE)
    assert_removed(model, list(range(1, 12)), "other/task_clean_raw.fif")
    assert not run("decode", *CLEAN[1:3], "--components", TABLE, "--out", "scores.csv")
    model.exclude = range(1, 12)
    epochs = mne.Epochs(read("task_raw.fif").filter(1, None), tmin=0, tmax=0.8, baseline=None)
    expected = [x.score for x in nica.compare(model, epochs).values()]
    assert_close(pd.read_csv("scores.csv")["score"], expected)


def test_files_that_an_edit_has_outdated_are_named(capsys):
    assert not run(*CLEAN[:3], "rest_raw.fif", *CLEAN[3:])
    assert "detected as eye in 2 of 2 recordings" in TABLE.read_text()
    set_status(TABLE, 7, "bad")
    assert not run(*CLEAN)
    assert "Other components were removed from 'rest_clean_raw.fif'" in capsys.readouterr().err


def test_a_run_that_died_at_any_write_is_completed(model, monkeypatch):
    replace, calls = Path.replace, []

    def dying(self, target):
        calls.append(target)
        if len(calls) == fatal:
            # What a kill leaves: the folder of a partial file.
            shutil.copytree(self.parent, target.with_name(f"{PARTIAL}left"))
            raise KeyboardInterrupt
        return replace(self, target)

    def out_only(self, target):
        return (dying if target.parent.name == "out" else replace)(self, target)

    for fatal in range(1, 7):
        shutil.rmtree("out", ignore_errors=True)
        calls.clear()
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", out_only)
            assert run(*CLEAN, "--remove", fatal) == 130
        assert not run(*CLEAN, "--remove", fatal)
        assert_removed(model, [fatal])
        assert Path("out/cleaning.html").stat().st_size
        assert not list(Path("out").glob(f"{PARTIAL}*"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--remove", "blinks"), "--remove takes eog"),
        (("--remove", 12), "0 to 11"),
        (("--remove", *range(12)), "every component"),
        (("--remove", "ecg"), "heart .* no good ECG channel"),
        (("--eog-channels", "Fp9"), "no channel 'Fp9'"),
        (("--components", "absent.tsv"), "absent.tsv"),
        (("--components", "absent.tsv", "--remove", 1), "leave out --remove"),
    ],
)
def test_a_mistake_changes_nothing(flags, message):
    refused(message, *CLEAN, *flags)


def test_inputs_and_other_files_are_not_replaced():
    shutil.copy("rest_raw.fif", "task_clean_raw.fif")
    refused("exists. Add --overwrite", *CLEAN[:-1], ".", "--components", _table())
    refused("is an input", *CLEAN[:3], "task_clean_raw.fif", "--out", ".", "--overwrite")
    refused("must be a folder", *CLEAN[:-1], "task_raw.fif", "--overwrite")


def _table():
    assert not run(*CLEAN, "--remove", "none")
    assert marked() == []
    return TABLE


def test_the_reference_is_that_of_the_fit_and_the_rate_that_of_the_file():
    steps = ("--reference", "average", "--resample", 50, "--bads", "CH9")
    assert not run("fit", "rest_raw.fif", "--out", "m.safetensors", "--overwrite", *MODEL, *steps)
    assert not run(*CLEAN)
    raw, cleaned = read("task_raw.fif"), read(CLEANED)
    raw.info["bads"] = ["CH9"]
    assert (cleaned.info["sfreq"], cleaned.info["bads"]) == (100, ["CH9"])
    assert blinks(cleaned) < 0.03 * blinks(raw.set_eeg_reference())
    assert_close(cleaned.copy().pick("eeg", "bads").get_data().sum(axis=0), 0, 1e-9)


def test_a_network_cleans_prepared_data_and_keeps_close_triggers(capsys):
    raw, stim = read("task_raw.fif"), np.zeros((1, 4000))
    stim[0, [100, 102, 900]] = 1, 2, 3
    raw.add_channels([mne.io.RawArray(stim, mne.create_info(["STI"], 100, "stim"), 730)], True)
    raw.save("task_raw.fif", overwrite=True)
    network = ("--n-components", 3, "--n-layers", 2, "--max-steps", 5, "--resample", 25)
    assert not run("fit", "rest_raw.fif", "--out", "m.safetensors", "--overwrite", *network)
    assert not run(*CLEAN, "--remove", 0)
    assert "not linear" in capsys.readouterr().err
    with pytest.warns(RuntimeWarning, match="stim"):
        expected = nica.read_nica("m.safetensors").apply(raw.resample(25), exclude=[0])
    cleaned = read(CLEANED)
    assert_close(cleaned.get_data("eeg"), expected.get_data("eeg"), 1e-8)
    events = mne.events_from_annotations(cleaned, int, regexp=r"\d")[0]
    assert events[:, 2].tolist() == [1, 2, 3]
    assert_close((events[:, 0] - cleaned.first_samp) / 25, [1, 1.02, 9], 0.04)


def test_epochs_keep_their_baseline_and_metadata(model):
    epochs = mne.Epochs(read("task_raw.fif"), tmin=-0.2, tmax=0.9, preload=True)
    epochs.metadata = pd.DataFrame({"trial": range(len(epochs))})
    epochs.save("task-epo.fif")
    assert not run("clean", "m.safetensors", "task-epo.fif", "--out", "out", "--remove", 0)
    cleaned = mne.read_epochs("out/task_clean_epo.fif")
    assert cleaned.metadata.equals(epochs.metadata)
    assert (cleaned.events == epochs.events).all()
    assert_close(cleaned.get_data(), model.apply(epochs, exclude=[0]).get_data(), 1e-9)


def test_a_group_has_one_table_and_each_person_their_own_maps():
    names = [f"sub-{seed}_raw.fif" for seed in range(3)]
    for seed, name in enumerate(names):
        with_blinks(make_raw(TYPES, seed=seed), seed).save(name)
    refused("several people", "clean", "m.safetensors", *names, "--out", "out")
    assert not run("fit", *names[:2], "--out", "g.safetensors", *MODEL)
    assert not run("clean", "g.safetensors", *names, "--out", "out", "--add-subjects")
    assert "detected as eye in 3 of 3 people" in TABLE.read_text()
    model = nica.read_nica("g.safetensors").add_subject(read(names[2]).filter(1, None), "2")
    for k, name in enumerate(names):
        assert_removed(model, marked(), f"out/sub-{k}_clean_raw.fif", name, subject=str(k))


def test_a_model_from_python_brings_its_own_choice(capsys):
    own = nica.LinearICA(picks=[f"CH{i}" for i in range(11)], random_state=0)
    own.fit(read("rest_raw.fif")).exclude = [6]
    own.save("m.safetensors", overwrite=True)
    assert not run(*CLEAN)
    assert marked() == [6]
    assert_removed(own, [6])
    assert "not cleaned: 'CH11'" in capsys.readouterr().err
