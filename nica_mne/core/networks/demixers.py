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
from nica_mne.core.threads import in_threads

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
    largest_batch: ClassVar[int] = 2048
    """The samples of a step, where the data are long enough."""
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

    def refresh(self, x: Tensor) -> None:
        """Measure on these inputs whatever `local` needs to know, and changes only slowly."""

    def local(self, name: str, gradient: Tensor) -> Tensor:
        """Give a parameter's gradient in the coordinates in which `move` takes its steps."""
        return gradient

    def move(self, name: str, step: Tensor) -> None:
        """Change a parameter by the optimiser's step."""
        self.weights[name].add_(step)

    def loss(self, x: Tensor, head: Head, index: Tensor, exact: bool) -> Tensor:
        """Give each restart's loss on ``x``, the samples ``index`` in a row.

        Unless ``exact``, only the gradient that `local` makes of it need be right.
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
        run = torch.no_grad()(lambda x: self(x.T.to(device)).mT)
        first = run(chunks[0]).cpu()
        # Parts kept between the network's large temporaries would fragment the heap.
        outputs = first.new_empty(len(first), len(data), first.shape[2])
        places = outputs.split(2048, dim=1)
        places[0].copy_(first)
        in_threads(lambda x, place: place.copy_(run(x)), chunks[1:], places[1:])
        return outputs.numpy()


@dataclass(frozen=True)
class Demixer:
    """A map from white data to sources: ``filters`` alone, or then a network and ``closing``.

    The filters may cover just the leading dimensions.
    """

    filters: np.ndarray
    network: Network | None = None
    closing: np.ndarray = field(default_factory=lambda: np.empty(0))
    correlated: bool = False
    """Whether the outputs are the likeliest values of noisy sources, which are correlated."""

    def __call__(
        self, data: np.ndarray, bounds: np.ndarray | None = None, context: np.ndarray | None = None
    ) -> np.ndarray:
        """Give the sources of white data, in float32. A network sees ``context`` beside them."""
        y = data[:, : self.filters.shape[1]] @ self.filters.T.astype(np.float32)
        if self.network is None:
            return y
        y = y if context is None else np.hstack([y, context])
        return self.network.demix(y, bounds)[0] @ self.closing.T.astype(np.float32)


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
