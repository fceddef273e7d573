"""Sources behind Gaussian noise: what is known of them, given the samples around each one.

A demixer that ignores noise makes its outputs independent. But noisy outputs are correlated
whatever the sources are, so it turns them away from the sources. Here the outputs are taken as
``mixing @ sources + noise``, and the mixing comes from statistics that such noise does not change.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.evidence import standard_error
from nica_mne.core.metrics import mcc
from nica_mne.core.minimise import minimise
from nica_mne.core.stretches import spread
from nica_mne.core.threads import in_threads

# The noise is modelled only if that changes the sources by this much, in units of correlation.
_WORTH = 0.01
# The prior on a source's log-variances in different regimes, which keeps them off zero.
_SHRINKAGE = 0.002
_N_STARTS, _N_CHUNKS, _MOST_SAMPLES = 12, 30, 40_000
# Sampling error is twelve times as large in the fourth cumulants as in the covariances.
_CUMULANT_WEIGHT = 1 / 12
_UNDONE_RIDGE = 0.1


@dataclass(frozen=True)
class Targets:
    """Estimates of the sources that draw on their context, and batches of their samples.

    Attributes
    ----------
    means : ndarray, shape (n_samples, n_components)
    samples : tuple of ndarray
        Those to train on, and those held out.
    """

    means: np.ndarray
    samples: tuple[np.ndarray, np.ndarray]

    observes: ClassVar[bool] = False

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        """Draw one row of sample numbers."""
        return rng.choice(self.samples[held_out], (1, size))

    def linear_in(self, outputs: np.ndarray) -> np.ndarray:
        """Give the linear map of a demixer's outputs that follows the estimates best."""
        x, known = outputs - outputs.mean(axis=0), spread(self.samples[0], _MOST_SAMPLES)
        return x @ np.linalg.lstsq(x[known], self.means[known])[0]

    def held_out_mcc(self, outputs: np.ndarray) -> float:
        """Give how closely a demixer's outputs follow the estimates."""
        return mcc(outputs[self.samples[1]], self.means[self.samples[1]])


def given_regimes(
    outputs: np.ndarray, samples: tuple[np.ndarray, np.ndarray], labels: list[np.ndarray]
) -> Targets | None:
    """Infer sources whose variances differ between regimes, while the noise stays the same.

    ``labels`` are the regimes of the training and the held-out ``samples``. None means that
    the noise is too weak to matter.
    """
    y, n = _symmetric_white(outputs), outputs.shape[1]
    names, sizes = np.unique(labels[0], return_counts=True)
    parts = np.split(y[samples[0][np.argsort(labels[0], kind="stable")]], np.cumsum(sizes)[:-1])
    observed = torch.tensor(np.array([x.T @ x / len(x) for x in parts]), dtype=torch.float64)
    shares, eye = torch.tensor(sizes / sizes.sum()), torch.eye(n, dtype=torch.float64)
    mixing, logs, noise = 0.9 * eye, (observed.diagonal(dim1=1, dim2=2) + 1e-3).log(), 0.3 * eye

    def covariances() -> tuple[Tensor, Tensor]:
        across = mixing * logs.exp()[:, None]
        return across, across @ mixing.T + noise @ noise.T + 1e-6 * eye

    def loss() -> Tensor:
        model = covariances()[1]
        misfit = model.slogdet()[1] + (torch.linalg.inv_ex(model)[0] * observed).sum(dim=(1, 2))
        return shares @ misfit + _SHRINKAGE * logs.var(dim=0, correction=0).sum()

    minimise([loss], [mixing, logs, noise], 200)
    across, model = covariances()
    gains, means = (torch.linalg.inv_ex(model)[0] @ across).numpy(), np.zeros_like(y)
    every, regimes = np.concatenate(samples), np.concatenate(labels)
    for name, gain in zip(names, gains, strict=True):
        own = every[regimes == name]
        means[own] = y[own] @ gain
    known, held_out = spread(samples[0], _MOST_SAMPLES), samples[1][np.isin(labels[1], names)]
    worth = len(held_out) and _differ(outputs[known], means[known])
    return _targets(means, (samples[0], held_out)) if worth else None


