"""The likelihood of sources whose scales are unknown, for training networks."""

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.models.base import Head, power
from nica_mne.core.networks.demixers import parameter


class Marginal(Head):
    """The likelihood of samples from one segment, with its scales integrated out.

    Under a conjugate prior the integral has a closed form. So there is no parameter for each
    segment to fall behind the network, and a step costs the same for any number of segments.
    """

    groups: Tensor | None

    def __init__(
        self,
        n_components: int,
        n_restarts: int,
        has_means: bool = False,
        groups: np.ndarray | None = None,
    ) -> None:
        """Each column of ``groups`` marks places in a row that share a scale; by default, all."""
        super().__init__()
        self.register_buffer("groups", None if groups is None else torch.tensor(groups).float())
        # The logarithm of the share of a group's mean that is left in it.
        self.left = parameter(np.zeros((n_restarts, n_components))) if has_means else None
        # Logarithms of the exponent and of the prior's shape. Its scale is the network's to fit.
        self.logs = parameter(np.zeros((2, n_restarts, n_components)).transpose(1, 0, 2))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        exponent, shape = self.logs.exp().unbind(1)
        inverse = 1 / (1.5 * exponent)
        size, volume = sources.shape[-1], sources.new_zeros(())
        if self.left is not None:
            # For Gaussians, this is what integrating out the mean comes to.
            volume = self.left.sum(dim=1) / size
            sources = sources + self.left.expm1()[..., None, None] * sources.mean(
                dim=-1, keepdim=True
            )
        groups = sources.new_ones(size, 1) if self.groups is None else self.groups
        sums = power(sources, 1.5 * exponent[..., None, None]) @ groups
        sizes, shape = groups.sum(dim=0), shape[..., None]
        rate, posterior = 0.3 * shape, shape + sizes * inverse[..., None]
        loss = posterior * (sums + rate[..., None]).log().mean(dim=2) - shape * rate.log()
        loss = (loss + shape.lgamma() - posterior.lgamma()).sum(dim=2) / sizes.sum()
        return (loss + (1 + inverse).lgamma()).sum(dim=1) - volume
