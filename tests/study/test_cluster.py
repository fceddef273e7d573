"""Other cores, and a Dask scheduler with two worker processes on loopback, change no result."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import mne
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from joblib import parallel_config

import nica_mne as nica
from tests.commands import annotated_task, make_bids, refused, run
from tests.helpers import make_raw

RUN = "--fit-task rest --decode-task hands --l-freq 2 --n-components 3 --n-layers 2 --max-steps 20"
RUN += " --n-restarts 2 --n-permutations 60 --baselines sensors csp"


@pytest.fixture
def cluster(tmp_path):
    """A client, and each worker's process by its address."""
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
        )
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        worker += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        worker += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        processes = {}
        for _ in range(2):
            process = stack.enter_context(subprocess.Popen(worker))
            stack.callback(process.kill)
            processes[process.pid] = process
        client = stack.enter_context(Client(scheduler))
        client.wait_for_workers(2, timeout=120)
        pids = client.run(os.getpid)
        yield client, {address: processes[pid] for address, pid in pids.items()}


@pytest.fixture(autouse=True)
def _in_an_empty_folder_without_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nica, "make_report", lambda *_, **__: mne.Report())


def results(folder, *flags):
    assert not run("run", "bids", folder, *RUN.split(), *flags)
    sources = sorted(Path(folder).glob("sub-*/*/*.fif"))
    assert len(sources) == 6
    samples = [mne.io.read_raw(path).get_data().tobytes() for path in sources]
    return Path(folder, "decoding.json").read_text(), samples


def analyses():
    """Surrogates, refits, and the decoding of trials that are left on disk."""
    rest = make_raw()
    model = nica.TCL(n_components=3, n_layers=1, random_state=0).fit(rest)
    raws = map(mne.io.read_raw, sorted(Path().resolve().glob("task*")))
    epochs = [mne.Epochs(raw, tmin=0, tmax=0.8, baseline=None) for raw in raws]
    comparison = nica.compare(model, epochs, subjects=[1, 2], baselines="all", n_permutations=9)
    return [
        nica.surrogate_test(model, rest, 5).null_scores,
        nica.component_stability(model, rest).to_numpy(),
        comparison["TCL"].null_scores,
        *(result.predictions for result in comparison.values()),
    ]


def kill_when_busy(client, workers, model):
    """Kill a worker that has jobs in hand, once they carry the model or its features."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        for address, jobs in client.processing().items():
            if jobs and model.exists():
                return workers[address].kill()
        time.sleep(0.005)
    raise TimeoutError("No worker got a job.")


def test_results_do_not_depend_on_where_they_are_computed(cluster):
    client, workers = cluster
    make_bids("bids")
    for seed in range(2):
        annotated_task(seed).save(f"task{seed}_raw.fif")
    local, local_analyses = results("local"), analyses()
    assert results("cores", "--n-jobs", 2) == local

    scheduler = ("--scheduler", client.scheduler.address)
    with get_task_stream(client) as stream:
        assert results("cluster", *scheduler) == local
    assert {task["worker"] for task in stream.data} == set(workers)
    with get_task_stream(client) as stream, parallel_config("dask"):
        np.testing.assert_equal(analyses(), local_analyses)
    assert len(stream.data) > 20

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_when_busy, client, workers, Path("killed/model.safetensors"))
        assert results("killed", *scheduler) == local
        killing.result()
    assert len(client.nthreads()) == 1


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr("nica_mne.study.workers._CONNECTION_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        refused("No Dask scheduler answers", "run", "a", "b", *RUN.split(), "--scheduler", address)
