"""Gaussian sources, of which each channel sees only a few."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from scipy.linalg import qr
from torch import Tensor, nn

from nica_mne.core.models.base import Head, SourceModel
from nica_mne.core.stretches import Stretches, hold_out_spans, indices, spread
from nica_mne.core.structure import sparsity
from nica_mne.core.structure.additive import evidence

Mix = Callable[[np.ndarray], np.ndarray]

_JACOBIAN_VALUES = 2**22
# Rotations whose costs differ by under this much a component go to the referee, within limits.
_TIE, _MOST_TIED = 0.008, 8
_MOST_REFEREED, _LEAST_REFEREED, _REFEREED_VALUES = 12, 1000, 2**17
# A network overrules the referee only by more than the noise in its loss, in nats a component.
_HANDICAP = 0.003


class SparseMixing(SourceModel):
    """The Jacobian of the mixing is sparse, which a penalty of this ``weight`` a source asks for.

    ``loadings`` take the demixer's white inputs to standardised channels, and ``mix`` takes
    sources to those inputs. The score is the gain in log-likelihood, less the penalty, over white
    Gaussian inputs with every source in every channel.
    """

    structure = "a mixing sparse enough to identify the sources"
    null = "signals mixed again at random"
    screened = False

    def __init__(
        self, stretches: Stretches, loadings: np.ndarray, weight: float, mix: Mix | None = None
    ) -> None:
        super().__init__(stretches)
        self.loadings, self.weight, self.mix = loadings, weight, mix or (lambda sources: sources)
        self.weights = sparsity.channel_weights(loadings)
        self.train, self.test = map(indices, hold_out_spans(stretches.bounds, self.gap, 5))
        if not len(self.train):
            raise ValueError("The data are too short to hold any samples out.")
        self.scored = spread(self.test, int(np.clip(_JACOBIAN_VALUES // loadings.size, 400, 2000)))
        self.rotations = np.eye(loadings.shape[1])[None]
        self.lead: float | None = None
        """Where rotations were about equally sparse, the winner's lead in nats over all samples."""

    @property
    def n_rotations(self) -> int:
        """From how many of ``rotations`` a network starts."""
        return min(len(self.rotations), int(np.clip(32 // self.loadings.shape[1], 1, 4)))

    @property
    def ceiling(self) -> float:
        return np.inf

    def initial_filters(self, data: np.ndarray, n_components: int) -> np.ndarray:
        return np.eye(n_components)

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        """Give the sparsest rotation, and keep its rivals in ``rotations``."""
        if self.weight:
            # Search as widely as is cheap, and as the data can repay.
            n_starts = max(2, min(2**16 // self.loadings.size, len(self.train) // 8, 1024))
            self.rotations, costs = sparsity.sparse_rotations(self.loadings, n_starts, rng)
            n_tied = min(_MOST_TIED, (costs < costs[0] + _TIE * len(filters)).sum())
            if n_tied > 1 and len(filters) <= _MOST_REFEREED and len(data) >= _LEAST_REFEREED:
                self._referee(data[:, : len(filters)], n_tied)
        return self.rotations[0].T

    @cached_property
    def distinct_channels(self) -> np.ndarray:
        """The unit loadings of as many channels as there are components: those that differ most."""
        chosen = np.sort(qr(self.loadings.T, pivoting=True)[2][: self.loadings.shape[1]])
        return self.loadings[chosen] / np.linalg.norm(self.loadings[chosen], axis=1, keepdims=True)

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        return rng.choice(self.test if held_out else self.train, (1, size))

    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        """Make the head for restarts from each of the first ``rotations``, in turn."""
        is_rival = np.arange(n_restarts) % self.n_rotations > 0
        handicaps = _HANDICAP * sources.shape[1] * is_rival * (self.lead is not None)
        return SparseGaussian(self.loadings, self.weight * self.weights, handicaps)

    def gains(self, sources: np.ndarray, mix: Mix | None = None) -> np.ndarray:
        """Score sources, here with the Jacobian of their way back, which the model is about."""
        sources = sources[self.scored].astype(np.float64)
        inputs, jacobians = _with_jacobians(mix or self.mix, sources)
        density = (inputs**2 - sources**2).sum(axis=1) / 2 - np.linalg.slogdet(jacobians)[1]
        return density + self.bonus(sparsity.shares(self.loadings @ jacobians))

    def shares(self, sources: np.ndarray, mix: Mix | None = None) -> np.ndarray:
        """Give each source's share in each channel, on held-out samples."""
        jacobians = _with_jacobians(mix or self.mix, sources[self.scored].astype(np.float64))[1]
        return sparsity.shares(self.loadings @ jacobians)

    def bonus(self, shares: np.ndarray) -> float:
        """Give the part of the score that these shares earn."""
        even = sparsity.shares(np.ones((1, *self.loadings.shape)))
        costs = sparsity.cost(np.array([even, shares]), self.weights)
        return self.weight * float(costs[0] - costs[1])

    def surrogate(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return sources @ rng.normal(size=(sources.shape[1],) * 2)

    def null_score(self, sources: np.ndarray, rng: np.random.Generator) -> float:
        """Give the `bonus` of randomly rotated components, which are just as likely."""
        rotation = np.linalg.qr(rng.normal(size=(self.loadings.shape[1],) * 2))[0]
        return self.bonus(sparsity.shares((self.loadings @ rotation)[None]))

    def _referee(self, inputs: np.ndarray, n_tied: int) -> None:
        channels = spread(inputs, _REFEREED_VALUES // inputs.shape[1]) @ self.distinct_channels.T
        mixings = self.distinct_channels @ self.rotations[:n_tied]
        scores = evidence(channels, mixings * (np.abs(mixings) > sparsity.SUPPORT))
        if np.isfinite(scores).sum() > 1:
            order = np.argsort(-scores)
            self.rotations[:n_tied] = self.rotations[order]
            self.lead = float(scores[order[0]] - scores[order[1]])


class SparseGaussian(Head):
    """Standard normal sources, and the penalty on a network's inverse."""

    loadings: Tensor
    weights: Tensor
    handicaps: Tensor

    def __init__(self, loadings: np.ndarray, weights: np.ndarray, handicaps: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("loadings", torch.tensor(loadings, dtype=torch.float32))
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float32))
        self.register_buffer("handicaps", torch.tensor(handicaps, dtype=torch.float32))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        return (sources * sources).mean(dim=(2, 3)).sum(dim=1) / 2 + self.handicaps

    def penalty(self, network: nn.Module, x: Tensor, step: float = 0.05) -> Tensor:
        """Give each restart's penalty, from a few of the (n_inputs, n_samples) ``x``.

        Finite differences get the Jacobians from one more ordinary pass through the network.
        """
        n = len(x)
        moves = step * torch.eye(n, n + 1, device=x.device)
        points = x[:, : max(8, min(32, 256 // n)), None] + moves[:, None]
        outputs = network(points.flatten(1)).unflatten(2, (-1, n + 1)).transpose(1, 2)
        mixing = torch.linalg.inv_ex((outputs[..., :-1] - outputs[..., -1:]) / step).inverse
        return sparsity.cost(sparsity.shares(self.loadings @ mixing), self.weights, torch.log1p)


def _with_jacobians(
    mix: Mix, sources: np.ndarray, step: float = 1e-3
) -> tuple[np.ndarray, np.ndarray]:
    """Give ``mix(sources)`` and its Jacobians, shape (n_samples, n_inputs, n_sources)."""
    n = sources.shape[1]
    points = sources[:, None] + step * np.eye(n + 1, n)
    inputs = mix(points.reshape(-1, n)).reshape(points.shape)
    return inputs[:, -1], (inputs[:, :-1] - inputs[:, -1:]).mT / step
