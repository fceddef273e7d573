"""What a user chooses. The command line makes its flags from these, so they import no science."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """What is done to each recording before a model sees it.

    Parameters
    ----------
    l_freq
        High-pass at this frequency, in Hz.
    h_freq
        Low-pass at this frequency, in Hz.
    notch
        Frequencies to remove, in Hz.
    resample
        The new sampling rate, in Hz.
    reference
        The EEG reference: "average", or channel names.
    bads
        Channels to mark as bad, beside those that the files mark.
    montage
        One of MNE's standard EEG layouts, for files without sensor positions.
    """

    l_freq: float | None = None
    h_freq: float | None = None
    notch: list[float] | None = None
    resample: float | None = None
    reference: list[str] | None = None
    bads: list[str] | None = None
    montage: str | None = None


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How recordings reach a saved model.

    Parameters
    ----------
    prepared
        The files are prepared already: do not repeat the model's preparation.
    add_subjects
        Align people whom a group model does not know, on their own recordings.
    """

    prepared: bool = False
    add_subjects: bool = False


@dataclass(frozen=True, kw_only=True)
class Method:
    """The estimator, and the arguments that most share.

    Parameters
    ----------
    method
        The estimator. `nica-mne info` lists them.
    n_components
        The number of sources or, below 1, the share of the variance to keep, as in 0.99. By
        default it follows from the data.
    picks
        Channel types or names. By default, the brain channels.
    n_layers
        "auto", or the network's depth; 1 is linear.
    segment_length
        In seconds, for the methods that cut time into segments.
    max_steps
        The most gradient steps for one network.
    aux
        For GCL and IVAE: "time", "annotations", a channel's name or a metadata column.
    embedding
        For TCL, PCL and HMMNICA: show the method "delays" or "band-power", and not just the
        present sample. Its options follow the data unless you set them.
    embedding_span
        For delays: the seconds from the earliest copy to the latest.
    embedding_window
        For band-power: a window's length in seconds.
    embedding_step
        For band-power: the seconds from one window to the next.
    embedding_bands
        For band-power: the edges in Hz, as in 1 4 8 13 30.
    seed
        The fit's random_state.
    """

    method: str = "tcl"
    n_components: float | None = None
    picks: list[str] | None = None
    n_layers: int | Literal["auto"] | None = None
    segment_length: float | None = None
    max_steps: int | None = None
    aux: str | None = None
    embedding: str | None = None
    embedding_span: float | None = None
    embedding_window: float | None = None
    embedding_step: float | None = None
    embedding_bands: list[str] | None = None
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class Cleaning:
    """Which components are marked for removal, and what they are removed from.

    Parameters
    ----------
    remove
        Any of eog, ecg and muscle, and components by number. By default eog and ecg, or those
        that the model excludes. "none" marks nothing, and leaves the table to you.
    eog_channels
        By default the EOG channels or, without any, Fp1 and Fp2.
    ecg_channel
        By default the ECG channel or, without one, the mean of continuous MEG.
    filtered
        Write the data filtered and resampled as for the fit. A network always does.
    """

    remove: list[str] | None = None
    eog_channels: list[str] | None = None
    ecg_channel: str | None = None
    filtered: bool = False


