"""From rest to task in the PhysioNet motor EEG: every method, and networks of 1 to 4 layers."""

from pathlib import Path

import cyclopts
import pandas as pd
from joblib import Parallel, delayed

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed
from nica_mne.datasets import load_eegbci

WITH_REST = (1, 2, 3, 4, 5, 15, 42)
METHODS = ("TCL", "PCL", "HMMNICA", "GCL", "IVAE", "IIA", "DeltaSNICA")
BASELINES = ["linear ICA", "PCA", "untrained network", "sensors", "tangent space", "CSP"]


def each_method(person, path, methods):
    prepare()
    study = load_eegbci(person, path)
    models = {name: getattr(nica, name)(n_components=60, random_state=0) for name in methods}
    seconds = {name: timed(model.fit, study.rest)[1] for name, model in models.items()}
    layers = {name: model.n_layers_ for name, model in models.items()}
    comparison = nica.compare(
        models, study.epochs, groups=study.groups, baselines=BASELINES, fit_on=study.rest
    )
    return pd.DataFrame({"layers": layers, "CPU s": seconds}), comparison


def each_depth(person, path, max_steps):
    prepare()
    study = load_eegbci(person, path)
    model = nica.TCL(n_components=20, max_steps=max_steps, random_state=0)
    return nica.layer_experiment(study.rest, study.epochs, groups=study.groups, model=model)


def table(comparisons):
    """Give means with 95% intervals over people, and the first row's paired tests."""
    joined = nica.Comparison.over_people(dict(zip(WITH_REST, comparisons, strict=True)))
    tests = joined.paired_tests()[["difference", "p"]]
    return joined.to_data_frame()[["score", "low", "high"]].join(tests)


def rest(path: Path, *, methods: tuple[str, ...] = METHODS, n_jobs: int = 1):
    """Fit each method to two minutes of rest, and decode rest, left and right fist."""
    jobs = (delayed(each_method)(person, path, methods) for person in WITH_REST)
    fits, comparisons = zip(*Parallel(n_jobs)(jobs), strict=True)
    print(markdown(table(comparisons).join(pd.concat(fits).groupby(level=0).mean())))


def layers(path: Path, *, max_steps: int = 2000, n_jobs: int = 1):
    """Do the same with `layer_experiment`, training each network for ``max_steps``."""
    jobs = (delayed(each_depth)(person, path, max_steps) for person in WITH_REST)
    print(markdown(table(Parallel(n_jobs)(jobs))))


if __name__ == "__main__":
    app = cyclopts.App()
    app.command(rest)
    app.command(layers)
    app()
