"""The commands on files as labs have them, and beside files of the user's own."""

from pathlib import Path

import mne
import mne_bids
import numpy as np
import pandas as pd
import pytest

import nica_mne as nica
from nica_mne.study import models
from nica_mne.study.bids import find_recordings
from nica_mne.study.inputs import list_inputs
from nica_mne.study.recordings import load_recordings
from nica_mne.study.settings import Epoching, Preparation, Selection
from nica_mne.study.trials import cut_trials
from tests.commands import QUICK, annotated_task, make_bids, make_task, refused, run, snapshot
from tests.helpers import assert_close, make_raw, with_data
from tests.lab_files import write_edf

FIT = ("fit", "a_raw.fif", "--out", "m.safetensors", *QUICK)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(name, events=None, column=None, **steps):
    files = list_inputs([Path(name)], None, events and [events])
    epoching = Epoching(label_column=column)
    return load_recordings(files, Preparation(**steps), Path("work"), epoching=epoching)[0]


@pytest.mark.parametrize("text", ["boundary", "New Segment/", "EDGE"])
@pytest.mark.parametrize(
    "steps", [{"l_freq": 1}, {"h_freq": 20}, {"notch": [30]}, {"resample": 64}]
)
def test_a_step_at_a_join_does_not_ring(text, steps):
    raw, results = make_raw(first_samp=30).set_annotations(mne.Annotations([12.5], 0, [text])), []
    for name, size in (("a_raw.fif", 0), ("b_raw.fif", 0.01)):
        with_data(raw, raw.get_data() + size * (raw.times >= 12.5)).save(name, fmt="double")
        results.append(load(name, **steps)[0].open())
    difference = results[1].get_data() - results[0].get_data()
    for side in np.split(difference, results[0].time_as_index(12.5), axis=1):
        assert np.ptp(side, axis=1).max() < 1e-7


@pytest.mark.filterwarnings("ignore:Trials were dropped")
def test_trials_stop_at_joins_and_bad_rows_whatever_column_names_them():
    raw, onsets, names = make_task(first_samp=40)
    raw.set_annotations(mne.Annotations([onsets[2] + 0.2], [9], ["boundary"])).save("a_raw.fif")
    rows = [(t, "n/a", "stimulus", name, "bad") for t, name in zip(onsets, names, strict=True)]
    rows += [(onsets[5] + 0.1, 1.5, "BAD_move", "n/a", "n/a"), (onsets[9], 0.1, "bad", 7, "n/a")]
    rows += [(onsets[12] + 0.3, 4, "n/a", "boundary", "n/a")]
    columns = ["onset", "duration", "trial_type", "value", "condition"]
    pd.DataFrame(rows, columns=columns).to_csv("e.csv", index=False)
    ((_, epochs),) = cut_trials(load("a_raw.fif", "e.csv", "value"), Epoching())
    assert_close((epochs.events[:, 0] - 40) / 100, np.delete(onsets, [2, 5, 6, 9, 12]))


@pytest.mark.filterwarnings("ignore:.*Channels contain different")
def test_an_edf_with_a_fast_prefiltered_emg():
    x = 1e7 * make_raw(n_times=4000).get_data()
    signals = {f"E{i}": row + 3000 for i, row in enumerate(x)} | {"EMG": np.repeat(x[0], 2)}
    write_edf("a.edf", signals, 40, {"EMG": "HP:10Hz LP:20Hz"})
    whole = mne.io.read_raw("a.edf", preload=True, verbose="error")
    assert_close(load("a.edf")[0].open().get_data(None, 150, 420), whole[:, 150:420][0], 1e-9)
    filtered = load("a.edf", l_freq=1, h_freq=40, bads=["EMG"])[0].open()
    assert_close(filtered.get_data(), whole.filter(1, 40).get_data(), 1e-9)
    assert (filtered.info["highpass"], filtered.info["lowpass"]) == (1, 40)


