"""How many components of real EEG are reproducible and dipolar, beside the usual linear ICAs."""

from functools import partial
from pathlib import Path

import cyclopts
import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed
from nica_mne.adapters.dipoles import dipole_goodness
from nica_mne.core.metrics import matched_correlations
from nica_mne.datasets import read_eegbci_run

PEOPLE = (1, 2, 3, 4, 5, 6, 7, 8, 15, 42)
HALVES = ((3, 8, 11), (4, 7, 12))
PEER_COMPONENTS = 60
COUNTS = ["reproducible", "dipolar", "both"]


def ours(estimator, raws, n_components, **params):
    model = estimator(n_components=n_components, random_state=0, **params).fit(raws)
    return model.transform, model.get_components().T


def linear(method, raws, n_components):
    return ours(nica.LinearICA, raws, n_components or PEER_COMPONENTS, method=method)


def amica(raws, n_components):
    from amica import AMICA

    x = np.hstack([raw.get_data(reject_by_annotation="omit", units="uV") for raw in raws]).T
    model = AMICA(n_components or PEER_COMPONENTS, max_iter=300, random_state=0, verbose=0)
    sources = model.fit_transform(x)
    maps = np.linalg.lstsq(sources - sources.mean(axis=0), x)[0]
    return lambda raw: model.transform(raw.get_data(units="uV").T), maps


ROWS = {
    "TCL": partial(ours, nica.TCL),
    "TCL-one-band": partial(ours, nica.TCL, bands=None, n_layers=1),
    "PCL": partial(ours, nica.PCL),
    "HMMNICA": partial(ours, nica.HMMNICA),
    "PCA": partial(linear, "pca"),
    "Picard": partial(linear, "picard"),
    "infomax": partial(linear, "infomax"),
    "FastICA": partial(linear, "fastica"),
    "SOBI": partial(linear, "sobi"),
    "AMICA": amica,
}


def count(fit, halves):
    """Fit to each half, and count the good components: the mean of the two fits."""
    fits, seconds = zip(*(timed(fit, raws) for raws in halves), strict=True)
    sources = [
        np.vstack([transform(raw) for raws in halves for raw in raws]) for transform, _ in fits
    ]
    counts = []
    for (own, other), (_, maps) in zip((sources, sources[::-1]), fits, strict=True):
        reproducible = matched_correlations(own, other)[1] > 0.9
        dipolar = dipole_goodness(maps, halves[0][0].info) > 0.9
        counts.append([reproducible.sum(), dipolar.sum(), (reproducible & dipolar).sum()])
    means = dict(zip(COUNTS, np.mean(counts, axis=0), strict=True))
    return {"components": len(maps), **means, "CPU s": np.mean(seconds)}


def one_person(person, path, rows, n_components):
    prepare()
    halves = [[read_eegbci_run(person, run, path, band=(1, 38)) for run in runs] for runs in HALVES]
    # Compiled kernels load, or compile, on first use.
    nica.TCL(n_components=2, n_layers=1).fit(halves[0][0])
    table = []
    for row in rows:
        counts = count(partial(ROWS[row], n_components=n_components), halves)
        table.append({"method": row, "person": person, **counts})
        print(", ".join(f"{k} {v:.3g}" for k, v in counts.items()), row, person, flush=True)
    return table


def plot(table, fname):
    means = table.groupby("method")[COUNTS].mean().sort_values("both")
    figure, axes = plt.subplots(1, 3, figsize=(9, 3.2), sharey=True, layout="constrained")
    colours = ["C0" if name == "TCL" else "0.7" for name in means.index]
    titles = "Reproducible", "Dipolar", "Reproducible and dipolar"
    for ax, name, title in zip(axes, COUNTS, titles, strict=True):
        ax.barh(means.index, means[name], color=colours)
        ax.plot(table[name], means.index.get_indexer(table["method"]), "k.", markersize=3)
        ax.set(title=title)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Components of 64-channel EEG: each person, and their mean", size="medium")
    figure.savefig(fname, dpi=100)


def main(
    path: Path,
    *,
    rows: tuple[str, ...] = tuple(name for name in ROWS if name != "AMICA"),
    people: tuple[int, ...] = PEOPLE,
    n_components: int | None = None,
    figure: Path | None = None,
    n_jobs: int = 1,
):
    """Print the mean counts a person, from two fits to different runs of the PhysioNet motor EEG.

    A component is reproducible if its match in the other fit correlates over 0.9, and dipolar if
    one dipole explains over 90% of its map. Without ``n_components`` ours take their default and
    the peers 60. The row AMICA needs the package amica-python.
    """
    if unknown := set(rows) - set(ROWS):
        raise SystemExit(f"Unknown rows {sorted(unknown)}: choose among {list(ROWS)}.")
    mne.set_log_level("error")
    parts = Parallel(n_jobs)(delayed(one_person)(p, path, rows, n_components) for p in people)
    table = pd.DataFrame([row for part in parts for row in part])
    print(markdown(table.drop(columns="person").groupby("method", sort=False).mean(), digits=1))
    if figure:
        plot(table, figure)


if __name__ == "__main__":
    cyclopts.run(main)
