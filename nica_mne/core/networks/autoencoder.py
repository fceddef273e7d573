"""A variational autoencoder whose decoder is invertible on the sources, and its noise model."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.models.base import Head
from nica_mne.core.networks.demixers import Network
from nica_mne.core.networks.flow import Flow
from nica_mne.core.networks.perceptron import PERCEPTRON_RATE, Perceptron

_LEAST_LOG_NOISE = -7.0
_N_DRAWS = 8191
_PACE = PERCEPTRON_RATE / Flow.rate
_ENCODER, _SHEET = Perceptron("encoder", _PACE), Perceptron("sheet", _PACE)


class Noisy(Network):
    """A network that models its inputs as a decoder's outputs plus correlated Gaussian noise."""

    draws: Tensor

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(arrays)
        # Fixed draws leave global generators alone, and make the held-out loss repeatable.
        draws = np.random.default_rng(0).normal(size=(arrays["noise"].shape[1], _N_DRAWS))
        self.register_buffer("draws", torch.tensor(draws.T.copy()).float())

    @staticmethod
    def start_noise(deviations: np.ndarray, n_restarts: int) -> dict[str, np.ndarray]:
        """Start with independent noise of these standard deviations."""
        n = len(deviations)
        logs = np.tile(np.log(deviations)[:, None], (n_restarts, 1, 1))
        return {"noise": logs, "shear": np.zeros((n_restarts, n, n))}

    def standard_draws(self, index: Tensor, n_rows: int) -> Tensor:
        """Give standard normal values that differ with each sample and its place in the batch."""
        places = index.flatten() + 131 * torch.arange(index.numel(), device=index.device)
        return self.draws.index_select(0, places % _N_DRAWS)[:, :n_rows].T

    def log_noise(self) -> Tensor:
        """Give the logarithm of each input's noise level, shape (n_restarts, n_inputs, 1)."""
        return self.weights["noise"].clamp(min=_LEAST_LOG_NOISE)

    def noise_cost(self, residuals: Tensor) -> Tensor:
        """Give the noise's negative log-density, less a constant, for each restart and sample."""
        white = self._noise_whitener().bmm(residuals)
        return (white * white).sum(dim=1) / 2 + self.log_noise().sum(dim=1)

    @torch.no_grad()
    def noise_covariance(self) -> np.ndarray:
        """Give the first restart's covariance of the noise in the inputs."""
        colouring = np.linalg.inv(self._noise_whitener()[0].double().numpy())
        return colouring @ colouring.T

    def _noise_whitener(self) -> Tensor:
        shear = self.weights["shear"].tril(-1) * (PERCEPTRON_RATE / self.rate)
        return (torch.eye(shear.shape[1], device=shear.device) + shear) / self.log_noise().exp().mT


class Autoencoder(Noisy, Flow):
    """The model of iVAE, with any source model's likelihood head as its prior.

    The decoder runs a `Flow` backwards, from the sources to the leading inputs, and lays the
    others over those as a curved sheet. The posterior is a Gaussian on the sheet, carried to the
    sources by the flow. So the bound needs no inverse, and as the noise vanishes it becomes the
    flow's exact likelihood, where a free encoder and decoder would have to agree ever more finely.
    """

    kind = "autoencoder"
    matrices = (*Flow.matrices, *_ENCODER.matrices, *_SHEET.matrices)

    @classmethod
    def start(
        cls, linear: np.ndarray, n_layers: int, n_restarts: int, rng: np.random.Generator
    ) -> "Autoencoder":
        """Start as the map ``linear``, which must use as many leading inputs as it has outputs."""
        n, n_inputs = linear.shape
        arrays: dict[str, Any] = {
            **Flow.start_arrays(linear[:, :n], n_layers, n_restarts, rng),
            **cls.start_noise(np.where(np.arange(n_inputs) < n, 0.03, 1), n_restarts),
            **_ENCODER.start(np.zeros((2 * n, n_inputs + 1)), 1, n_restarts, rng),
        }
        if n_inputs > n:
            arrays |= _SHEET.start(np.zeros((n_inputs - n, n + 1)), 2, n_restarts, rng)
        return cls(arrays)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self._posterior(x)[0])

    def loss(self, x: Tensor, head: Head, index: Tensor, exact: bool) -> Tensor:
        """Give the negative evidence lower bound."""
        mean, log_spread = self._posterior(x)
        z = mean + log_spread.exp() * self.standard_draws(index, self.n_units)
        cost = self.noise_cost(x - self._on_sheet(z)) - log_spread.sum(dim=1)
        return cost.mean(dim=1) + super().loss(z, head, index, exact)

    @torch.no_grad()
    def mix(self, outputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        z = torch.tensor(super().mix(outputs)).float()
        return torch.cat([self._on_sheet(part.T[None])[0].T for part in z.split(2048)]).numpy()

    def _posterior(self, x: Tensor) -> tuple[Tensor, Tensor]:
        # In units of the noise, so that the encoder's task stays the same as that shrinks.
        log_noise = self.log_noise()[:, : self.n_units]
        shift, change = _ENCODER(self.weights, x[None]).chunk(2, dim=1)
        return x[: self.n_units] + log_noise.exp() * shift, log_noise + change.clamp(-6, 3)

    def _on_sheet(self, z: Tensor) -> Tensor:
        if not _SHEET.depth(self.weights):
            return z
        return torch.cat([z, _SHEET(self.weights, z)], dim=1)
