"""``nica-mne run``: its derivatives, resuming, and noticing what changed."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import mne
import mne_bids
import pandas as pd
import pytest
from filelock import FileLock

import nica_mne as nica
from nica_mne.files.resume import LOCK
from nica_mne.study.bids import derivative, find_recordings
from nica_mne.study.settings import Selection
from tests.commands import QUICK, make_bids, refused, run, set_status, snapshot
from tests.helpers import assert_close, make_raw

RUN = ("run", "bids", "out", "--fit-task", "rest", "--decode-task", "hands", "--l-freq", 2, *QUICK)
REST = Path("bids/sub-02/meg/sub-02_task-rest_meg.fif")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return make_bids(tmp_path_factory.mktemp("study") / "bids")


@pytest.fixture
def study(written, tmp_path, monkeypatch):
    """A data set in the current folder. Reports, which are slow, are left empty."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nica, "make_report", lambda *_, **__: mne.Report())
    shutil.copytree(written, "bids")


def stamps(folder="out"):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != LOCK)
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}


def redone(*arguments):
    """Run, and name the results that were written."""
    before = stamps()
    assert not run(*arguments)
    return {name for name, t in stamps().items() if before.get(name) != t and "work/" not in name}


def table(name):
    return pd.read_csv(name, sep="\t")


