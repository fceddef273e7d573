"""Default settings on mixings unlike the demixer, beside each method's own linear form."""

from functools import partial

import cyclopts
import pandas as pd
from joblib import Parallel, delayed

import nica_mne as nica
from benchmarks.supervised import ceiling
from benchmarks.timing import markdown, prepare
from nica_mne.datasets import simulate_hmm, simulate_pcl, simulate_tcl
from nica_mne.datasets.mixings import couplings, leaky_layers, tanh_layers, through_sensors

SIMULATORS = {
    nica.TCL: partial(simulate_tcl, 8, 40, 1000, std=(0.3, 3)),
    nica.PCL: partial(simulate_pcl, 8, 50_000),
    nica.HMMNICA: partial(simulate_hmm, 8, 11, 60_000),
}
MIXINGS = {
    "linear": leaky_layers(1),
    "3 tanh layers": tanh_layers(3),
    "3 couplings": couplings(3),
    "20 saturating channels": through_sensors(leaky_layers(1), 20, saturate=True),
    "2 couplings, 20 channels, 5% noise": through_sensors(couplings(2), 20, 0.05),
    "2 tanh layers, 20 channels, 15% noise": through_sensors(tanh_layers(2), 20, 0.15),
    "2 couplings, 8 channels, 5% noise": through_sensors(couplings(2), 8, 0.05),
}


def measure(estimator, mixing, seed):
    prepare()
    sim = SIMULATORS[estimator](mixing=MIXINGS[mixing], random_state=seed)
    row = {"mixing": mixing, "method": estimator.__name__}
    for name, n_layers in (("linear form", 1), ("default", "auto")):
        model = estimator(**sim.params, n_layers=n_layers, random_state=seed).fit(sim.X)
        row[name] = nica.mcc(model.transform(sim.X), sim.sources)
    if "noise" in mixing:
        row["supervised"] = ceiling(sim.X, sim.sources, seed)
        row["largest gap"] = row["supervised"] - row["default"]
    print(
        row,
        [(c["n_layers"], round(c["score"], 3), c["kept"]) for c in model.candidates_],
        flush=True,
    )
    return {
        **row,
        "networks kept": model.n_layers_ > 1,
        "gain": row["default"] - row["linear form"],
    }


def main(
    *,
    methods: tuple[str, ...] = ("TCL", "PCL", "HMMNICA"),
    seeds: tuple[int, ...] = (201,),
    n_jobs: int = 1,
):
    """Print the median MCC over seeds, for 8 sources, and the least gain over the linear form.

    Under noise, the gap is to a network that is told the true sources.
    """
    rows = Parallel(n_jobs)(
        delayed(measure)(getattr(nica, e), m, seed)
        for m in MIXINGS
        for e in methods
        for seed in seeds
    )
    how = {"linear form": "median", "default": "median", "networks kept": "sum", "gain": "min"}
    how |= {"supervised": "median", "largest gap": "max"}
    table = pd.DataFrame(rows).groupby(["mixing", "method"], sort=False).agg(how)
    print(markdown(table.rename(columns={"gain": "least gain"})))


if __name__ == "__main__":
    cyclopts.run(main)
