"""Is a network kept when it helps, and only then? Mixings from linear to faintly nonlinear."""

from functools import partial
from itertools import product

import cyclopts
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nica_mne as nica
from benchmarks.other_mixings import SIMULATORS
from benchmarks.timing import markdown, prepare
from nica_mne.datasets import simulate_tcl
from nica_mne.datasets.mixings import mixing_matrix, through_sensors

STRENGTHS, NOISES = (0, 0.1, 0.2, 0.4), (0, 0.1)
CASES = {
    **{estimator.__name__: (estimator, simulate) for estimator, simulate in SIMULATORS.items()},
    "TCL, 20 sources": (nica.TCL, partial(simulate_tcl, 20, 100, 600, std=(0.3, 3))),
}


def bent(strength):
    """Mix, bend each signal a little towards a kink or a saturation, and mix again."""

    def mix(x, rng):
        z = x @ mixing_matrix(x.shape[1], rng).T
        z /= z.std(axis=0)
        curves = np.where(np.arange(z.shape[1]) % 2, np.abs(z), 2 * np.tanh(z) - z)
        return z + strength * curves

    return mix


def measure(case, strength, noise, seed):
    prepare()
    estimator, simulate = CASES[case]
    sim = simulate(mixing=through_sensors(bent(strength), 30, noise), random_state=seed)

    def fit(**params):
        model = estimator(**sim.params, **params, random_state=seed).fit(sim.X)
        return model, nica.mcc(model.transform(sim.X), sim.sources)

    (model, default), linear = fit(), fit(n_layers=1)[1]
    row = {"strength": strength, "noise": noise, "tried": len(model.candidates_) > 1}
    row |= {"kept": model.n_layers_ > 1, "gain": default - linear, "missed": np.nan}
    if not row["kept"]:
        likelihood = {"refine": True} if "refine" in model.get_params() else {}
        row["missed"] = fit(n_layers=24, max_steps=1300, **likelihood)[1] - linear
    print(case, row, model.objective_, flush=True)
    return row


def main(*, seeds: tuple[int, ...] = (201,), n_jobs: int = 1):
    """Count the networks tried and kept, with their gains in MCC over the linear form.

    Where none was kept, one is forced, to show what was missed.
    """
    jobs = product(CASES, STRENGTHS, NOISES, seeds)
    rows = pd.DataFrame(Parallel(n_jobs)(delayed(measure)(*job) for job in jobs))
    table = rows.groupby(["noise", "strength"]).agg(
        **{"fits": ("kept", "size"), "tried": ("tried", "sum"), "kept": ("kept", "sum")},
        **{"least gain": ("gain", "min"), "most gain": ("gain", "max")},
        **{"most missed": ("missed", "max")},
    )
    print(markdown(table))


if __name__ == "__main__":
    cyclopts.run(main)
