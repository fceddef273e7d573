"""For each objective: which network is trained, on which inputs, and how it is judged."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np

from nica_mne.core.models.base import Head, SourceModel
from nica_mne.core.networks.autoencoder import Autoencoder
from nica_mne.core.networks.demixers import Demixer, Flow, Network, Residual
from nica_mne.core.networks.lagged import ConditionalFlow

Objective = Literal["likelihood", "contrastive", "variational"]


@dataclass(frozen=True)
class Recipe:
    """Exact likelihood on an invertible network; other objectives change what differs.

    ``n_layers=None`` takes the objective's usual depth. ``width`` is for networks that have one.
    """

    model: SourceModel
    n_layers: int | None
    width: int | None = field(default=None, kw_only=True)

    objective: ClassVar[Objective] = "likelihood"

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
        return network, self.model.likelihood(Demixer(start)(inputs), n_restarts, rng)

    def usual_steps(self, n_components: int) -> int:
        """Give the length of a run, unless its score keeps climbing."""
        return int(np.clip(800 * n_components, 10000, 16000))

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

    objective = "contrastive"

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        own = np.linalg.qr(linear.T)[0].T
        return [(_widen(own, linear.shape[1]), linear @ own.T)]

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        network = Residual.start(start, self.n_layers or 5, n_restarts, rng, self.width)
        return network, self.model.contrast(Demixer(start)(inputs), n_restarts)


class Variational(Recipe):
    """The evidence lower bound of an autoencoder, whose prior is the source model."""

    objective = "variational"

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        n_dims = self.model.stretches.data.shape[1]
        return [(_widen(basis, n_dims), start) for basis, start in super().starts(linear)]

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        network = Autoencoder.start(start, self._flow_depth(len(start)), n_restarts, rng)
        return network, self.model.likelihood(Demixer(start)(inputs), n_restarts, rng)


def _widen(basis: np.ndarray, n_dims: int) -> np.ndarray:
    """Add leading principal components to an orthonormal basis."""
    padded = np.pad(basis, [(0, 0), (0, n_dims - basis.shape[1])])
    completed = np.linalg.qr(np.vstack([padded, np.eye(n_dims)]).T)[0].T
    return np.vstack([padded, completed[len(basis) : 2 * len(basis) + 8]])


RECIPES = {recipe.objective: recipe for recipe in (Recipe, Contrastive, Variational)}
