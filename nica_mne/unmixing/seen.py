"""How a model knows the data that it was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.reduce import Survey
from nica_mne.core.landmarks import (
    as_marks,
    find_landmarks,
    landmark_places,
    reveals_labels,
    take_landmarks,
)
from nica_mne.core.records import record
from nica_mne.core.stretches import Stretches

if TYPE_CHECKING:
    from nica_mne.unmixing.unmixing import Unmixing


@record
@dataclass(frozen=True, eq=False)
class Seen:
    """Snippets of one person's training data, and the ``aux`` at each, if there was one."""

    landmarks: np.ndarray
    marks: np.ndarray | None


def remember(
    found: Survey, entry: np.ndarray, white: Stretches, inputs: np.ndarray, aux: np.ndarray | None
) -> Seen:
    """Note a person's training samples.

    ``entry`` took the channels to ``white``, and the matrix ``inputs`` takes those on to the
    demixer's inputs. ``aux`` has a class, or a row of values, for each sample.
    """
    projected = white.data @ inputs[:2].T.astype(np.float32)
    marks = None if aux is None else as_marks(aux[landmark_places(white.bounds)])
    return Seen(take_landmarks(projected, white.bounds), marks)


def has_seen(unmixing: "Unmixing", recording: Recording, subject: Any) -> bool:
    """Tell whether a recording shares samples with the training data."""
    return bool(len(_find(unmixing.of(subject), recording)[0]))


def check_labels(
    unmixing: "Unmixing", parts: Sequence[tuple[Recording, Any]], labels: np.ndarray
) -> None:
    """Refuse to decode labels that ``aux`` gave away, for these recordings and subjects."""
    found, first = [], 0
    for recording, subject in parts:
        person = unmixing.of(subject).person
        if person.seen.marks is not None:
            if person.sensors.conditions is not None and recording.info is not None:
                reason = "Else it could not tell whether it was given these trials' labels."
                person.sensors.conditions.check_band(recording.info, "the model had", reason)
            samples, marks = _find(unmixing.of(subject), recording)
            found.append((first + samples // recording.epoch_length, person.seen.marks[marks]))
        first += recording.n_epochs or 0
    if not found:
        return
    trials, marks = (np.concatenate(part) for part in zip(*found, strict=True))
    if reveals_labels(trials, marks, labels):
        raise ValueError(
            f"The {unmixing.method} was fitted on these trials with an aux that gives "
            "their labels away, so the score would be inflated. Fit it on other trials, or "
            "with another aux."
        )


def _find(unmixing: "Unmixing", recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    person = unmixing.person
    chunks = person.sensors.project(recording, unmixing.match(recording), person.filters[:2])
    projected = np.concatenate([y for _, y in chunks])
    return find_landmarks(projected, recording.unbroken(), person.seen.landmarks)
