"""Small smooth networks, as parts of larger ones or alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, silu

from nica_mne.core.networks.demixers import Network

PERCEPTRON_RATE = 0.01


@dataclass(frozen=True)
class Perceptron:
    """An affine map, plus one from a stack of hidden layers, among a network's weights.

    Its weights are stored divided by ``pace``, and so learn at that fraction of the network's rate.
    """

    name: str
    pace: float = 1.0

    @property
    def matrices(self) -> tuple[str, str, str]:
        """The names of its weights: into, between and out of the hidden layers."""
        return f"{self.name}_in", f"{self.name}_hidden", f"{self.name}_out"

    def start(
        self,
        affine: np.ndarray,
        n_hidden: int,
        n_restarts: int,
        rng: np.random.Generator,
        width: int | None = None,
    ) -> dict[str, np.ndarray]:
        """Start as the map ``affine``, whose last column is the bias."""
        n_columns = affine.shape[1]
        width = (width or int(np.clip(2 * max(affine.shape), 32, 128))) if n_hidden else 0
        first, middle, last = self.matrices
        shapes = {first: (width, n_columns), middle: (n_hidden - 1, width, width + 1)}
        arrays = {
            name: rng.normal(size=(n_restarts, *shapes[name])) / np.sqrt(shapes[name][-1])
            for name in (first, middle)[:n_hidden]
        }
        arrays[last] = np.tile(np.pad(affine, [(0, 0), (width, 0)]), (n_restarts, 1, 1))
        return {name: values / self.pace for name, values in arrays.items()}

    def depth(self, weights: Any) -> int:
        """Count the hidden layers."""
        first, middle, _ = self.matrices
        return (first in weights) + (weights[middle].shape[1] if middle in weights else 0)

    def __call__(self, weights: Any, x: Tensor) -> Tensor:
        """Take (n_restarts or 1, n_inputs, n_samples) to (n_restarts, n_outputs, n_samples)."""
        first, middle, last = self.matrices
        out = self.pace * weights[last]
        x = pad(x, (0, 0, 0, 1), value=1.0).expand(len(out), -1, -1)
        if first not in weights:
            return out.bmm(x)
        hidden = silu((self.pace * weights[first]).bmm(x))
        for layer in (self.pace * weights[middle]).unbind(1) if middle in weights else ():
            hidden = hidden + silu(torch.baddbmm(layer[..., -1:], layer[..., :-1], hidden))
        return out.bmm(torch.cat([hidden, x], dim=1))


_REDUCER = Perceptron("reducer")


class Reducer(Network):
    """Hidden layers beside a linear path, which take many inputs to a few outputs.

    The outputs are bounded, so nothing is gained by sending a few odd samples far away. It learns
    by plain Adam with weight decay: preconditioned steps fit new people worse.
    """

    kind = "reducer"
    matrices = ()
    rate = 0.005
    decay = 0.1
    largest_batch = 512

    @classmethod
    def start(
        cls,
        linear: np.ndarray,
        n_layers: int,
        width: int,
        n_restarts: int,
        rng: np.random.Generator,
    ) -> "Reducer":
        """Start as the map ``linear``, squashed, with hidden layers that add nothing yet."""
        affine = np.pad(linear / 1.5, [(0, 0), (0, 1)])
        return cls(_REDUCER.start(affine, n_layers - 1, n_restarts, rng, width))

    @property
    def n_layers(self) -> int:
        return _REDUCER.depth(self.weights) + 1

    def forward(self, x: Tensor) -> Tensor:
        return _REDUCER(self.weights, x[None]).tanh()
