"""Maps and blink removal, on simulated MEG and on real EEG.

python -m benchmarks.cleaning [FOLDER], where FOLDER holds MNE-eegbci-data.
"""

import sys

import mne
import numpy as np
import pandas as pd

import nica_mne as nica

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


def on_real_eeg(model, subject, folder):
    """Fit on a minute each of eyes open and closed; remove the blinks, and find the alpha."""
    runs = []
    for path in mne.datasets.eegbci.load_data(subject, [1, 2], path=folder, update_path=False):
        raw = mne.io.read_raw_edf(path, preload=True).crop(0, 59)
        mne.datasets.eegbci.standardize(raw)
        runs.append(raw.set_montage("colin27_1005").set_eeg_reference().filter(1, 40))
    opened, closed = runs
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


if __name__ == "__main__":
    mne.set_log_level("error")
    model = nica.TCL(n_components=20, random_state=0)
    tables = [{seed: on_simulated_meg(model, seed) for seed in (201, 202, 203)}]
    for folder in sys.argv[1:]:
        tables.append({s: on_real_eeg(model, s, folder) for s in (1, 2, 3, 4, 5, 15, 42)})
    for table in tables:
        print(pd.DataFrame.from_dict(table, orient="index").round(3).to_string())
