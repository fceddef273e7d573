"""Finding the components that follow the eyes, the heart or any other signal."""

from collections.abc import Callable
from typing import Any, Literal

import mne
import numpy as np

from nica_mne.adapters.channels import listed
from nica_mne.adapters.events import trials_around
from nica_mne.adapters.export import to_array
from nica_mne.adapters.recordings import Recording
from nica_mne.core.artefact_scores import correlations, outliers, phase_locking
from nica_mne.core.networks.lagged import Lagged
from nica_mne.core.stretches import indices
from nica_mne.estimators.arguments import check_option, check_positive
from nica_mne.estimators.cleaning import Cleaner
from nica_mne.estimators.maps import one_recording

Threshold = float | Literal["auto"]
Measure = Literal["zscore", "correlation"]
_THRESHOLDS = {"zscore": 3.0, "correlation": 0.9}
# Over n beats, noise locks by up to _BY_CHANCE / n.
_LOCKED, _BY_CHANCE, _LEAST_BEATS = 0.3, 7, 10
# By default, an outlier under the first correlation is chance, and the best component over the
# second is an artefact even if it is no outlier: among ten or fewer, none can be.
_WEAK, _STRONG = 0.2, 0.6


class ArtefactFinder(Cleaner):
    """Scoring components against other signals."""

    def score_sources(
        self,
        inst: Any,
        target: Any = None,
        score_func: str | Callable[..., np.ndarray] = "pearsonr",
        start: float | None = None,
        stop: float | None = None,
        l_freq: float | None = None,
        h_freq: float | None = None,
        reject_by_annotation: bool = True,
        *,
        subject: Any = None,
    ) -> np.ndarray:
        """Give each component a score, against a target or by itself.

        Parameters
        ----------
        inst : Raw | Epochs | Evoked | ndarray
        target : str | ndarray | None
            A channel's name, or one value for each sample of ``inst``.
        score_func : str | callable
            A name in ``mne.preprocessing.get_score_funcs()``, or a function. That is called with
            the (components, times) sources and the (1, times) target or, without one, ``axis=1``.
        start, stop : int | float | None
            As in `apply`.
        l_freq, h_freq : float | None
            The band to which continuous sources and the target are filtered first.
        reject_by_annotation : bool
            Whether BAD spans are left out.
        subject : str | int | None
        """
        recording = one_recording(inst)
        known = {**mne.preprocessing.get_score_funcs(), "pearsonr": _pearson}
        if isinstance(score_func, str):
            check_option("score_func", score_func, sorted(known))
            if target is None:
                raise ValueError(f"score_func={score_func!r} needs a target.")
        score = known[score_func] if isinstance(score_func, str) else score_func
        signals = [] if target is None else [_signal(recording, target)]
        sources, targets = self._beside(
            recording,
            self._sources(recording, subject),
            signals,
            subject,
            (start, stop),
            (l_freq, h_freq),
            reject_by_annotation,
        )
        return score(sources, targets) if signals else score(sources, axis=1)

    def find_bads_eog(
        self,
        inst: Any,
        ch_name: str | list[str] | None = None,
        threshold: Threshold = "auto",
        start: float | None = None,
        stop: float | None = None,
        l_freq: float | None = 1,
        h_freq: float | None = 10,
        reject_by_annotation: bool = True,
        measure: Measure = "zscore",
        *,
        subject: Any = None,
    ) -> tuple[list[int], Any]:
        """Find the components that correlate with the EOG. Assign them to ``exclude`` yourself.

        The other arguments are those of `score_sources`.

        Parameters
        ----------
        inst : Raw | Epochs | Evoked
        ch_name : str | list of str | None
            None takes the good EOG channels. Without any, name a frontal channel, such as "Fp1".
        threshold : float | "auto"
            On the ``measure``. "auto" is a correlation of 0.9, or a z-score of 3 with a
            correlation of at least 0.2; failing that, the best component if it reaches 0.6.
        measure : "zscore" | "correlation"

        Returns
        -------
        components : list of int
            The best first.
        scores : ndarray | list of ndarray
            Each component's correlation; a list for several channels.
        """
        recording = one_recording(inst)
        names = _of_type(recording, "eog") if ch_name is None else np.atleast_1d(ch_name).tolist()
        if not names:
            raise ValueError(
                "There is no good EOG channel. Name one near the eyes, as in ch_name='Fp1'."
            )
        sources, targets = self._beside(
            recording,
            self._courses(recording, subject),
            [_signal(recording, name) for name in names],
            subject,
            (start, stop),
            (l_freq, h_freq),
            reject_by_annotation,
        )
        scores = [correlations(sources, target) for target in targets]
        return self._label("eog", scores, threshold, measure)

    def find_bads_ecg(
        self,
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
        *,
        subject: Any = None,
    ) -> tuple[list[int], Any]:
        """Find the components that follow the heartbeat. It is used as `find_bads_eog` is.

        Parameters
        ----------
        inst : Raw | Epochs | Evoked
        ch_name : str | None
            None takes the first good ECG channel or, without one, the mean of the MEG channels.
        threshold : float | "auto"
            For "ctps", "auto" is 0.3, or more if there are under 24 beats.
        method : "auto" | "ctps" | "correlation"
            "ctps" scores how a component's phase locks to the beats outside BAD spans, and takes
            each of Epochs for one beat. "auto" is "ctps" for a Raw, else "correlation".
        """
        check_option("method", method, ("auto", "ctps", "correlation"))
        recording = one_recording(inst)
        if method == "ctps" and recording.n_epochs:
            trials = to_array(recording, self._sources(recording, subject))
            return self._label_beats(trials, threshold)
        names = [ch_name] if ch_name is not None else _of_type(recording, "ecg")[:1]
        names = names or _of_type(recording, "mag") or _of_type(recording, "grad")
        if not names:
            raise ValueError("There is no good ECG or MEG channel: name a channel with ch_name.")
        ecg = _signal(recording, *names)
        if method == "ctps" or (method == "auto" and isinstance(inst, mne.io.BaseRaw)):
            if not isinstance(inst, mne.io.BaseRaw):
                raise ValueError("method='ctps' takes a Raw, or Epochs cut around heartbeats.")
            beats, span = _beats(recording, ecg, l_freq, h_freq), self._span(recording, start, stop)
            beats = beats[(beats >= span.start) & (beats < span.stop)]
            sources = self._sources(recording, subject)
            return self._label_beats(
                trials_around(recording, sources, beats, -0.5, 0.5)[1], threshold
            )
        sources, (ecg,) = self._beside(
            recording,
            self._courses(recording, subject),
            [ecg],
            subject,
            (start, stop),
            (l_freq, h_freq),
            reject_by_annotation,
        )
        return self._label("ecg", [correlations(sources, ecg)], threshold, measure)

    def _courses(self, recording: Recording, subject: Any) -> np.ndarray:
        """Give the time course that each component has at the channels, time first.

        That is the source itself, unless it is an innovation, which first passes the dynamics.
        """
        sources = self._sources(recording, subject)
        if isinstance(self._network, Lagged):
            for k, alone in enumerate(np.eye(self.n_components_)):
                effect = self._decode(sources * alone, recording.unbroken(), self._person(subject))
                effect = np.nan_to_num(effect - effect.mean(axis=0))
                course = effect @ np.linalg.eigh(effect.T @ effect)[1][:, -1]
                sources[:, k] = course * np.sign(course @ sources[:, k])
        return sources

    def _beside(
        self,
        recording: Recording,
        sources: np.ndarray,
        targets: list[np.ndarray],
        subject: Any,
        span: tuple[float | None, float | None],
        band: tuple[float | None, float | None],
        reject: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the sources and the targets on the same samples, filtered alike, time last."""
        part = self._span(recording, *span)
        samples = indices(self._good(recording, subject)) if reject else np.arange(part.stop)
        samples = samples[(samples >= part.start) & (samples < part.stop)]
        x = np.vstack([sources.T, *targets])[:, samples]
        if len(samples) < 2 or not np.isfinite(x).all():
            raise ValueError(
                "The target holds NaN or infinity, or no samples are left outside BAD spans."
            )
        continuous = recording.n_epochs is None and not isinstance(recording.inst, mne.Evoked)
        sfreq = self._sfreq(recording)
        if continuous and sfreq and band != (None, None):
            x = mne.filter.filter_data(x, sfreq, *band, method="iir", verbose="error")
        return x[: self.n_components_], x[self.n_components_ :]

    def _label_beats(self, trials: np.ndarray, threshold: Threshold) -> tuple[list[int], Any]:
        if len(trials) < _LEAST_BEATS:
            raise ValueError(
                f"There are {len(trials)} heartbeats, and method='ctps' needs {_LEAST_BEATS}. "
                "Check ch_name, or use method='correlation'."
            )
        if threshold == "auto":
            threshold = max(_LOCKED, _BY_CHANCE / len(trials))
        return self._label("ecg", [phase_locking(trials)], threshold, "correlation")

    def _label(
        self, label: str, scores: list[np.ndarray], threshold: Threshold, measure: str
    ) -> tuple[list[int], Any]:
        check_option("measure", measure, list(_THRESHOLDS))
        auto = threshold == "auto"
        level = _THRESHOLDS[measure] if auto else check_positive("threshold", threshold)
        strength = np.zeros(self.n_components_)
        for own in scores:
            size = np.abs(own)
            found = outliers(own, level) if measure == "zscore" else size > level
            if auto and measure == "zscore":
                found = (found & (size >= _WEAK)) | (size >= max(size.max(), _STRONG))
            strength = np.maximum(strength, size * found)
        self.labels_[label] = [int(k) for k in np.argsort(-strength) if strength[k]]
        return list(self.labels_[label]), scores[0] if len(scores) == 1 else scores


def _pearson(sources: np.ndarray, target: np.ndarray) -> np.ndarray:
    return correlations(sources, target[0])


def _of_type(recording: Recording, kind: str) -> list[str]:
    if recording.info is None:
        return []
    types = zip(recording.names, recording.info.get_channel_types(), strict=True)
    return [name for name, own in types if own == kind and name not in recording.info["bads"]]


def _signal(recording: Recording, target: Any, *others: str) -> np.ndarray:
    """Give a channel, the mean of several, or the caller's values, on the recording's timeline."""
    if isinstance(target, str):
        if target not in recording.names:
            raise ValueError(f"There is no channel {target!r} among {listed(recording.names)}.")
        rows = recording.rows([target, *others])
        spans = recording.spans(len(rows))
        return np.concatenate([recording.read(rows, *span).mean(axis=0) for span in spans])
    if np.size(target) != recording.n_times:
        raise ValueError(
            f"target must be a channel's name or hold one value for each of the "
            f"{recording.n_times} samples, got {np.size(target)}."
        )
    return np.ravel(target)


def _beats(
    recording: Recording, ecg: np.ndarray, l_freq: float | None, h_freq: float | None
) -> np.ndarray:
    """Find the samples at which the heart beats."""
    info = mne.create_info(["ECG"], recording.info["sfreq"], "ecg")
    usable = recording.annotated[0] & np.isfinite(ecg)
    with mne.use_log_level("error"):
        raw = mne.io.RawArray(ecg[None, usable], info)
        events = mne.preprocessing.find_ecg_events(raw, l_freq=l_freq, h_freq=h_freq)[0]
    return np.flatnonzero(usable)[events[:, 0].astype(int)]
