"""Pool one person's runs at one head position and under one set of projectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import mne
import numpy as np

from nica_mne.adapters.carrier import Carrier
from nica_mne.adapters.head import STILL, Head, Placement, most_central
from nica_mne.adapters.projectors import Projectors, without
from nica_mne.adapters.recordings import Recording
from nica_mne.core.whitening import Moments, matrix_power

_MOST_STRONG, _STRONG_SHARE, _SAMPLES_PER_AXIS = 25, 0.003, 4

FindAxes = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Levelling(NamedTuple):
    """What a carried run goes through while it is learnt from: ``mean + matrix @ (x - mean)``."""

    matrix: np.ndarray
    mean: np.ndarray


@dataclass(frozen=True)
class Pool:
    """The moments of a person's runs at one head position.

    Attributes
    ----------
    unmoved : Moments
        Of the runs that were recorded there, or at an unknown position.
    moved : dict
        The moments of the other runs once carried, by the numbers of the runs at each position.
    head : Head | None
    projectors : Projectors | None
        Those of any run; None for arrays.
    partial : ndarray, shape (n_channels, n_vectors)
        The projection vectors that some run lacks.
    """

    unmoved: Moments
    moved: dict[tuple[int, ...], Moments]
    head: Head | None
    projectors: Projectors | None
    partial: np.ndarray

    @classmethod
    def of(
        cls,
        recordings: Sequence[Recording],
        names: list[str],
        types: list[str],
        parts: Sequence[Moments],
    ) -> "Pool":
        """Carry the runs' moments to the most central of their head positions."""
        if recordings[0].info is None:
            return cls(_merged(parts), {}, None, None, np.empty((len(names), 0)))
        projectors, partial = _all_projectors(recordings, names, types, parts)
        carrier = Carrier.of(None, names, types, projectors)
        positions: dict[bytes, tuple[Placement, list[int]]] = {}
        for i, recording in enumerate(recordings):
            placement = Placement.of(recording.info, recording.rows(carrier.names))
            if placement is not None and parts[i].count > 1:
                positions.setdefault(placement.key, (placement, []))[1].append(i)
        if not positions:
            return cls(_merged(parts), {}, None, projectors, partial)
        counts = [sum(parts[i].count for i in runs) for _, runs in positions.values()]
        centre = most_central([placement for placement, _ in positions.values()], counts)
        away = [runs for place, runs in positions.values() if place.distance(centre) >= STILL]
        stay = sorted(set(range(len(parts))).difference(*away))
        unmoved = _merged([parts[i] for i in stay])
        head = Head.of(centre, unmoved.of(carrier.meg).covariance, np.array(types)[carrier.meg])
        carrier, moved = replace(carrier, head=head), {}
        for runs in away:
            moved[tuple(runs)] = carried = Moments(len(names))
            matrix = carrier.to_fit(recordings[runs[0]], np.eye(len(names)))
            carried.merge(_merged([parts[i] for i in runs]), matrix)
        return cls(unmoved, moved, head, projectors, partial)

    @property
    def moments(self) -> Moments:
        """The moments of all runs."""
        return _merged([self.unmoved, *self.moved.values()])

    def shared_axes(
        self, scale: np.ndarray, find_axes: FindAxes
    ) -> tuple[np.ndarray, np.ndarray, dict[int, Levelling]]:
        """Give the scaled channels' principal variances and axes, and the runs' levellings.

        What differs between runs only through their projectors or head positions is taken out.
        A method would find components there that tell nothing but which run it is.
        """

        def covariance(moments: Moments) -> np.ndarray:
            scaled = moments.covariance / np.outer(scale, scale)
            lost = self.partial / scale[:, None]
            return without(lost, without(lost, scaled).T)

        if not self.moved or self.unmoved.count < _SAMPLES_PER_AXIS * len(scale):
            return *find_axes(covariance(self.moments)), {}
        variances, axes = find_axes(covariance(self.unmoved))
        whitener = axes / np.sqrt(variances)[:, None]
        levelled = [self.unmoved]
        levellings: dict[int, Levelling] = {}
        for runs, moments in self.moved.items():
            level = np.eye(len(axes))
            if moments.count >= _SAMPLES_PER_AXIS * len(axes):
                level = _level(whitener @ covariance(moments) @ whitener.T, variances)
            matrix = (axes.T * np.sqrt(variances) @ level @ whitener) * scale[:, None] / scale
            levelled.append(Moments(len(scale)))
            levelled[-1].merge(moments, matrix)
            levelled[-1].mean = moments.mean
            levellings |= dict.fromkeys(runs, Levelling(matrix, moments.mean))
        pooled = axes @ covariance(_merged(levelled)) @ axes.T
        return *find_axes(axes.T @ pooled @ axes), levellings


def _level(covariance: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Give the map that makes the weak principal axes white, and leaves the strong ones.

    Carrying errs by a few percent of the strong signals, which is more than the weak axes hold.
    """
    k = min(_MOST_STRONG, len(covariance) // 3, (variances > _STRONG_SHARE * variances.sum()).sum())
    leak = covariance[k:, :k] @ np.linalg.pinv(covariance[:k, :k], 1e-6, hermitian=True)
    rest = covariance[k:, k:] - leak @ covariance[:k, k:]
    whiten = matrix_power(rest + 1e-3 * np.eye(len(rest)), -0.5)
    level = np.eye(len(covariance))
    level[k:] = np.hstack([-whiten @ leak, whiten])
    return level


def _merged(parts: Sequence[Moments]) -> Moments:
    moments = Moments(len(parts[0].mean))
    for part in parts:
        moments.merge(part, None)
    return moments


def _all_projectors(
    recordings: Sequence[Recording], names: list[str], types: list[str], parts: Sequence[Moments]
) -> tuple[Projectors, np.ndarray]:
    """Gather the runs' projectors, and the vectors that some run lacks and all are to lose."""
    every = Projectors.of([recording.info for recording in recordings], names)
    partial = np.any([every.outside(Projectors.of([r.info], names)) for r in recordings], axis=0)
    if partial.sum() > len(names) / 2:
        raise ValueError(
            f"The runs have different projectors ({every.named(partial)}), and removing them all "
            "would leave too little. Give all runs the same projectors."
        )
    if partial.any():
        mne.utils.logger.info(
            f"Applying to all runs the projectors that only some have: {every.named(partial)}"
        )
    if len(every.needed):
        needed = every.with_variance(_merged(parts).covariance, types) & ~partial
        every = replace(every, needed=needed)
    return every, every.vectors[:, partial]
