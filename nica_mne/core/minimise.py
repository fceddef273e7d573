"""L-BFGS on a loss that torch can differentiate."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from nica_mne.core.threads import in_threads

_OVERFLOW = 1e10


def minimise(
    terms: Sequence[Callable[[], Tensor]], parameters: Sequence[Tensor], n_steps: int
) -> float:
    """Move the parameters, in place, towards a minimum of the terms' sum; give its value.

    The terms run side by side. SciPy takes the steps, as torch's optimisers take a second to load.
    """

    def place(flat: np.ndarray) -> None:
        parts = torch.from_numpy(flat).split([values.numel() for values in parameters])
        for values, part in zip(parameters, parts, strict=True):
            values.detach().copy_(part.view_as(values))

    def differentiate(term: Callable[[], Tensor]) -> np.ndarray:
        value = term()
        return _flat([value, *torch.autograd.grad(value, parameters, materialize_grads=True)])

    def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray]:
        place(flat)
        total = np.sum(in_threads(differentiate, terms), axis=0)
        # A line search can overflow on a handful of samples, and must then step back.
        return (total[0], total[1:]) if np.isfinite(total).all() else (_OVERFLOW, 0 * flat)

    start = _flat([values.requires_grad_() for values in parameters])
    options = {"maxiter": n_steps, "maxfun": 5 * n_steps // 4, "maxcor": 15, "ftol": 1e-7}
    found = minimize(evaluate, start, jac=True, method="L-BFGS-B", options=options)
    place(found.x)
    for values in parameters:
        values.requires_grad_(False)
    return float(found.fun)


def _flat(tensors: Sequence[Tensor]) -> np.ndarray:
    return torch.cat([tensor.detach().double().flatten() for tensor in tensors]).numpy()