def given_neighbours(
    outputs: np.ndarray, samples: tuple[np.ndarray, np.ndarray], lag: int
) -> Targets | None:
    """Infer autoregressive sources behind noise that is forgotten after ``lag`` samples.

    The ``samples`` have two lags on either side. The mixing is that which best explains the
    lagged covariances and the innovations' fourth cumulants. None means that held-out samples do
    not favour it, or that it hardly differs.
    """
    y, n, shifts = _symmetric_white(outputs), outputs.shape[1], lag * np.arange(-2, 3)
    known = spread(samples[0], _MOST_SAMPLES)
    window = y[known[:, None] + shifts].reshape(len(known), -1).astype(float)
    covariance = window.T @ window / len(known)
    first, second = ((c + c.T) / 2 for c in np.split(covariance[:n, n : 3 * n], 2, axis=1))
    decay = float(np.clip(np.trace(second) / np.trace(first), -1, 1))

    # Covariances leave the rotation open where spectra are alike, and cumulants have local optima.
    strengths, axes = np.linalg.eigh(first)
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(_N_STARTS, n, n)))[0]
    starts = torch.tensor(axes * np.abs(strengths) ** 0.5 @ axes.T @ [np.eye(n), *turns]).float()
    seen, fits = _Statistics(y, known, lag, decay), [start.clone() for start in starts]
    losses = in_threads(lambda a: minimise([lambda: -100 * seen.explained(a)], [a], 80), fits)
    mixing = fits[int(np.argmin(losses))]
    chunks = np.array_split(samples[1], min(_N_CHUNKS, len(samples[1])))
    leads = [
        float(seen.explained(mixing, new) - seen.explained(torch.eye(n), new))
        for new in (_Statistics(y, chunk, lag, decay) for chunk in chunks)
    ]
    if not np.mean(leads) > 2 * standard_error(np.array(leads)):
        return None
    weights = _smoother(mixing.double().numpy(), first, second, covariance)
    means, every = np.zeros_like(y), np.concatenate(samples)
    for shift, own in zip(shifts, weights.astype(np.float32), strict=True):
        means[every] += y[every + shift] @ own
    return _targets(means, samples) if _differ(outputs[known], y[known] @ mixing.numpy()) else None


def _smoother(
    mixing: np.ndarray, first: np.ndarray, second: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """Give the weights, shape (5, n, n), that take five samples to the middle one's sources.

    The middle sample gives a linear guess, and the others correct it. Their noise is not its own,
    so a regression on that sample learns from them what no linear guess can say.
    """
    n, apart = len(mixing), np.linalg.pinv((mixing.T @ mixing) ** 2)
    one, two = (apart @ ((lagged @ mixing) * mixing).sum(axis=0) for lagged in (first, second))
    # Each source's covariances, continued to lag 0 as those of an autoregression.
    variances = np.clip(one**2 / two.clip(1e-9), np.abs(one) + 1e-9, 1 / (mixing**2).sum(axis=0))
    across, others = (
        np.vstack([mixing * c for c in (two, one, one, two)]),
        np.r_[: 2 * n, -2 * n : 0],
    )
    predictor = np.linalg.solve(covariance[np.ix_(others, others)] + 1e-6 * np.eye(4 * n), across)
    # The prediction is ``sources @ shrinkage`` plus noise, and that shrinkage is mostly undone.
    shrinkage = across.T @ predictor / variances[:, None]
    undo = np.linalg.pinv(shrinkage + _UNDONE_RIDGE * np.eye(n))
    middle = mixing * variances @ (np.eye(n) - shrinkage @ undo)
    return np.insert((predictor @ undo).reshape(4, n, n), 2, middle, axis=0)


class _Statistics:
    """The covariances at two lags and the innovations' fourth cumulants, on some samples."""

    def __init__(self, y: np.ndarray, index: np.ndarray, lag: int, decay: float) -> None:
        now, last, before = (torch.tensor(y[index - i * lag]) for i in range(3))
        self._lagged = torch.stack([now.T @ last, now.T @ before]) / len(now)
        # The scale is one number for all samples, so that sets of them compare.
        self._innovations = (now - decay * last) / (1 - decay**2 + 1e-3) ** 0.5

    def along(self, mixing: Tensor) -> Tensor:
        """Give the three along each column of ``mixing``, shape (3, n_components)."""
        a = mixing / mixing.norm(dim=0)
        squares = (self._innovations @ a) ** 2
        fourth = (squares * squares).mean(dim=0) - 3 * squares.mean(dim=0) ** 2
        return torch.vstack([((self._lagged @ a) * a).sum(dim=1), _CUMULANT_WEIGHT**0.5 * fourth])

    def explained(self, mixing: Tensor, new: "_Statistics | None" = None) -> Tensor:
        """Fit each source's share by least squares; give the fall in the squared error.

        It is that on ``new`` samples, if they are given.
        """
        a, own = mixing / mixing.norm(dim=0), self.along(mixing)
        overlaps = (a.T @ a) ** torch.tensor([2, 2, 4])[:, None, None] + 1e-4 * torch.eye(len(a))
        shares = torch.linalg.solve_ex(overlaps, own).result
        return (shares * (own if new is None else 2 * new.along(mixing) - own)).sum()


def _differ(outputs: np.ndarray, estimates: np.ndarray) -> bool:
    """Tell whether estimates are more than the outputs over again, and none of them is flat."""
    return bool((estimates.std(axis=0) > 0).all() and mcc(outputs, estimates) < 1 - _WORTH)


def _targets(means: np.ndarray, samples: tuple[np.ndarray, np.ndarray]) -> Targets:
    return Targets(means / (means[spread(samples[0], _MOST_SAMPLES)].std(axis=0) + 1e-20), samples)


def _symmetric_white(x: np.ndarray) -> np.ndarray:
    """Whiten, and turn the columns as little as possible."""
    x = x - x.mean(axis=0)
    x /= x.std(axis=0) + 1e-20
    variances, axes = np.linalg.eigh((x.T @ x).astype(float) / len(x))
    return x @ (axes / np.sqrt(variances.clip(1e-6)) @ axes.T).astype(np.float32)
