"""The linear form of an autoregressive source model, by likelihood or by the contrastive task.

``windows`` hold white data, shape (n_rows, n_windows, n_dims), with rows as the heads take them.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from nica_mne.core.minimise import minimise
from nica_mne.core.models.autoregressive_heads import Conditional, Regression
from nica_mne.core.models.successors import RIVALS, Distance

# The outputs in one part of a loss, which then stays in a core's cache.
_PART_VALUES = 2**17
# About how much more curved heavy tails make the likelihood than it is for Gaussians.
_TAILS = 1.05


def most_likely(
    windows: np.ndarray, start: np.ndarray, lagged: np.ndarray, regression: Regression, n_steps: int
) -> np.ndarray:
    """Take the filters ``start`` towards the greatest likelihood; give them at unit length."""
    n, n_dims = start.shape
    basis = np.vstack([start, np.linalg.svd(start)[2][n:]])
    x = windows @ basis.T.astype(np.float32)
    present = x[-lagged.shape[1] :].reshape(-1, n_dims)
    covariance = torch.tensor(present.T @ present / len(present)).double()
    covariance += 1e-6 * torch.eye(n_dims)
    head, change = Conditional(lagged, regression, 1), torch.zeros(n, n_dims)
    # Steps are in units of the curvature, which differs a thousandfold between pairs of signals.
    own, across = _step_sizes(_curvature(x, lagged, regression))

    def filters() -> Tensor:
        return torch.eye(n, n_dims) + own * change + pad(across * change[:, :n].T, (0, n_dims - n))

    def cost(part: Tensor) -> Tensor:
        sources = (filters() @ part.flatten(1)).unflatten(1, part.shape[1:])
        return head(sources[None], part).double().sum() * part.shape[2] / x.shape[1]

    def volume() -> Tensor:
        rows = filters().double()
        return -(rows @ covariance @ rows.T).slogdet()[1] / 2

    terms = [partial(cost, part) for part in _parts(x, n, 1)]
    minimise([*terms, volume], [change, *head.parameters()], n_steps)
    return _unit(filters().double().numpy() @ basis)


def most_telling(windows: np.ndarray, start: np.ndarray, regression: Regression) -> np.ndarray:
    """Take the filters ``start`` towards those that best tell a sample's own past from others."""
    coefficients, residuals, _ = regression
    head = Distance(coefficients[..., 0], 1)
    filters = torch.tensor(start / (residuals.std(axis=1) + 1e-3)[:, None]).float()

    def cost(part: Tensor) -> Tensor:
        sources = (filters @ part.flatten(1)).unflatten(1, part.shape[1:])
        return head(sources[None], part).sum() * part.shape[2] / windows.shape[1]

    terms = [partial(cost, part) for part in _parts(windows, len(start), RIVALS)]
    minimise(terms, [filters, *head.parameters()], 40)
    return _unit(filters.double().numpy())


def _curvature(x: np.ndarray, lagged: np.ndarray, regression: Regression) -> np.ndarray:
    """Give how much of each signal would pass each source's prediction, beside its innovation."""
    coefficients, residuals, _ = regression
    tuples = x[np.r_[len(x) - 1, lagged[:, -1]]].transpose(2, 0, 1).astype(float)
    weights = np.hstack([np.ones((len(coefficients), 1)), -coefficients[..., 0]])
    passed = np.einsum("il,jlm,im->ij", weights, tuples @ tuples.mT / x.shape[1], weights)
    return passed / (residuals.std(axis=1)[:, None] + 1e-3) ** 2


def _step_sizes(curvature: np.ndarray) -> tuple[Tensor, Tensor]:
    """Give the inverse square root of the Hessian: its diagonal, and its entries within pairs.

    The determinant couples the leak of j into i with that of i into j. Where their spectra are
    alike, a turn of the two is then nearly flat, and only their tails tell them apart.
    """
    n, own = len(curvature), (1 + curvature) ** -0.5
    p = curvature[:, :n] + 1e-6
    p *= _TAILS / np.minimum(1, np.sqrt(p * p.T))
    root = np.sqrt(p * p.T - 1)
    across = -1 / (root * np.sqrt(p + p.T + 2 * root))
    own[:, :n] = -across * (p.T + root)
    return torch.tensor(own).float(), torch.tensor(across).float()


def _parts(windows: np.ndarray, n_outputs: int, multiple: int) -> list[Tensor]:
    """Cut the windows into parts of shape (n_dims, n_rows, a ``multiple`` of windows)."""
    size = multiple * max(1, _PART_VALUES // (n_outputs * len(windows) * multiple))
    return [part.permute(2, 0, 1).contiguous() for part in torch.from_numpy(windows).split(size, 1)]


def _unit(filters: np.ndarray) -> np.ndarray:
    return filters / np.linalg.norm(filters, axis=1, keepdims=True)
