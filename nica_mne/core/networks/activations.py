"""A stack of affine maps and monotone activations, with the log-slopes its Jacobian needs.

With a few dozen units, autograd spends its time on dispatch, not arithmetic. On the CPU the
whole stack is therefore one compiled operation. Other devices run the same `activation` on tensors.
"""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from nica_mne.core.compiled import kernel


def activation(
    u: Any, slope: Any, a: Any, b: Any, knot: Any, width2: Any, sqrt: Any
) -> tuple[Any, Any]:
    """Give the value and derivative of a line with smooth kinks at ``-knot`` and ``knot``."""
    left, right = u + knot, u - knot
    to_left, to_right = sqrt(left * left + width2), sqrt(right * right + width2)
    derivative = slope + a * left / to_left + b * right / to_right
    return slope * u + a * to_left + b * to_right, derivative


def flow_stack(x: Tensor, weights: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
    """Apply every layer of every restart.

    Parameters
    ----------
    x : Tensor, shape ([n_restarts, ]n_inputs, n_samples)
        Rows past the first ``n_units`` are context, which every layer sees as it is.
    weights : Tensor, shape (n_restarts, n_layers, n_units, n_inputs + 1)
        The last column is the bias. No activation follows the last layer.
    shapes : Tensor, shape (n_restarts, n_layers - 1, 5, n_units)
        The arguments of `activation`.

    Returns
    -------
    outputs, log_slopes : Tensor, shape (n_restarts, n_units, n_samples)
    """
    if x.device.type == "cpu":
        return _CompiledStack.apply(x.expand(len(weights), -1, -1), weights, shapes)
    return tensor_stack(x, weights, shapes)


def pre_activations(x: Tensor, weights: Tensor, shapes: Tensor) -> Tensor:
    """Give what each matrix of `flow_stack` puts out, layers second, without a gradient."""
    if x.device.type == "cpu":
        return torch.from_numpy(
            _forward(*_arrays(x.expand(len(weights), -1, -1), weights, shapes))[1]
        )
    return torch.stack([u for u, _ in _tensor_layers(x, weights, shapes)], dim=1)


def tensor_stack(x: Tensor, weights: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
    """Compute `flow_stack` with tensor operations, on any device."""
    *_, (outputs, slopes) = _tensor_layers(x, weights, shapes)
    return outputs, slopes.log()


def _tensor_layers(x: Tensor, weights: Tensor, shapes: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    first, *layers = weights.unbind(1)
    u = first[..., :-1] @ x + first[..., -1:]
    slopes, context = torch.ones_like(u), x[..., u.shape[1] :, :].expand(len(u), -1, -1)
    yield u, slopes
    for layer, shape in zip(layers, shapes.unbind(1), strict=True):
        slope, a, b, knot, width2 = shape[..., None].unbind(1)
        z, derivative = activation(u, slope, a, b, knot, width2, torch.sqrt)
        z = torch.cat([z, context], dim=1) if context.shape[1] else z
        u, slopes = torch.baddbmm(layer[..., -1:], layer[..., :-1], z), slopes * derivative
        yield u, slopes


def invert_stack(outputs: np.ndarray, weights: Tensor, shapes: Tensor) -> np.ndarray:
    """Invert one restart of `flow_stack`, in float64. Time is the first axis here."""
    layers, activations = (x.astype(np.float64) for x in _arrays(weights, shapes))
    u = outputs
    for i in reversed(range(len(layers))):
        u = (u - layers[i, :, -1]) @ np.linalg.inv(layers[i, :, :-1]).T
        if i:
            invert_activation(u, activations[i - 1])
    return u


class _CompiledStack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
        _, *ctx.model = arrays = _arrays(x, weights, shapes)
        ctx.inputs, ctx.sums, slopes = _forward(*arrays)
        return torch.from_numpy(ctx.sums[:, -1]), torch.from_numpy(slopes).log_()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        arrays = _backward(*_arrays(*gradients), ctx.inputs, ctx.sums, *ctx.model)
        sums, weights, shapes = map(torch.from_numpy, arrays)
        first = torch.from_numpy(ctx.model[0][:, 0, :, :-1])
        # Context is data, so its gradient through the later layers is never needed.
        return first.mT.bmm(sums) if ctx.needs_input_grad[0] else None, weights, shapes


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


_activation = numba.njit(inline="always")(activation)


@kernel(fastmath=True)
def invert_activation(values: np.ndarray, shapes: np.ndarray) -> None:
    """Undo one layer's activations on (n_samples, n_units), in place, by bracketed Newton steps."""
    for row in values:
        for i, target in enumerate(row):
            slope, a, b, knot, width2 = shapes[:, i]
            value, derivative = _activation(0.0, slope, a, b, knot, width2, np.sqrt)
            u = (target - value) / derivative
            reach = abs(target - value) / max(slope + min(-a - b, a - b, a + b), 1e-9)
            low, high = min(-reach, u), max(reach, u)
            for _ in range(200):
                value, derivative = _activation(u, slope, a, b, knot, width2, np.sqrt)
                if abs(value - target) <= 1e-10 * (1 + abs(target)):
                    break
                low, high = (low, u) if value > target else (u, high)
                u -= (value - target) / derivative
                u = u if low < u < high else (low + high) / 2
            row[i] = u


# No fast maths: with it the vectorised loop and the plain one round differently, and which of them
# runs can depend on where the arrays lie in memory.
@kernel()
def _forward(
    x: np.ndarray, weights: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_restarts, n_layers, n_units, n_columns = weights.shape
    n = x.shape[2]
    inputs = np.empty((n_restarts, n_layers, n_columns, n), x.dtype)
    sums = np.empty((n_restarts, n_layers, n_units, n), x.dtype)
    slopes = np.ones((n_restarts, n_units, n), x.dtype)
    for r in range(n_restarts):
        for layer in range(n_layers):
            n_active = n_units if layer else 0
            for i in range(n_active, n_columns - 1):
                for t in range(n):
                    inputs[r, layer, i, t] = x[r, i, t]
            for i in range(n_active):
                z, u, product = inputs[r, layer, i], sums[r, layer - 1, i], slopes[r, i]
                slope, a, b, knot, width2 = shapes[r, layer - 1, :, i]
                for t in range(n):
                    z[t], derivative = _activation(u[t], slope, a, b, knot, width2, np.sqrt)
                    product[t] *= derivative
            inputs[r, layer, n_columns - 1].fill(1)
            np.dot(weights[r, layer], inputs[r, layer], sums[r, layer])
    return inputs, sums, slopes


@kernel(fastmath=True)
def _backward(
    d_outputs: np.ndarray,
    d_log_slopes: np.ndarray,
    inputs: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
    shapes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_restarts, n_layers, n_units, n = sums.shape
    d_weights, d_shapes = np.empty_like(weights), np.empty_like(shapes)
    d_inputs, d_first = np.empty((n_units, n), sums.dtype), d_outputs.copy()
    one = np.float32(1)
    for r in range(n_restarts):
        d_sums = d_first[r]
        for layer in range(n_layers - 1, -1, -1):
            np.dot(d_sums, inputs[r, layer].T, d_weights[r, layer])
            if layer == 0:
                break
            np.dot(weights[r, layer, :, :n_units].copy().T, d_sums, d_inputs)
            for i in range(n_units):
                u, d_z, d_u, d_log = (
                    sums[r, layer - 1, i],
                    d_inputs[i],
                    d_sums[i],
                    d_log_slopes[r, i],
                )
                slope, a, b, knot, width2 = shapes[r, layer - 1, :, i]
                d_slope = d_a = d_b = d_knot = d_width2 = np.float32(0)
                for t in range(n):
                    left, right = u[t] + knot, u[t] - knot
                    left2, right2 = left * left + width2, right * right + width2
                    p, q = one / np.sqrt(left2), one / np.sqrt(right2)
                    d_derivative = d_log[t] / (slope + a * left * p + b * right * q)
                    curve_p, curve_q = d_derivative * p * p, d_derivative * q * q
                    d_left = a * p * (d_z[t] * left + curve_p * width2)
                    d_right = b * q * (d_z[t] * right + curve_q * width2)
                    d_slope += d_z[t] * u[t] + d_derivative
                    d_a += p * (d_z[t] * left2 + d_derivative * left)
                    d_b += q * (d_z[t] * right2 + d_derivative * right)
                    d_knot += d_left - d_right
                    d_width2 += a * p * (d_z[t] - curve_p * left)
                    d_width2 += b * q * (d_z[t] - curve_q * right)
                    d_u[t] = d_z[t] * slope + d_left + d_right
                d_shape = d_shapes[r, layer - 1, :, i]
                d_shape[0], d_shape[1], d_shape[2] = d_slope, d_a, d_b
                d_shape[3], d_shape[4] = d_knot, d_width2 / 2
    return d_first, d_weights, d_shapes
