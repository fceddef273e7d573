"""Finding the components that follow the eyes, the heart or any other signal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import mne
import numpy as np

from nica_mne.adapters.channels import listed
from nica_mne.adapters.events import trials_around
from nica_mne.adapters.export import to_array
from nica_mne.adapters.recordings import Recording
from nica_mne.components.selection import sample_span
from nica_mne.core.arguments import check_option, check_positive
from nica_mne.core.artefact_scores import (
    correlations,
    evoked_share,
    ocular,
    outliers,
    phase_locking,
)
from nica_mne.core.networks.lagged import Lagged
from nica_mne.core.stretches import from_lengths, indices, lengths
from nica_mne.unmixing.unmixing import Unmixing

Threshold = float | Literal["auto"]
Measure = Literal["zscore", "correlation"]
_THRESHOLDS = {"zscore": 3.0, "correlation": 0.9}
# Over n beats, noise locks by up to _BY_CHANCE / n.
_LOCKED, _BY_CHANCE, _LEAST_BEATS = 0.3, 7, 10
# A trace of the heartbeat is enough to lock. Beyond the best, a component needs this share of it.
_HEART = 0.2
# By default, an outlier under the first correlation is chance, and the best component over the
# second is an artefact even if it is no outlier: among ten or fewer, none can be.
_WEAK, _STRONG = 0.2, 0.6


@dataclass(frozen=True)
class Window:
    """The samples and the band, in Hz, in which sources are compared with a target."""

    start: float | None
    stop: float | None
    l_freq: float | None
    h_freq: float | None
    reject_by_annotation: bool


def score_sources(
    unmixing: Unmixing,
    recording: Recording,
    target: Any,
    score_func: str | Callable[..., np.ndarray],
    window: Window,
) -> np.ndarray:
    """Give each component a score, against a target or by itself."""
    known = {**mne.preprocessing.get_score_funcs(), "pearsonr": _pearson}
    if isinstance(score_func, str):
        check_option("score_func", score_func, sorted(known))
        if target is None:
            raise ValueError(f"score_func={score_func!r} needs a target.")
    score = known[score_func] if isinstance(score_func, str) else score_func
    signals = [] if target is None else [_signal(recording, target)]
    sources, targets = _beside(unmixing, recording, unmixing.sources(recording), signals, window)
    return score(sources, targets) if signals else score(sources, axis=1)


def find_eog(
    unmixing: Unmixing,
    recording: Recording,
    ch_name: str | list[str] | None,
    threshold: Threshold,
    measure: Measure,
    window: Window,
) -> tuple[list[int], Any]:
    """Give the components that follow the eyes, best first, and all correlations with the EOG."""
    names = _of_type(recording, "eog") if ch_name is None else np.atleast_1d(ch_name).tolist()
    if not names:
        raise ValueError(
            "There is no good EOG channel. Name one near the eyes, as in ch_name='Fp1'."
        )
    signals = [_signal(recording, name) for name in names]
    sources, targets = _beside(unmixing, recording, _courses(unmixing, recording), signals, window)
    scores, sfreq = [correlations(sources, target) for target in targets], unmixing.rate(recording)
    if (threshold, measure) != ("auto", "zscore") or not sfreq:
        return _mark(scores, threshold, measure)
    return _ranked(scores, [ocular(_centred(sources), _centred(eog), sfreq) for eog in targets])


def find_ecg(
    unmixing: Unmixing,
    recording: Recording,
    ch_name: str | None,
    threshold: Threshold,
    method: str,
    measure: Measure,
    window: Window,
) -> tuple[list[int], Any]:
    """Give the components that follow the heartbeat, best first, and all scores."""
    check_option("method", method, ("auto", "ctps", "correlation"))
    if method == "ctps" and recording.n_epochs:
        return _mark_beats(to_array(recording, unmixing.sources(recording)), threshold)
    names = [ch_name] if ch_name is not None else _of_type(recording, "ecg")[:1]
    names = names or _of_type(recording, "mag") or _of_type(recording, "grad")
    if not names:
        raise ValueError("There is no good ECG or MEG channel: name a channel with ch_name.")
    ecg, is_raw = _signal(recording, *names), isinstance(recording.inst, mne.io.BaseRaw)
    if method == "correlation" or (method == "auto" and not is_raw):
        sources, (ecg,) = _beside(unmixing, recording, _courses(unmixing, recording), [ecg], window)
        return _mark([correlations(sources, ecg)], threshold, measure)
    if not is_raw:
        raise ValueError("method='ctps' takes a Raw, or Epochs cut around heartbeats.")
    beats = _beats(recording, ecg, window.l_freq, window.h_freq)
    span = sample_span(recording, unmixing.rate(recording), window.start, window.stop)
    beats = beats[(beats >= span.start) & (beats < span.stop)]
    trials = trials_around(recording, unmixing.sources(recording), beats, -0.5, 0.5)[1]
    return _mark_beats(trials, threshold)


def _courses(unmixing: Unmixing, recording: Recording) -> np.ndarray:
    """Give the time course that each component has at the channels, time first.

    That is the source itself, unless it is an innovation, which first passes the dynamics.
    """
    sources = unmixing.sources(recording)
    if isinstance(unmixing.network, Lagged):
        for k, alone in enumerate(np.eye(unmixing.n_components)):
            effect = unmixing.decode(sources * alone, recording.unbroken())
            effect = np.nan_to_num(effect - effect.mean(axis=0))
            course = effect @ np.linalg.eigh(effect.T @ effect)[1][:, -1]
            sources[:, k] = course * np.sign(course @ sources[:, k])
    return sources


def _beside(
    unmixing: Unmixing,
    recording: Recording,
    sources: np.ndarray,
    targets: list[np.ndarray],
    window: Window,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the sources and the targets on the same samples, filtered alike, time last."""
    sfreq, band = unmixing.rate(recording), (window.l_freq, window.h_freq)
    part = sample_span(recording, sfreq, window.start, window.stop)
    good = unmixing.usable(recording)[0] if window.reject_by_annotation else recording.unbroken()
    good = good.clip(part.start, part.stop)
    x = np.vstack([sources.T, *targets])[:, indices(good)]
    if x.shape[1] < 2 or not np.isfinite(x).all():
        raise ValueError(
            "The target holds NaN or infinity, or no samples are left outside BAD spans."
        )
    continuous = recording.n_epochs is None and not isinstance(recording.inst, mne.Evoked)
    if continuous and sfreq and band != (None, None):
        # Across a gap, the step would ring in every signal alike.
        for start, stop in from_lengths(lengths(good)[lengths(good) > 0]):
            x[:, start:stop] = mne.filter.filter_data(
                x[:, start:stop], sfreq, *band, method="iir", verbose="error"
            )
    return x[: unmixing.n_components], x[unmixing.n_components :]


