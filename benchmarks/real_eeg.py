"""Rest, left and right fist in the PhysioNet motor recordings, beside every baseline."""

from pathlib import Path

import cyclopts
import mne
import pandas as pd
from joblib import Parallel, delayed

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed
from nica_mne.datasets import load_eegbci, read_eegbci_run

FEATURES = {"features": "power", "bands": [(8, 13), (13, 30)], "n_permutations": 0}
METHODS = ("HMMNICA", "GCL", "IVAE", "IIA", "DeltaSNICA")
BASELINES = ["linear ICA", "PCA", "untrained network", "sensors", "tangent space", "CSP"]


def fit_models(data, **group):
    common = {"n_components": 60, "random_state": 0}
    models = {
        "TCL": nica.TCL(**common),
        "TCL, 3 layers": nica.TCL(**common, n_layers=3, refine=False, max_steps=1600),
        "PCL, linear form": nica.PCL(**common, n_layers=1),
        **{name: getattr(nica, name)(**common) for name in METHODS},
    }
    seconds = {name: timed(model.fit, data, **group)[1] for name, model in models.items()}
    layers = {name: model.n_layers_ for name, model in models.items()}
    return models, pd.DataFrame({"layers": layers, "CPU s": seconds})


def one_person(subject, path):
    prepare()
    study = load_eegbci(subject, path)
    models, fits = fit_models(study.rest)
    return fits, nica.compare(
        models,
        study.epochs,
        groups=study.groups,
        baselines=BASELINES,
        fit_on=study.rest,
        C=0.03,
        **FEATURES,
    )


def group(subjects, path):
    prepare()
    raws = [
        mne.concatenate_raws([read_eegbci_run(s, run, path) for run in (4, 8, 12)])
        for s in subjects
    ]
    epochs = [load_eegbci(s, path, rest_runs=()).epochs for s in subjects]
    models, fits = fit_models(raws, subjects=subjects)
    return fits, nica.compare(
        models,
        epochs,
        subjects=subjects,
        baselines=BASELINES,
        fit_on=raws,
        fit_subjects=subjects,
        C=0.001,
        **FEATURES,
    )


def show(title, fits, comparison):
    scores = comparison.to_data_frame()[["score", "low", "high"]]
    tests = comparison.paired_tests().rename(
        columns={"difference": "TCL minus it", "low": "from", "high": "to"}
    )
    print(f"\n{title}\n{markdown(scores.join([tests.drop(columns='p_holm'), fits]))}")
    print(comparison["TCL"].subject_scores.round(2).to_dict(), flush=True)


def main(
    path: Path,
    *,
    with_rest: tuple[int, ...] = (1, 2, 3, 4, 5, 15, 42),
    in_group: tuple[int, ...] = (1, 2, 3, 4, 5, 6, 7, 8, 15, 42),
    n_jobs: int = 1,
):
    """Print balanced accuracies with 95% intervals over people, and paired tests."""
    jobs = [delayed(group)(in_group, path), *(delayed(one_person)(s, path) for s in with_rest)]
    shared, *each = Parallel(n_jobs)(jobs)
    fits, comparisons = zip(*each, strict=True)
    pooled = nica.Comparison.over_people(dict(zip(with_rest, comparisons, strict=True)))
    show("Rest to task", pd.concat(fits).groupby(level=0).mean(), pooled)
    show("Group", *shared)


if __name__ == "__main__":
    cyclopts.run(main)
