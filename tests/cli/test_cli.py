"""The commands that work on files, beside the same steps taken in Python."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

import nica_mne as nica
from nica_mne.estimators.registry import estimator_class, estimator_names
from nica_mne.study.arguments import argument_names
from tests.commands import QUICK, annotated_task, make_task, refused, run
from tests.helpers import assert_close, make_raw

STEPS = ("--l-freq", 2, "--h-freq", 20, "--resample", 50, "--reference", "average")
FIT = ("fit", "rest_raw.fif", "--out", "new.safetensors")
TRANSFORM = ("transform", "model.safetensors", "task_raw.fif", "--out", "s_raw.fif")
DECODE = ("decode", "model.safetensors", "task_raw.fif")


def by_hand(name):
    return mne.io.read_raw(name, preload=True).set_eeg_reference().filter(2, 20).resample(50)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    make_raw().save(folder / "rest_raw.fif")
    annotated_task(first_samp=730).save(folder / "task_raw.fif")
    model = folder / "model.safetensors"
    assert not run("fit", folder / "rest_raw.fif", "--out", model, *QUICK, *STEPS)
    return folder


@pytest.fixture(autouse=True)
def _offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))


@pytest.fixture
def model(files, tmp_path):
    """The fitted model, with it and its recordings copied to the current folder."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    return nica.read_nica("model.safetensors")


def predictions(*arguments):
    assert not run(*arguments, "--predictions", "p.tsv", "--overwrite")
    return pd.read_csv("p.tsv", sep="\t", dtype={"class": str})


def test_the_demo_writes_a_new_folder(capsys):
    Path("nica-demo").mkdir()
    assert not run("demo")
    assert re.search(r"TCL +0\.\d+.*linear ICA.*sensors", capsys.readouterr().out, re.DOTALL)
    assert not list(Path("nica-demo").iterdir())
    assert nica.read_nica("nica-demo-2/model.safetensors").n_components_ == 20
    page = Path("nica-demo-2/report.html").read_text(encoding="utf-8")
    assert "Simulated MEG" in page
    assert not re.search(r"<(script|img|link)[^>]+(src|href)=.https?:", page)


