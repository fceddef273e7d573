"""Wall seconds of the public calls, through each interface, from a small recording to a large."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial

import cyclopts
import mne
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import nica_mne as nica
from benchmarks.commands import command
from benchmarks.timing import markdown, quiet, wall

SIZES = {"small": (8, 1), "medium": (64, 10), "large": (306, 60)}
METHODS = ("PCL", "HMMNICA", "GCL", "IVAE", "IIA", "DeltaSNICA", "LinearICA")
SFREQ = 200


def simulate(n_channels, minutes):
    """Mix rhythms that wax and wane, linearly and with sensor noise. One is also an EOG."""
    rng, n_times = np.random.default_rng(n_channels), 60 * SFREQ * minutes
    n = min(40, 3 * n_channels // 4)
    levels = np.exp(rng.normal(0, 0.6, (n, n_times // 500 + 1))).repeat(500, axis=1)[:, :n_times]
    poles = 0.95 * np.exp(2j * np.pi * rng.uniform(2, 40, n) / SFREQ)
    sources = np.array(
        [
            lfilter([1], np.poly([pole, pole.conj()]).real, level * rng.laplace(size=n_times))
            for pole, level in zip(poles, levels, strict=True)
        ]
    )
    data = rng.standard_normal((n_channels + 1, n_times))
    data[:-1] += rng.normal(size=(n_channels, n)) @ (sources / sources.std(axis=1)[:, None])
    data[-1] += sources[0]
    data *= 1e-6
    return mne.io.RawArray(data, mne.create_info(len(data), SFREQ, ["eeg"] * n_channels + ["eog"]))


def calls(raw):
    """Yield each call's name and seconds."""
    n = min(40, len(raw.ch_names) - 1)
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True)
    for name, X in (("array", raw.get_data("eeg").T), ("Epochs", epochs), ("Raw", raw)):
        model, seconds = wall(nica.TCL(n_components=n, sfreq=SFREQ, random_state=0).fit, X)
        yield f"`TCL.fit`, {name}", seconds
        yield f"`transform`, {name}", wall(model.transform, X)[1]
        yield f"`score`, {name}", wall(model.score, X)[1]
        if name != "array":
            yield f"`get_sources`, {name}", wall(model.get_sources, X)[1]
            yield f"`find_bads_eog`, {name}", wall(model.find_bads_eog, X)[1]
            yield f"`find_bads_muscle`, {name}", wall(model.find_bads_muscle, X)[1]
        yield f"`apply`, {name}", wall(model.apply, X.copy(), exclude=[0])[1]
    del X, epochs
    yield "`get_explained_variance_ratio`", wall(model.get_explained_variance_ratio, raw)[1]
    yield "`to_mne`", wall(model.to_mne)[1]
    yield "`save`, `read_nica`", wall(lambda: (model.save("a.nica"), nica.read_nica("a.nica")))[1]
    for method in METHODS:
        model, seconds = wall(getattr(nica, method)(n_components=n, random_state=0).fit, raw)
        yield f"`{method}.fit`, Raw", seconds
        if method in ("IIA", "DeltaSNICA"):
            yield f"`{method}.transform`, Raw", wall(model.transform, raw)[1]
        if method == "HMMNICA":
            yield "`HMMNICA.predict`, Raw", wall(model.predict, raw)[1]
            yield "`describe_states`, Raw", wall(nica.describe_states, model, raw)[1]
    raw.save("a_raw.fif")
    for name, words in {
        "fit": f"a_raw.fif --out m.safetensors --n-components {n}",
        "transform": "m.safetensors a_raw.fif --out s_raw.fif",
        "clean": "m.safetensors a_raw.fif --out cleaned",
    }.items():
        yield f"`nica-mne {name}`", wall(command, f"{name} {words}")[1]


def first_calls():
    """Time whole processes that fit the small recording, with nothing compiled and then again."""
    simulate(*SIZES["small"]).save("a_raw.fif")
    rows = {}
    for method in ("TCL", "TCL --n-layers 4 --max-steps 100", "PCL", "HMMNICA", "DeltaSNICA"):
        words = f"fit a_raw.fif --out m.safetensors --overwrite --method {method}".split()
        run = partial(
            subprocess.run,
            [sys.executable, "-c", "from nica_mne.cli.main import main; main()", *words],
            env=os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=os.getcwd())},
            check=True,
            capture_output=True,
        )
        rows[f"`{method}`"] = {"first": wall(run)[1], "later": wall(run)[1]}
    return pd.DataFrame(rows).T.rename_axis("`nica-mne fit --method`")


def main(*parts: str):
    """Print the times for "small", "medium", "large" and "first", or for those named."""
    quiet()
    parts, columns = parts or (*SIZES, "first"), {}
    # The first pass only warms up imports and compiled code.
    for size in [size for size in ("small", *parts) if size in SIZES and parts != ("first",)]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            columns["{} channels, {} min".format(*SIZES[size])] = dict(
                calls(simulate(*SIZES[size]))
            )
    if columns:
        print(markdown(pd.DataFrame(columns).rename_axis("call"), 2), flush=True)
    if "first" in parts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print(markdown(first_calls(), 1))


if __name__ == "__main__":
    cyclopts.run(main)
