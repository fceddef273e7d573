"""Whole people, or whole recordings, left out of a fit so that they can judge it.

Blocks of time from the people of a fit favour a network that has learnt those people by heart.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from nica_mne.core.stretches import Stretches, lengths

_LEAST_UNITS, _ONE_IN = 6, 4
# The share of the samples that the left-out units must hold, at least and at most.
_SHARES = (0.05, 0.5)
# A recording of fewer samples, or of fewer times the signals' memory, is as good as a block.
_LEAST_SAMPLES, _LEAST_MEMORIES = 200, 10
_LEVEL = 0.05


@dataclass(frozen=True)
class LeftOut:
    """The people or recordings that a fit does not learn from.

    Attributes
    ----------
    kind : "people" | "recordings"
    owners : ndarray, shape (n_stretches,)
        The person or recording of each stretch.
    chosen : ndarray
        Those of ``owners`` that are left out.
    """

    kind: str
    owners: np.ndarray
    chosen: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        """Mark the stretches that are left out."""
        return np.isin(self.owners, self.chosen)

    def __str__(self) -> str:
        return f"{len(self.chosen)} of the {len(np.unique(self.owners))} {self.kind}"


def leave_out(stretches: Stretches, reach: int, memory: int) -> LeftOut | None:
    """Choose a quarter of the people or, failing that, of the recordings; None if too few.

    Only samples with ``reach`` others before them count.
    """
    sizes = (lengths(stretches.bounds) - reach).clip(0)
    for kind, owners in (("people", stretches.people), ("recordings", stretches.recordings)):
        if owners is None:
            continue
        totals = np.bincount(owners, sizes)
        least = (
            _LEAST_SAMPLES if kind == "people" else max(_LEAST_SAMPLES, _LEAST_MEMORIES * memory)
        )
        if len(units := np.flatnonzero(totals >= least)) < _LEAST_UNITS:
            continue
        count = -(-len(units) // _ONE_IN)
        chosen = units[((np.arange(count) + 0.5) * len(units) / count).astype(int)]
        if _SHARES[0] <= totals[chosen].sum() / totals.sum() <= _SHARES[1]:
            return LeftOut(kind, owners, chosen)
    return None


def chance_between(differences: np.ndarray, owners: np.ndarray) -> float:
    """Give the mean difference that luck in the choice of people exceeds one time in twenty."""
    labels = np.unique(owners, return_inverse=True)[1]
    means = np.bincount(labels, differences) / np.bincount(labels)
    if len(means) < 2:
        return np.inf
    return float(stdtrit(len(means) - 1, 1 - _LEVEL) * means.std(ddof=1) / np.sqrt(len(means)))


def recordings_at(stretches: Stretches, index: np.ndarray) -> np.ndarray:
    """Give the recording of each of these samples or, where that is not known, the person."""
    owners = stretches.people if stretches.recordings is None else stretches.recordings
    return owners[np.searchsorted(stretches.bounds[:, 1], index, side="right")]
