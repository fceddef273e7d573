"""Every method with its defaults on the simulated MEG study: recovery, decoding and time."""

import cyclopts
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed

METHODS = ("LinearICA", "TCL", "PCL", "HMMNICA", "GCL", "IVAE", "IIA", "DeltaSNICA")


def heartbeat(model, study, sources):
    """Correlate the first component that `find_bads_ecg` marks with the truth; 0 if none."""
    marked = model.find_bads_ecg(study.rest)[0]
    true = study.rest_sources[:, study.source_names.index("heartbeat")]
    return abs(np.corrcoef(sources[:, marked[0]], true)[0, 1]) if marked else 0.0


def measure(name, nonlinearity, seed):
    prepare()
    study = nica.datasets.simulate_meg_study(nonlinearity=nonlinearity, random_state=seed)
    model = getattr(nica, name)(n_components=20, random_state=seed)
    seconds = timed(model.fit, study.rest)[1]
    at_rest = model.transform(study.rest)
    row = {
        "method": name,
        "nonlinearity": nonlinearity,
        "MCC at rest": nica.mcc(at_rest, study.rest_sources),
        "MCC in the task": nica.mcc(model.transform(study.task), study.task_sources),
        "heartbeat": heartbeat(model, study, at_rest),
        "accuracy": nica.decode(model, study.epochs, n_permutations=0).score,
        "layers": getattr(model, "n_layers_", 1),
        "CPU s": round(seconds, 1),
    }
    print(row, flush=True)
    return row


def main(
    *,
    methods: tuple[str, ...] = METHODS,
    nonlinearities: tuple[float, ...] = (0.0, 1.0),
    seeds: tuple[int, ...] = (201,),
    n_jobs: int = 1,
):
    """Fit on rest; score the sources against the true ones, and decode the task's four classes."""
    rows = Parallel(n_jobs)(
        delayed(measure)(name, level, seed)
        for level in nonlinearities
        for name in methods
        for seed in seeds
    )
    print(markdown(pd.DataFrame(rows).groupby(["nonlinearity", "method"], sort=False).mean()))


if __name__ == "__main__":
    cyclopts.run(main)
