"""Simulated block designs with drift and no effect: decoding must stay at chance."""

from functools import cache

import cyclopts
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

import nica_mne as nica
from benchmarks.timing import markdown, prepare
from nica_mne.decoding.features import KINDS
from nica_mne.decoding.splits import NoValidSplitError

N_CHANNELS, N_TIMES, BLOCK = 6, 32, 4
OVER_TIME = {"window": 8, "step": 8}
# The target, the number of blocks, and the options.
DESIGNS = {
    **{f"{n} blocks": ("classes", n, {}) for n in (6, 10, 14, 20)},
    **{f"{kind} alone": ("classes", 20, {"features": kind}) for kind in KINDS},
    "ROC AUC": ("classes", 20, {"scoring": "roc_auc"}),
    "F1": ("classes", 20, {"scoring": "f1"}),
    "target by trial": ("trials", 20, {}),
    "target by block": ("levels", 20, {}),
    "slow target": ("slow", 20, {}),
    "test set": ("classes", 20, {"test": True}),
    "over time, max": ("classes", 20, {**OVER_TIME, "correction": "max"}),
    "generalisation, cluster": (
        "classes",
        20,
        {**OVER_TIME, "correction": "cluster", "generalize": True},
    ),
}


@cache
def model():
    noise = np.random.default_rng(0).normal(size=(2000, N_CHANNELS))
    return nica.LinearICA(method="pca").fit(noise)


def simulate(target, n_blocks, rng):
    n = n_blocks * BLOCK
    y = {
        "classes": np.repeat(rng.permutation(np.arange(n_blocks) % 2), BLOCK),
        "trials": rng.normal(size=n),
        "levels": np.repeat(rng.normal(size=n_blocks), BLOCK),
        "slow": lfilter([1], [1, -0.9], rng.normal(size=2 * n))[n:],
    }[target]
    level, power = rng.normal(size=(2, n, N_CHANNELS, 1)).cumsum(axis=1)
    return 0.3 * level + np.exp(0.1 * power) * rng.normal(size=(n, N_CHANNELS, N_TIMES)), y


def study(design, seed, n_permutations=39):
    """Give the score less chance, and the p-value; None if there is no valid split."""
    (target, n_blocks, options), rng = DESIGNS[design], np.random.default_rng(seed)
    options = {**options, "n_permutations": n_permutations, "random_state": seed}
    x, y = simulate(target, n_blocks, rng)
    if "test" in options:
        options["test"], options["test_y"] = simulate(target, n_blocks, rng)
    if target != "classes":
        options["scoring"] = "r2"
    try:
        if "correction" in options:
            curve = nica.decode_over_time(model(), x, y, **options)
            return curve.scores.mean() - curve.chance, curve.p_values.min()
        result = nica.decode(model(), x, y, **options)
    except NoValidSplitError:
        return None
    return result.score - result.chance, result.p_value


def main(*designs: str, n_studies: int = 200, n_jobs: int = 1):
    """Print the mean score and how often the test rejects, for all designs or those named."""
    prepare()
    rows = {}
    for design in designs or DESIGNS:
        results = Parallel(n_jobs)(delayed(study)(design, seed) for seed in range(n_studies))
        gains, p = np.transpose([result for result in results if result is not None])
        rates = {f"p ≤ {level}": (p <= level).mean() for level in (0.05, 0.1)}
        rows[design] = {"Studies": str(len(p)), "Score less chance": gains.mean(), **rates}
    print(markdown(pd.DataFrame(rows).T.infer_objects().rename_axis("Design")))


if __name__ == "__main__":
    cyclopts.run(main)
