"""From a method's demixer of white data to an `Unmixing` of recordings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nica_mne.adapters.group import check_overlap
from nica_mne.adapters.layout import flat_positions
from nica_mne.adapters.reduce import Survey, reduce
from nica_mne.core.network_summary import NetworkSummary, take_windows
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import Stretches
from nica_mne.core.whitening import peak_signs
from nica_mne.embeddings.fitting import Embedded
from nica_mne.unmixing.embedded import build_embedded, embedded_person
from nica_mne.unmixing.person import Person, regression
from nica_mne.unmixing.seen import remember
from nica_mne.unmixing.training_data import TrainingData
from nica_mne.unmixing.unmixing import Unmixing


@dataclass(frozen=True)
class Solution:
    """What a method makes of `TrainingData`.

    Attributes
    ----------
    demixer : Demixer
    describe : callable | None
        Called with the final sources of the training data, shape (n_samples, n_components), to
        set the fitted attributes that depend on them.
    order : callable | None
        Given the demixer's outputs from strongest to weakest, gives them in another order.
    aux : ndarray, shape (n_samples,) or (n_samples, n_values) | None
        What the method was told about each sample, which `decode` must not be asked to predict.
    embedded : Embedded | None
        The embedding whose frames the demixer takes. ``describe`` then gets a row a frame.
    """

    demixer: Demixer
    describe: Callable[[np.ndarray], None] | None = None
    order: Callable[[np.ndarray], np.ndarray] | None = None
    aux: np.ndarray | None = None
    embedded: Embedded | None = None


def build(
    method: str, data: TrainingData, solution: Solution, always_linear: bool
) -> tuple[Unmixing, np.ndarray]:
    """Give the `Unmixing`, and the training data's sources.

    Components come strongest first, positive at their strongest channel, of unit variance.
    """
    if solution.embedded is not None:
        return build_embedded(method, data, solution.demixer, solution.embedded)
    group, white, demixer = data.group, data.stretches, solution.demixer
    sources = demixer(white.data, white.bounds)
    mean, scale = sources.mean(axis=0, dtype=float), sources.std(axis=0, dtype=float)
    maps = (sources.T @ white.data / scale[:, None]) @ group.whitener @ group.colouring
    order = np.argsort(-(maps**2).sum(axis=1), kind="stable")
    arrange = np.diag(peak_signs(maps) / scale)[solution.order(order) if solution.order else order]
    inputs = np.pad(demixer.filters, [(0, 0), (0, len(group.whitener) - demixer.filters.shape[1])])
    inputs = arrange @ inputs if demixer.network is None else inputs
    shared = Unmixing(
        method, group.channels, white.sfreq, data.subjects, [], inputs @ group.whitener
    )
    if demixer.network is not None:
        shared = replace(
            shared,
            network=demixer.network,
            closing=arrange @ demixer.closing,
            offset=arrange @ mean,
            any_band=always_linear,
            correlated=demixer.correlated,
        )
    people, first = [], 0
    for i, (found, entry) in enumerate(zip(group.surveys, group.entries, strict=True)):
        own = white.of_person(i)
        aux = None if solution.aux is None else solution.aux[first : first + len(own.data)]
        people.append(_person(shared, found, entry, own, inputs, aux))
        first += len(own.data)
    sources = (sources - mean.astype(np.float32)) @ arrange.T.astype(np.float32)
    return replace(shared, people=people), sources


def add_person(unmixing: Unmixing, found: Survey, subject: Any) -> Unmixing:
    """Give a group's `Unmixing` with someone new aligned to it."""
    check_overlap(found, unmixing.channels, f"Subject {subject!r}")
    inputs = unmixing.shared @ found.axes_among(unmixing.channels).T
    white = reduce([(found, found.whitener)], unmixing.sfreq)
    if unmixing.embedding is None:
        person = _person(unmixing, found, found.whitener, white, inputs, None)
    else:
        person = embedded_person(unmixing, found, white, inputs, subject)
    return replace(
        unmixing, subjects=[*(unmixing.subjects or ()), subject], people=[*unmixing.people, person]
    )


def _person(
    shared: Unmixing,
    found: Survey,
    entry: np.ndarray,
    white: Stretches,
    inputs: np.ndarray,
    aux: np.ndarray | None,
) -> Person:
    """Describe someone whose channels ``entry`` took to ``white``, and ``inputs`` on from there."""
    sources = shared.demix(white.data @ inputs.T.astype(np.float32), white.bounds)
    loadings = white.data.T @ sources.astype(np.float32) / len(sources)
    # What lies outside the white data is uncorrelated with them, and so left out.
    across = found.covariance @ entry.T
    mixing, summary = regression(inputs @ entry, across @ inputs.T), None
    if shared.network is not None:
        n_windows = max(32, 128 // len(shared.subjects or [None]))
        samples, bounds, held_out = take_windows(white.bounds, n_windows)
        some = white.data[samples] @ inputs.T
        outputs = shared.demix(some, bounds)
        summary = NetworkSummary.of(
            some, outputs, shared.mix(outputs, bounds), held_out, mixing, found.sensors.scale
        )
    return Person(
        sensors=found.sensors,
        filters=inputs @ entry,
        mixing=mixing,
        patterns=across @ np.linalg.pinv(entry @ across, 1e-8, hermitian=True) @ loadings,
        variances=sources.var(axis=0, dtype=float),
        positions=flat_positions(found.recordings[0].info, found.sensors.names),
        seen=remember(found, entry, white, aux),
        summary=summary,
    )
