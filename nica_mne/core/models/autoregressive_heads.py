"""The losses by which a demixer learns sources that depend on their own past."""

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.models.base import Head, power, tether
from nica_mne.core.networks.demixers import parameter

NEGATIVES = 8
Regression = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Coefficients (n_components, n_lags, 1), residuals (n_components, n_tuples) and the regressors
(n_components, n_tuples, n_lags)."""


def gram(past: np.ndarray) -> np.ndarray:
    """Give each source's covariance of its lags, made invertible."""
    return past.mT @ past / past.shape[1] + 1e-6 * np.eye(past.shape[2])


class Conditional(Head):
    """The negative log-density of the present given the past.

    ``lagged`` holds, for each lag, the rows of a batch that precede the modelled ones.
    """

    lagged: Tensor
    start: Tensor
    basis: Tensor

    def __init__(self, lagged: np.ndarray, regression: Regression, n_restarts: int) -> None:
        super().__init__()
        self.modelled = slice(-lagged.shape[1], None)
        coefficients, residuals, past = regression
        scale = residuals.std(axis=1) + 1e-3
        # Neighbouring lags of a smooth signal are nearly collinear: learn in a white basis.
        basis = np.linalg.inv(np.linalg.cholesky(gram(past))).mT * scale[:, None, None]
        self.register_buffer("lagged", torch.tensor(lagged.ravel()))
        self.register_buffer("start", torch.tensor(coefficients).float())
        self.register_buffer("basis", torch.tensor(basis).float())
        self.change = parameter(np.zeros((n_restarts, *coefficients.shape)))
        # Logarithms of the exponent, the scale and the past power's knee; how far scale follows.
        shape = np.stack(np.broadcast_arrays(np.log(1.5), np.log(scale), 0, 0))
        self.shape = parameter(np.tile(shape[..., None, None], (n_restarts, 1, 1, 1, 1)))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        now = sources[:, :, self.modelled]
        return self.cost(now, *self.predict(sources)).mean(dim=(1, 2)) + tether(now.flatten(2))

    def predict(self, sources: Tensor) -> tuple[Tensor, Tensor]:
        """Give the mean and log-scale of each modelled sample."""
        past = sources.index_select(2, self.lagged).unflatten(2, (self.start.shape[1], -1))
        mean = (past * (self.start + self.basis @ self.change)[..., None]).sum(dim=2)
        _, log_scale, knee, follow = self.shape.unbind(1)
        return mean, log_scale + follow * ((past * past).mean(dim=2) + knee.exp()).log()

    def cost(self, now: Tensor, mean: Tensor, log_scale: Tensor) -> Tensor:
        """Give the negative log-density, summed over components."""
        exponent = self.shape[:, 0].clamp(-1, 1.5).exp()
        log_scale = log_scale.clamp(min=-9)
        cost = power((now - mean) * (-log_scale).exp(), exponent) + log_scale
        return (cost + (1 + 1 / exponent).lgamma()).sum(dim=-3)


class Permutation(Conditional):
    """Logistic discrimination of each sample's own past from the pasts of other windows."""

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        shifts = torch.arange(NEGATIVES + 1, device=sources.device)[:, None]
        others = (torch.arange(index.shape[1], device=sources.device) + shifts) % index.shape[1]
        mean, log_scale = (x[..., others].movedim(-2, 0) for x in self.predict(sources))
        costs = self.cost(sources[:, :, self.modelled], mean, log_scale)
        return -(-costs).log_softmax(dim=0)[0].mean(dim=(1, 2))