@dataclass(frozen=True, kw_only=True)
class Epoching:
    """Which trials are cut from a recording.

    Parameters
    ----------
    label_column
        The column of an event table, or of Epochs' metadata, that names the events.
    classes
        The events to tell apart, each as NAME or CLASS=NAME,NAME. By default, all.
    target
        A column of numbers, in an event table or Epochs' metadata, to predict by regression.
        --classes then only chooses the trials.
    tmin
        A trial's start in seconds after its event; 0 by default.
    tmax
        Its end. By default that of the events, or after 0.5 s where they are shorter.
    add_rest
        Add a class "rest", from the gaps between events.
    """

    label_column: str | None = None
    classes: list[str] | None = None
    target: str | None = None
    tmin: float | None = None
    tmax: float | None = None
    add_rest: bool = False


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How trials are decoded.

    Parameters
    ----------
    baselines
        Of sensors, tangent-space, csp and xdawn; given the data of the fit, also pca,
        linear-ica, linear-form and untrained-network. Or "all", or "none".
    scoring
        One of scikit-learn's scores, such as roc_auc. By default balanced_accuracy or, for a
        --target, r2.
    groups
        What a fold must not split: "subject", "run" or "block". By default people or, for one
        person, blocks of trials.
    features
        Any of power, spectrum, waveform and covariance. "auto" takes all that suit the trials.
    unweighted
        Do not weight the features by their relevance in each training fold.
    bands
        The bands of the power features in Hz, as in 8-13 13-30. The model's are --fit-bands.
    svm_c
        The SVM's penalty. By default 1 over the number of features.
    n_folds
        The most folds. By default 5, or one for each group up to 20.
    n_permutations
        By default 199 for block designs, and otherwise 0.
    """

    baselines: tuple[str, ...] = ("sensors",)
    scoring: str | None = None
    groups: Literal["block", "run", "subject"] | None = None
    features: tuple[str, ...] = ("auto",)
    unweighted: bool = False
    bands: list[str] | None = None
    svm_c: float | Literal["auto"] = "auto"
    n_folds: int | None = None
    n_permutations: int | Literal["auto"] = "auto"


@dataclass(frozen=True, kw_only=True)
class OverTime:
    """Decoding in a window that slides along the trials.

    Parameters
    ----------
    over_time
        Decode each window on its own. Any other flag here implies this.
    time_window
        A window's length in seconds. By default a fifth of the trial.
    time_step
        The seconds from one window to the next. By default half a window.
    generalize
        Test each window's classifier on every window.
    correction
        Run a permutation test, corrected over windows by "cluster" or by the "max" statistic.
    """

    over_time: bool = False
    time_window: float | None = None
    time_step: float | None = None
    generalize: bool = False
    correction: Literal["cluster", "max"] | None = None

    def __bool__(self) -> bool:
        return self != OverTime()


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which recordings of a BIDS data set are used.

    Parameters
    ----------
    fit_task
        The task or tasks to learn from, without labels.
    decode_task
        The task or tasks whose trials are decoded. Without one, nothing is.
    test_task
        Train on --decode-task, and test on this task, in place of cross-validation.
    test_sessions
        Likewise, test on these sessions, and train on the others.
    subjects
        By default, everyone.
    sessions
        By default, all.
    datatype
        "meg", "eeg" or "ieeg", where the tasks were recorded in several.
    processing
        The proc- label, such as sss; "none" takes the files without one.
    """

    fit_task: list[str]
    decode_task: list[str] | None = None
    test_task: list[str] | None = None
    test_sessions: list[str] | None = None
    subjects: list[str] | None = None
    sessions: list[str] | None = None
    datatype: Literal["meg", "eeg", "ieeg"] | None = None
    processing: str | None = None


@dataclass(frozen=True, kw_only=True)
class Workers:
    """Where the work is done. Results do not depend on it.

    Parameters
    ----------
    n_jobs
        How many of this computer's cores to use; -1 is all.
    scheduler
        The address of a Dask scheduler, whose workers see the same files.
    """

    n_jobs: int = 1
    scheduler: str | None = None


def flag(name: str) -> str:
    """Spell a setting as the command line does."""
    return "--" + name.replace("_", "-")


def read_band(name: str, text: str) -> tuple[float, float]:
    """Read a band that was given as LOW-HIGH to the flag ``name``."""
    found = re.fullmatch(r"(\d+\.?\d*) *- *(\d+\.?\d*)", text)
    if not found or float(found[1]) >= float(found[2]):
        raise ValueError(f"{name} takes LOW-HIGH in Hz, as in 8-13 13-30; got {text!r}.")
    return float(found[1]), float(found[2])