def _centred(signals: np.ndarray) -> np.ndarray:
    return signals - np.median(signals, axis=-1, keepdims=True)


def _mark_beats(trials: np.ndarray, threshold: Threshold) -> tuple[list[int], Any]:
    if len(trials) < _LEAST_BEATS:
        raise ValueError(
            f"There are {len(trials)} heartbeats, and method='ctps' needs {_LEAST_BEATS}. "
            "Check ch_name, or use method='correlation'."
        )
    scores = phase_locking(trials)
    if threshold != "auto":
        return _mark([scores], threshold, "correlation")
    mostly_heart = (evoked_share(trials) >= _HEART) | (scores == scores.max())
    return _ranked([scores], [mostly_heart & (scores > max(_LOCKED, _BY_CHANCE / len(trials)))])


def _mark(scores: list[np.ndarray], threshold: Threshold, measure: str) -> tuple[list[int], Any]:
    check_option("measure", measure, list(_THRESHOLDS))
    auto = threshold == "auto"
    level = _THRESHOLDS[measure] if auto else check_positive("threshold", threshold)
    marks = []
    for own in scores:
        size = np.abs(own)
        found = outliers(own, level) if measure == "zscore" else size > level
        if auto and measure == "zscore":
            found = (found & (size >= _WEAK)) | (size >= max(size.max(), _STRONG))
        marks.append(found)
    return _ranked(scores, marks)


def _ranked(scores: list[np.ndarray], marks: list[np.ndarray]) -> tuple[list[int], Any]:
    """Give the components that any channel marked, best first, and the scores as MNE has them."""
    strength = (np.abs(scores) * marks).max(axis=0)
    marked = [int(k) for k in np.argsort(-strength) if strength[k]]
    return marked, scores[0] if len(scores) == 1 else scores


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
