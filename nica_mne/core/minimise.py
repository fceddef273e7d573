"""L-BFGS on a loss that torch can differentiate."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def minimise(loss: Callable[[], Tensor], parameters: Sequence[Tensor], n_steps: int) -> float:
    """Move the parameters, in place, towards a minimum of ``loss``; give its value there.

    A line search can overflow on a handful of samples. The start stands then.
    """
    start = [values.detach().clone() for values in parameters]
    optimiser = torch.optim.LBFGS(
        [values.requires_grad_() for values in parameters],
        max_iter=n_steps,
        history_size=15,
        tolerance_change=1e-5,
        line_search_fn="strong_wolfe",
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        (value := loss()).backward()
        return value

    optimiser.step(closure)
    for values in parameters:
        values.requires_grad_(False)
    if not all(values.isfinite().all() for values in parameters):
        for values, first in zip(parameters, start, strict=True):
            values.copy_(first)
    return float(loss())
