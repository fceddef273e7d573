"""A group fit from disk: its time and peak memory, for few people and for ten times as many."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cyclopts
import mne
import pandas as pd

import nica_mne as nica
from benchmarks.timing import markdown, prepare

N_FILES = 3


def write(folder):
    prepare()
    for seed in range(N_FILES):
        study = nica.datasets.simulate_meg_study(
            rest_duration=600, sfreq=200, n_trials=1, random_state=seed
        )
        study.rest.save(folder / f"{seed}_raw.fif")


def fit(folder, n_people):
    prepare()
    raws = [mne.io.read_raw(folder / f"{i % N_FILES}_raw.fif") for i in range(n_people)]
    for i, raw in enumerate(raws):
        raw.info["bads"] = [raw.ch_names[i % 306]]
    start = time.process_time()
    model = nica.TCL(n_components=40, random_state=0).fit(raws, subjects=range(n_people))
    return {
        "people": n_people,
        "CPU s": round(time.process_time() - start),
        "samples learnt from": model.n_samples_,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "recordings' GB": sum(raw.n_times for raw in raws) * 306 * 8 / 1e9,
    }


def main(*, people: tuple[int, ...] = (6, 65)):
    """Each fit has a process of its own. Three simulated files stand for everyone, in turn."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(write, Path(folder)).result()
        table = pd.DataFrame([pool.submit(fit, Path(folder), n).result() for n in people])
    table["share"] = table["peak GB"] / table["recordings' GB"]
    print(markdown(table.set_index("people"), 2))


if __name__ == "__main__":
    cyclopts.run(main)
