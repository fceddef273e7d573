"""Simulated group studies of states: the test must find a true difference, and no false one."""

import warnings

import cyclopts
import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import nica_mne as nica
from benchmarks.timing import prepare
from nica_mne.states.permutation import between_groups


def study(seed, effect, size):
    """Fit and test one study. States are matched to the true ones only to score the result."""
    prepare()
    warnings.simplefilter("ignore")
    data = nica.datasets.simulate_state_study(**size, effect=effect, random_state=seed)
    model = nica.HMMNICA(
        n_states=size["n_states"], embedding=nica.Delays(), picks="misc", random_state=seed
    )
    model.fit(data.raws, subjects=data.subjects)
    states = nica.describe_states(model, data.raws, subjects=data.subjects)
    tests = states.test(data.groups)
    found, true = np.concatenate(states.sequences), np.concatenate(data.states)
    counts = contingency_matrix(true[found >= 0], found[found >= 0])
    match = np.unique(found[found >= 0])[linear_sum_assignment(-counts)[1]]
    p, peaks = tests["p_corrected"], states.summary["peak_frequency"]
    hit = np.flatnonzero((p <= 0.05) & (tests["t"] < 0)).tolist() == [match[0]]
    shares = [np.bincount(own, minlength=size["n_states"]) / len(own) for own in data.states]
    ideal = between_groups(
        np.transpose(shares), data.groups, ["control", "patient"], n_permutations=9999, rng=0
    )
    return (
        p.min() <= 0.05,
        hit,
        ideal["p_corrected"][0] <= 0.05,
        abs(peaks[match[0]] - data.frequencies[0]),
    )


def main(
    *,
    n_studies: int = 10,
    effect: float = 1.0,
    n_subjects: int = 10,
    n_parcels: int = 40,
    n_states: int = 6,
    duration: float = 120.0,
    n_jobs: int = 1,
):
    """Print how often the test rejects and finds the state, and the error of the state's peak."""
    size = {"n_subjects": n_subjects, "n_parcels": n_parcels, "n_states": n_states}
    size["duration"] = duration
    results = Parallel(n_jobs)(delayed(study)(seed, effect, size) for seed in range(n_studies))
    rejected, hits, ideal, errors = np.transpose(results)
    print(f"Some state differs at 0.05 in {rejected.sum():.0f} of {n_studies} studies")
    print(f"The right state, and no other, is higher in patients in {hits.sum():.0f}")
    print(f"Given the true states, the test finds it in {ideal.sum():.0f}")
    print(f"Its peak is within 1 Hz in {(errors <= 1).sum()}; largest error {errors.max():.2f} Hz")


if __name__ == "__main__":
    cyclopts.run(main)
