"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each matrix's gradient covariances.

Published implementations loop over parameters and treat a stack as one higher-order tensor.
Here the leading axes are independent matrices (restarts, layers), all updated by one batched
product, and `Soap.steps` never reads a value back, so that a CUDA graph can replay it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.95, 0.98
# Adam moves equally far in every direction, which keeps stiff ones from settling. Above this
# gradient size the step shrinks with it instead, as a natural gradient's does.
_STIFF = 2.0


class Soap:
    """Optimiser for parameters whose first axis is the restart.

    ``matrices`` are preconditioned over their last two axes; ``others`` get plain Adam.
    """

    def __init__(self, matrices: Sequence[Tensor], others: Sequence[Tensor]) -> None:
        self.parameters = [*matrices, *others]
        self._sizes = [p[0].numel() for p in self.parameters]
        first = self.parameters[0]
        self._mean = first.new_zeros(len(first), sum(self._sizes))
        self._square = torch.zeros_like(self._mean)
        self._bases = [_Basis(matrix) for matrix in matrices]
        self._rate = first.new_zeros(())

    def prepare(self, rate: float, step: int) -> None:
        """Set the rate of a step, counted from 1, with Adam's correction for its start at zero."""
        self._rate.fill_(-rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step))

    @torch.no_grad()
    def steps(self, gradients: Sequence[Tensor]) -> list[Tensor]:
        """Give each parameter's step. Nothing mixes restarts, so none can spoil another."""
        rotated = [basis.observe(g) for basis, g in zip(self._bases, gradients, strict=False)]
        parts = [*rotated, *gradients[len(rotated) :]]
        flat = torch.cat([part.reshape(len(self._mean), -1) for part in parts], dim=1)
        flat.nan_to_num_(0, 0, 0)
        self._mean.lerp_(flat, 1 - _MOMENTUM)
        self._square.lerp_(flat.square_(), 1 - _MEMORY)
        size = self._square.sqrt().add_(self._square, alpha=1 / _STIFF).add_(1e-8)
        steps = list(self._mean.div(size).mul_(self._rate).split(self._sizes, dim=1))
        steps[: len(rotated)] = (b.restore(x) for b, x in zip(self._bases, steps, strict=False))
        return [step.view_as(p) for step, p in zip(steps, self.parameters, strict=True)]

    @torch.no_grad()
    def shrink(self, parameters: Sequence[Tensor], decay: float) -> None:
        """Apply weight decay, in step with the rate."""
        for values in parameters:
            values.mul_(1 + decay * self._rate)

    def tensors(self) -> list[Tensor]:
        """List the parameters and all that is known about their gradients."""
        bases = [x for basis in self._bases for x in basis.tensors()]
        return [*self.parameters, self._mean, self._square, *bases]

    def forget(self, restarts: Tensor) -> None:
        """Drop what was learnt about the masked restarts, whose parameters have been replaced."""
        self._mean[restarts], self._square[restarts] = 0, _STIFF**2
        for basis in self._bases:
            basis.forget(restarts)

    @torch.no_grad()
    def refresh(self) -> None:
        """Recompute the eigenbases and carry the momentum over to them."""
        for basis, mean in zip(self._bases, self._mean.split(self._sizes, dim=1), strict=False):
            plain = basis.restore(mean)
            basis.refresh()
            mean.copy_(basis.rotate(plain).view_as(mean))


class _Basis:
    """Running row and column covariances of a stack's gradients, and their eigenvectors."""

    def __init__(self, matrices: Tensor) -> None:
        self._shape = matrices.flatten(0, -3).shape
        eyes = [torch.eye(n, device=matrices.device) for n in self._shape[1:]]
        self._left, self._right = (eye.repeat(self._shape[0], 1, 1) for eye in eyes)
        self._rows, self._columns = torch.zeros_like(self._left), torch.zeros_like(self._right)

    def tensors(self) -> list[Tensor]:
        return [self._left, self._right, self._rows, self._columns]

    def observe(self, gradient: Tensor) -> Tensor:
        gradient = gradient.reshape(self._shape)
        self._rows.baddbmm_(gradient, gradient.mT, beta=_MEMORY)
        self._columns.baddbmm_(gradient.mT, gradient, beta=_MEMORY)
        return self.rotate(gradient)

    def forget(self, restarts: Tensor) -> None:
        for covariance in (self._rows, self._columns):
            covariance.unflatten(0, (len(restarts), -1))[restarts] = 0

    def rotate(self, plain: Tensor) -> Tensor:
        return self._left.mT.bmm(plain).bmm(self._right)

    def restore(self, rotated: Tensor) -> Tensor:
        return self._left.bmm(rotated.reshape(self._shape)).bmm(self._right.mT)

    def refresh(self) -> None:
        for basis, covariance in ((self._left, self._rows), (self._right, self._columns)):
            # float32 eigh can fail to converge on these nearly singular matrices.
            covariance = covariance.nan_to_num_(0, 0, 0).double()
            covariance.diagonal(dim1=1, dim2=2).add_(1e-12)
            basis.copy_(torch.linalg.eigh(covariance).eigenvectors)
