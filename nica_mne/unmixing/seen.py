"""How a model knows the data that it was fitted on, and the labels that it was told."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import mne
import numpy as np

from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.reduce import Survey
from nica_mne.adapters.sensors import Sensors
from nica_mne.core.fingerprint import N_SIGNALS, Fingerprint, find_windows, take_fingerprints
from nica_mne.core.label_leaks import as_marks, reveals_labels
from nica_mne.core.records import record
from nica_mne.core.snippets import find_snippets
from nica_mne.core.stretches import Stretches, from_mask, lengths
from nica_mne.core.whitening import principal_axes

if TYPE_CHECKING:
    from nica_mne.unmixing.person import Person
    from nica_mne.unmixing.unmixing import Unmixing

Found = tuple[np.ndarray, np.ndarray]
"""Samples of a recording that the fit had, and the marks of ``aux`` at each."""

Chunk = tuple[int, np.ndarray]
"""A first sample, and all channels from there on."""

_SCREENED_SECONDS, _MOST_OTHERS = 40, 7


@record
@dataclass(frozen=True, eq=False)
class Seen:
    """One person's training data, as far as is needed to know them again.

    Attributes
    ----------
    filters : ndarray, shape (n_signals, n_channels)
        To the leading principal components, which cleaning changes little.
    fingerprints : list of Fingerprint
        Of those signals: in long windows, and in short ones for short trials.
    marks : list of ndarray, shape (n_windows, n_values)
        For each fingerprint, `as_marks` of the ``aux`` at each window; no columns without one.
    """

    filters: np.ndarray
    fingerprints: list[Fingerprint]
    marks: list[np.ndarray]

    @property
    def has_aux(self) -> bool:
        """Whether the fit was told something about each sample."""
        return bool(self.marks[0].shape[1])

    def find(
        self, signals: np.ndarray, bounds: np.ndarray, recording: Recording, sensors: Sensors
    ) -> Found | None:
        """Search a recording's ``signals``; None if they cannot tell."""
        info, then = recording.info, sensors.conditions
        ratio = 1.0 if info is None or then is None else info["sfreq"] / then.sfreq
        room = np.median(lengths(bounds)) / ratio
        fitting = [i for i, own in enumerate(self.fingerprints) if 0.8 * own.length <= room]
        number = fitting[0] if fitting else -1
        found = find_windows(self.fingerprints[number], signals, bounds, ratio, _band(info))
        return None if found is None else (found[0], self.marks[number][found[1]])


@record
@dataclass(frozen=True, eq=False)
class SeenExactly:
    """A record like `Seen` that knows only unchanged samples, by some snippets of two signals.

    Attributes
    ----------
    filters : ndarray, shape (n_signals, n_channels)
    snippets : ndarray, shape (n_snippets, 4 * n_signals)
    marks : ndarray, shape (n_snippets, n_values)
    rank : int
        Of the training data. Cleaning and interpolation show as a lower one.
    """

    filters: np.ndarray
    snippets: np.ndarray
    marks: np.ndarray
    rank: int

    @property
    def has_aux(self) -> bool:
        """Whether the fit was told something about each sample."""
        return bool(self.marks.shape[1])

    def find(
        self, signals: np.ndarray, bounds: np.ndarray, recording: Recording, sensors: Sensors
    ) -> Found | None:
        """Search a recording's ``signals``; None if it was changed in a way that hides them."""
        samples, snippets = find_snippets(signals, bounds, self.snippets)
        if not len(samples) and self._is_changed(recording, sensors):
            return None
        return samples, self.marks[snippets]

    def _is_changed(self, recording: Recording, sensors: Sensors) -> bool:
        if (then := sensors.conditions) is not None and recording.info is not None:
            keys = ("sfreq", "highpass", "lowpass")
            if not np.allclose([recording.info[k] for k in keys], [getattr(then, k) for k in keys]):
                return True
        names = _names(recording, sensors)
        if None in names:
            return True
        chunks = sensors.project(recording, list(map(str, names)), np.diag(1 / sensors.scale))
        x = np.diff(next(chunks)[1], axis=0)
        return len(x) > 2 * self.rank and len(principal_axes(x.T @ x)[0]) < self.rank