def test_the_demo_on_real_eeg(real_data):
    assert not run(
        "demo", "--data", "eegbci", "--path", real_data, "--method", "hmm", "--subject", 2
    )
    assert isinstance(nica.read_nica("nica-demo/model.safetensors"), nica.HMMNICA)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("demo", "--data", "eegbci", "--path", "absent"), "does not exist"),
        (("demo", "--path", "."), "--data eegbci"),
        (("demo", "--data", "eegbci", "--subject", 0), "1-109"),
        (("fitt",), "Unknown command"),
        (("fit", "rest_raw.fif"), "--out"),
        (("fit", "absent.edf", "--out", "new.safetensors"), "absent.edf: There is no such file"),
        (("fit", "model.safetensors", "--out", "new.safetensors"), "Unsupported file type"),
        (("fit", "rest_raw.fif", "--out", "model.safetensors"), "exists. Add --overwrite"),
        (("fit", "rest_raw.fif", "--out", "task_raw.fif", "--overwrite"), "end in .safetensors"),
        (("fit", "rest_raw.fif", "rest_raw.fif", "--out", "new.safetensors"), "given twice"),
        ((*FIT, "--method", "pca"), "one of .*TCL"),
        ((*FIT, "--method", "pcl", "--segment-length", 2), "--segment-length is no option.* PCL"),
        ((*FIT, "--aux", "time"), "--aux is no option"),
        ((*FIT, "--overwirte"), "--overwirte is no option"),
        ((*FIT, "--method", "pcl", "--lags", "soon"), "lags must"),
        ((*FIT, "--n-components", "many"), "--n-components"),
        ((*FIT, "--n-components", 2.5), "n_components must"),
        ((*FIT, "--bands", "1-4", "8-13"), "leave no gap"),
        ((*FIT, "--embedding", "fourier"), "delays or band-power"),
        ((*FIT, "--embedding", "delays", "--embedding-step", 1), "needs --embedding band-power"),
        ((*FIT, "--method", "ivae", "--embedding", "delays"), "--embedding is no option.* IVAE"),
        ((*FIT, "--n-components", 6, *STEPS), "exceeds the rank of the data, 5"),
        ((*FIT, "--l-freq", 30, "--h-freq", 8), "must be below"),
        ((*FIT, "--l-freq", "nan"), "--l-freq must be a positive"),
        ((*FIT, "--h-freq", 40, "--resample", 50), "nothing above 25 Hz"),
        ((*FIT, "--reference", "Cz"), "rest_raw.fif: .*Cz"),
        ((*FIT, "--bads", "Cz"), "lacks: 'Cz'"),
        ((*FIT, "--subjects", "a", "b"), "2 values for 1"),
        ((*FIT, "--n-jobs", 0), "must not be 0"),
        ((*FIT, "--config", "absent.toml"), "absent.toml"),
        ((*TRANSFORM[:-1], "task_raw.fif", "--overwrite"), "is an input"),
        ((*TRANSFORM[:3], "rest_raw.fif", *TRANSFORM[3:]), "Two outputs"),
        ((*TRANSFORM, "--l-freq", 1), "was 2.0 when the model was fitted"),
        ((*TRANSFORM, "--prepared"), "task_raw.fif: The EEG reference is"),
        (("transform", "rest_raw.fif", *TRANSFORM[2:]), "not a nica_mne model"),
        (("decode", "model.safetensors", "rest_raw.fif"), "No events"),
        ((*DECODE, "--events", "absent.csv"), "absent.csv is not"),
        ((*DECODE, "--classes", "left", "up"), r"'up'.*'left' \(15\), 'right' \(15\)"),
        ((*DECODE, "--classes", "left"), "two or more"),
        ((*DECODE, "--classes", "a=left", "b=left,right"), "in two classes"),
        ((*DECODE, "--tmax", 800), "in seconds"),
        ((*DECODE, "--tmin", 1, "--tmax", 0), "must be before"),
        ((*DECODE, "--baselines", "pca"), "needs --fit-on"),
        ((*DECODE, "--bands", "alpha"), "LOW-HIGH"),
        ((*DECODE, "--scoring", "auc"), "Did you mean 'roc_auc'"),
        ((*DECODE, "--scoring", "r2"), "name a --target"),
        ((*DECODE, "--target", "rt"), "--target is for event tables"),
        ((*DECODE, "--test", "task_raw.fif"), "both to train on and to test"),
        ((*DECODE, "--over-time", "--predictions", "p.csv"), "not for decoding over time"),
        (("info", "absent.fif"), "no such file"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(arguments, message, model):
    refused(message, *arguments)


@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_file_that_is_cut_short_is_named(share, model):
    whole = Path("rest_raw.fif").read_bytes()
    Path("rest_raw.fif").write_bytes(whole[: int(share * len(whole))])
    refused("rest_raw.fif: ", *FIT)


def test_help_imports_no_science():
    script = (
        "import sys; from nica_mne.cli.main import app\n"
        "for name in ('fit', 'clean', 'transform', 'decode', 'report', 'run'):\n"
        "    app.help_print([name])\n"
        "app.help_print([]); sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_commands_equal_the_same_steps_in_python(model):
    rest, task = by_hand("rest_raw.fif"), by_hand("task_raw.fif")
    expected = nica.TCL(n_components=3, n_layers=1, random_state=0).fit(rest)
    assert not run(*TRANSFORM)
    sources = mne.io.read_raw("s_raw.fif")
    assert_close(sources.get_data().T, expected.transform(task), 2e-3)
    events, event_id = mne.events_from_annotations(task)
    assert (mne.events_from_annotations(sources)[0] == events).all()

    table = predictions(*DECODE, "--tmin", -0.1, "--out", "scores.csv")
    epochs = mne.Epochs(task, events, event_id, -0.1, 0.8, baseline=None)
    comparison = nica.compare(expected, epochs)
    assert table["TCL"].tolist() == comparison["TCL"].predictions.tolist()
    assert_close(table["onset"], make_task()[1], 0.011)
    scores = pd.read_csv("scores.csv", index_col="model")["score"]
    assert scores.to_dict() == pytest.approx({name: x.score for name, x in comparison.items()})
    assert scores["sensors"] > 0.9


def test_nothing_is_filtered_twice(model, capsys):
    task = by_hand("task_raw.fif")
    task.save("task_raw.fif", overwrite=True)
    assert not run(*TRANSFORM)
    assert "task_raw.fif: Not high-passed again" in capsys.readouterr().err
    assert_close(mne.io.read_raw("s_raw.fif").get_data().T, model.transform(task))


def test_a_model_from_python_takes_its_preparation_from_flags(model):
    own = nica.LinearICA(random_state=0).fit(by_hand("rest_raw.fif"))
    own.save("model.safetensors", overwrite=True)
    assert not run(*TRANSFORM, *STEPS)
    assert_close(mne.io.read_raw("s_raw.fif").get_data().T, own.transform(by_hand("task_raw.fif")))


@pytest.mark.parametrize("name", estimator_names())
def test_every_estimator_goes_through_the_commands(name, model, capsys):
    takes = argument_names(estimator_class(name))
    flags = [
        word
        for key, value in {"max_steps": 10, "n_layers": 2, "n_states": 4, "aux": "time"}.items()
        if key in takes
        for word in (f"--{key.replace('_', '-')}", value)
    ]
    fit = (*FIT[:-1], "model.safetensors", "--overwrite", "--n-components", 3)
    assert not run(*fit, "--method", name.lower(), *flags, *STEPS)
    assert not run(*TRANSFORM)
    fitted = nica.read_nica("model.safetensors")
    assert type(fitted).__name__ == name
    expected = fitted.transform(by_hand("task_raw.fif"))
    assert_close(mne.io.read_raw("s_raw.fif").get_data().T, expected, 1e-2)
    assert len(predictions(*DECODE)) == 30
    capsys.readouterr()
    for what in ((), (name,), ("model.safetensors",)):
        assert not run("info", *what)
    assert re.search(f"{name}.*--n-components.*--l-freq 2 ", capsys.readouterr().out, re.DOTALL)


def test_aux_reaches_the_fit_and_its_linear_form(model):
    annotated_task(2).save("other_raw.fif")
    fit = ("fit", "other_raw.fif", "--out", "m.safetensors", "--method", "gcl", *QUICK, *STEPS)
    assert not run(*fit, "--aux", "annotations")
    assert nica.read_nica("m.safetensors").aux_kind_ == "discrete"
    baseline = ("--baselines", "linear-form", "--fit-on", "other_raw.fif")
    table = predictions("decode", "m.safetensors", "task_raw.fif", *baseline)
    assert table["GCL"].equals(table["linear form"])
    refused("gives their labels away", "decode", "m.safetensors", "other_raw.fif")


def test_an_estimators_own_arguments_reach_it(model):
    assert not run(*FIT, *QUICK, "--method", "PCL", "--lags", 0.01, 0.03, "--refine", "False")
    params = nica.read_nica("new.safetensors").get_params()
    assert (params["lags"], params["refine"]) == ([0.01, 0.03], False)
    assert not run(*FIT, "--overwrite", "--method", "linear-ica", "--algorithm", "pca")
    assert nica.read_nica("new.safetensors").method == "pca"


def test_a_share_of_the_variance_and_the_bands_of_the_fit(model):
    rest = mne.io.read_raw("rest_raw.fif")
    expected = nica.TCL(n_components=0.8, n_layers=1, bands=[1, 8, 30], random_state=0).fit(rest)
    assert 1 < expected.n_components_ < 6
    # The bands at the top of a settings file are those of decoding.
    Path("s.toml").write_text("n_components = 0.8\nbands = [[8, 13]]\nfit_bands = [1, 8, 30]")
    for flags in (
        ("--n-components", 0.8, "--bands", 1, 8, 30),
        ("--n-components", 0.8, "--fit-bands", "1-8", "8-30"),
        ("--config", "s.toml"),
    ):
        assert not run(*FIT, "--overwrite", "--n-layers", 1, *flags)
        assert (nica.read_nica("new.safetensors").filters_ == expected.filters_).all()


@pytest.mark.parametrize(
    ("flags", "embedding"),
    [
        ("delays --embedding-span 0.06", nica.Delays(0.06)),
        (
            "band-power --embedding-window 0.5 --embedding-step 0.25 --embedding-bands 4 12 30",
            nica.BandPower(0.5, 0.25, [4, 12, 30]),
        ),
    ],
)
def test_an_embedding_and_its_options(flags, embedding, model, capsys):
    assert not run(*FIT, *QUICK, "--method", "pcl", "--embedding", *flags.split())
    assert not run("transform", "new.safetensors", *TRANSFORM[2:])
    expected = nica.PCL(n_components=3, n_layers=1, embedding=embedding, random_state=0)
    expected.fit(mne.io.read_raw("rest_raw.fif"))
    sources = mne.io.read_raw("s_raw.fif").get_data().T
    assert_close(sources, expected.transform(mne.io.read_raw("task_raw.fif")))
    assert not run("info", "new.safetensors")
    assert f"--embedding {flags.split()[0]} " in (text := capsys.readouterr().out)
    assert flags.split(" ", 1)[1] in text
    refused("embedding cannot clean", "clean", "new.safetensors", "task_raw.fif", "--out", "c")


@pytest.mark.parametrize("file", ["test.bdf", "test.edf", "test.sqd", "test.vhdr"])
@pytest.mark.parametrize("steps", [(), ("--l-freq", 5)])
def test_vendor_files(file, steps, real_data):
    path = real_data / "vendors" / file
    assert not run("fit", path, "--out", "m.safetensors", "--method", "linearica", *steps)
    assert not run("transform", "m.safetensors", path, "--out", "sources")
    raw = mne.io.read_raw(path, preload=True, verbose="error")
    raw = raw.filter(5, None, verbose="error") if steps else raw
    model = nica.read_nica("m.safetensors")
    assert model.rank_ == nica.LinearICA(method="pca").fit(raw).rank_
    sources = mne.io.read_raw("sources/test_sources_raw.fif").get_data()
    assert_close(sources.T, model.transform(raw), 0.02)


def test_padding_and_nan_do_not_pass_through_the_filter():
    raw = make_raw().set_annotations(mne.Annotations([10], [1], ["BAD"]))
    raw[:, 2500:] = 0
    raw[2, 1010:1020] = np.nan
    raw.save("rest_raw.fif")
    assert not run(*FIT, *QUICK, *STEPS)
    assert nica.read_nica("new.safetensors").n_samples_ == 24 * 50


def test_picked_parcels_are_filtered_too():
    raw = make_raw(("misc",) * 6)
    raw.save("rest_raw.fif")
    assert not run(*FIT, *QUICK, "--picks", "misc", "--h-freq", 10, "--notch", 25)
    assert not run("transform", "new.safetensors", "rest_raw.fif", "--out", "s_raw.fif")
    raw.notch_filter(25, picks="all").filter(None, 10, picks="all")
    expected = nica.read_nica("new.safetensors").transform(raw)
    assert_close(mne.io.read_raw("s_raw.fif").get_data().T, expected)


def test_the_bad_channels_of_the_fit_stay_out_of_the_reference(model):
    rest = mne.io.read_raw("rest_raw.fif", preload=True)
    rest.info["bads"] = ["CH4"]
    rest.save("rest_raw.fif", overwrite=True)
    assert not run(*FIT, *QUICK, "--reference", "average")
    assert not run("transform", "new.safetensors", *TRANSFORM[2:])
    task = mne.io.read_raw("task_raw.fif", preload=True)
    task.info["bads"] = ["CH4"]
    expected = nica.read_nica("new.safetensors").transform(task.set_eeg_reference())
    assert_close(mne.io.read_raw("s_raw.fif").get_data().T, expected)
    both = ("task_raw.fif", "rest_raw.fif", "--out", "sources")
    refused("rest_raw.fif: .* marked bad here: 'CH4'", "transform", "model.safetensors", *both)


def test_a_group_by_the_names_of_its_files():
    for seed in range(3):
        annotated_task(seed).save(f"sub-0{seed}_raw.fif")
    known, new = ["sub-00_raw.fif", "sub-01_raw.fif"], "sub-02_raw.fif"
    assert not run("fit", *known, "--out", "m.safetensors", *QUICK)
    model = nica.read_nica("m.safetensors")
    assert model.subjects_ == ["00", "01"]
    refused("not '02'.*--add-subjects", "transform", "m.safetensors", new, "--out", "s")
    assert not run("transform", "m.safetensors", known[1], new, "--out", "s", "--add-subjects")
    model.add_subject(mne.io.read_raw(new), "02")
    for subject in ("01", "02"):
        expected = model.transform(mne.io.read_raw(f"sub-{subject}_raw.fif"), subject=subject)
        assert_close(mne.io.read_raw(f"s/sub-{subject}_sources_raw.fif").get_data().T, expected)
    table = predictions("decode", "m.safetensors", *known, "--fit-on", *known, "--baselines", "pca")
    assert table["fold"].tolist() == [0] * 30 + [1] * 30
    shutil.copy(known[0], new)
    refused("same recording", "decode", "m.safetensors", known[0], new, "--add-subjects")


def test_every_source_of_events_gives_the_same_trials(model):
    expected = predictions(*DECODE)
    raw, onsets, names = make_task(first_samp=730)
    codes, stim = np.where(names == "left", 3, 4), np.zeros((1, raw.n_times))
    for start, code in zip((100 * onsets).astype(int), codes, strict=True):
        # One trigger line rises a sample early.
        stim[0, start - 1 : start + 2] = [1, code, code]
    raw.add_channels([mne.io.RawArray(stim, mne.create_info(["STI"], 100, "stim"), 730)])
    raw.save("task_raw.fif", overwrite=True)
    pd.DataFrame({"onset": onsets, "hand": codes}).to_csv("events.csv")
    mne.write_events("task-eve.fif", np.c_[100 * onsets + 730, 0 * codes, codes].astype(int))
    decode = (*DECODE, "--classes", "left=3", "right=4", "--tmax", 0.8)
    for source in ((), ("STI",), ("task-eve.fif",), ("events.csv", "--label-column", "hand")):
        assert predictions(*decode, *(source and ("--events", *source))).equals(expected)
    columns = ("--events", "events.csv", "--label-column", "hand")
    refused("is an input", *decode, *columns, "--out", "events.csv", "--overwrite")
    raw.set_annotations(mne.Annotations([3], [0], ["note"])).save("task_raw.fif", overwrite=True)
    refused("Both its annotations and its stim channel", *decode)


def test_tables_with_bad_spans_or_doubtful_rows(model, capsys):
    _, onsets, names = make_task()
    table = pd.DataFrame({"onset": onsets, "duration": 0.8, "trial_type": names})
    decode = (*DECODE, "--events", "events.csv")
    extra = pd.DataFrame([[5.9, 1.0, "BAD_cough"], [1, 0.8, names[0]]], columns=table.columns)
    pd.concat([table, extra]).to_csv("events.csv")
    assert_close(predictions(*decode)["onset"], np.delete(onsets, 4), 0.011)
    assert "dropped, for 'BAD_cough' (1)" in capsys.readouterr().err
    for message, changed in {
        "seconds from its first sample": table.assign(onset=1000 * onsets),
        "differ only in case": table.assign(trial_type=["Left", *names[1:]]),
        "Two classes have an event": table.assign(onset=onsets // 2.5 + 1),
    }.items():
        changed.to_csv("events.csv")
        refused(message, *decode, "--classes", "left", "right")


def test_rest_trials_and_tags(model):
    raw, onsets, names = make_task()
    raw.set_annotations(mne.Annotations(onsets, 0, [f"hand/{name}" for name in names]))
    raw.save("task_raw.fif", overwrite=True)
    table = predictions(*DECODE, "--classes", "hand", "--add-rest", "--tmax", 0.4)
    assert table["class"].value_counts().to_dict() == {"hand": 30, "rest": 29}


def test_epochs_files():
    epochs = mne.Epochs(annotated_task(), tmin=0, tmax=0.9, baseline=None, preload=True)
    epochs.metadata = pd.DataFrame({"side": np.where(epochs.events[:, 2] == 1, "=1+1", "b")})
    epochs.save("task-epo.fif")
    assert not run("fit", "task-epo.fif", "--out", "m.safetensors", *QUICK, "--resample", 50)
    assert not run("transform", "m.safetensors", "task-epo.fif", "--out", ".")
    model = nica.read_nica("m.safetensors")
    sources = mne.read_epochs("task_sources_epo.fif").get_data()
    assert_close(sources, model.transform(epochs.resample(50)))
    table = predictions("decode", "m.safetensors", "task-epo.fif", "--label-column", "side")
    assert_close(table["onset"], make_task()[1])
    # A spreadsheet shows the name, and does not work it out.
    expected = np.char.replace(nica.decode(model, epochs, "side").predictions, "=", "'=")
    assert table["TCL"].tolist() == expected.tolist()


def test_the_report(model):
    arguments = ("model.safetensors", "rest_raw.fif", "--task", "task_raw.fif")
    assert not run(
        "report", *arguments, "--out", "r.html", "--title", "Hands", "--baselines", "pca"
    )
    assert all(word in Path("r.html").read_text("utf-8") for word in ("Hands", "PCA", "ICA002"))
    refused("exists", "report", "model.safetensors", "--out", "r.html")
    assert not run("report", "model.safetensors", "--out", "r.html", "--overwrite")


def test_info_lists_a_recordings_events_without_torch(model):
    script = (
        "import sys; from nica_mne.cli.main import app\n"
        "app(['info', 'task_raw.fif'], result_action='return_value')\n"
        "sys.exit('torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert "'left' (15), 'right' (15)" in done.stdout


SETTINGS = """\
# For every command; each takes what it knows.
l_freq = 2
h-freq = 20
resample = 50
reference = "average"
n_components = 5
refine = true
classes = {"Größe" = ["left"], other = "right"}
bands = [[8, 13], [13, 20]]

[fit]
files = ['rest_raw.fif']
n_layers = 1
"""


@pytest.mark.parametrize(
    "text",
    [SETTINGS, "\ufeff" + SETTINGS.replace("\n", "\r\n"), SETTINGS.replace("l_freq", "\tL_Freq")],
    ids=["clean", "Notepad", "typed"],
)
def test_a_settings_file_equals_flags(text, model):
    Path("s.toml").write_bytes(text.encode())
    assert not run("fit", "--config", "s.toml", "--out", "new.safetensors", "--n-components", 3)
    assert (nica.read_nica("new.safetensors").filters_ == model.filters_).all()
    flags = ("--classes", "Größe=left", "other=right", "--bands", "8-13", "13-20")
    assert predictions(*DECODE, "--config", "s.toml").equals(predictions(*DECODE, *flags))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SETTINGS.encode("utf-16"), "not UTF-8"),
        (SETTINGS.encode("cp1252"), "not UTF-8"),
        (b"l_freq = 0,5\n", "'l_freq = 0,5'.*decimals with a point"),
        ("reference = \u201caverage\u201d".encode(), "straight quotes"),
        (b'files = ["C:\\Users\\rest.fif"]', "paths with /"),
        (b'files = ["data\\rest.fif"]', "backslash in files"),
        (b"l_frq = 1", "unknown setting 'l_frq'. Did you mean 'l_freq'"),
        (b"[filter]\nl_freq = 1", "named for a command"),
        (b"l_freq = 1\nl-freq = 2", "twice"),
        (b"l_freq = 'low'", "l-freq"),
        (b"[fit]\ntmax = 1", "--tmax is no option"),
    ],
)
def test_a_doubtful_settings_file_names_the_cause(content, message, model):
    Path("s.toml").write_bytes(content)
    refused(message, *FIT, "--config", "s.toml")
