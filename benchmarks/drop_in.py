"""How well models pass to and from MNE's ICA on real recordings, and what aligning signs gains.

python -m benchmarks.drop_in FOLDER_OF_RECORDINGS
"""

import sys
import tempfile
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import mne
import numpy as np
from scipy.optimize import linear_sum_assignment

import nica_mne as nica


def eeg(folder, subject):
    (path,) = mne.datasets.eegbci.load_data(subject, [3], path=folder, update_path=False)
    raw = mne.io.read_raw_edf(path).crop(0, 120).load_data()
    mne.datasets.eegbci.standardize(raw)
    return raw.set_montage("colin27_1005").set_eeg_reference()


def difference(model, ica, raw):
    """The worst error of the sources, maps and cleaned data, as a share of each one's size."""
    n, exclude = model.n_components_, {"exclude": [0, 1]}
    pairs = [
        (ica.get_sources(raw).get_data()[:n], model.get_sources(raw).get_data()),
        (ica.get_components()[:, :n].T, (model.get_components() / ica.pre_whitener_).T),
        [x.apply(raw.copy(), **exclude).get_data(model.ch_names) for x in (ica, model)],
    ]
    return max((np.abs(a - b).max(axis=1) / np.abs(b).max(axis=1)).max() for a, b in pairs)


def conversions(folder):
    meg = mne.io.read_raw(folder / "meg" / "audvis_24s_raw.fif").load_data()
    for name, raw in ("EEG", eeg(folder, 1)), ("MEG and EEG", meg):
        filtered = raw.copy().filter(1, None)
        model = nica.TCL(20, random_state=0).fit(filtered)
        with tempfile.TemporaryDirectory() as temporary:
            model.save(path := Path(temporary) / "model-ica.fif")
            read = mne.preprocessing.read_ica(path)
        own = mne.preprocessing.ICA(20, method="picard", max_iter=20, rng=0).fit(filtered)
        print(
            f"{name}: to_mne {difference(model, model.to_mne(), raw):.0e}, "
            f"after read_ica {difference(model, read, raw):.0e} ({read.n_components_} components), "
            f"from_mne {difference(nica.from_mne(own), own, raw):.0e}"
        )


def blinks(folder):
    from mne_icalabel import label_components

    for subject in (1, 2, 3, 4, 5):
        raw = eeg(folder, subject).filter(1, None)
        model = nica.TCL(random_state=0).fit(raw)
        found = label_components(raw, model.to_mne(), "iclabel")
        k = np.abs(model.find_bads_eog(raw, "Fpz")[1]).argmax()
        print(f"Person {subject}: {found['labels'][k]}, p = {found['y_pred_proba'][k]:.2f}")


def signs(n_people=6, n_parcels=38, n_sources=12):
    """Simulated parcels. A source must come out as the same component in everyone."""
    for seed in range(3):
        rng = np.random.default_rng(seed)
        shared = rng.normal(size=(n_parcels, n_sources))
        levels = rng.lognormal(0, 0.6, (n_people, 60, n_sources)).repeat(200, axis=1)
        truth = levels * rng.normal(size=levels.shape)
        data = (shared + 0.2 * rng.normal(size=(n_people, *shared.shape))) @ truth.swapaxes(1, 2)
        data += 0.5 * rng.normal(size=data.shape)
        flips, names = rng.choice([-1, 1], (n_people, n_parcels, 1)), map(str, range(n_parcels))
        names, scores = list(names), []
        for x, align in (data, False), (flips * data, "auto"), (flips * data, False):
            raws = [nica.source_recording(own, names, sfreq=100) for own in x]
            started = time.process_time()
            model = nica.TCL(n_sources, n_layers=1, align_signs=align, random_state=0)
            model.fit(raws, subjects=range(n_people))
            seconds, match = time.process_time() - started, 0
            for i, raw in enumerate(raws):
                both = np.corrcoef(truth[i].T, model.transform(raw, subject=i).T)
                match = match + np.abs(both[:n_sources, n_sources:]) / n_people
            scores.append(f"{match[linear_sum_assignment(-match)].mean():.3f} ({seconds:.1f} s)")
        print("MCC with true signs {}, random signs {}, and those unaligned {}".format(*scores))


if __name__ == "__main__":
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    conversions(Path(sys.argv[1]))
    if find_spec("mne_icalabel"):
        blinks(sys.argv[1])
    signs()
