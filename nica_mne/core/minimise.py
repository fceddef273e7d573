"""L-BFGS on a loss that torch can differentiate."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from nica_mne.core.threads import in_threads


def minimise(
    terms: Sequence[Callable[[], Tensor]], parameters: Sequence[Tensor], n_steps: int
) -> float:
    """Move the parameters, in place, towards a minimum of the terms' sum; give its value.

    The terms run side by side. A line search can overflow on a handful of samples, and the
    start then stands.
    """
    start = [values.detach().clone() for values in parameters]
    optimiser = torch.optim.LBFGS(
        [values.requires_grad_() for values in parameters],
        max_iter=n_steps,
        history_size=15,
        tolerance_change=1e-5,
        line_search_fn="strong_wolfe",
    )

    def differentiate(term: Callable[[], Tensor]) -> tuple[Tensor, ...]:
        value = term()
        return value.detach(), *torch.autograd.grad(value, parameters, materialize_grads=True)

    def closure() -> Tensor:
        value, *gradients = map(sum, zip(*in_threads(differentiate, terms), strict=True))
        for values, gradient in zip(parameters, gradients, strict=True):
            values.grad = gradient
        return value

    optimiser.step(closure)
    for values in parameters:
        values.requires_grad_(False)
    if not all(values.isfinite().all() for values in parameters):
        for values, first in zip(parameters, start, strict=True):
            values.copy_(first)
    return float(sum(term() for term in terms))
