"""The networks that turn white inputs into sources.

Each holds a stack of restarts along the first axis of every parameter, starts as a linear map,
and takes (n_inputs, n_samples) to (n_restarts, n_components, n_samples).
"""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from nica_mne.core.models.base import Head
from nica_mne.core.networks.activations import flow_stack, invert_stack

_LEAST_WIDTH = 0.003
# Activations learn at this fraction of the matrices' rate: faster, their noise stalls deep fits.
_ACTIVATION_PACE = 0.25

NETWORKS: dict[str, type["Network"]] = {}
"""Every network that has been imported, by the name of its kind in model files."""


class Network(nn.Module):
    """Parameters by name, which is all that a saved model needs to rebuild one."""

    kind: ClassVar[str]
    matrices: ClassVar[tuple[str, ...]]
    """The parameters that are stacks of matrices."""
    rate: ClassVar[float]
    """The learning rate."""
    decay: ClassVar[float] = 0.0
    """The weight decay, as a multiple of the rate."""
    uses_time: ClassVar[bool] = False
    """Whether a sample's outputs depend on others in its stretch."""
    stays_on_device: ClassVar[bool] = True
    """Whether `loss` reads no value back, so that a CUDA graph can replay it."""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            NETWORKS[cls.kind] = cls

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.weights = nn.ParameterDict({name: parameter(x) for name, x in arrays.items()})

    @property
    def n_layers(self) -> int:
        """The number of linear maps that a sample passes, with activations between them."""
        raise NotImplementedError

    def arrays(self, restart: int = 0) -> dict[str, np.ndarray]:
        """Copy out one restart's parameters."""
        return {k: v.detach()[[restart]].cpu().numpy() for k, v in self.weights.items()}

    def refresh(self) -> None:
        """Recompute exactly whatever the training steps only track."""

    def loss(self, x: Tensor, head: Head, index: Tensor, exact: bool) -> Tensor:
        """Give each restart's loss on ``x``, the samples ``index`` in a row.

        Unless ``exact``, only its gradient need be right.
        """
        return head(self(x).unflatten(2, index.shape), index)

    def mix(self, outputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray | None:
        """Take the first restart's outputs back to inputs, time first; None if there is no way."""
        return None

    @torch.no_grad()
    def demix(self, data: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        """Take (n_samples, n_inputs) to (n_restarts, n_samples, n_components)."""
        device = next(self.parameters()).device
        chunks = torch.as_tensor(data, dtype=torch.float32).split(2048)
        first = self(chunks[0].T.to(device)).mT.cpu()
        # Parts kept between the network's large temporaries would fragment the heap.
        outputs = first.new_empty(len(first), len(data), first.shape[2])
        for i, (x, out) in enumerate(zip(chunks, outputs.split(2048, dim=1), strict=True)):
            out.copy_(self(x.T.to(device)).mT if i else first)
        return outputs.numpy()


@dataclass(frozen=True)
class Demixer:
    """A map from white data to sources: ``filters`` alone, or then a network and ``closing``.

    The filters may cover just the leading dimensions.
    """

    filters: np.ndarray
    network: Network | None = None
    closing: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __call__(
        self, data: np.ndarray, bounds: np.ndarray | None = None, context: np.ndarray | None = None
    ) -> np.ndarray:
        """Give the sources of white data, in float32. A network sees ``context`` beside them."""
        y = data[:, : self.filters.shape[1]] @ self.filters.T.astype(np.float32)
        if self.network is None:
            return y
        y = y if context is None else np.hstack([y, context])
        return self.network.demix(y, bounds)[0] @ self.closing.T.astype(np.float32)


class Flow(Network):
    """Square matrices with a learnt monotone activation for each unit between them.

    It is invertible and its log-determinant is a sum, so it can be fitted by exact likelihood.
    An activation has three slopes, joined by two smooth kinks whose distance and sharpness are
    learnt: it can become a leaky ReLU, a sigmoid, or the inverse of either.
    """

    kind = "flow"
    matrices: ClassVar[tuple[str, ...]] = ("layers",)
    rate = 0.06
    inverse: Tensor
    from_logs: Tensor
    to_shapes: Tensor
    floor: Tensor

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(arrays)
        # "activations" holds the logarithms of the three slopes, the knot and the width. The
        # slopes' geometric mean is held at 1, because scale belongs to the matrices.
        from_logs = torch.block_diag(torch.eye(3) - 1 / 3, torch.diag(torch.tensor([1.0, 2.0])))
        slopes = torch.tensor([[1.0, 0, 1], [-1, 1, 0], [0, -1, 1]]) / 2
        self.register_buffer("from_logs", _ACTIVATION_PACE * from_logs)
        self.register_buffer("to_shapes", torch.block_diag(slopes, torch.eye(2)))
        self.register_buffer("floor", torch.tensor([0, 0, 0, 0, _LEAST_WIDTH**2])[:, None])
        self.register_buffer("inverse", torch.empty_like(self._squares()))
        self.refresh()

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
        activations[:, :, 3], activations[:, :, 4] = np.log([0.5, 0.3]) / _ACTIVATION_PACE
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
        volume = self.log_determinant() if exact else self.tracked_log_determinant()
        volume = volume + slopes[:, :, head.modelled].mean(dim=(2, 3)).sum(dim=1)
        return head(sources, index) - volume

    def mix(self, outputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        return invert_stack(outputs, self.weights["layers"][0], self.shapes()[0])

    def log_determinant(self) -> Tensor:
        """Give the matrices' share of the log-Jacobian, for each restart."""
        return torch.linalg.slogdet(self._squares())[1].sum(dim=1)

    def tracked_log_determinant(self) -> Tensor:
        """Give a term with the gradient of `log_determinant`, though not its value.

        That gradient is the inverse. Newton-Schulz steps follow it as the matrices move: this
        is cheaper than factorising them, and a CUDA graph can capture it.
        """
        square = self._squares()
        with torch.no_grad():
            matrices, inverse = square.flatten(0, 1), self.inverse.flatten(0, 1)
            for _ in range(2):
                residual = matrices.bmm(inverse)
                inverse.copy_(torch.baddbmm(inverse, inverse, residual, beta=2, alpha=-1))
        return (square * self.inverse.mT).sum(dim=(1, 2, 3))

    @torch.no_grad()
    def refresh(self) -> None:
        self.inverse.copy_(torch.linalg.inv_ex(self._squares()).inverse)

    def _squares(self) -> Tensor:
        return self.weights["layers"][..., : self.n_units]


class Residual(Network):
    """A narrow stream that wide ReLU blocks add to, for contrastive training.

    It need not be invertible, so it can have fewer outputs than inputs.
    """

    kind = "residual"
    matrices = ("entry", "up", "down", "exit")
    rate = 0.01

    @classmethod
    def start(
        cls,
        linear: np.ndarray,
        n_layers: int,
        n_restarts: int,
        rng: np.random.Generator,
        width: int | None = None,
    ) -> "Residual":
        """Start as the map ``linear``, with blocks of ``width`` units that add nothing yet."""
        n = linear.shape[1]
        hidden = width or int(np.clip(3 * n, 48, 128))
        up = rng.normal(size=(n_restarts, n_layers - 1, hidden, n + 1)) / np.sqrt(n)
        return cls(
            {
                "entry": np.tile(np.eye(n), (n_restarts, 1, 1)),
                "up": up,
                "down": np.zeros((n_restarts, n_layers - 1, n, hidden)),
                "exit": np.tile(linear, (n_restarts, 1, 1)),
            }
        )

    @property
    def n_layers(self) -> int:
        return self.weights["up"].shape[1] + 1

    def forward(self, x: Tensor) -> Tensor:
        z = self.weights["entry"] @ x
        ups, downs = self.weights["up"].unbind(1), self.weights["down"].unbind(1)
        for up, down in zip(ups, downs, strict=True):
            hidden = torch.baddbmm(up[..., -1:], up[..., :-1], z).relu()
            z = torch.baddbmm(z, down, hidden, alpha=(down.shape[1] / down.shape[2]) ** 0.5)
        return self.weights["exit"] @ z


def parameter(values: np.ndarray) -> nn.Parameter:
    """Copy ``values`` into a float32 parameter."""
    return nn.Parameter(torch.from_numpy(np.array(values, dtype=np.float32, order="C")))
