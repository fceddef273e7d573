"""Invertible networks fitted by likelihood with a penalty on their inverse's Jacobian."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.models.base import Head
from nica_mne.core.models.sparse_mixing import SparseMixing
from nica_mne.core.networks.demixers import Demixer, Network
from nica_mne.core.networks.flow import Flow
from nica_mne.core.structure.sparsity import SUPPORT, is_structurally_sparse
from nica_mne.core.training.candidates import Candidate, Settings
from nica_mne.core.training.recipes import Recipe
from nica_mne.core.training.search import N_SURROGATES, Outcome, challenge

_DEPTH, _STEPS, _HIDDEN = 6, 3200, 6


class SparseFlow(Flow):
    """A `Flow` whose first activations start on the channels, and the others on the sources."""

    kind = "sparse flow"
    rate = 0.005
    largest_batch = 512
    stays_on_device = False

    @classmethod
    def between(cls, channels: np.ndarray, sources: np.ndarray, n_layers: int) -> "SparseFlow":
        """Start one restart as each of the linear maps ``sources``, by way of ``channels``."""
        arrays = cls.start_arrays(channels, n_layers, len(sources), np.random.default_rng(0))
        arrays["layers"][:] = np.eye(len(channels), len(channels) + 1)
        arrays["layers"][:, 0, :, :-1] = channels
        arrays["layers"][:, 1, :, :-1] = sources @ np.linalg.inv(channels)
        return cls(arrays)

    def loss(self, x: Tensor, head: Any, index: Tensor, exact: bool) -> Tensor:
        return super().loss(x, head, index, exact) + head.penalty(self, x)


class Shears(Network):
    """A matrix, then layers that shift each unit by a function of the units to one side of it.

    The side alternates. Each such layer's Jacobian is triangular with a unit diagonal, so the
    whole changes every volume by the same factor.
    """

    kind = "shears"
    matrices = ("entry",)
    rate = 0.01
    largest_batch = 512
    stays_on_device = False
    mask: Tensor

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(arrays)
        _, n_shears, n, _ = arrays["down"].shape
        sides = [torch.ones(n, n).tril(-1), torch.ones(n, n).triu(1)]
        seen = torch.stack([sides[i % 2] for i in range(n_shears)])
        mask = torch.cat([seen, torch.ones(n_shears, n, 1)], dim=2)
        self.register_buffer("mask", mask.repeat_interleave(_HIDDEN, dim=1))

    @classmethod
    def start(cls, linear: np.ndarray, n_layers: int, rng: np.random.Generator) -> "Shears":
        """Start one restart as each of the maps ``linear``, with shears that add nothing yet."""
        n_restarts, n, _ = linear.shape
        up = rng.normal(size=(n_restarts, n_layers - 1, n * _HIDDEN, n + 1)) / np.sqrt(n)
        down = np.zeros((n_restarts, n_layers - 1, n, _HIDDEN))
        return cls({"entry": linear, "up": up, "down": down})

    @property
    def n_layers(self) -> int:
        return len(self.mask) + 1

    def forward(self, x: Tensor) -> Tensor:
        z = self.weights["entry"] @ x
        for layer in range(len(self.mask)):
            z = z + self._shift(z, layer)
        return z

    def loss(self, x: Tensor, head: Any, index: Tensor, exact: bool) -> Tensor:
        volume = torch.linalg.slogdet(self.weights["entry"])[1]
        return super().loss(x, head, index, exact) - volume + head.penalty(self, x)

    @torch.no_grad()
    def mix(self, outputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        parts = []
        for z in torch.tensor(outputs.T, dtype=torch.float64)[None].split(2048, dim=2):
            for layer in reversed(range(len(self.mask))):
                shifted = z
                # Each pass makes one more unit exact.
                for _ in range(z.shape[1]):
                    z = shifted - self._shift(z, layer)
            parts.append(torch.linalg.solve(self.weights["entry"].double(), z)[0].T)
        return torch.cat(parts).numpy()

    def _shift(self, z: Tensor, layer: int) -> Tensor:
        up = (self.weights["up"][:, layer] * self.mask[layer]).to(z.dtype)
        hidden = torch.baddbmm(up[..., -1:], up[..., :-1], z).tanh().unflatten(1, (-1, _HIDDEN))
        return (self.weights["down"][:, layer, ..., None] * hidden).sum(dim=2)


@dataclass(frozen=True)
class SparseRecipe(Recipe):
    """Train from several of the sparsest rotations at once, as restarts."""

    model: SparseMixing
    volume_preserving: bool

    calibrated = False

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.eye(len(linear)), linear)]

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        model, n_layers = self.model, self.n_layers or _DEPTH
        starts = np.tile(model.rotations[: model.n_rotations].mT, (n_restarts, 1, 1))
        head = model.likelihood(inputs, len(starts), rng)
        if self.volume_preserving:
            return Shears.start(starts, n_layers, rng), head
        return SparseFlow.between(model.distinct_channels, starts, n_layers), head

    def usual_steps(self, n_components: int, batch: int) -> int:
        return _STEPS

    def gains(self, demixer: Demixer) -> np.ndarray:
        return self.model.gains(*self.both_ways(demixer))

    def close(self, demixer: Demixer, rng: np.random.Generator) -> Demixer:
        return demixer

    def both_ways(self, demixer: Demixer) -> tuple[np.ndarray, Any]:
        """Give a demixer's sources, and the function that takes them back to its inputs."""
        mix = demixer.network.mix if demixer.network else lambda y: y @ demixer.filters
        return demixer(self.model.stretches.data), mix


def search_sparse(recipe: SparseRecipe, settings: Settings, rng: np.random.Generator) -> Outcome:
    """Let a network challenge the sparsest linear model, and judge the support of the winner."""
    model, data = recipe.model, recipe.model.stretches.data
    demixer = Demixer(model.fit_linear(data, model.loadings.shape[1], rng))
    linear = Candidate("likelihood", demixer, recipe.gains(demixer))
    nulls = [model.null_score(data, own) for own in rng.spawn(N_SURROGATES)]
    # A network need only beat the linear form and chance: its support is judged afterwards.
    outcome = challenge(linear, demixer.filters, [0.0, 0.0], [recipe], settings, rng)
    shares = model.shares(*recipe.both_ways(outcome.kept.demixer))
    # Rotating Gaussian sources keeps what the density gains, so that is no sign of sparsity.
    lead = model.bonus(shares) - float(np.mean(nulls))
    identified = lead > 0 and is_structurally_sparse(shares > SUPPORT)
    return replace(outcome, null_score=outcome.kept.score - lead, identified=bool(identified))
