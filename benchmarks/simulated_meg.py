"""Every method with its defaults on the simulated MEG study: recovery, decoding and time."""

import cyclopts
import pandas as pd
from joblib import Parallel, delayed

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed

METHODS = ("LinearICA", "TCL", "PCL", "HMMNICA", "GCL", "IVAE", "IIA", "DeltaSNICA")


def measure(name, nonlinearity, seed):
    prepare()
    study = nica.datasets.simulate_meg_study(nonlinearity=nonlinearity, random_state=seed)
    model = getattr(nica, name)(n_components=20, random_state=seed)
    seconds = timed(model.fit, study.rest)[1]
    row = {
        "method": name,
        "nonlinearity": nonlinearity,
        "MCC": nica.mcc(model.transform(study.task), study.task_sources),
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
    seed: int = 201,
    n_jobs: int = 1,
):
    """Fit on rest; score the task's sources against the true ones, and decode its four classes."""
    rows = Parallel(n_jobs)(
        delayed(measure)(name, level, seed) for level in nonlinearities for name in methods
    )
    print(markdown(pd.DataFrame(rows).set_index(["nonlinearity", "method"])))


if __name__ == "__main__":
    cyclopts.run(main)
