"""Public recordings, fetched through ``mne.datasets`` and prepared for decoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import mne
import numpy as np

Folder = str | PathLike[str] | None
_FIST_RUNS = (3, 4, 7, 8, 11, 12)


@dataclass(frozen=True)
class Study:
    """One person's recordings, filtered alike.

    Attributes
    ----------
    description : str
        What the data are, with their credit.
    rest : Raw | None
        The resting run, where there is one.
    task : Raw
        The runs of the task, joined.
    epochs : Epochs
        The task's trials, with no baseline correction.
    groups : ndarray | None
        Each trial's run, where there are several.
    """

    description: str
    rest: mne.io.BaseRaw | None
    task: mne.io.BaseRaw
    epochs: mne.BaseEpochs
    groups: np.ndarray | None


def read_eegbci_run(
    subject: int, run: int, path: Folder = None, *, band: tuple[float, float] = (8, 30)
) -> mne.io.BaseRaw:
    """Read one run of the PhysioNet motor EEG, with the average reference and at 80 Hz.

    Parameters
    ----------
    subject : int
        From 1 to 109.
    run : int
        From 1 to 14.
    path : path-like | None
        The folder that holds, or will hold, ``MNE-eegbci-data``. None is MNE's own.
    band : (float, float)
        The edges of the band-pass filter, in Hz.

    Returns
    -------
    raw : Raw
        Any zeros that pad the end of the file are annotated as bad.
    """
    if subject not in range(1, 110) or run not in range(1, 15):
        raise ValueError(f"eegbci has subjects 1-109 and runs 1-14, got {subject!r} and {run!r}.")
    with mne.use_log_level("warning"):
        (fname,) = mne.datasets.eegbci.load_data(
            subject, run, path=_folder(path), update_path=False
        )
        raw = mne.io.read_raw_edf(fname, preload=True, verbose="error")
        mne.datasets.eegbci.standardize(raw)
        raw.set_montage("colin27_1005")
        # Many files end in zeros, which a filter would turn into what looks like a quiet signal.
        end = (np.flatnonzero(raw.get_data().any(axis=0))[-1] + 1) / raw.info["sfreq"]
        if end < raw.duration:
            raw.annotations.append(end, raw.duration - end, "BAD_padding")
        return raw.set_eeg_reference().filter(*band).resample(80)


def load_eegbci(
    subject: int = 1,
    path: Folder = None,
    *,
    rest_runs: Sequence[int] = (1, 2),
    task_runs: Sequence[int] = (3, 7, 11),
) -> Study:
    """Load rest, and trials of resting or using the left or right fist, 0.5-4 s after the cue.

    Runs 3, 7 and 11 are movements; 4, 8 and 12 are imagined ones. See `read_eegbci_run`.

    Parameters
    ----------
    subject : int
        From 1 to 109.
    path : path-like | None
        The folder that holds, or will hold, the data set. None is MNE's own.
    rest_runs : list of int
        The runs to join as rest. Run 1 has the eyes open, and run 2 closed.
    task_runs : list of int
        The runs to cut trials from.

    Returns
    -------
    study : Study
    """
    if not task_runs or not set(task_runs) <= set(_FIST_RUNS):
        raise ValueError(f"task_runs must be among {_FIST_RUNS}, got {task_runs!r}.")
    rest = [read_eegbci_run(subject, run, path) for run in rest_runs]
    runs = [read_eegbci_run(subject, run, path) for run in task_runs]
    ends = np.cumsum([raw.n_times for raw in runs])
    with mne.use_log_level("warning"):
        task = mne.concatenate_raws(runs)
        events, _ = mne.events_from_annotations(task, {"T0": 1, "T1": 2, "T2": 3})
        epochs = make_epochs(task, events, {"rest": 1, "left": 2, "right": 3}, 0.5, 4.0)
        return Study(
            f"EEG of subject {subject} in the PhysioNet EEG Motor Movement/Imagery data set "
            "(Schalk et al. 2004; Goldberger et al. 2000; ODC-By 1.0)",
            mne.concatenate_raws(rest) if rest else None,
            task,
            epochs,
            np.array(task_runs)[np.searchsorted(ends, epochs.events[:, 0], side="right")],
        )


def load_sample(path: Folder = None) -> Study:
    """Load MNE's auditory and visual MEG sample at 1-40 Hz. It has no resting run.

    Parameters
    ----------
    path : path-like | None
        The folder that holds, or will hold, the data set. None is MNE's own.

    Returns
    -------
    study : Study
    """
    root = mne.datasets.sample.data_path(_folder(path), update_path=False)
    raw = mne.io.read_raw_fif(root / "MEG" / "sample" / "sample_audvis_raw.fif")
    found = mne.find_events(raw, "STI 014")
    codes = {"auditory": (1, 2), "visual": (3, 4)}
    onsets = {name: found[np.isin(found[:, 2], own), 0] for name, own in codes.items()}
    return _meg_study("MEG of MNE-Python's sample data set (Gramfort et al. 2013)", raw, onsets)


def load_multimodal(path: Folder = None) -> Study:
    """Load MNE's auditory, visual and tactile MEG recording at 1-40 Hz. It has no resting run.

    Parameters
    ----------
    path : path-like | None
        The folder that holds, or will hold, the data set. None is MNE's own.

    Returns
    -------
    study : Study
    """
    root = mne.datasets.multimodal.data_path(_folder(path), update_path=False)
    raw = mne.io.read_raw_fif(root / "multimodal_raw.fif")
    onsets: dict[str, np.ndarray] = {}
    for category in raw.acqparser.categories:
        name = category["comment"].split()[0].lower().replace("somato", "tactile")
        own = raw.acqparser.get_condition(raw, category)["events"][:, 0]
        onsets[name] = np.union1d(onsets.get(name, own), own)
    return _meg_study("MEG of MNE-Python's multimodal data set", raw, onsets)


def make_epochs(
    raw: mne.io.BaseRaw, events: np.ndarray, event_id: dict[str, int], tmin: float, tmax: float
) -> mne.Epochs:
    """Cut trials as the nonlinear models need them: with no baseline correction."""
    return mne.Epochs(raw, events, event_id, tmin, tmax, baseline=None, preload=True)


def _meg_study(description: str, raw: mne.io.BaseRaw, onsets: dict[str, np.ndarray]) -> Study:
    event_id = {name: code for code, name in enumerate(sorted(onsets), 1)}
    events = np.array(sorted((t, 0, event_id[name]) for name in onsets for t in onsets[name]), int)
    raw.pick("meg").load_data().filter(1, 40)
    raw, events = raw.resample(100, events=events)
    return Study(description, None, raw, make_epochs(raw, events, event_id, 0.0, 0.5), None)


def _folder(path: Folder) -> Path | None:
    if path is None:
        return None
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(
            f"The data folder {folder} does not exist. Create it to download there."
        )
    # MNE appends the data set's own folder, which people often name themselves.
    own = ("MNE-eegbci-data", "MNE-sample-data", "MNE-multimodal-data")
    return folder.parent if folder.name in own else folder
