"""Structured mixings, capacity, causal direction and clustering, with default settings."""

from typing import Literal

import cyclopts
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import confusion_matrix
from sklearn.mixture import GaussianMixture

import nica_mne as nica
from benchmarks import published
from benchmarks.timing import markdown, prepare, timed
from nica_mne import datasets
from nica_mne.core.metrics import matched_correlations


def pnl_isa(seed):
    for n_times, n_channels in ((1000, 18), (10_000, 18), (100_000, 18), (10_000, 36)):
        sim = datasets.simulate_pnl_isa(n_times=n_times, n_channels=n_channels, random_state=seed)
        variants = {"PNLISA": {"subspace_size": 3}}
        if n_times == 100_000:
            variants |= {"sizes found": {}, "n_layers=1": {"subspace_size": 3, "n_layers": 1}}
        for name, params in variants.items():
            model, seconds = timed(nica.PNLISA(**params, random_state=seed).fit, sim.X)
            index = np.nan
            if len(model.subspaces_) == len(sim.subspaces):
                found = model.transform(sim.X)
                index = nica.block_amari_index(found, sim.sources, model.subspaces_, sim.subspaces)
            yield {
                "case": f"{name}, {n_times:,} samples of {n_channels} channels",
                "block Amari index": index,
                "sources": model.n_components_,
                "subspaces": len(model.subspaces_),
                "CPU s": seconds,
            }


def sparse(seed):
    sim = datasets.simulate_sparse(random_state=seed)
    models = {
        "SparseNICA": nica.SparseNICA(random_state=seed),
        "n_layers=1": nica.SparseNICA(n_layers=1, random_state=seed),
        "sparsity=0": nica.SparseNICA(sparsity=0, random_state=seed),
        "FastICA": nica.LinearICA(method="fastica", random_state=seed),
    }
    for name, model in models.items():
        seconds = timed(model.fit, sim.X)[1]
        found = model.transform(sim.X)
        row = {"case": name, "rank MCC": nica.mcc(found, sim.sources, method="spearman")}
        if isinstance(model, nica.SparseNICA):
            support = model.support_[:, matched_correlations(sim.sources, found)[0]]
            row["wrong links"] = (support != sim.support).sum()
        yield {**row, "CPU s": seconds}


def causal(seed):
    """Judge one pair by both methods, which share their fit."""
    for name, memory in (("white", 0.0), ("autocorrelated (0.8)", 0.8)):
        sim = datasets.simulate_causal_pair(1 + seed % 3, autocorrelation=memory, random_state=seed)
        result, seconds = timed(nica.causal_direction, sim.X, **sim.params, random_state=seed)
        for method in ("tests", "likelihood"):
            cause = result.verdict(method)
            right, wrong = cause == sim.cause, cause == 1 - sim.cause
            yield {"case": f"{method}, {name}", "right": right, "wrong": wrong, "CPU s": seconds}


def cluster(seed):
    sim = datasets.simulate_clusters(random_state=seed)
    model, x = nica.TCL(**sim.params, random_state=seed).fit(sim.X), sim.new.X
    gaussians = GaussianMixture(4, n_init=4, tol=1e-5, max_iter=500, random_state=seed)
    methods = {
        "cluster": lambda: nica.cluster(model, x, 4, reference=sim.X, random_state=seed).labels,
        "Gaussian mixture of the sources": lambda: gaussians.fit_predict(model.transform(x)),
        "Gaussian mixture of the channels": lambda: gaussians.fit_predict(x),
        "k-means of the channels": lambda: KMeans(4, random_state=seed).fit_predict(x),
    }
    for name, method in methods.items():
        labels, seconds = timed(method)
        counts = confusion_matrix(sim.new.labels, labels)
        accuracy = counts[linear_sum_assignment(counts, maximize=True)].sum() / len(x)
        gap = 100 * (sim.bayes_accuracy - accuracy)
        yield {"case": name, "accuracy": accuracy, "points under Bayes": gap, "CPU s": seconds}


def capacity(seed):
    """The contrastive loss folds signs, so widths are scored on magnitudes."""
    sweeps = {"depth": (True, {}), "width": (False, {"widths": (2, 8, 32, 128)})}
    for length in (100, 1000):
        sim = datasets.simulate_tcl(segment_length=length, random_state=seed)
        for name, (refine, sizes) in sweeps.items():
            model = nica.TCL(**sim.params, refine=refine, max_steps=2000, random_state=seed)
            found, seconds = timed(nica.select_capacity, model, sim.X, **sizes)
            fold = np.asarray if refine else np.abs
            scores = [nica.mcc(fold(m.transform(sim.X)), fold(sim.sources)) for m in found.models]
            yield {
                "case": f"{name}, {len(sim.X):,} samples",
                "smallest": scores[0],
                "largest": scores[-1],
                "chosen": scores[found.best],
                "under the best": max(scores) - scores[found.best],
                "CPU s": seconds,
            }


def main(
    problem: Literal["pnl-isa", "sparse", "causal", "cluster", "capacity"],
    *,
    first_seed: int = 201,
    n_seeds: int | None = None,
):
    """Print each seed's rows, then medians over 3 seeds or, for "causal", means over 50 pairs.

    Cost is CPU time in steps of the published TCL recipe.
    """
    prepare()
    # Compiled kernels load, or compile, on first use.
    warm = datasets.simulate_causal_pair(random_state=0).X
    nica.TCL(n_layers=2, max_steps=2, refine=True).fit(warm)
    measure, step, rows = globals()[problem.replace("-", "_")], published.yardstick(), []
    for seed in range(first_seed, first_seed + (n_seeds or (50 if problem == "causal" else 3))):
        rows += (new := list(measure(seed)))
        print(f"seed {seed}\n{pd.DataFrame(new).round(4).to_string(index=False)}", flush=True)
    cases = pd.DataFrame(rows).groupby("case", sort=False)
    table = cases.mean() if problem == "causal" else cases.median()
    table = table.assign(cost=(table["CPU s"] / step).round(-1).astype(int)).round({"CPU s": 1})
    print(f"yardstick {1000 * step:.2f} ms\n{markdown(table, 4)}")


if __name__ == "__main__":
    cyclopts.run(main)
