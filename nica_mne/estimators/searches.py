"""The methods of every estimator that score components and search for artefacts."""

from collections.abc import Callable
from typing import Any, Literal

import mne
import numpy as np

from nica_mne.adapters.lists import one_recording
from nica_mne.components import artefacts, muscle
from nica_mne.components.artefacts import Measure, Threshold, Window
from nica_mne.docstrings import fill_doc


@fill_doc
def score_sources(
    self: Any,
    inst: Any,
    target: Any = None,
    score_func: str | Callable[..., np.ndarray] = "pearsonr",
    start: float | None = None,
    stop: float | None = None,
    l_freq: float | None = None,
    h_freq: float | None = None,
    reject_by_annotation: bool = True,
    verbose: bool | str | int | None = None,
    *,
    subject: Any = None,
) -> np.ndarray:
    """Give each component a score, against a target or by itself.

    Parameters
    ----------
    %(inst)s
    target : str | ndarray, shape (n_times,) | None
        A channel's name, or one value for each sample of ``inst``.
    score_func : str | callable
        A name in ``mne.preprocessing.get_score_funcs()``, or a function. That is called with
        the (components, times) sources and the (1, times) target or, without one, ``axis=1``.
    %(start_stop)s
    %(band)s
    %(reject_by_annotation)s
    %(verbose)s
    %(subject)s

    Returns
    -------
    scores : ndarray, shape (n_components,)
    """
    window = Window(start, stop, l_freq, h_freq, reject_by_annotation)
    unmixing = self.unmixing_.of(subject)
    with mne.use_log_level(verbose):
        return artefacts.score_sources(unmixing, one_recording(inst), target, score_func, window)


@fill_doc
def find_bads_eog(
    self: Any,
    inst: Any,
    ch_name: str | list[str] | None = None,
    threshold: Threshold = "auto",
    start: float | None = None,
    stop: float | None = None,
    l_freq: float | None = 1,
    h_freq: float | None = 10,
    reject_by_annotation: bool = True,
    measure: Measure = "zscore",
    verbose: bool | str | int | None = None,
    *,
    subject: Any = None,
) -> tuple[list[int], Any]:
    """Find the components that come from the eyes. Assign them to ``exclude`` yourself.

    Parameters
    ----------
    %(inst)s
    ch_name : str | list of str | None
        None takes the good EOG channels. Without any, name a frontal channel, such as "Fp1".
    threshold : float | "auto"
        On the ``measure``. With "zscore", "auto" marks the components that carry the
        channel's large deflections, such as blinks, and spares those that carry the brain
        activity which it also picks up. With "correlation", "auto" is 0.9.
    %(start_stop)s
    %(band)s
    %(reject_by_annotation)s
    %(measure)s
    %(verbose)s
    %(subject)s

    Returns
    -------
    components : list of int
        The best first.
    scores : ndarray, shape (n_components,) | list of ndarray
        Each component's correlation with the channel; a list for several channels.
    """
    window = Window(start, stop, l_freq, h_freq, reject_by_annotation)
    with mne.use_log_level(verbose):
        self.labels_["eog"], scores = artefacts.find_eog(
            self.unmixing_.of(subject), one_recording(inst), ch_name, threshold, measure, window
        )
    return list(self.labels_["eog"]), scores


@fill_doc
def find_bads_ecg(
    self: Any,
    inst: Any,
    ch_name: str | None = None,
    threshold: Threshold = "auto",
    start: float | None = None,
    stop: float | None = None,
    l_freq: float | None = 8,
    h_freq: float | None = 16,
    method: Literal["auto", "ctps", "correlation"] = "auto",
    reject_by_annotation: bool = True,
    measure: Measure = "zscore",
    verbose: bool | str | int | None = None,
    *,
    subject: Any = None,
) -> tuple[list[int], Any]:
    """Find the components that follow the heartbeat. Assign them to ``exclude`` yourself.

    Parameters
    ----------
    %(inst)s
    ch_name : str | None
        None takes the first good ECG channel or, without one, the mean of the MEG channels.
    threshold : float | "auto"
        For "ctps", "auto" is 0.3, or more if there are under 24 beats; and beyond the best
        component, a fifth of the variance must repeat with the beats. For "correlation" it
        is a z-score of 3 with a correlation of at least 0.2, or the best if it reaches 0.6.
    %(start_stop)s
    %(band)s
    method : "auto" | "ctps" | "correlation"
        "ctps" scores how a component's phase locks to the beats outside BAD spans, and takes
        each of Epochs for one beat. "auto" is "ctps" for a Raw, else "correlation".
    %(reject_by_annotation)s
    %(measure)s
    %(verbose)s
    %(subject)s

    Returns
    -------
    components : list of int
        The best first.
    scores : ndarray, shape (n_components,)
        The phase locking, from 0 to 1, or the correlation.
    """
    window = Window(start, stop, l_freq, h_freq, reject_by_annotation)
    unmixing, recording = self.unmixing_.of(subject), one_recording(inst)
    with mne.use_log_level(verbose):
        self.labels_["ecg"], scores = artefacts.find_ecg(
            unmixing, recording, ch_name, threshold, method, measure, window
        )
    return list(self.labels_["ecg"]), scores


@fill_doc
def find_bads_muscle(
    self: Any,
    inst: Any,
    threshold: float = 0.5,
    start: float | None = None,
    stop: float | None = None,
    l_freq: float = 7,
    h_freq: float = 45,
    sphere: Any = None,
    verbose: bool | str | int | None = None,
    *,
    subject: Any = None,
) -> tuple[list[int], np.ndarray]:
    """Find the components that come from muscles. Assign them to ``exclude`` yourself.

    A muscle's power does not fall with frequency, and its map is small and lies at the edge
    of the sensors. Without positions, or with under 16 channels, only the spectrum counts.

    Parameters
    ----------
    %(inst)s
    threshold : float
        Components that score more are marked.
    %(start_stop)s
    l_freq, h_freq : float
        The band, in Hz, over which the spectrum's slope is measured. What the data's filter
        does not pass is left out.
    sphere : object
        Ignored: the edge is found from the sensors themselves.
    %(verbose)s
    %(subject)s

    Returns
    -------
    components : list of int
        The best first.
    scores : ndarray, shape (n_components,)
        From 0 to 1.
    """
    unmixing, recording = self.unmixing_.of(subject), one_recording(inst)
    with mne.use_log_level(verbose):
        self.labels_["muscle"], scores = muscle.find_muscle(
            unmixing, recording, threshold, (start, stop), (l_freq, h_freq)
        )
    return list(self.labels_["muscle"]), scores
