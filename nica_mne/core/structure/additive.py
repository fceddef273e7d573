"""A referee between supports: the smallest nonlinear model that has exactly those links.

Where links form a loop, it can be run either way round with the same covariance. The difference
may be a thousandth of a nat a sample, which a network's many weights drown. A model with a few
numbers for each link, fitted to convergence on all samples, still sees it.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

_ITERATIONS, _NEWTON_STEPS = 40, 8
# The gains and centres of the tanh functions that distort a link, and a channel: symmetric or free.
Shapes = list[tuple[float, float]]
_MODELS: list[tuple[Shapes, Shapes]] = [
    ([(0.7, 0)], [(0.5, 0), (1, 0), (2, 0)]),
    (
        [(0.7, -1.5), (0.7, -0.5), (0.7, 0.5), (0.7, 1.5)],
        [(1, -1.5), (1, -0.75), (1, 0), (1, 0.75), (1, 1.5), (2, 0)],
    ),
]


def evidence(channels: np.ndarray, mixings: np.ndarray) -> np.ndarray:
    """Fit h_c(x_c) = sum of g_cj(s_j) over the nonzero entries of each of the square ``mixings``.

    Give the log-likelihoods of all standardised ``channels`` for Gaussian sources, less the
    Bayesian information criterion's charge. All get the nonlinearity that suits the first.
    """
    first = [_fit(channels, mixings[0], *model) for model in _MODELS]
    model = _MODELS[int(np.argmax(first))]
    return np.array([max(first), *(_fit(channels, mixing, *model) for mixing in mixings[1:])])


def _fit(channels: np.ndarray, mixing: np.ndarray, link: Shapes, channel: Shapes) -> float:
    if np.linalg.cond(mixing) > 1e4:
        return -np.inf
    n, x = len(mixing), torch.tensor(channels, dtype=torch.float64)
    rows, columns = map(torch.tensor, np.nonzero(mixing))
    solved = x @ torch.tensor(np.linalg.inv(mixing)).T
    link_basis, (basis, basis_slopes) = _basis(solved, link), _basis(x, channel)(x)
    gains = torch.tensor(mixing[mixing != 0])
    links, curves = x.new_zeros(len(rows), len(link)), x.new_zeros(n, len(channel))
    offsets = x.new_zeros(n)
    parameters = [p.requires_grad_() for p in (gains, links, curves, offsets)]

    def mix(sources: Tensor) -> tuple[Tensor, Tensor]:
        values, slopes = ((part[:, columns] * links).sum(dim=2) for part in link_basis(sources))
        jacobians = x.new_zeros(len(x), n * n).index_add(1, rows * n + columns, gains + slopes)
        mixed = torch.zeros_like(x).index_add(1, rows, gains * sources[:, columns] + values)
        return mixed, jacobians.view(-1, n, n)

    def loss() -> Tensor:
        target, sources = x + (basis * curves).sum(dim=2) + offsets, solved
        with torch.no_grad():
            for _ in range(_NEWTON_STEPS):
                mixed, jacobians = mix(sources)
                inverse = torch.linalg.inv_ex(jacobians).inverse
                step = (inverse @ (target - mixed)[..., None])[..., 0].clamp(-1, 1)
                sources = sources + step
                if step.abs().max() < 1e-3:
                    solved.copy_(sources)
                    break
        # One more Newton step, with the inverse held, carries the solution's exact gradient.
        sources = sources + (inverse @ (target - mix(sources)[0])[..., None])[..., 0]
        stretch = (1 + (basis_slopes * curves).sum(dim=2)).clamp(min=1e-3).log().sum(dim=1)
        volume = torch.linalg.slogdet(mix(sources)[1])[1]
        value = ((sources * sources).sum(dim=1) / 2 + volume - stretch).mean()
        optimiser.zero_grad()
        value.backward()
        # Where the mixing folds, Newton's steps do not settle and the value is no likelihood.
        if step.abs().max() < 1e-3 and value.isfinite():
            seen.append(value.item())
        return value.detach()

    seen = [np.inf]
    optimiser = torch.optim.LBFGS(
        parameters, max_iter=_ITERATIONS, tolerance_change=1e-6, line_search_fn="strong_wolfe"
    )
    optimiser.step(loss)
    return float(-len(x) * min(seen) - sum(p.numel() for p in parameters) * np.log(len(x)) / 2)


def _basis(sample: Tensor, shapes: Shapes) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """Give the values and slopes of curves that are orthogonal to each other and to lines."""
    gain, centre = sample.new_tensor(shapes).T
    points = sample.reshape(-1, 1)
    lines, values = torch.cat([points**0, points], dim=1), (gain * (points - centre)).tanh()
    level, slope = fit = torch.linalg.pinv(lines) @ values
    variances, axes = torch.linalg.eigh(torch.atleast_2d(torch.cov((values - lines @ fit).T)))
    # Small nonlinearities keep the optimiser's first step from folding the mixing.
    scaling = 0.3 * axes / (variances + 1e-8).sqrt()

    def evaluate(x: Tensor) -> tuple[Tensor, Tensor]:
        values = (gain * (x[..., None] - centre)).tanh()
        slopes = gain * (1 - values * values)
        return (values - level - x[..., None] * slope) @ scaling, (slopes - slope) @ scaling

    return evaluate