@pytest.mark.parametrize("flags", [(), ("--l-freq", 2)])
def test_bids_with_a_date_that_fif_cannot_hold(flags, monkeypatch):
    monkeypatch.setattr(nica, "make_report", lambda *_, **__: mne.Report())
    make_bids("bids", ["01"])
    scans = pd.read_csv(path := "bids/sub-01/sub-01_scans.tsv", sep="\t")
    scans.assign(acq_time="1800-01-01T09:00:00.000000Z").to_csv(path, sep="\t", index=False)
    assert not run("run", "bids", "out", "--fit-task", "hands", *QUICK, *flags)
    sources = mne.io.read_raw("out/sub-01/meg/sub-01_task-hands_desc-nica_meg.fif")
    assert_close(sources.annotations.onset, annotated_task(0).annotations.onset)


def test_a_join_in_the_value_column_of_bids():
    root = make_bids("bids", ["01"]).absolute()
    table = mne_bids.BIDSPath("01", task="rest", suffix="events", datatype="meg", root=root)
    rows = "onset\tduration\ttrial_type\tvalue\n2\t0\ttone\t1\n12.5\t3\tn/a\tboundary\n"
    table.update(extension=".tsv").fpath.write_text(rows)
    ((file,), _) = find_recordings(root, Selection(fit_task=["rest"]))
    assert list(file.open().annotations.description) == ["tone", "boundary"]


def test_active_shielding_is_read_and_named(capsys):
    raw = make_raw()
    raw.info = mne.Info({**raw.info, "maxshield": True})
    raw.save("a_raw.fif")
    assert not run(*FIT, "--l-freq", 1)
    assert "Active Shielding" in capsys.readouterr().err


@pytest.mark.parametrize("mistake", [(), ("--picks", "meg"), ("--segment-length", 500)])
def test_a_folder_of_the_users_is_left_as_it_was(mistake):
    make_raw().save("a_raw.fif")
    Path("m.safetensors.work/empty").mkdir(parents=True)
    for name in ("notes.txt", "interrupted.safetensors"):
        Path("m.safetensors.work", name).write_text("mine")
    before = snapshot("m.safetensors.work")
    assert bool(run(*FIT, "--l-freq", 1, *mistake)) == bool(mistake)
    assert snapshot("m.safetensors.work") == before
    assert len(list(Path("m.safetensors.work").iterdir())) == 3


def test_two_fits_to_one_name_lose_no_model(monkeypatch):
    make_raw().save("a_raw.fif")

    def fit_among_others(*arguments, fit=models.fit_model):
        refused("Another run is writing", *FIT, "--overwrite")
        fit(*arguments)
        Path("m.safetensors").write_text("saved by a script")

    monkeypatch.setattr(models, "fit_model", fit_among_others)
    message = run(*FIT)
    (spare,) = Path().glob("m-*.safetensors")
    assert spare.name in message
    assert nica.read_nica(spare).n_components_ == 3
    assert Path("m.safetensors").read_text() == "saved by a script"


@pytest.mark.parametrize(
    ("labels", "message"),
    [((), "b.edf is the same recording as a_raw.fif"), (("x", "y", "z"), "'x' and 'z' share")],
)
def test_a_run_saved_again_in_another_format_is_refused(labels, message):
    raw, onsets, names = make_task()
    raw.save("a_raw.fif")
    make_task(2)[0].save("other_raw.fif")
    write_edf("b.edf", dict(zip(raw.ch_names, 1e7 * raw.get_data(), strict=True)), 40)
    pd.DataFrame({"onset": onsets, "label": names}).to_csv("e.csv")
    files = ("a_raw.fif", "other_raw.fif", "b.edf", *(labels and ("--subjects", *labels)))
    refused(message, "fit", *files, *FIT[2:])
    assert not run("fit", *files[:2], *FIT[2:])
    refused(message, "decode", "m.safetensors", *files, "--events", *["e.csv"] * 3)
