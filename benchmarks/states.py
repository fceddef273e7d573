"""States of simulated rhythms, of a simulated group study, and of real SSVEP recordings.

Run ``python -m benchmarks.states [--ssvep FOLDER] [--peer PYTHON]``. ``PYTHON`` is the interpreter
of a separate environment that holds osl-dynamics and tensorflow-cpu.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_mutual_info_score, confusion_matrix

import nica_mne as nica
from benchmarks.timing import markdown, prepare, timed


def share_alike(first, second):
    """Give the share of samples with the same state, under the best matching of states."""
    counts = confusion_matrix(np.concatenate(first), np.concatenate(second))
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum()


def frequency_states(seed, embedding):
    drawn = nica.datasets.simulate_frequency_states(random_state=seed)
    model = nica.HMMNICA(**drawn.params, embedding=embedding, random_state=seed)
    seconds = timed(model.fit, drawn.X)[1]
    right = share_alike([drawn.labels], [model.predict(drawn.X)])
    return {"right": right, "starts agree": model.agreement_, "CPU s": seconds}


def group_paths(raws, subjects, seed, **arguments):
    model = nica.HMMNICA(**arguments, random_state=seed)
    seconds = timed(lambda: model.fit(raws, subjects=subjects))[1]
    paths = [model.predict(raw, subject=who) for raw, who in zip(raws, subjects, strict=True)]
    return paths, model.agreement_, seconds


def group_study(seed, embedding):
    study = nica.datasets.simulate_state_study(random_state=seed)
    (first, agreement, seconds), (second, _, _) = (
        group_paths(study.raws, study.subjects, own, n_states=6, picks="misc", embedding=embedding)
        for own in (2 * seed, 2 * seed + 1)
    )
    return {
        "right": share_alike(study.states, first),
        "two seeds agree": share_alike(first, second),
        "starts agree": agreement,
        "CPU s": seconds,
    }


def read_ssvep(file):
    """Give a run, and each sample's class from 2 to 5 s after an event; 0 elsewhere."""
    raw = mne.io.read_raw(file, preload=True).filter(11, 36)
    events = mne.read_events(str(file).replace("_raw.fif", "-eve.fif"))
    raw, events = raw.resample(128, events=events)
    classes = np.zeros(raw.n_times, int)
    for sample, _, code in events:
        classes[sample - raw.first_samp + 2 * 128 :][: 3 * 128] = code
    return raw, classes


def ssvep_states(folder, seed, embedding):
    rows = []
    for first in sorted(Path(folder).glob("*_run1_raw.fif")):
        files = first, first.with_name(first.name.replace("run1", "run2"))
        raws, classes = zip(*map(read_ssvep, files), strict=True)
        model = nica.HMMNICA(n_states=6, embedding=embedding, random_state=seed)
        seconds = timed(model.fit, list(raws))[1]
        states, classes = np.concatenate(model.predict(list(raws))), np.concatenate(classes)
        score = adjusted_mutual_info_score(classes[classes > 0], states[classes > 0])
        rows.append({"AMI": score, "starts agree": model.agreement_, "CPU s": seconds})
    return pd.DataFrame(rows).mean().to_dict()


def peer(python, recordings, truth, n_states):
    """Fit osl-dynamics' delay-embedded HMM in its own environment."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "data.npy"), recordings)
        script = Path(__file__).with_name("osl_dynamics_hmm.py")
        subprocess.run([python, script, folder, str(n_states)], check=True)
        with np.load(Path(folder, "result.npz")) as result:
            paths, seconds = result["paths"], float(result["seconds"])
    # It gives no state for the first 7 samples, nor for an incomplete last sequence.
    truth = [own[7 : 7 + paths.shape[1]] for own in truth]
    return {"right": share_alike(truth, list(paths)), "CPU s": seconds}


def rows(seeds, ssvep, python):
    def mean(run, embedding):
        return pd.DataFrame([run(seed, embedding) for seed in seeds]).mean().to_dict()

    for name, embedding in (("no embedding", None), ("Delays()", nica.Delays())):
        yield "frequency states", name, mean(frequency_states, embedding)
        yield "group study", name, mean(group_study, embedding)
    for name, embedding in (("no embedding", None), ("BandPower()", nica.BandPower())):
        if ssvep:
            yield "SSVEP", name, mean(lambda *given: ssvep_states(ssvep, *given), embedding)
    if python:
        drawn = nica.datasets.simulate_frequency_states(random_state=seeds[0])
        yield "frequency states", "osl-dynamics", peer(python, [drawn.X], [drawn.labels], 4)
        study = nica.datasets.simulate_state_study(random_state=seeds[0])
        recordings = [raw.get_data().T for raw in study.raws]
        yield "group study", "osl-dynamics", peer(python, recordings, study.states, 6)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ssvep", help="the folder of the SSVEP recordings")
    parser.add_argument("--peer", help="a Python interpreter that has osl-dynamics")
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12])
    given = parser.parse_args()
    prepare()
    table = [
        {"data": f"{data}: {model}", **figures}
        for data, model, figures in rows(given.seeds, given.ssvep, given.peer)
    ]
    print(markdown(pd.DataFrame(table).set_index("data"), 3))
