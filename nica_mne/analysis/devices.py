"""Check and time the training of networks on a device, beside the CPU."""

import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nica_mne.core.arguments import find_device
from nica_mne.core.metrics import mcc
from nica_mne.datasets import make_problem
from nica_mne.datasets.synthetic import Simulation
from nica_mne.estimators.reading import read_nica
from nica_mne.estimators.registry import estimator_class

# Each kind of network and of head, on a problem that it solves.
CASES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "TCL": ("TCL", "tcl-5-L4", {"refine": True}),
    "TCL with bands": ("TCL", "tcl-5-L4", {"refine": True, "bands": [0, 0.2, 0.5]}),
    "TCL, contrastive": ("TCL", "tcl-5-L4", {"refine": False}),
    "PCL": ("PCL", "pcl-20-L3", {"refine": True}),
    "HMMNICA": ("HMMNICA", "hmm-power", {}),
    "GCL": ("GCL", "gcl", {}),
    "IVAE": ("IVAE", "ivae", {}),
    "IIA": ("IIA", "iia", {}),
    "DeltaSNICA": ("DeltaSNICA", "snica", {}),
    "SparseNICA": ("SparseNICA", "sparse", {}),
    "TCL, 20 sources": ("TCL", "tcl-20-L3", {}),
}
# Rounding sends two runs along different paths, so their sources are not quite the same.
_LOSS_OF_MCC = 0.03


class Check(NamedTuple):
    """One case: MCC against the true sources, wall seconds, and what went wrong, if anything."""

    case: str
    cpu_mcc: float
    cpu_seconds: float
    device_mcc: float = np.nan
    device_seconds: float = np.nan
    fault: str = ""


def check_device(device: str, max_steps: int | None, n_restarts: int) -> Iterator[Check]:
    """Fit each of the `CASES` on the CPU and on ``device``, and the last again with restarts.

    A model from the device is scored after it was saved and read back, on the CPU.
    """
    find_device(device)
    for case, (method, problem, params) in CASES.items():
        sim, params = make_problem(problem, 0), {**params, "max_steps": max_steps}
        cpu = Check(case, *_fit(method, sim, {**params, "device": "cpu"}))
        yield _beside(cpu, method, sim, {**params, "device": device})
    restarts = cpu._replace(case=f"{cpu.case}, {n_restarts} restarts on the device")
    yield _beside(restarts, method, sim, {**params, "device": device, "n_restarts": n_restarts})


def _beside(cpu: Check, method: str, sim: Simulation, params: dict[str, Any]) -> Check:
    try:
        score, seconds = _fit(method, sim, params)
    except (RuntimeError, ValueError, TypeError) as error:
        return cpu._replace(fault=f"{type(error).__name__}: {error}")
    fault = "" if score >= cpu.cpu_mcc - _LOSS_OF_MCC else "worse sources than on the CPU"
    return cpu._replace(device_mcc=score, device_seconds=seconds, fault=fault)


def _fit(method: str, sim: Simulation, params: dict[str, Any]) -> tuple[float, float]:
    model = estimator_class(method)(**sim.params, **params, random_state=0, verbose="error")
    aux = {} if sim.aux is None else {"aux": sim.aux}
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        # The first steps compile code and start the device, which is not what is timed.
        type(model)(**{**model.get_params(), "max_steps": 5}).fit(sim.X, **aux)
        start = time.perf_counter()
        model.fit(sim.X, **aux)
        seconds = time.perf_counter() - start
        model.save(path := Path(folder) / "model.safetensors")
        return mcc(read_nica(path).transform(sim.X), sim.sources), seconds
