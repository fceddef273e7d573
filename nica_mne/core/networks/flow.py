"""The invertible network, and the coordinates in which it learns."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from nica_mne.core.models.base import Head
from nica_mne.core.networks.activations import flow_stack, invert_stack, pre_activations
from nica_mne.core.networks.demixers import Network

# Later layers magnify a blunt kink's error a thousandfold, so kinks may become this sharp.
_LEAST_WIDTH = 1e-5
# What the logarithms in "activations" are multiplied by. Model files depend on it.
_STORED = 0.25
# The rates of the two kinds of parameter, as multiples of the network's.
_PACES = {"layers": 2.0, "activations": 3.0}
# The weight of a penalty that keeps each layer's units of unit variance and apart.
_WHITENING = 0.005
# The most by which one step changes a layer's typical unit, as a share of it.
_LARGEST_TURN = 0.12


class Flow(Network):
    """Square matrices with a learnt monotone activation for each unit between them.

    It is invertible and its log-determinant is a sum, so it can be fitted by exact likelihood.
    An activation has three slopes, joined by two smooth kinks whose distance and sharpness are
    learnt: it can become a leaky ReLU, a sigmoid, or the inverse of either.

    A training step turns a layer's units, and turns them back in the next matrix. So it moves
    the kinks and leaves the linear map as it was, and a layer without kinks adds no noise. Steps
    on the matrices themselves would bury a deep mixing's inner layers in the outer ones' noise.
    """

    kind = "flow"
    matrices: ClassVar[tuple[str, ...]] = ("layers",)
    rate = 0.06
    from_logs: Tensor
    to_shapes: Tensor
    floor: Tensor
    limits: Tensor
    pull: Tensor

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(arrays)
        # "activations" holds the logarithms of the three slopes, the knot and the width. The
        # slopes' geometric mean is held at 1, because scale belongs to the matrices.
        from_logs = torch.block_diag(torch.eye(3) - 1 / 3, torch.diag(torch.tensor([1.0, 2.0])))
        slopes = torch.tensor([[1.0, 0, 1], [-1, 1, 0], [0, -1, 1]]) / 2
        self.register_buffer("from_logs", _STORED * from_logs)
        self.register_buffer("to_shapes", torch.block_diag(slopes, torch.eye(2)))
        self.register_buffer("floor", torch.tensor([0, 0, 0, 0, _LEAST_WIDTH**2])[:, None])
        # Slopes much further apart would cancel in float32, and the likelihood would be wrong.
        limits = torch.tensor([[-3.5] * 3 + [-12] * 2, [3.5] * 3 + [3] * 2])
        self.register_buffer("limits", limits[..., None] / _STORED)
        # The part of the matrices' gradient that `loss` leaves out.
        self.register_buffer("pull", torch.zeros_like(self._squares()))

    @classmethod
    def start(
        cls, linear: np.ndarray, n_layers: int, n_restarts: int, rng: np.random.Generator
    ) -> "Flow":
        """Start as the square map ``linear``, with the activations along random axes."""
        return cls(cls.start_arrays(linear, n_layers, n_restarts, rng))

    @staticmethod
    def start_arrays(
        linear: np.ndarray, n_layers: int, n_restarts: int, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Give the weights of `start`, and zeros for any columns of ``linear`` past the square."""
        n, n_inputs = linear.shape
        rotations = np.linalg.qr(rng.normal(size=(n_restarts, n, n)))[0]
        layers = np.tile(np.eye(n, n_inputs + 1), (n_restarts, n_layers, 1, 1))
        layers[:, 0, :, :n] = rotations
        layers[:, -1, :, :n] = linear[:, :n] @ rotations.mT @ layers[:, -1, :, :n]
        activations = np.zeros((n_restarts, n_layers - 1, 5, n))
        activations[:, :, 3], activations[:, :, 4] = np.log([0.5, 0.3]) / _STORED
        return {"layers": layers, "activations": activations}

    @property
    def n_units(self) -> int:
        """The number of outputs."""
        return self.weights["layers"].shape[2]

    @property
    def n_layers(self) -> int:
        return self.weights["layers"].shape[1]

    def forward(self, x: Tensor) -> Tensor:
        return self.with_slopes(x)[0]

    def with_slopes(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Give the sources and the activations' share of the log-Jacobian, unit by unit."""
        return flow_stack(x, self.weights["layers"], self.shapes())

    def shapes(self) -> Tensor:
        """Give the activations' arguments, as `flow_stack` takes them."""
        return self.to_shapes @ (self.from_logs @ self.weights["activations"]).exp() + self.floor

    def loss(self, x: Tensor, head: Head, index: Tensor, exact: bool) -> Tensor:
        sources, slopes = (y.unflatten(2, index.shape) for y in self.with_slopes(x))
        loss = head(sources, index) - slopes[:, :, head.modelled].mean(dim=(2, 3)).sum(dim=1)
        return loss - self.log_determinant() if exact else loss

    def mix(self, outputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        return invert_stack(outputs, self.weights["layers"][0], self.shapes()[0])

    def log_determinant(self) -> Tensor:
        """Give the matrices' share of the log-Jacobian, for each restart."""
        return torch.linalg.slogdet(self._squares())[1].sum(dim=1)

    @torch.no_grad()
    def refresh(self, x: Tensor) -> None:
        layers = self.weights["layers"]
        u = pre_activations(x[: layers.shape[3] - 1], layers, self.shapes())
        u -= u.mean(dim=3, keepdim=True)
        eye = torch.eye(self.n_units, device=u.device)
        self.pull.copy_(_WHITENING * (u @ u.mT / u.shape[3] - eye))
        # Turning a layer and turning it back keeps the determinant, so only the last one feels it.
        self.pull[:, -1] = -eye

    def local(self, name: str, gradient: Tensor) -> Tensor:
        if name != "layers":
            return gradient
        layers, n = self.weights[name], self.n_units
        local = torch.cat([gradient @ layers.mT + self.pull, gradient[..., n:]], dim=3)
        local[:, :-1] -= layers[:, 1:, :, :n].mT @ gradient[:, 1:]
        return local

    def move(self, name: str, step: Tensor) -> None:
        step = _PACES.get(name, 1.0) * step
        if name != "layers":
            super().move(name, step)
            if name == "activations":
                self.weights[name].clamp_(*self.limits)
            return
        layers, n = self.weights[name], self.n_units
        step /= (step.norm(dim=(2, 3), keepdim=True) / (_LARGEST_TURN * n**0.5)).clamp(min=1)
        # Two terms of the exponential: the steps there and back cancel up to the fourth order.
        curve = step[..., :n] @ step / 2
        there, back = curve + step, curve - step
        layers += there[..., :n] @ layers + pad(there[..., n:], (n, 0))
        layers[:, 1:] += layers[:, 1:, :, :n] @ back[:, :-1]

    def _squares(self) -> Tensor:
        return self.weights["layers"][..., : self.n_units]
