"""Several people in one space: each is whitened by their own covariance, without labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.reduce import Survey
from nica_mne.core.stretches import Stretches
from nica_mne.core.whitening import peak_signs, principal_axes

_LEAST_SHARED = 0.5


def by_subject(recordings: Sequence[Recording], subjects: Any) -> dict[Any, list[Recording]]:
    """Sort recordings by person, in order of first appearance."""
    labels = [subjects] if np.isscalar(subjects) else list(subjects)
    if len(labels) != len(recordings):
        raise ValueError(
            f"subjects has {len(labels)} labels for {len(recordings)} recording(s): give one for "
            "each item of the list."
        )
    people: dict[Any, list[Recording]] = {}
    for label, recording in zip(labels, recordings, strict=True):
        if not isinstance(label, str | int | np.integer):
            raise TypeError(f"A subject label must be a string or an integer, got {label!r}.")
        people.setdefault(label.item() if isinstance(label, np.generic) else label, []).append(
            recording
        )
    return people


def shared_channels(surveys: Sequence[Survey]) -> list[str]:
    """Name the channels that are good in anyone; refuse people who have too few of them."""
    channels = list(dict.fromkeys(name for found in surveys for name in found.sensors.names))
    for number, found in enumerate(surveys, 1):
        check_overlap(found, channels, f"Person {number}")
    return channels


def check_overlap(found: Survey, channels: Sequence[str], who: str) -> None:
    """Refuse a person whose sensors are not, for the most part, the group's."""
    n_shared = len(set(found.sensors.names) & set(channels))
    if n_shared <= _LEAST_SHARED * len(channels):
        raise ValueError(
            f"{who} has only {n_shared} of the group's {len(channels)} channels in good order. "
            "People are aligned by channel name: give all the same sensors and spelling."
        )


def shared_whitener(surveys: Sequence[Survey], channels: Sequence[str]) -> np.ndarray:
    """Give filters from the aligned channels to the orthogonal directions that most people have.

    Once aligned, all directions are equally strong; they are ordered by their strength before.
    """
    weights = np.array([found.n_samples for found in surveys]) / sum(f.n_samples for f in surveys)
    aligned, original = np.zeros((2, len(channels), len(channels)))
    for weight, found in zip(weights, surveys, strict=True):
        axes = found.axes_among(channels)
        aligned += weight * axes.T @ axes
        original += weight * axes.T * found.variances @ axes
    presence, axes = principal_axes(aligned)
    rank = min(
        int((presence > _LEAST_SHARED * presence[0]).sum()), max(len(f.axes) for f in surveys)
    )
    filters = np.linalg.eigh(axes[:rank] @ original @ axes[:rank].T)[1].T[::-1] @ axes[:rank]
    return filters * peak_signs(filters)[:, None]


def fill_gaps(
    stretches: Stretches, presence: Sequence[np.ndarray], rng: np.random.Generator
) -> Stretches:
    """Put white noise in the directions that a person lacks, as where a channel is bad.

    Left silent, they would tell who it is, which a method would take for changing variance.
    ``presence`` holds each person's covariance in the shared space.
    """
    data = stretches.data
    for person, covariance in enumerate(presence):
        lacking, directions = np.linalg.eigh(np.eye(len(covariance)) - covariance)
        noise = (directions * np.sqrt(lacking.clip(0)))[:, lacking > 0.01].T
        if len(noise):
            data = data.copy() if data is stretches.data else data
            part = stretches.with_data(data).of_person(person).data
            part += rng.normal(size=(len(part), len(noise))) @ noise
    return replace(stretches, data=data)
