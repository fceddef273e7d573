"""The named problems, with default settings, beside linear ICA and the published recipes."""

from pathlib import Path

import cyclopts
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import confusion_matrix

import nica_mne as nica
from benchmarks import published
from benchmarks.timing import markdown, prepare, timed
from nica_mne.datasets import PROBLEMS, make_problem

ESTIMATORS = {
    "tcl": nica.TCL,
    "pcl": nica.PCL,
    "hmm": nica.HMMNICA,
    "gcl": nica.GCL,
    "ivae": nica.IVAE,
    "iia": nica.IIA,
    "snica": nica.DeltaSNICA,
}
NAMES = tuple(name for name in PROBLEMS if name.split("-")[0] in ESTIMATORS)
# The recipe, the depth it is told, and its full number of steps.
RECIPES = {
    "tcl-5-L4": (published.tcl, 4, 20_000),
    "tcl-20-L3": (published.tcl, 3, 700_000),
    "tcl-20-L5": (published.tcl, 5, 700_000),
    "pcl-20-L3": (published.pcl, 3, 3_000_000),
}


def measure(problem, seed, recipe_steps):
    prepare()
    sim, estimator = make_problem(problem, seed), ESTIMATORS[problem.split("-")[0]]
    # Compiled kernels load, or compile, on first use.
    estimator(n_layers=2, max_steps=2).fit(sim.X[::10, :2])
    n_sources, aux = sim.sources.shape[1], {} if sim.aux is None else {"aux": sim.aux}
    models = {
        "FastICA": nica.LinearICA(method="fastica", n_components=n_sources, random_state=seed),
        "nica_mne": estimator(**sim.params, random_state=seed),
    }
    if problem == "tcl-5-L4":
        models["nica_mne, max_steps=200"] = estimator(
            **sim.params, max_steps=200, random_state=seed
        )
    if problem == "ivae":
        models["nica_mne, plain VAE"] = estimator(prior="unconditional", random_state=seed)
    if problem in ("gcl", "iia"):
        models["nica_mne, refine=False"] = estimator(**sim.params, refine=False, random_state=seed)
    step, rows = published.yardstick(), []
    for name, model in models.items():
        seconds = timed(model.fit, sim.X, **(aux if name != "FastICA" else {}))[1]
        found = model.transform(sim.X)
        row = {"method": name, "MCC": nica.mcc(found, sim.sources), "CPU s": seconds}
        row["rank MCC"] = nica.mcc(found, sim.sources, method="spearman")
        rows.append({**row, "MCC of magnitudes": nica.mcc(np.abs(found), np.abs(sim.sources))})
        if isinstance(model, nica.HMMNICA):
            counts = confusion_matrix(sim.labels, model.predict(sim.X))
            rows[-1]["states"] = counts[linear_sum_assignment(counts, maximize=True)].sum() / len(
                found
            )
    if problem in RECIPES and recipe_steps:
        recipe, n_layers, full = RECIPES[problem]
        steps = min(full, recipe_steps)
        found, seconds = timed(recipe, sim, n_layers, steps)
        signed = recipe is published.pcl
        score = nica.mcc(found, sim.sources if signed else np.abs(sim.sources))
        name = "published recipe" + ("" if steps == full else f", {steps:,} of {full:,} steps")
        rows.append(
            {"method": name, "MCC" if signed else "MCC of magnitudes": score, "CPU s": seconds}
        )
    table = pd.DataFrame(rows).assign(problem=problem, cost=lambda t: t["CPU s"] / step)
    print(
        f"seed {seed}, yardstick {1000 * step:.2f} ms\n{table.round(3).to_string(index=False)}",
        flush=True,
    )
    return table


def plot(table, fname):
    problems = table.index.unique("problem")[:6]
    figure, axes = plt.subplots(
        2,
        -(-len(problems) // 2),
        figsize=(10, 5.5),
        sharex=True,
        sharey=True,
        layout="constrained",
        squeeze=False,
    )
    styles = {"FastICA": "C7s", "nica_mne": "C0o", "published recipe": "C1^"}
    for ax, problem in zip(axes.flat, problems, strict=False):
        for method, row in table.loc[problem].iterrows():
            score = row["MCC"] if pd.notna(row["MCC"]) else row["MCC of magnitudes"]
            ax.plot(row["CPU s"], score, styles[method.split(",")[0]], markersize=8)
        ax.set(title=problem, xscale="log", ylim=(0, 1.05))
        ax.grid(alpha=0.3)
    handles = [axes[0, 0].plot([], [], style)[0] for style in styles.values()]
    figure.legend(
        handles,
        ["FastICA", "nica_mne", "published recipe, steps as in the table"],
        loc="outside upper center",
        ncols=3,
    )
    figure.supxlabel("CPU seconds on one thread (simulated data)")
    figure.supylabel("MCC")
    figure.savefig(fname, dpi=90)


def main(
    *,
    problems: tuple[str, ...] = NAMES,
    seeds: tuple[int, ...] = (201, 202, 203),
    recipe_steps: int = 20_000,
    figure: Path | None = None,
    n_jobs: int = 1,
):
    """Print medians over seeds. Cost is CPU time in steps of the published TCL recipe.

    The recipes run on the first seed alone, for ``recipe_steps``; in full, they take hours.
    """
    tables = Parallel(n_jobs)(
        delayed(measure)(p, seed, recipe_steps * (seed == seeds[0]))
        for p in problems
        for seed in seeds
    )
    table = pd.concat(tables).groupby(["problem", "method"], sort=False).median()
    table = table.assign(cost=table["cost"].round(-1).astype(int)).round({"CPU s": 2})
    print(
        markdown(
            table[
                [
                    c
                    for c in ("MCC", "rank MCC", "MCC of magnitudes", "states", "CPU s", "cost")
                    if c in table
                ]
            ]
        )
    )
    if figure:
        plot(table, figure)


if __name__ == "__main__":
    cyclopts.run(main)
