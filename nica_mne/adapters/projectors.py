"""The projectors (SSP) that a fit's data had, and whether those of later data agree."""

from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np
from scipy.linalg import orth

from nica_mne.adapters.channels import listed, on_channels
from nica_mne.core.records import record

# MNE itself merges vectors that are this nearly dependent.
_TOLERANCE = 0.02


@record
@dataclass(frozen=True)
class Projectors:
    """Projection vectors on a model's channels, whether applied or pending.

    The average reference is not among them, as `Conditions` reads it from the data.

    Attributes
    ----------
    descriptions : list of str
    vectors : ndarray, shape (n_channels, n_vectors)
        Of unit length.
    needed : ndarray of bool, shape (n_vectors,)
        False where the model ignores that direction, and so gives the same sources without it.
    """

    descriptions: list[str]
    vectors: np.ndarray
    needed: np.ndarray

    @classmethod
    def of(cls, infos: Sequence[mne.Info], names: Sequence[str]) -> "Projectors":
        """Gather those that touch these channels in any of the recordings, each once."""
        found: dict[bytes, tuple[str, np.ndarray]] = {}
        for proj in (proj for info in infos for proj in info["projs"]):
            if not is_average_reference(proj):
                data = proj["data"]
                for vector in on_channels(data["data"], data["col_names"], names, 0):
                    if size := np.linalg.norm(vector):
                        found[vector.tobytes()] = proj["desc"], vector / size
        vectors = np.reshape([vector for _, vector in found.values()], (-1, len(names))).T
        return cls([text for text, _ in found.values()], vectors, np.ones(len(found), bool))

    def outside(self, other: "Projectors") -> np.ndarray:
        """Mark the vectors that are no mixture of ``other``'s."""
        if np.array_equal(self.vectors, other.vectors):
            return np.zeros(len(self.needed), bool)
        return np.linalg.norm(without(other.vectors, self.vectors), axis=0) > _TOLERANCE

    def named(self, chosen: np.ndarray) -> str:
        """Word some of them for a message."""
        return listed(list(dict.fromkeys(np.array(self.descriptions)[chosen])))

    def with_variance(self, covariance: np.ndarray, types: list[str]) -> np.ndarray:
        """Mark the directions that a model of projected data with this covariance still sees.

        That happens where a projector mixes types of channel, or takes in channels not picked.
        """
        peers = np.array(types)[:, None] == np.array(types)
        scale = np.sqrt(peers @ covariance.diagonal() / peers.sum(axis=1))
        scaled = self.vectors / scale[:, None]
        scaled /= np.linalg.norm(scaled, axis=0)
        covariance = covariance / np.outer(scale, scale)
        return (scaled * (covariance @ scaled)).sum(axis=0) > 1e-11

    def check(self, info: mne.Info, names: Sequence[str]) -> None:
        """Refuse a recording whose projectors would change the sources."""
        new = Projectors.of([info], names)
        if (added := new.outside(self)).any():
            raise ValueError(
                f"The recording has projectors that the fit's data had not: {new.named(added)}. "
                "They would change the sources. Use the model before adding them, remove them "
                "with del_proj if they are not applied yet, or fit on data that have them."
            )
        if (missing := self.outside(new) & self.needed).any():
            raise ValueError(
                f"The model was fitted with projectors that this recording lacks: "
                f"{self.named(missing)}. Add them with add_proj, or fit without them."
            )


def is_average_reference(proj: mne.Projection) -> bool:
    """Tell the projector that ``set_eeg_reference(projection=True)`` adds."""
    return "eeg reference" in proj["desc"].lower()


def without(vectors: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Project the span of the columns of ``vectors`` out of the columns of ``x``."""
    if not vectors.any():
        return x
    basis = orth(vectors / (np.linalg.norm(vectors, axis=0) + 1e-300), rcond=_TOLERANCE / 10)
    return x - basis @ (basis.T @ x)
