"""Networks that see the past beside the present, and so give innovations."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.compiled import kernel
from nica_mne.core.networks.activations import invert_activation
from nica_mne.core.networks.demixers import NETWORKS, Network
from nica_mne.core.networks.flow import Flow
from nica_mne.core.networks.perceptron import PERCEPTRON_RATE, Perceptron
from nica_mne.core.stretches import inside, whole

_PAST = Perceptron("past", PERCEPTRON_RATE / Flow.rate)
_CHUNK = 2**12


class ConditionalFlow(Flow):
    """A `Flow` of the leading inputs, given the others.

    Those shift every layer linearly, and the outputs through a network of their own. Neither
    changes the Jacobian.
    """

    kind = "conditional flow"
    matrices = (*Flow.matrices, *_PAST.matrices)

    @classmethod
    def start(
        cls, linear: np.ndarray, n_layers: int, n_restarts: int, rng: np.random.Generator
    ) -> "ConditionalFlow":
        n, n_inputs = linear.shape
        past = _PAST.start(np.zeros((n, n_inputs - n + 1)), min(1, n_layers - 1), n_restarts, rng)
        return cls(cls.start_arrays(linear, n_layers, n_restarts, rng) | past)

    def with_slopes(self, x: Tensor) -> tuple[Tensor, Tensor]:
        outputs, slopes = super().with_slopes(x)
        return outputs + _PAST(self.weights, x[None, self.n_units :]), slopes


class Lagged(Network):
    """A trained network behind ``entry``, a linear map of the present and of the ``lags``.

    The first samples of a stretch have no past. Their outputs are ``resting``, the mean.
    """

    kind = "lagged"
    uses_time = True
    _OWN = ("entry", "lags", "resting")

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(arrays)
        inner = {name.partition("/")[2]: x for name, x in arrays.items() if name not in self._OWN}
        self.inner = NETWORKS[max(arrays, key=lambda name: "/" in name).partition("/")[0]](inner)
        self.entry, self.resting = arrays["entry"][0].astype(np.float32), arrays["resting"][0]
        self.lags = arrays["lags"][0].astype(int)

    @classmethod
    def around(
        cls, inner: Network, entry: np.ndarray, lags: np.ndarray, resting: np.ndarray
    ) -> "Lagged":
        """Wrap a network that was trained on the outputs of ``entry``."""
        own = {name: x[None] for name, x in zip(cls._OWN, (entry, lags, resting), strict=True)}
        return cls(own | {f"{inner.kind}/{name}": x for name, x in inner.arrays().items()})

    @property
    def n_layers(self) -> int:
        return self.inner.n_layers

    def demix(self, data: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        outputs = np.tile(self.resting.astype(np.float32), (len(data), 1))
        index = inside(whole(data) if bounds is None else bounds, int(self.lags.max()))
        for start in range(0, len(index), _CHUNK):
            part = index[start : start + _CHUNK]
            outputs[part] = self.inner.demix(embed(data, part, self.lags) @ self.entry.T)[0]
        return outputs[None]

    @torch.no_grad()
    def mix(self, outputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray | None:
        """Run the autoregression forwards, from rest at the start of each stretch."""
        flow: Any = self.inner
        if not isinstance(flow, ConditionalFlow):
            return None
        n, (first, _, last) = flow.n_units, _PAST.matrices
        layers, shapes, out = (
            x[0].double().numpy()
            for x in (flow.weights["layers"], flow.shapes(), flow.weights[last])
        )
        into = flow.weights[first][0].double().numpy() if first in flow.weights else out[:0]
        entry = self.entry.astype(np.float64)
        return _recur(
            np.ascontiguousarray(outputs, np.float64),
            whole(outputs) if bounds is None else bounds,
            self.lags,
            (np.linalg.inv(entry[:n, :n]), entry[:, n:].copy()),
            (np.linalg.inv(layers[..., :n]), layers[..., n:].copy(), shapes),
            (_PAST.pace * into, _PAST.pace * out),
        )


def embed(data: np.ndarray, index: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Put the samples ``index`` beside their pasts, shape (n_samples, (1 + n_lags) * n_dims)."""
    return data[index[:, None] - np.r_[0, lags]].reshape(len(index), -1)


@kernel()
def _recur(
    outputs: np.ndarray,
    bounds: np.ndarray,
    lags: np.ndarray,
    entry: tuple[np.ndarray, np.ndarray],
    flow: tuple[np.ndarray, np.ndarray, np.ndarray],
    shift: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    (to_present, from_past), (inverses, offsets, shapes), (into, out) = entry, flow, shift
    x, n = np.zeros_like(outputs), outputs.shape[1]
    for start, stop in bounds:
        for t in range(start + lags.max(), stop):
            known = from_past @ x[t - lags].ravel()
            context = np.append(known[n:], 1.0)
            hidden = into @ context
            u = outputs[t] - out @ np.append(hidden / (1 + np.exp(-hidden)), context)
            for layer in range(len(inverses) - 1, -1, -1):
                u = inverses[layer] @ (u - offsets[layer] @ context)
                if layer:
                    invert_activation(u.reshape(1, n), shapes[layer - 1])
            x[t] = to_present @ (u - known[:n])
    return x
