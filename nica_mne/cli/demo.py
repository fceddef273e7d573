"""The demo: fit on rest beside MNE's ICA, decode a task, and write the model and a report."""

import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Literal


def demo(
    *,
    data: Literal["simulated", "eegbci"] = "simulated",
    path: Path | None = None,
    subject: int = 1,
    method: str = "tcl",
    seed: int = 0,
) -> None:
    """Fit a model on rest beside MNE's ICA, decode a task, and write the model and a report.

    The results go into a new folder under the current one.

    Parameters
    ----------
    data
        Simulated MEG, which needs no network, or real EEG from PhysioNet.
    path
        For eegbci: the folder that holds MNE-eegbci-data. Missing files are downloaded into it.
    subject
        For eegbci: the person, from 1 to 109.
    method
        The estimator, such as tcl, pcl or hmm; `nica-mne info` lists all.
    seed
        For the simulation and the fit.
    """
    if data == "simulated" and (path is not None or subject != 1):
        raise ValueError("--path and --subject are for real recordings: add --data eegbci.")
    if seed < 0:
        raise ValueError(f"--seed must not be negative, got {seed}.")
    print("Simulating an MEG study..." if data == "simulated" else "Reading the EEG...", flush=True)

    import nica_mne as nica
    from nica_mne.study.arguments import find_estimator

    model = find_estimator(method)(n_components=20, random_state=seed)
    study: nica.datasets.Study
    if data == "simulated":
        study = nica.datasets.simulate_meg_study(random_state=seed)
    else:
        study = nica.datasets.load_eegbci(subject, path)
    print(f"{study.description}.\n\nFitting on rest...", flush=True)
    started = time.perf_counter()
    model.fit(study.rest)
    seconds = time.perf_counter() - started
    if model.unmixing_.network is None:
        print("\nThe model that was kept is linear: nothing below is due to a network.")
    else:
        print(f"\nThe model that was kept is a network of {model.n_layers_} layer(s).")
    print("\nFitting MNE's ICA (Picard) with as many components...", flush=True)
    print(_beside_mne(model, seconds, study, seed), flush=True)

    print("\nDecoding the task...", flush=True)
    baselines = ["linear ICA", "PCA", "sensors", "tangent space"]
    baselines = ["linear form", *baselines] if getattr(model, "n_layers_", 1) > 1 else baselines
    comparison = nica.compare(
        model, study.epochs, groups=study.groups, baselines=baselines, fit_on=study.rest
    )
    print(comparison, flush=True)

    folder = _new_folder("nica-demo")
    model.save(folder / "model.safetensors")
    report = nica.make_report(
        model,
        study.rest,
        comparison=comparison,
        epochs=study.epochs,
        description=study.description + ".",
    )
    report.save(folder / "report.html", open_browser=False, verbose="warning")
    print(f"\nModel:  {folder / 'model.safetensors'}\nReport: {folder / 'report.html'}")


def _beside_mne(model: Any, seconds: float, study: Any, seed: int) -> str:
    """Tabulate how good the sources of the rest run are, for the model and for MNE's ICA."""
    import mne
    import pandas as pd

    import nica_mne as nica

    started = time.perf_counter()
    ica = mne.preprocessing.ICA(model.n_components_, method="picard", rng=seed)
    ica.fit(study.rest, verbose="error")
    fits = {
        type(model).__name__: (model, seconds),
        "MNE's ICA": (nica.from_mne(ica), time.perf_counter() - started),
    }
    rows = {}
    for name, (fitted, took) in fits.items():
        if isinstance(study, nica.datasets.SimulatedStudy):
            mcc = nica.mcc(fitted.transform(study.rest), study.rest_sources)
            quality: dict[str, float] = {"correlation with the true sources": round(mcc, 2)}
        else:
            with mne.use_log_level("error"):
                good = fitted.describe_components(inst=study.rest)[["reliability", "dipole fit"]]
            reliable, dipolar = (good > 0.9).to_numpy().T
            counts = (reliable.sum(), dipolar.sum(), (reliable & dipolar).sum())
            quality = dict(zip(("reliable", "dipolar", "both"), counts, strict=True))
        rows[name] = {**quality, "seconds": round(took, 1)}
    return pd.DataFrame.from_dict(rows, orient="index").to_string()


def _new_folder(stem: str) -> Path:
    for number in count(1):
        folder = Path(stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder
