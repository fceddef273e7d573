"""From white data to white frames, and from components back to patterns at the channels."""

from dataclasses import dataclass, replace

import numpy as np

from nica_mne.core.records import record
from nica_mne.core.stretches import Stretches, from_lengths, indices, lengths, spread
from nica_mne.core.whitening import matrix_power
from nica_mne.embeddings.base import Plan, flattened
from nica_mne.embeddings.frames import Features, FittedEmbedding, Frames, frames_apart

_MEASURED_VALUES, _LEAST_MEASURED, _MOST_MEASURED = 2**25, 512, 2**14
_SHRINKAGE = 0.02


@dataclass(frozen=True)
class Embedded:
    """An embedding as it was fitted.

    Attributes
    ----------
    plan : Plan
    weights : ndarray, shape (n_features, n_dims)
        From features to white frames.
    """

    plan: Plan
    weights: np.ndarray

    @property
    def window(self) -> int:
        """The number of frames from one window to the first that shares no sample with it."""
        return frames_apart(self.plan.features)


def embed(plan: Plan, white: Stretches, least: int) -> tuple[Embedded, Stretches]:
    """Fit an embedding; give it, and the frames as white stretches at their own rate."""
    signals = signals_of(white, plan.signals, plan.features)
    people = np.unique(signals.people)
    means = np.zeros((people[-1] + 1, n_features(plan.features, len(plan.signals))))
    for person in people:
        means[person] = mean_features(plan.features, signals.of_person(person))
    weights = plan.settled.reduce(plan, signals, means, least)
    fitted = FittedEmbedding(plan.features, weights, np.empty(0, int))
    data, bounds = fitted.frames(signals.data, signals.bounds, 0 * means[0])
    frames = replace(signals, data=data, bounds=bounds, sfreq=rate_of(plan.features, white.sfreq))
    for person in people:
        frames.of_person(person).data[:] -= means[person] @ weights
    # A triangular whitener keeps the leading dimensions in their order.
    covariance = (data.T @ data).astype(float) / len(data)
    root = np.linalg.cholesky(covariance + 1e-7 * np.diag(covariance.diagonal()))
    whitener = np.linalg.inv(root).T
    frames = frames.with_data(data @ whitener.astype(np.float32))
    if plan.settled.aligns and len(people) > 1:
        for own in (frames.of_person(person).data for person in people):
            own[:] = own @ aligner_of(own).astype(np.float32)
    return Embedded(plan, weights @ whitener), frames


def aligner_of(frames: np.ndarray) -> np.ndarray:
    """Give the symmetric whitener of one person's frames, which are white over the group."""
    covariance = (frames.T @ frames).astype(float) / len(frames)
    return matrix_power((1 - _SHRINKAGE) * covariance + _SHRINKAGE * np.eye(len(covariance)), -0.5)


def signals_of(white: Stretches, filters: np.ndarray, features: Features) -> Stretches:
    """Give the signals to embed, in the stretches that hold a whole window."""
    long = lengths(white.bounds) > features.offsets[-1]
    data = white.data @ filters.T.astype(np.float32)
    data = data if long.all() else data[indices(white.bounds[long])]
    runs = None if white.recordings is None else white.recordings[long]
    return Stretches(
        data, from_lengths(lengths(white.bounds[long])), white.people[long], white.sfreq, runs
    )


def rate_of(features: Features, sfreq: float | None) -> float | None:
    """Give the frames' rate: in Hz or, without a rate, in frames a sample unless that is 1."""
    return sfreq if features.step == 1 else (sfreq or 1) / features.step


def n_features(features: Features, n_signals: int) -> int:
    """Count the values that one window gives."""
    return features(np.ones((1, len(features.offsets), n_signals))).size


def mean_features(features: Features, signals: Stretches) -> np.ndarray:
    """Average one person's features over their windows."""
    frames = Frames.of(features, signals.bounds)
    chosen = spread(np.arange(len(frames.starts)), _MOST_MEASURED)
    chunks = flattened(frames.read(features, signals.data, chosen))
    return np.sum([x.sum(axis=0, dtype=float) for x in chunks], axis=0) / len(chosen)


@record
@dataclass(frozen=True, eq=False)
class EmbeddedPerson:
    """One person's part of an embedding.

    Attributes
    ----------
    mean : ndarray, shape (n_features,)
    patterns : ndarray, shape (n_kinds, n_channels, n_components)
        The covariance of each source with each scaled channel's feature: a delay or a band.
    shares : ndarray, shape (n_channels, n_components)
        The share of the variance of a channel's features that a source explains.
    aligner : ndarray, shape (n_dims, n_dims) | None
        See `FittedEmbedding.filters`.
    """

    mean: np.ndarray
    patterns: np.ndarray
    shares: np.ndarray
    aligner: np.ndarray | None = None


def measure_patterns(
    features: Features, white: Stretches, to_channels: np.ndarray, sources: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give `EmbeddedPerson.patterns` and ``shares`` for the sources of all frames of ``white``.

    ``to_channels`` takes the white data to the scaled channels. A person of a group gets a
    ``share`` of the effort.
    """
    frames, mixing = Frames.of(features, white.bounds), to_channels.T.astype(np.float32)
    most = share * _MEASURED_VALUES / (len(features.offsets) * len(to_channels))
    chosen = spread(np.arange(len(sources)), int(np.clip(most, _LEAST_MEASURED, _MOST_MEASURED)))
    some = (sources[chosen] - sources[chosen].mean(axis=0)).astype(np.float32)
    across, sums, squares, first = 0.0, 0.0, 0.0, 0
    for values in frames.read(features, white.data, chosen, mixing):
        across += np.tensordot(values, some[first : first + len(values)], (0, 0)) / len(some)
        sums += values.sum(axis=0, dtype=float) / len(some)
        squares += np.square(values, dtype=float).sum(axis=0) / len(some)
        first += len(values)
    patterns, variances = np.asarray(across, float), np.asarray(squares - sums**2)
    explained = (patterns**2).sum(axis=0) / np.maximum(some.var(axis=0), 1e-30)
    return patterns, explained / np.maximum(variances.sum(axis=0), 1e-30)[:, None]