def edit(path, old, new):
    text = Path(path).read_text("utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new, 1), "utf-8")


def test_a_run_equals_the_same_steps_in_python(study):
    # A channel that is bad or flat in the task alone must be left out of the fit too.
    edit("bids/sub-02/meg/sub-02_task-hands_channels.tsv", "good", "bad")
    flat = "bids/sub-03/meg/sub-03_task-hands_meg.fif"
    mne.io.read_raw(flat).load_data().apply_function(lambda x: 0 * x, 4).save(flat, overwrite=True)
    before = snapshot("bids")
    assert not run(*RUN)
    assert snapshot("bids") == before

    people, raws = ["01", "02", "03"], {"rest": [], "hands": []}
    for task, own in raws.items():
        for subject in people:
            raw = mne_bids.read_raw_bids(mne_bids.BIDSPath(subject, task=task, root="bids"))
            raw.info["bads"] = {"01": [], "02": ["CH0"], "03": ["CH4"]}[subject]
            own.append(raw.load_data().filter(2, None))
    model = nica.TCL(n_components=3, n_layers=1, random_state=0).fit(raws["rest"], subjects=people)
    epochs = [mne.Epochs(raw, tmin=0, tmax=0.8, baseline=None) for raw in raws["hands"]]
    expected = nica.compare(model, epochs, subjects=people)
    assert_close(table("out/scores.tsv")["score"], [x.score for x in expected.values()])
    assert_close(table("out/participant_scores.tsv")["TCL"], expected["TCL"].subject_scores)
    assert table("out/recordings.tsv")["bad_channels"].count() == 4

    (path,) = mne_bids.find_matching_paths("out", "02", tasks="hands", extensions=".fif")
    sources = mne.io.read_raw(path.fpath).get_data().T
    assert_close(sources, model.transform(raws["hands"][1], subject="02"), 2e-3)
    origin = json.loads(path.fpath.with_suffix(".json").read_text())["Sources"][0]
    assert Path("bids", origin.removeprefix("bids:raw:")).is_file()
    assert json.loads(Path("out/dataset_description.json").read_text())["GeneratedBy"]


def test_only_what_a_change_bears_on_is_redone(study):
    everything = redone(*RUN)
    results = {name for name in everything if "." in name[1:] and "/" not in name}
    results -= {"model.safetensors", "dataset_description.json"}
    assert not redone(*RUN)
    os.utime(REST)
    assert not redone(*RUN)
    shutil.rmtree("out/work")
    Path("out/report.html").unlink()
    assert redone(*RUN) == {"report.html"}

    refused("--tmax was not set, now 0.5. Add --overwrite", *RUN, "--tmax", 0.5)
    refused("--h-freq was not set, now 20", *RUN, "--h-freq", 20)
    assert redone(*RUN, "--tmax", 0.5, "--overwrite") == results

    edit("bids/sub-03/meg/sub-03_task-hands_events.tsv", "left", "right")
    assert "sub-03_task-hands_meg.fif changed" in run(*RUN, "--tmax", 0.5)
    assert "model.safetensors" not in redone(*RUN, "--overwrite")
    assert (table("out/predictions.tsv")["class"] == "right").sum() == 46

    mne.io.read_raw(REST).load_data().crop(1).save(REST, overwrite=True)
    assert "The model in out" in run(*RUN)
    assert "model.safetensors" in redone(*RUN[:5], *QUICK, "--subjects", "sub-02", "--overwrite")
    assert [path.name for path in Path("out").glob("sub-*/*/*.fif")] == [
        "sub-02_task-rest_desc-nica_meg.fif"
    ]
    assert not Path("out/scores.tsv").exists()


@pytest.mark.parametrize("damage", ["garbled", "cut short", "flat", "missing", "broken link"])
def test_an_unreadable_recording_stops_the_run_unless_skipped(damage, study, capsys):
    whole = REST.read_bytes()
    REST.unlink()
    if damage == "garbled":
        REST.write_bytes(b"not a recording" * 20)
    elif damage == "cut short":
        REST.write_bytes(whole[: len(whole) // 2])
    elif damage == "flat":
        make_raw(("mag",) * 6).apply_function(lambda x: 0 * x).save(REST)
    elif damage == "broken link":
        REST.symlink_to("not-fetched")
    message = run(*RUN)
    assert "sub-02/meg/sub-02_task-rest_meg." in message
    assert "--skip-unreadable" in message
    assert not Path("out/model.safetensors").exists()
    assert not run(*RUN, "--skip-unreadable")
    assert "Skipped sub-02" in capsys.readouterr().err
    assert nica.read_nica("out/model.safetensors").subjects_ == ["01", "03"]
    assert (
        table("out/recordings.tsv").query("use == 'skipped'")["participant_id"].item() == "sub-02"
    )
    assert len(table("out/participant_scores.tsv")) == 3


def test_sidecars_as_spreadsheets_save_them(study):
    assert not run(*RUN)
    expected = table("out/predictions.tsv")
    events, channels = (
        Path(f"bids/sub-01/meg/sub-01_task-hands_{name}.tsv") for name in ("events", "channels")
    )
    text = events.read_text("utf-8-sig")
    events.write_text(text.replace(".", ","), "utf-8-sig", newline="\r\n")
    assert "predictions.tsv" in redone(*RUN, "--overwrite")
    assert table("out/predictions.tsv").equals(expected)
    for path in (channels, events):
        path.write_text(path.read_text("utf-8").replace("\t", ";"), "utf-8")
        refused(f"{path.name} begins with .* with tabs", *RUN, "--overwrite")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("participants.tsv", "participant_id", "Participant", "participants.tsv begins with"),
        ("participants.tsv", "sub-02", "sub-02\t", "Line 3 of participants.tsv has"),
        ("sub-01/sub-01_scans.tsv", "\t", ";", "sub-01_scans.tsv begins with"),
        ("sub-01/meg/sub-01_task-hands_events.tsv", "2.25", "#REF!", "Line 3 of .*'#REF!'"),
    ],
)
def test_a_malformed_table_is_named(name, old, new, message, study):
    edit(f"bids/{name}", old, new)
    assert re.search(message, run(*RUN))


def test_sessions_runs_and_split_files(tmp_path):
    raw = make_raw(("mag",) * 6, 150_000)
    for session, number in (("a", 10), ("a", 2), ("b", 1)):
        path = mne_bids.BIDSPath("01", session, "rest", run=number, root=tmp_path, datatype="meg")
        path.update(suffix="meg", extension=".fif").mkdir()
        raw.save(path.fpath, split_size="3MB", split_naming="bids")
    inputs, _ = find_recordings(tmp_path, Selection(fit_task=["rest"], sessions=["a"]))
    assert [file.name for file in inputs] == [
        f"sub-01/ses-a/meg/sub-01_ses-a_task-rest_run-{number}_split-01_meg.fif"
        for number in (2, 10)
    ]
    with mne.use_log_level("error"):
        assert inputs[0].open().n_times == raw.n_times
    assert derivative(inputs[0], Path()).name == "sub-01_ses-a_task-rest_run-2_desc-nica_meg.fif"


def test_mistakes_are_found_before_training(study, monkeypatch):
    monkeypatch.setattr(nica.TCL, "fit", lambda *_, **__: pytest.fail("trained"))
    refused("not a BIDS folder", "run", "bids/sub-01", *RUN[2:])
    refused("--fit-task Rest matches no .* 'hands', 'rest'", *RUN[:4], "Rest")
    refused("--subjects 1 matches no", *RUN, "--subjects", 1)
    for out in ("bids", "bids/sub-01", "."):
        refused("mix results with the data", "run", "bids", out, *RUN[3:], "--overwrite")
    Path("other/work").mkdir(parents=True)
    refused("from something else", "run", "bids", "other", *RUN[3:], "--overwrite")
    assert "does not occur" in run(*RUN, "--classes", "left", "up")
    Path("out/scores.tsv").write_text("mine")
    refused("scores.tsv exists", *RUN)
    with FileLock(f"out/{LOCK}"):
        refused("Another run", *RUN)
    mne.io.read_raw(REST).load_data().resample(50).save(REST, overwrite=True)
    assert f"{REST.name}: The sampling rate is 50 Hz" in run(*RUN)
    shutil.copy(REST, str(REST).replace("_meg", "_proc-sss_meg"))
    refused("'none', 'sss': choose one with --processing", *RUN)


def test_an_interrupted_fit_is_not_taken_for_the_result(study, monkeypatch, capsys):
    fit = nica.TCL._fit

    def cut_short(self, *arguments):
        fit(self, *arguments)
        self.interrupted_ = True

    with monkeypatch.context() as patch:
        patch.setattr(nica.TCL, "_fit", cut_short)
        assert run(*RUN) == 130
    assert "best model so far is out/work/interrupted" in capsys.readouterr().err
    assert nica.read_nica("out/work/interrupted.safetensors").interrupted_
    assert "model.safetensors" in redone(*RUN)
    assert not nica.read_nica("out/model.safetensors").interrupted_


def test_real_eeg_killed_and_resumed_gives_the_same_results(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for subject in (1, 2, 3):
        for task, number in (("rest", 1), ("fists", 3)):
            (file,) = mne.datasets.eegbci.load_data(
                subject, number, path=real_data, update_path=False
            )
            path = mne_bids.BIDSPath(f"0{subject}", task=task, root="bids", datatype="eeg")
            mne_bids.write_raw_bids(mne.io.read_raw(file), path, verbose="error")
    flags = "--fit-task rest --decode-task fists --reference average --l-freq 8 --h-freq 30"
    flags += " --resample 80 --n-components 6 --n-layers 2 --max-steps 100"
    command = [sys.executable, "-c", "from nica_mne.cli.main import main; main()"]
    finished = {}
    # First while recordings are prepared, then while sources are written.
    for pattern in ("work/sub-*/nica-mne-run.json", "sub-*/eeg/*.fif"):
        with subprocess.Popen([*command, "run", "bids", "out", *flags.split()]) as process:
            while len(list(Path("out").glob(pattern))) < 2:
                assert process.poll() is None
                time.sleep(0.01)
            process.kill()
        assert not Path("out/report.html").exists()
        whole = {name: t for name, t in stamps().items() if "partial" not in name}
        finished = whole | finished
    assert "model.safetensors" in finished
    assert not run("run", "bids", "out", *flags.split())
    kept = [x for x in finished if x.endswith((".fif", ".safetensors")) and "work/" not in x]
    kept += [x for x in finished if x.startswith("work/sub") and x.endswith(".json")]
    assert all(stamps()[name] == finished[name] for name in kept)
    assert "T1" in Path("out/report.html").read_text("utf-8")

    monkeypatch.setattr(nica, "make_report", lambda *_, **__: mne.Report())
    assert not run("run", "bids", "whole", *flags.split())
    assert stamps("whole").keys() == stamps().keys()
    for path in Path("whole").glob("*.tsv"):
        assert path.read_bytes() == Path("out", path.name).read_bytes()
    for path in Path("whole").glob("sub-*/eeg/*.fif"):
        resumed = mne.io.read_raw(Path("out", *path.parts[1:]))
        assert (mne.io.read_raw(path).get_data() == resumed.get_data()).all()


def test_cleaning_follows_the_table_into_the_files_and_the_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nica, "make_report", lambda *_, **__: mne.Report())
    make_bids("bids", blinks=True)
    plain = (*RUN[:-4], "--method", "linear-ica")
    assert "no channel 'Fp1'" in run(*plain, "--eog-channels", "Fp1")
    assert not Path("out/model.safetensors").exists()
    assert not [name for name in redone(*plain) if "clean" in name or "components" in name]
    refused("--clean was not set, now true", *plain, "--remove", "eog")
    changed = redone(*plain, "--remove", "eog", "--overwrite")
    assert not [name for name in changed if "nica_" in name or "model" in name]
    components = table("out/components.tsv").query("status == 'bad'")
    assert components["status_description"].item().startswith("detected as eye in 3 of 3 people")
    assert not redone(*plain, "--clean")

    removed = sorted([eye := components["component"].item(), other := (eye + 1) % 6])
    set_status("out/components.tsv", other, "bad")
    assert redone(*plain, "--remove", "eog") == changed - {"components.tsv"}
    model, people = nica.read_nica("out/model.safetensors"), ["01", "02", "03"]
    model.exclude = removed
    paths = (mne_bids.BIDSPath(subject, task="hands", root="bids") for subject in people)
    raws = [mne_bids.read_raw_bids(path).load_data() for path in paths]
    cleaned = Path("out/sub-02/meg/sub-02_task-hands_desc-clean_meg.fif")
    expected = model.apply(raws[1].copy(), subject="02").get_data("mag")
    assert_close(mne.io.read_raw(cleaned).get_data("mag"), expected, 1e-17)
    assert json.loads(cleaned.with_suffix(".json").read_text())["RemovedComponents"] == removed
    epochs = [mne.Epochs(raw.filter(2, None), tmin=0, tmax=0.8, baseline=None) for raw in raws]
    for name, result in nica.compare(model, epochs, subjects=people).items():
        assert table("out/predictions.tsv")[name].tolist() == result.predictions.tolist()

    refused("edited, and a new fit", *plain, "--clean", "--seed", 1, "--overwrite")
    assert "components.tsv" not in redone(*plain, "--overwrite")
    assert not cleaned.exists()
    assert Path("out/components.tsv").exists()


@pytest.mark.parametrize("method", ["hmm", "delta-snica"])
def test_a_model_with_states_gets_their_table(method, study):
    flags = ("--method", method, "--n-states", 4, "--max-steps", 3, "--subjects", "01", "02")
    flags += ("--embedding", "delays") * (method == "hmm")
    assert not run(*RUN[:5], *QUICK, *flags)
    if method == "hmm":
        changed = (*RUN[:5], *QUICK, *flags, "--embedding-span", 0.04)
        refused("--embedding-span was not set, now 0.04", *changed)
    model, states = nica.read_nica("out/model.safetensors"), table("out/states.tsv")
    path = model.predict(mne.io.read_raw(REST), subject="02")
    own = states.query("participant_id == 'sub-02'")
    own, path = (own, path) if method == "hmm" else (own.query("component == 1"), path[:, 1])
    assert_close(own["occupancy"], [(path == k).mean() for k in range(4)])


def test_another_task_as_the_test_set_and_decoding_over_time(study):
    mne_bids.write_raw_bids(
        raw := mne_bids.read_raw_bids(mne_bids.BIDSPath("03", task="hands", root="bids")),
        mne_bids.BIDSPath("04", task="feet", root="bids"),
        verbose="error",
    )
    flags = (*RUN, "--subjects", "01", "02", "04", "--test-task", "feet")
    assert not run(*flags)
    predictions = table("out/predictions.tsv")
    assert set(predictions["recording"]) == {"sub-04/meg/sub-04_task-feet_meg.fif"}
    assert predictions["class"].tolist() == raw.annotations.description.tolist()
    assert table("out/recordings.tsv")["use"].tolist() == [*["fit"] * 2, *["decode"] * 2, "test"]
    assert len(table("out/component_scores.tsv")) == 3
    added = redone(*flags, "--time-window", 0.4)
    assert added == {"over_time.tsv", "over_time.png", "nica-mne-run.json"}
    assert_close(table("out/over_time.tsv")["time"], [0.195, 0.395, 0.595])
    refused("needs other recordings", *RUN, "--test-task", "hands")
