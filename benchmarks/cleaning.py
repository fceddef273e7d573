"""Maps and blink removal, on simulated MEG and on real EEG."""

from pathlib import Path

import cyclopts
import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd

import nica_mne as nica
from benchmarks.timing import prepare

N_RHYTHMS = 12


def on_simulated_meg(model, seed):
    """Fit on rest and clean the task, whose true sources are known."""
    study = nica.datasets.simulate_meg_study(random_state=seed)
    model.fit(study.rest)
    scale = study.rest.get_data("meg").std(axis=1, keepdims=True)
    n = model.n_components_
    match = np.abs(np.corrcoef(model.transform(study.rest).T, study.rest_sources.T)[:n, n:])
    maps, true = model.get_components()[:, match.argmax(axis=0)] / scale, study.topographies / scale
    agreement = [abs(np.corrcoef(maps[:, i], true[:, i])[0, 1]) for i in range(N_RHYTHMS)]

    model.exclude = model.find_bads_eog(study.rest)[0]
    # Regressing the channels on the true sources gives each one's field, before and after.
    truth = study.task_sources - study.task_sources.mean(axis=0)
    before, after = (
        np.linalg.lstsq(truth, (raw.get_data("meg") / scale).T)[0]
        for raw in (study.task, model.apply(study.task.copy()))
    )
    change = np.linalg.norm(after - before, axis=1) / np.linalg.norm(before, axis=1)
    return {
        "median map": np.median(agreement),
        "worst map": min(agreement),
        "maps over 0.9": sum(r >= 0.9 for r in agreement),
        "blink left": (after[N_RHYTHMS] ** 2).sum() / (before[N_RHYTHMS] ** 2).sum(),
        "worst rhythm change": change[:N_RHYTHMS].max(),
    }


def read_rest(subject, folder):
    """Read a minute with eyes open and one with eyes closed, in a band that holds the blinks."""
    runs = []
    for path in mne.datasets.eegbci.load_data(subject, [1, 2], path=folder, update_path=False):
        raw = mne.io.read_raw_edf(path, preload=True).crop(0, 59)
        mne.datasets.eegbci.standardize(raw)
        runs.append(raw.set_montage("colin27_1005").set_eeg_reference().filter(1, 40))
    return runs


def on_real_eeg(model, subject, folder):
    """Fit on rest; remove the blinks, and find the alpha."""
    opened, closed = runs = read_rest(subject, folder)
    model.fit(runs)
    found, _ = model.find_bads_eog(opened, ch_name="Fpz")
    cleaned = model.apply(opened.copy(), exclude=found)
    events = mne.preprocessing.find_eog_events(opened, ch_name="Fpz")
    before, after = (
        mne.Epochs(raw, events, tmin=-0.3, tmax=0.3, picks="Fpz").average().data.var()
        for raw in (opened, cleaned)
    )
    alpha = [
        model.get_sources(raw).compute_psd(fmin=8, fmax=13, picks="all").get_data().mean(axis=1)
        for raw in runs
    ]
    k = (alpha[1] / alpha[0]).argmax()
    return {
        "removed": len(found),
        "blink left": after / before,
        "alpha ratio": alpha[1][k] / alpha[0][k],
        "peak": closed.ch_names[np.abs(model.get_components()[:, k]).argmax()],
    }


def beside_mne(subject, folder, n_components):
    """Remove the blinks of six minutes of EEG by `TCL` and by MNE's ICA, with Fpz as the EOG."""
    runs = [nica.datasets.read_eegbci_run(subject, run, folder, band=(1, 38)) for run in (3, 8, 11)]
    raw = mne.concatenate_raws(runs)
    events = mne.preprocessing.find_eog_events(raw, ch_name="Fpz")

    def sizes(data):
        blink = mne.Epochs(data, events, tmin=-0.3, tmax=0.3, picks="Fpz").average().data.var()
        alpha = data.copy().filter(8, 13).get_data(reject_by_annotation="omit").var(axis=1)
        return np.array([blink, alpha[data.ch_names.index("F3")], alpha.sum()])

    models = {
        "TCL": nica.TCL(n_components, random_state=0),
        "MNE's ICA": mne.preprocessing.ICA(n_components, method="picard", rng=0),
    }
    for name, model in models.items():
        found, _ = model.fit(raw).find_bads_eog(raw, ch_name="Fpz")
        blink, frontal, alpha = sizes(model.apply(raw.copy(), exclude=found)) / sizes(raw)
        yield {
            "components": str(n_components or "default"),
            "method": name,
            "removed": len(found),
            "blink left": blink,
            "alpha lost at F3": 1 - frontal,
            "alpha lost": 1 - alpha,
        }


def draw_figure(model, folder):
    """Show one person's strongest components as the eyes-open run meets the eyes-closed one."""
    runs = read_rest(1, folder)
    model.fit(runs)
    model.exclude = model.find_bads_eog(runs[0], ch_name="Fpz")[0]
    figure = plt.figure(figsize=(8.5, 3.9), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(5, 6))
    model.plot_components(range(6), axes=top.subplots(1, 6), show=False)
    title = f"{'eyes open':^60}{'eyes closed':^60}"
    joined = mne.concatenate_raws(runs)
    model.plot_sources(joined, range(6), 51, 67, title=title, axes=bottom.subplots(), show=False)
    figure.savefig("docs/eeg-components.png", dpi=100)


def main(path: Path | None = None, *, figure: bool = False):
    """Print the tables. ``path`` holds MNE-eegbci-data; --figure only redraws the manual's."""
    prepare()
    model = nica.TCL(n_components=20, random_state=0)
    if figure:
        return draw_figure(model, path)
    tables = [{seed: on_simulated_meg(model, seed) for seed in (201, 202, 203)}]
    if path is not None:
        tables.append({s: on_real_eeg(model, s, path) for s in (1, 2, 3, 4, 5, 15, 42)})
    for table in tables:
        print(pd.DataFrame.from_dict(table, orient="index").round(3).to_string())
    if path is not None:
        people = (*range(1, 9), 15, 42)
        rows = [row for n in (15, 25, None) for s in people for row in beside_mne(s, path, n)]
        summary = pd.DataFrame(rows).groupby(["components", "method"]).agg(["mean", "max"])
        print(summary.round(3).to_string())


if __name__ == "__main__":
    cyclopts.run(main)