@record
@dataclass(frozen=True, eq=False)
class Unrecorded:
    """Stands for `Seen` where the training data are unknown, so that any data count as seen."""

    filters: np.ndarray
    has_aux = False

    def find(self, *_: Any) -> None:
        """Say that it cannot tell."""


def remember(found: Survey, entry: np.ndarray, white: Stretches, aux: np.ndarray | None) -> Seen:
    """Note a person's training samples.

    ``entry`` took the channels to ``white``. ``aux`` has a class, or a row of values, a sample.
    """
    sensors = found.sensors
    principal = found.whitener[: N_SIGNALS + 1]
    eeg = principal @ (np.array(sensors.types) == "eeg")
    if len(principal) > 6 and np.abs(eeg).max() > 1e-6 * np.abs(principal).max():
        # Filters that ignore what all electrodes share give the same under any reference.
        principal = np.linalg.svd(eeg[None])[2][1:] @ principal
    # The fit may have kept fewer dimensions than the channels have.
    across = found.covariance @ entry.T
    mixture = principal[:N_SIGNALS] @ across @ np.linalg.pinv(entry @ across, 1e-8, hermitian=True)
    band = _band(found.recordings[0].info)
    taken = take_fingerprints(white.data, mixture, white.bounds, white.sfreq, band)
    values = np.empty((len(white.data), 0)) if aux is None else aux
    marks = [as_marks(values[middles]) for _, middles in taken]
    return Seen(mixture @ entry, [fingerprint for fingerprint, _ in taken], marks)


def has_seen(unmixing: "Unmixing", recording: Recording, subject: Any) -> bool:
    """Tell whether a recording shares samples with anyone's training data, or may do so."""
    for found in _search(unmixing, recording, subject, unmixing.people):
        if found is None:
            mne.utils.logger.info(
                "The model cannot tell whether it was fitted on these data, as they are too short "
                "or differ too much in their preparation. They count as seen."
            )
        if found is None or len(found[0]):
            return True
    return False


