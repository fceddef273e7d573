"""The task of telling a sample's own past from others of the same recording.

It chooses which few of many dimensions to keep. A likelihood cannot: it also rewards heavy tails,
whether or not they depend on the past.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.models.base import Head
from nica_mne.core.networks.demixers import parameter

RIVALS = 16
"""The number of pasts among which a sample's own is sought."""
_DISTORTIONS, _DISTORTION = 251, 0.2
# The logit of a squared distance of 1, between outputs that lie within -1 and 1.
_SHARPNESS = 3.5


@dataclass(frozen=True)
class Successors:
    """Batches of samples with their pasts, in runs of `RIVALS` from one recording.

    Attributes
    ----------
    lags : ndarray, shape (n_lags,)
    presents : tuple of ndarray
        The samples to train on and those held out, each in order.
    owners : tuple of ndarray
        Their recordings. Rivals from another one would be told apart by who it is.
    """

    lags: np.ndarray
    presents: tuple[np.ndarray, np.ndarray]
    owners: tuple[np.ndarray, np.ndarray]

    observes: ClassVar[bool] = False

    @cached_property
    def _edges(self) -> list[np.ndarray]:
        return [np.r_[0, np.flatnonzero(np.diff(own)) + 1, len(own)] for own in self.owners]

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        """Draw ``size / 2`` samples; give a row for each lag, and then the present."""
        presents, edges = self.presents[held_out], self._edges[held_out]
        anchors = rng.integers(len(presents), size=(max(1, size // (2 * RIVALS)), 1))
        after = np.searchsorted(edges, anchors, side="right")
        chosen = rng.integers(edges[after - 1], edges[after], size=(len(anchors), RIVALS))
        return presents[chosen.ravel()] - np.r_[self.lags, 0][:, None]


class Distance(Head):
    """Choose the past whose autoregressive prediction lies nearest to the present.

    It starts from each source's ``coefficients``, shape (n_components, n_lags). The sources' own
    scale sets how sharp the choice is.
    """

    def __init__(self, coefficients: np.ndarray, n_restarts: int) -> None:
        super().__init__()
        self.coefficients = parameter(np.tile(coefficients[..., None], (n_restarts, 1, 1, 1)))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        predicted = (sources[:, :, :-1] * self.coefficients).sum(dim=2)
        now, predicted = (x.mT.unflatten(1, (-1, RIVALS)) for x in (sources[:, :, -1], predicted))
        squares = (now * now).sum(dim=3)[..., None] + (predicted * predicted).sum(dim=3)[:, :, None]
        logits = self.logits((squares - 2 * now @ predicted.mT).clamp(min=0))
        return -torch.diagonal(logits.log_softmax(dim=3), dim1=2, dim2=3).mean(dim=(1, 2))

    def logits(self, squares: Tensor) -> Tensor:
        """Score squared distances by their roots, so that no jump outweighs the rest."""
        return -(squares + 0.01).sqrt()


class BoundedDistance(Distance):
    """`Distance` for a network with bounded outputs, which is to serve new people.

    Aligned people still differ by some linear map. So the inputs of each run of rivals are mixed
    a little, and stand for someone new.
    """

    maps: Tensor

    def __init__(self, coefficients: np.ndarray, n_restarts: int, n_inputs: int) -> None:
        super().__init__(coefficients, n_restarts)
        noise = np.random.default_rng(0).normal(size=(_DISTORTIONS, n_inputs, n_inputs))
        maps = np.eye(n_inputs) + _DISTORTION * noise / np.sqrt(n_inputs)
        self.register_buffer("maps", torch.tensor(maps).float())

    def logits(self, squares: Tensor) -> Tensor:
        return -_SHARPNESS * squares

    def augment(self, inputs: Tensor, index: Tensor) -> Tensor:
        # The sample numbers are random already, and a CUDA graph needs no generator this way.
        maps = self.maps.index_select(0, index[-1, ::RIVALS] % _DISTORTIONS)
        runs = inputs.view(len(index), len(maps), RIVALS, -1).transpose(0, 1)
        return (runs.flatten(1, 2) @ maps).view(runs.shape).transpose(0, 1).flatten(0, 2)
