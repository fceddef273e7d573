"""For each objective: which network is trained, on which inputs, and how it is judged."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.models.autoregressive import Autoregression
from nica_mne.core.models.base import Head, SourceModel
from nica_mne.core.models.noise import Targets
from nica_mne.core.models.successors import BoundedDistance
from nica_mne.core.networks.autoencoder import Autoencoder
from nica_mne.core.networks.demixers import Demixer, Network, Residual
from nica_mne.core.networks.flow import Flow
from nica_mne.core.networks.lagged import ConditionalFlow
from nica_mne.core.networks.perceptron import Reducer
from nica_mne.core.training.trainer import Batches

Objective = Literal["likelihood", "contrastive", "variational", "denoising"]
_MOST_INPUTS = 64


@dataclass(frozen=True)
class Recipe:
    """Exact likelihood on an invertible network; other objectives change what differs.

    ``n_layers=None`` takes the objective's usual depth. ``width`` is for networks that have one.
    """

    model: SourceModel
    n_layers: int | None
    width: int | None = field(default=None, kw_only=True)

    objective: ClassVar[Objective] = "likelihood"
    patient: ClassVar[bool] = False
    """Whether the network is trained to the end, even while it is behind its rival."""
    extends: ClassVar[bool] = True
    """Whether a run that is far from done may go on past its usual steps."""
    calibrated: ClassVar[bool] = True
    """Whether it must gain more than it does on a linear mixing of like sources."""

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Give the inputs on which to try a network, each with the linear form there.

        The inputs are orthonormal filters of the white data. The linear form is a square matrix
        that takes the leading ones.
        """
        leading, own = np.eye(*linear.shape), np.linalg.qr(linear.T)[0].T
        # A flow is square. Where sources lie on a curved sheet, the linear filters are drawn to
        # its curvature, and it is the leading principal components that map it one to one.
        if np.linalg.svd(own @ leading.T)[1].min() > 0.95:
            return [(own, linear @ own.T)]
        signal = np.ascontiguousarray(self.model.stretches.data[:, : len(linear)])
        return [(own, linear @ own.T), (leading, self.model.initial_filters(signal, len(linear)))]

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        """Make the network, as the linear map ``start`` of ``inputs``, and its head."""
        kind = Flow if self.model.context is None else ConditionalFlow
        network = kind.start(start, self._flow_depth(len(start)), n_restarts, rng)
        return network, self.head(Demixer(start)(inputs), n_restarts, rng)

    def head(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        """Make the head that gives the loss, starting from these sources."""
        return self.model.likelihood(sources, n_restarts, rng)

    def batches(self) -> Batches:
        """Give what draws the samples of each step."""
        return self.model

    def final_batches(self) -> Batches | None:
        """Give batches of all the data, if a network that has been chosen goes on with them."""
        return None

    def usual_steps(self, n_components: int, batch: int) -> int:
        """Give the length of a run in batches of this size, unless it is far from done by then."""
        steps = self.model.steps_factor * np.clip(300 * n_components, 2400, 4000)
        return round(steps * (2048 / batch) ** 0.5)

    def gains(self, demixer: Demixer) -> np.ndarray:
        """Score a demixer on the held-out samples."""
        return self.model.gains(demixer(self.model.stretches.data, context=self.model.context))

    def close(self, demixer: Demixer, rng: np.random.Generator) -> Demixer:
        """End a network with linear ICA by the model's linear form, for any mixing that it left."""
        outputs = demixer(self.model.stretches.data, context=self.model.context)
        outputs -= outputs.mean(axis=0)
        covariance = np.atleast_2d(np.cov(outputs.T))
        variances, axes = np.linalg.eigh(
            covariance + 1e-9 * np.trace(covariance) * np.eye(len(covariance))
        )
        white = axes.T / np.sqrt(variances)[:, None]
        # The network's own outputs are the start, which matters where second moments tell little.
        start = np.linalg.inv(white)
        start /= np.linalg.norm(start, axis=1, keepdims=True)
        closing = self.model.fit_filters(outputs @ white.T.astype(np.float32), start, rng)
        return replace(demixer, closing=closing @ white)

    def _flow_depth(self, n_components: int) -> int:
        """Spare depth removes local optima; it is cut back only where layers grow costly."""
        return self.n_layers or int(np.clip(480 // n_components, 8, 24))


class Contrastive(Recipe):
    """The published classification task, on a network with more inputs than outputs."""

    objective: ClassVar[Objective] = "contrastive"

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        own = np.linalg.qr(linear.T)[0].T
        return [(widen(own, linear.shape[1]), linear @ own.T)]

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        network = Residual.start(start, self.n_layers or 5, n_restarts, rng, self.width)
        return network, self.head(Demixer(start)(inputs), n_restarts, rng)

    def head(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return self.model.contrast(sources, n_restarts)


@dataclass(frozen=True)
class Reduction(Contrastive):
    """A small network that takes many dimensions to a few, judged by people it has not seen.

    It learns to tell a sample's own past from others of the same recording. It gains slowly
    but costs little.
    """

    model: Autoregression

    patient, calibrated = True, False

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Start from the leading principal components, which differ least between people."""
        n_components, n_dims = len(linear), self.model.stretches.data.shape[1]
        return [(np.eye(self._n_inputs(n_components), n_dims), np.eye(n_components))]

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        network = Reducer.start(start, self.n_layers or 3, self.width or 64, n_restarts, rng)
        return network, self.head(Demixer(start)(inputs), n_restarts, rng)

    def head(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return BoundedDistance(
            self.model.regress(sources)[0][..., 0], n_restarts, self._n_inputs(sources.shape[1])
        )

    def _n_inputs(self, n_components: int) -> int:
        return min(self.model.stretches.data.shape[1], max(_MOST_INPUTS, 2 * n_components + 8))

    def batches(self) -> Batches:
        return self.model.successors()

    def final_batches(self) -> Batches:
        return self.model.successors(final=True)

    def usual_steps(self, n_components: int, batch: int) -> int:
        return 3000


@dataclass(frozen=True)
class Denoising(Contrastive):
    """Regression of the sources' posterior means on the present sample, under a model of noise."""

    targets: Targets

    objective = "denoising"
    patient, calibrated = True, False

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        [(basis, _)], known = super().starts(linear), self.targets.samples[0]
        inputs = Demixer(basis)(self.model.stretches.data)[known]
        return [(basis, self.targets.means[known].T @ inputs / len(known))]

    def head(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return _SquaredError(self.targets.means)

    def batches(self) -> Batches:
        return self.targets

    def usual_steps(self, n_components: int, batch: int) -> int:
        return round(1000 * (2048 / batch) ** 0.5)

    def close(self, demixer: Demixer, rng: np.random.Generator) -> Demixer:
        return replace(demixer, correlated=True)


class _SquaredError(Head):
    targets: Tensor

    def __init__(self, targets: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("targets", torch.tensor(targets).float())

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        return ((sources[:, :, 0] - self.targets[index[0]].T) ** 2).mean(dim=2).sum(dim=1)


class Variational(Recipe):
    """The evidence lower bound of an autoencoder, whose prior is the source model."""

    objective = "variational"

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        n_dims = self.model.stretches.data.shape[1]
        return [(widen(basis, n_dims), start) for basis, start in super().starts(linear)]

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        network = Autoencoder.start(start, self._flow_depth(len(start)), n_restarts, rng)
        return network, self.head(Demixer(start)(inputs), n_restarts, rng)


def widen(basis: np.ndarray, n_dims: int) -> np.ndarray:
    """Add leading principal components to an orthonormal basis."""
    padded = np.pad(basis, [(0, 0), (0, n_dims - basis.shape[1])])
    completed = np.linalg.qr(np.vstack([padded, np.eye(n_dims)]).T)[0].T
    return np.vstack([padded, completed[len(basis) : 2 * len(basis) + 8]])


def choose_recipe(objective: Objective, model: SourceModel, n_components: int) -> type[Recipe]:
    """Give the kind of recipe for an objective."""
    reduces = objective == "contrastive" and n_components < model.stretches.data.shape[1]
    # On waveforms it could gain by following their amplitudes, which persist but are not sources.
    if reduces and model.left_out and isinstance(model, Autoregression) and not model.waveforms:
        return Reduction
    return {kind.objective: kind for kind in (Recipe, Contrastive, Variational)}[objective]
