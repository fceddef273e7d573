"""From a demixer of an embedding's frames to an `Unmixing` of recordings."""

from dataclasses import replace
from typing import Any

import numpy as np

from nica_mne.adapters.layout import flat_positions
from nica_mne.adapters.reduce import Survey
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import Stretches, lengths
from nica_mne.core.whitening import peak_signs
from nica_mne.embeddings.band_power import DECIBELS
from nica_mne.embeddings.delays import DelayedCopies
from nica_mne.embeddings.fitting import (
    Embedded,
    EmbeddedPerson,
    aligner_of,
    mean_features,
    measure_patterns,
)
from nica_mne.embeddings.frames import FittedEmbedding
from nica_mne.unmixing.person import Person, regression
from nica_mne.unmixing.seen import remember
from nica_mne.unmixing.training_data import TrainingData
from nica_mne.unmixing.unmixing import Unmixing


def build_embedded(
    method: str, data: TrainingData, demixer: Demixer, embedded: Embedded
) -> tuple[Unmixing, np.ndarray]:
    """Give the `Unmixing`, and the sources of the training data's frames.

    Components come strongest first, positive at their strongest channel, of unit variance.
    """
    group, plan, filters = data.group, embedded.plan, demixer.filters
    eye = np.eye(embedded.weights.shape[1])
    aligned = plan.settled.aligns and data.subjects is not None
    embedding = FittedEmbedding(
        plan.features, embedded.weights, np.empty(0, int), eye if aligned else None
    )
    embedding = embedding.then(eye[:, : filters.shape[1]] @ filters.T)
    shared = plan.signals @ group.whitener
    unmixing = Unmixing(method, group.channels, data.stretches.sfreq, data.subjects, [], shared)
    unmixing = replace(unmixing, any_band=False, embedding=embedding)
    if demixer.network is not None:
        offset = np.zeros(len(demixer.closing))
        unmixing = replace(
            unmixing, network=demixer.network, closing=demixer.closing, offset=offset
        )
    people, parts, labels = [], [], data.subjects or [None]
    for i, (found, entry) in enumerate(zip(group.surveys, group.entries, strict=True)):
        own = data.stretches.of_person(i)
        person, part = _measure(unmixing, found, entry, own, plan.signals, labels[i], len(labels))
        people.append(person)
        parts.append(part)
    sources = np.concatenate(parts)
    mean, scale = sources.mean(axis=0, dtype=float), sources.std(axis=0, dtype=float)
    maps = mean_patterns(replace(unmixing, people=people)) / scale
    strengths = (maps**2).sum(axis=1)
    peaks, order = strengths.argmax(axis=0), np.argsort(-strengths.sum(axis=0), kind="stable")
    arrange = np.diag(peak_signs(maps[peaks, :, np.arange(len(peaks))]) / scale)[order]
    if demixer.network is None:
        embedding, mean = embedding.then(arrange.T), 0 * mean
    else:
        unmixing = replace(unmixing, closing=arrange @ demixer.closing, offset=arrange @ mean)
    embedding = replace(embedding, peaks=peaks[order])
    people = [_arranged(person, embedding, arrange) for person in people]
    sources = (sources - mean.astype(np.float32)) @ arrange.T.astype(np.float32)
    return replace(unmixing, people=people, embedding=embedding), sources


def embedded_person(
    unmixing: Unmixing, found: Survey, white: Stretches, inputs: np.ndarray, subject: Any
) -> Person:
    """Describe someone new, whose ``white`` data ``inputs`` take to the embedding's signals."""
    assert unmixing.embedding is not None
    person = _measure(unmixing, found, found.whitener, white, inputs, subject, 1)[0]
    return _arranged(person, unmixing.embedding, np.eye(unmixing.n_components))


def mean_patterns(unmixing: Unmixing, per_unit: bool = False) -> np.ndarray:
    """Average `EmbeddedPerson.patterns` over people; ``per_unit`` makes them regressions."""
    people, spread = unmixing.people, []
    names = unmixing.channels if len(people) > 1 else people[0].sensors.names
    for person in people:
        assert person.embedded is not None
        patterns = person.embedded.patterns / (person.variances if per_unit else 1)
        spread.append([person.among(unmixing.as_in_group(person, own), names) for own in patterns])
    return np.ma.masked_invalid(spread).mean(axis=0).filled(np.nan)


def _measure(
    shared: Unmixing,
    found: Survey,
    entry: np.ndarray,
    white: Stretches,
    inputs: np.ndarray,
    subject: Any,
    n_people: int,
) -> tuple[Person, np.ndarray]:
    """Describe someone whose channels ``entry`` took to ``white``; give their sources too."""
    embedding = shared.embedding
    assert embedding is not None
    long = lengths(white.bounds) >= embedding.length
    if not long.any():
        raise ValueError(
            f"The data of subject {subject!r} are too short: the embedding takes unbroken "
            f"stretches of {white.describe(embedding.length)} or more."
        )
    whole = replace(white, bounds=white.bounds[long], people=white.people[long])
    signals = whole.with_data(white.data @ inputs.T.astype(np.float32))
    mean = mean_features(embedding.features, signals)
    frames, bounds = embedding.frames(signals.data, signals.bounds, mean)
    aligner = None
    if embedding.filters is not None:
        aligner = aligner_of(frames)
        frames = frames @ (aligner @ embedding.filters).astype(np.float32)
    sources = shared.demix(frames, bounds)
    across = found.covariance @ entry.T
    back = across @ np.linalg.pinv(entry @ across, 1e-8, hermitian=True)
    back /= found.sensors.scale[:, None]
    patterns, shares = measure_patterns(embedding.features, whole, back, sources, 1 / n_people)
    person = Person(
        sensors=found.sensors,
        filters=inputs @ entry,
        mixing=regression(inputs @ entry, across @ inputs.T),
        patterns=np.empty(0),
        variances=sources.var(axis=0, dtype=float),
        positions=flat_positions(found.recordings[0].info, found.sensors.names),
        seen=remember(found, entry, white, None),
        embedded=EmbeddedPerson(mean, patterns, shares, aligner),
    )
    return person, sources.astype(np.float32)


def _arranged(person: Person, embedding: FittedEmbedding, arrange: np.ndarray) -> Person:
    """Reorder, flip and scale a person's components, and give each its map."""
    own = person.embedded
    assert own is not None
    patterns, shares = own.patterns @ arrange.T, own.shares @ (arrange != 0).T
    maps = patterns[embedding.peaks, :, np.arange(len(arrange))].T
    if isinstance(embedding.features, DelayedCopies):
        maps = maps * person.sensors.scale[:, None]
    else:
        maps = maps * DECIBELS
    own = replace(own, patterns=patterns.astype(np.float32), shares=shares)
    return replace(person, patterns=maps, variances=arrange**2 @ person.variances, embedded=own)