def check_labels(
    unmixing: "Unmixing", parts: Sequence[tuple[Recording, Any]], labels: np.ndarray
) -> None:
    """Refuse to decode labels that ``aux`` gave away, for these recordings and subjects."""
    told = [person for person in unmixing.people if person.seen.has_aux]
    trials, marks, first = [], [], 0
    for recording, subject in parts:
        for found in _search(unmixing, recording, subject, told):
            if found is None:
                raise ValueError(
                    f"The {unmixing.method} was fitted with an aux, and cannot tell whether it was "
                    "given these trials' labels: they are too short, or were filtered or cleaned "
                    "too differently. Prepare them as the data of the fit were, and leave "
                    "components out with model.exclude."
                )
            trials.append(first + found[0] // recording.epoch_length)
            marks.append(found[1])
        first += recording.n_epochs or 0
    if trials and reveals_labels(np.concatenate(trials), np.concatenate(marks), labels):
        raise ValueError(
            f"The {unmixing.method} was fitted on these trials with an aux that gives "
            "their labels away, so the score would be inflated. Fit it on other trials, or "
            "with another aux."
        )


def _search(
    unmixing: "Unmixing", recording: Recording, subject: Any, people: Sequence["Person"]
) -> Iterator[Found | None]:
    """Yield what is found of the training data of each of ``people``, the subject's first."""
    own, bounds = unmixing.of(subject), recording.unbroken()
    person = own.person
    if any(other is person for other in people):
        names = _names(recording, person.sensors)
        matched = own.match(recording) if None in names else list(map(str, names))
        chunks = person.sensors.project(recording, matched, person.seen.filters)
        signals = np.concatenate([y for _, y in chunks])
        yield person.seen.find(signals, bounds, recording, person.sensors)
    # The data may have been fitted under another label, which a part of them is enough to show.
    others = [other for other in people if other is not person]
    if not others:
        return
    part = _part(recording, round(_SCREENED_SECONDS * (own.rate(recording) or 100)))
    screened = list(_read(recording, part))
    if len(others) > _MOST_OTHERS:
        others = _likeliest(others, recording, screened)
    for other in others:
        found = _find_as(other, recording, screened)
        if found is not None and len(found[0]):
            whole = [(0, recording.n_times)]
            yield found if part == whole else _find_as(other, recording, _read(recording, whole))


def _part(recording: Recording, size: int) -> list[tuple[int, int]]:
    """Choose about ``size`` samples, in four spans."""
    if recording.n_times <= size:
        return [(0, recording.n_times)]
    starts = np.linspace(0, recording.n_times - size // 4, 4).astype(int)
    return [(start, start + size // 4) for start in starts.tolist()]


def _read(recording: Recording, spans: list[tuple[int, int]]) -> Iterator[Chunk]:
    rows = np.arange(len(recording.names))
    for first, last in spans:
        for start in range(first, last, 2**13):
            x = recording.read(rows, start, min(start + 2**13, last))
            yield start, x if np.isfinite(x).all() else np.nan_to_num(x, posinf=0, neginf=0)


def _likeliest(people: list["Person"], recording: Recording, chunks: list[Chunk]) -> list["Person"]:
    """Choose the people whose filters leave these data least correlated, as they do their own."""
    covariance = np.atleast_2d(np.cov(np.hstack([x for _, x in chunks])))

    def correlation(person: "Person") -> float:
        if (filters := _filters(person, recording)) is None:
            return np.inf
        own = filters @ covariance @ filters.T
        return float(np.mean(own**2 / (np.outer(own.diagonal(), own.diagonal()) + 1e-300)))

    return sorted(people, key=correlation)[:_MOST_OTHERS]


def _filters(person: "Person", recording: Recording) -> np.ndarray | None:
    """Give the person's filters for all of the recording's rows; None if it has too few of them."""
    names = _names(recording, person.sensors)
    present = np.array([name is not None for name in names])
    if present.mean() < 0.5:
        return None
    rows, projector = recording.projection([name for name in names if name is not None])
    own = person.seen.filters[:, present]
    filters = np.zeros((len(own), len(recording.names)))
    filters[:, rows] = own if projector is None else own @ projector
    return filters


def _find_as(person: "Person", recording: Recording, chunks: Iterable[Chunk]) -> Found | None:
    """Search chunks of a recording as if it were this person's."""
    if (filters := _filters(person, recording)) is None:
        return None
    signals, read = np.zeros((recording.n_times, len(filters))), np.zeros(recording.n_times, bool)
    for start, x in chunks:
        read[start : start + x.shape[1]] = True
        signals[start : start + x.shape[1]] = x.T @ filters.T
    bounds = from_mask(read, recording.annotated[1])
    return person.seen.find(signals, bounds, recording, person.sensors)


def _names(recording: Recording, sensors: Sensors) -> list[str | None]:
    """Name the recording's channel for each of the sensors, or None where it has none."""
    by_name = sensors.conditions is not None or set(sensors.names) <= set(recording.names)
    if recording.is_named and by_name:
        columns = dict(zip(recording.names, recording.names, strict=True))
    elif len(recording.names) == len(sensors.columns):
        columns = dict(zip(sensors.columns, recording.names, strict=True))
    else:
        columns = {}
    return [columns.get(name) for name in sensors.names]


def _band(info: Any) -> tuple[float, float]:
    """Give the band that a recording's filter passes, in cycles a sample."""
    if info is None:
        return 0.0, 0.5
    return info["highpass"] / info["sfreq"], info["lowpass"] / info["sfreq"]
