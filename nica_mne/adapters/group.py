"""Several people in one space: each is whitened by their own covariance, without labels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.signal import fftconvolve

from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.reduce import Survey, reduce
from nica_mne.adapters.signs import align_people
from nica_mne.core.signs import Couplings
from nica_mne.core.stretches import Stretches
from nica_mne.core.surrogates import colouring_filter
from nica_mne.core.whitening import peak_signs, principal_axes

_LEAST_SHARED = 0.5
_SAMPLES_PER_DIMENSION = 20
_USUAL_SAMPLES, _USUAL_VALUES = 2**19, 2**28
# The least that is kept of one person, and the least block, in seconds; without a rate, in 200s.
_LEAST_SECONDS, _BLOCK_SECONDS = 60, 30


@dataclass(frozen=True)
class Group:
    """One person or several, and the white space that they share.

    Attributes
    ----------
    surveys : list of Survey
        Their ``good`` samples are those to learn from.
    channels : list of str
    rank : int
    whitener : ndarray, shape (n_dims, n_channels)
        From the aligned channels to the white space.
    entries : list of ndarray
        From each person's own channels to the white space.
    colouring : ndarray, shape (n_channels, n_channels)
        From the aligned channels back to those of a typical person.
    couplings : Couplings | None
        What a newcomer's signs are matched to; None if no signs were aligned.
    """

    surveys: list[Survey]
    channels: list[str]
    rank: int
    whitener: np.ndarray
    entries: list[np.ndarray]
    colouring: np.ndarray
    couplings: Couplings | None

    @classmethod
    def of(
        cls,
        surveys: list[Survey],
        least_dims: int,
        max_samples: int | None,
        sfreq: float | None,
        least_block: float = 0,
    ) -> "Group":
        """Align everyone on all their data, and choose the samples to learn from."""
        channels = shared_channels(surveys)
        surveys, couplings = align_people(surveys, channels)
        whitener = shared_whitener(surveys, channels)
        rank, rate = len(whitener), sfreq or 200
        usual = max(_USUAL_SAMPLES, _USUAL_VALUES // rank, _LEAST_SECONDS * rate * len(surveys))
        share = _fair_share([found.n_samples for found in surveys], int(max_samples or usual))
        block = int(max(_BLOCK_SECONDS * rate, least_block))
        surveys = [found.thinned(share, block) for found in surveys]
        # Directions that are too many for the samples are dropped.
        n_samples = sum(found.n_samples for found in surveys)
        whitener = whitener[: max(2, n_samples // _SAMPLES_PER_DIMENSION, least_dims)]
        entries = [whitener @ found.aligner(channels) for found in surveys]
        colouring = np.asarray(sum(found.colouring(channels) for found in surveys))
        return cls(surveys, channels, rank, whitener, entries, colouring, couplings)

    @property
    def n_samples(self) -> int:
        """The number of samples to learn from."""
        return sum(found.n_samples for found in self.surveys)

    def read(self, sfreq: float | None, n_jobs: int | None) -> Stretches:
        """Read those samples into the white space."""
        return reduce(list(zip(self.surveys, self.entries, strict=True)), sfreq, n_jobs)

    @contextmanager
    def gaps_filled(self, stretches: Stretches, rng: np.random.Generator) -> Iterator[None]:
        """For a while, put noise in the directions that a person lacks, as a bad channel's.

        Left silent, they would tell who it is, which a method would take for changing variance.
        The noise has the person's own spectrum, or a method would take it for a source.
        The noise is drawn again to take it out, since a copy would double the memory.
        """
        gaps = []
        for person, (found, entry) in enumerate(zip(self.surveys, self.entries, strict=True)):
            presence = entry @ found.covariance @ entry.T
            lacking, directions = np.linalg.eigh(np.eye(len(entry)) - presence)
            if len(noise := (directions * np.sqrt(lacking.clip(0)))[:, lacking > 0.01].T):
                part = stretches.of_person(person).data
                gaps.append((part, noise, colouring_filter(part), rng.integers(2**63)))

        def add(sign: int) -> None:
            for part, noise, taps, seed in gaps:
                own = np.random.default_rng(seed)
                for chunk in np.array_split(part, 1 + len(part) // 8192):
                    white = own.normal(size=(len(chunk) + len(taps) - 1, len(noise)))
                    chunk += fftconvolve(white, taps[:, None], "valid", axes=0) @ (sign * noise)

        add(1)
        yield
        add(-1)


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


def _fair_share(sizes: list[int], total: int) -> int:
    """Give the cap on each size that brings their sum down to ``total``."""
    for i, size in enumerate(sorted(sizes)):
        if (share := total // (len(sizes) - i)) < size:
            return max(2, share)
        total -= size
    return max(sizes)
