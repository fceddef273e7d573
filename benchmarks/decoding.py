"""Default `TCL` and default decoding beside the baselines, on real EEG and simulated MEG."""

from pathlib import Path

import cyclopts
import mne
import pandas as pd

import nica_mne as nica
from benchmarks.timing import markdown, prepare
from nica_mne.datasets import load_eegbci, read_eegbci_run, simulate_meg_study

PEOPLE, VIEWERS = (1, 2, 3, 4, 5, 6, 7, 8, 15, 42), (1, 3, 5, 7, 9, 11)
MOVED, IMAGINED = (3, 7, 11), (4, 8, 12)
LIGHTS = {"rest": 1, "13 Hz": 2, "21 Hz": 3, "17 Hz": 4}
BASELINES = ["linear ICA", "PCA", "sensors", "tangent space", "CSP", "xDAWN"]


def compare(fit_on, epochs, groups=None, subjects=None):
    model = nica.TCL(random_state=0).fit(fit_on, subjects=subjects)
    people = {"subjects": subjects, "fit_subjects": subjects}
    return nica.compare(
        model, epochs, groups=groups, baselines=BASELINES, fit_on=fit_on, n_permutations=0, **people
    )


def motor(path, fitted, decoded):
    """Fit on some runs of each person, and leave out one of the others at a time."""
    each = {}
    for person in PEOPLE:
        study = load_eegbci(person, path, rest_runs=fitted, task_runs=decoded)
        each[person] = compare(study.rest, study.epochs, study.groups)
    return nica.Comparison.over_people(each)


def motor_group(path):
    """Fit one model to everyone's imagined movements, and leave out one person at a time."""
    raws = [mne.concatenate_raws([read_eegbci_run(p, r, path) for r in IMAGINED]) for p in PEOPLE]
    epochs = [load_eegbci(person, path, rest_runs=()).epochs for person in PEOPLE]
    return compare(raws, epochs, subjects=list(PEOPLE))


def ssvep(path):
    """Fit one model to all runs, without labels, and leave out one person at a time."""
    raws, epochs = [], []
    for name in (f"sub{person:02}_run{run}" for person in VIEWERS for run in (1, 2)):
        raw = mne.io.read_raw_fif(path / "ssvep" / f"{name}_raw.fif", preload=True).filter(11, 36)
        raw, events = raw.resample(128, events=mne.read_events(path / "ssvep" / f"{name}-eve.fif"))
        raws.append(raw)
        epochs.append(mne.Epochs(raw, events, LIGHTS, 2, 5, baseline=None, preload=True))
    return compare(raws, epochs, subjects=[person for person in VIEWERS for _ in (1, 2)])


def simulated(_):
    """Fit on the rest of each of six simulated people, and decode their four classes."""
    studies = (simulate_meg_study(random_state=seed) for seed in range(201, 207))
    return nica.Comparison.over_people(dict(enumerate(compare(s.rest, s.epochs) for s in studies)))


PROTOCOLS = {
    "motor": lambda path: motor(path, IMAGINED, MOVED),
    "imagined": lambda path: motor(path, MOVED, IMAGINED),
    "group": motor_group,
    "ssvep": ssvep,
    "simulated": simulated,
}


def main(path: Path, *protocols: str):
    """Print balanced accuracies, as means over people, for all protocols or those named.

    ``path`` holds the folders MNE-eegbci-data and ssvep.
    """
    prepare()
    columns = {}
    for name in protocols or PROTOCOLS:
        comparison = PROTOCOLS[name](path)
        columns[name] = {key: own.subject_scores.mean() for key, own in comparison.items()}
        interval = "{:.3f} to {:.3f}".format(*comparison["TCL"].interval)
        print(f"\n{name}: TCL's 95% interval is {interval}. TCL minus each baseline:")
        print(markdown(comparison.paired_tests()), flush=True)
    print(f"\n{markdown(pd.DataFrame(columns).rename_axis('From'))}")


if __name__ == "__main__":
    cyclopts.run(main)
