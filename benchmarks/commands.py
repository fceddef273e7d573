"""Decoding and the commands, at a usual size and at ten times that, on simulated MEG."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import cyclopts
import mne
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed
from nica_mne.cli.main import main as command_line
from nica_mne.decoding.features import Features

MODEL = "--n-components 20 --n-layers 1 --l-freq 2 --h-freq 30 --resample 100"


def command(text):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            command_line(text.split())
    except SystemExit as stop:
        if stop.code:
            raise


def with_trials(raw):
    onsets = np.arange(int(raw.duration) - 1)
    return raw.copy().set_annotations(mne.Annotations(onsets, 0.99, (onsets % 3).astype(str)))


def in_scikit_learn(model, epochs, labels, C):
    x = Features("waveform", None, epochs.info["sfreq"])(model.transform(epochs))["waveform"]
    svm = make_pipeline(StandardScaler(), LinearSVC(C=C, class_weight="balanced"))
    return cross_val_predict(svm, x, labels, cv=KFold(5))


def decoding(raw, model):
    epochs = mne.make_fixed_length_epochs(raw, 1, preload=True)
    labels = np.arange(len(epochs)) % 3
    fixed = {"features": "waveform", "C": 0.03, "weighting": False}
    return {
        "`decode`, Epochs": partial(nica.decode, model, epochs, labels),
        "`decode`, array": partial(nica.decode, model, epochs.get_data("meg"), labels),
        "`decode`, 99 permutations": partial(nica.decode, model, epochs, labels, n_permutations=99),
        "`decode`, waveform and C = 0.03": partial(nica.decode, model, epochs, labels, **fixed),
        "The same with `LinearSVC`": partial(in_scikit_learn, model, epochs, labels, fixed["C"]),
        "`compare`, sensors": partial(nica.compare, model, epochs, labels),
        "`compare`, tangent space and CSP": partial(
            nica.compare, model, epochs, labels, baselines=["tangent space", "CSP"]
        ),
        "`decode_over_time`": partial(nica.decode_over_time, model, epochs, labels),
        "`learning_curve`": partial(nica.learning_curve, model, epochs, labels),
    }


def on_files(raw, _):
    with_trials(raw).save("a_raw.fif", overwrite=True)

    def by_hand():
        prepared = mne.io.read_raw("a_raw.fif", preload=True).filter(2, 30).resample(100)
        return nica.TCL(n_components=20, n_layers=1, random_state=0).fit(prepared)

    commands = {
        "fit": f"a_raw.fif --out m.safetensors --overwrite {MODEL}",
        "clean": "m.safetensors a_raw.fif --out {folder}",
        "transform": "m.safetensors a_raw.fif --out s_raw.fif --overwrite",
        "decode": "m.safetensors a_raw.fif --events annotations --baselines none",
        "report": "m.safetensors a_raw.fif --out r.html --overwrite",
        "info": "a_raw.fif",
    }
    folder = tempfile.mkdtemp(dir=".")
    jobs = {
        f"`nica-mne {name}`": partial(command, f"{name} {x.format(folder=folder)}")
        for name, x in commands.items()
    }
    again = {"`nica-mne clean`, with nothing left to do": jobs["`nica-mne clean`"]}
    return {"The steps of `fit` in Python": by_hand, **jobs, **again}


def by_length(rest, jobs_for, repeats):
    short = rest.copy().crop(0, 60, include_tmax=False)
    model = nica.TCL(n_components=20, n_layers=1, random_state=0).fit(short)
    # The first pass only warms up imports and compiled code.
    seconds = [
        {name: timed(job, repeats=n)[1] for name, job in jobs_for(raw, model).items()}
        for raw, n in ((short, 1), (short, repeats), (rest, repeats))
    ]
    return pd.DataFrame({"1 min": seconds[1], "10 min": seconds[2]})


def simulate(seed):
    study = nica.datasets.simulate_meg_study
    return study(rest_duration=600, sfreq=200, n_trials=1, random_state=seed).rest


def half_minutes():
    """Yield recordings that share no samples, as `run` refuses those that do."""
    for seed in count():
        rest = simulate(seed).pick("mag")
        for start in range(0, 600, 30):
            yield with_trials(rest.copy().crop(start, start + 29.9))


def by_people(usual):
    """Run whole processes, each person with half a minute of rest and of a task."""
    import mne_bids

    columns = {}
    for n in (usual, 10 * usual):
        recordings = half_minutes()
        for person in range(n):
            for task in ("rest", "task"):
                raw = next(recordings)
                path = mne_bids.BIDSPath(str(person), task=task, root=f"bids{n}", datatype="meg")
                mne_bids.write_raw_bids(raw, path, allow_preload=True, format="FIF")
        words = f"run bids{n} out{n} --fit-task rest --decode-task task --features power {MODEL}"
        start = [sys.executable, "-c", "from nica_mne.cli.main import main; main()"]
        own = columns[f"{n} people"] = {}
        jobs = {"`nica-mne run`": "", "Again, with nothing left to do": ""}
        for name, more in (jobs | {"Again, with `--clean`": "--clean --overwrite"}).items():
            arguments = [*start, *words.split(), *more.split()]
            process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise RuntimeError(f"nica-mne {words} failed.")
            own[name] = usage.ru_utime + usage.ru_stime
    return pd.DataFrame(columns)


def main(*parts: str, people: int = 4):
    """Print CPU seconds for "decoding", "files" and "people", or for those named."""
    prepare()
    tables = {
        "decoding": lambda: by_length(simulate(7), decoding, 2),
        "files": lambda: by_length(simulate(7), on_files, 1),
        "people": partial(by_people, people),
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(Path(folder)):
        for part in parts or tables:
            table = tables[part]().rename_axis("job")
            print(markdown(table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]), 2), flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
