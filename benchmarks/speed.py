"""Wall time on all cores, as a ratio to a peer or to the usual size."""

import subprocess
import sys
import tracemalloc

import mne
import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM
from threadpoolctl import threadpool_limits

import nica_mne as nica
from benchmarks.timing import markdown, quiet, wall
from nica_mne.core.inference.gaussian_hmm import Chain, Steps


def beside_mne(raw):
    peers = [
        wall(mne.preprocessing.ICA(40, method=method, rng=0).fit, raw)
        for method in ("fastica", "picard")
    ]
    ica, theirs = min(peers, key=lambda peer: peer[1])
    for estimator in (nica.HMMNICA, nica.PCL, nica.TCL):
        # Compiled kernels load, or compile, on first use.
        estimator(n_components=5).fit(raw.copy().crop(0, 20))
        model, ours = wall(estimator(n_components=40, random_state=0).fit, raw)
        job = f"{estimator.__name__} fit: 40 components, 10 min"
        yield job, f"MNE's ICA ({ica.method})", ours, theirs
    pair = (wall(m.apply, raw.copy(), exclude=[0], repeats=3)[1] for m in (model, ica))
    yield "`apply`, Raw", "MNE's `ICA.apply`", *pair
    for name, inst in (
        ("Raw", raw),
        ("Epochs", mne.make_fixed_length_epochs(raw, 2, preload=True)),
    ):
        pair = (wall(m.get_sources, inst, repeats=5)[1] for m in (model, ica))
        yield f"`get_sources`, {name}", "MNE's `ICA.get_sources`", *pair
    chunk = raw.get_data("meg", stop=16).T
    deep = nica.TCL(n_components=20, n_layers=24, refine=True, max_steps=2).fit(
        raw.copy().crop(0, 60)
    )
    for name, own in (("linear", model), ("24 layers", deep)):
        seconds = wall(lambda m=own: [m.transform(chunk) for _ in range(200)])[1] / 200
        yield f"`transform` of 16 samples, {name}", "their 80 ms", seconds, 0.08


def beside_one_core():
    for estimator, problem in (
        (nica.TCL, "tcl-20-L3"),
        (nica.PCL, "pcl-20-L3"),
        (nica.TCL, "tcl-5-L4"),
    ):
        sim = nica.datasets.make_problem(problem, 201)
        model = estimator(**sim.params, random_state=0)
        ours = wall(model.fit, sim.X)[1]
        with threadpool_limits(1):
            yield f"Default fit of `{problem}`", "on one core", ours, wall(model.fit, sim.X)[1]


def beside_hmmlearn():
    rng = np.random.default_rng(0)
    transmat = 0.99 * np.eye(12) + 0.01 / 12
    chain = Chain(
        np.full(12, 1 / 12), rng.normal(size=(12, 5)), rng.uniform(0.5, 2, (12, 5)), transmat
    )
    peer = GaussianHMM(12, implementation="scaling")
    peer.startprob_, peer.transmat_, peer.means_, peer.covars_ = (
        chain.initial,
        transmat,
        chain.means,
        chain.variances,
    )
    x = rng.normal(size=(10**6, 5))
    ours = wall(lambda: chain.infer(Steps.of(x, np.array([[0, len(x)]]))), repeats=2)[1]
    yield (
        "Forward-backward: 10^6 samples, 12 states",
        "hmmlearn, scaling",
        ours,
        wall(peer.predict_proba, x, repeats=2)[1],
    )


def at_ten_times(raw):
    short = raw.copy().crop(0, 60)
    for estimator in (nica.TCL, nica.PCL, nica.HMMNICA, nica.IIA):
        model = estimator(n_components=20, n_layers=1, random_state=0)
        yield (
            f"Linear {estimator.__name__} fit, 10 min",
            "1 min",
            *(wall(model.fit, x)[1] for x in (raw, short)),
        )
    tracemalloc.start()
    nica.TCL(n_components=20, n_layers=1).fit(raw)
    yield (
        "Peak memory of a linear TCL fit (MB)",
        "the recording",
        tracemalloc.get_traced_memory()[1] / 1e6,
        raw.n_times * 306 * 8 / 1e6,
    )
    tracemalloc.stop()


def start_up():
    def seconds(code):
        command = [sys.executable, "-c", code]
        return wall(subprocess.run, command, check=True, capture_output=True, repeats=3)[1]

    codes = ("from nica_mne.cli.main import main; main(['--help'])", "import torch")
    yield (
        "`nica-mne --help`",
        "`import torch`",
        *map(seconds, codes),
    )


if __name__ == "__main__":
    quiet()
    rest = nica.datasets.simulate_meg_study(
        rest_duration=600, sfreq=200, n_trials=1, random_state=7
    ).rest
    rows = [*beside_mne(rest), *beside_hmmlearn(), *at_ten_times(rest), *start_up()]
    rows += beside_one_core()
    table = pd.DataFrame(rows, columns=["job", "beside", "ours", "theirs"]).set_index("job")
    print(markdown(table.assign(ratio=table["ours"] / table["theirs"]), 4))
