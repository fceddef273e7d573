"""Sources that depend on their own past, in value or in power."""

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.diagonalise import diagonalise
from nica_mne.core.models.base import (
    SCORED_SAMPLES,
    Head,
    SourceModel,
    classification_gains,
    power,
    tether,
)
from nica_mne.core.networks.demixers import parameter
from nica_mne.core.stretches import (
    Stretches,
    autocorrelation,
    hold_out_spans,
    inside,
    lengths,
    spread,
)
from nica_mne.core.surrogates import shuffle_times

_FITTED_SAMPLES = 40_000
_RIVALS = 512
_NEGATIVES = 8


class Autoregression(SourceModel):
    """Each source is a linear function of its values at some lags, plus an innovation.

    The innovation is a generalised Gaussian whose scale follows the power at those lags. That
    covers heavy-tailed AR processes, oscillations, and rhythms that wax and wane.
    """

    structure = "dependence over time"
    null = "data shuffled in time"

    def __init__(self, stretches: Stretches, lags: np.ndarray) -> None:
        super().__init__(stretches)
        self.lags = lags
        reach, step = int(lags.max()), int(lags.min())
        usable = stretches.bounds[lengths(stretches.bounds) > reach]
        train, test = hold_out_spans(usable, max(self.gap, reach), reach)
        # The present of every tuple whose lags stay in one stretch, on one side of the split.
        train, test = (b[lengths(b) > reach] for b in (train, test))
        if not len(train) or not len(test):
            raise ValueError(
                "The data are too short to hold out any samples with their lags: that takes "
                f"unbroken stretches of {stretches.describe(5 * (reach + 1))}, or shorter lags."
            )
        self.train, self.test = inside(train, reach), inside(test, reach)
        # A window holds several tuples that share samples, so the network sees each just once.
        room = min(np.median(lengths(b)) for b in (train, test)) - reach
        presents = reach + step * np.arange(np.clip(room // (2 * step), 1, 4 + 4 * len(lags)))
        pasts = np.setdiff1d(presents[:, None] - lags, presents)
        self.offsets = np.concatenate([pasts, presents]).astype(int)
        position = {offset: i for i, offset in enumerate(self.offsets)}
        self.lagged = np.array([[position[now - lag] for now in presents] for lag in lags])
        span = int(self.offsets.max())
        self._starts = [inside(b, span) - span for b in (train, test, stretches.bounds)]

    @property
    def ceiling(self) -> float:
        return float(np.log(min(_RIVALS, len(self.test))))

    def initial_filters(self, data: np.ndarray, n_components: int) -> np.ndarray:
        """Use autocorrelations: diagonalise the covariances of lagged sums and differences."""
        index = spread(self.train, 3 * _FITTED_SAMPLES)
        pairs = (data[index] + sign * data[index - lag] for lag in self.lags for sign in (1, -1))
        covariances = np.array([x.T @ x / (2 * len(x)) for x in pairs], dtype=np.float64)
        covariances += 1e-6 * np.eye(data.shape[1])
        lagged = covariances[::2] - covariances[1::2]
        start = np.linalg.eigh((lagged @ lagged).sum(axis=0))[1].T[::-1][:n_components]
        return diagonalise(covariances, np.ones(len(covariances)), start, 0.01)

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        start, starts = filters, self._starts[2 if final else 0]
        n_windows = -(-min(_FITTED_SAMPLES, 2 * len(starts)) // self.lagged.shape[1])
        index = self.offsets[:, None] + spread(starts, n_windows)
        x = torch.from_numpy(data[index.ravel()].T.copy())
        present = x.unflatten(1, index.shape)[:, -self.lagged.shape[1] :].flatten(1)
        covariance = (present @ present.T / present.shape[1]).double()
        covariance += 1e-6 * torch.eye(len(x))
        weights = parameter(start)
        head = _Conditional(self, data @ start.T.astype(np.float32), 1)
        optimiser = torch.optim.LBFGS(
            [weights, *head.parameters()],
            max_iter=30 if final else 100,
            history_size=15,
            tolerance_change=1e-5,
            line_search_fn="strong_wolfe",
        )

        def closure() -> Tensor:
            optimiser.zero_grad()
            loss = head((weights @ x).unflatten(1, index.shape)[None], x).double().sum()
            loss = loss - (weights.double() @ covariance @ weights.double().T).slogdet()[1] / 2
            loss.backward()
            return loss

        optimiser.step(closure)
        found = weights.detach().double().numpy()
        # A line search can overflow on a handful of samples; the second-order answer stands then.
        found = found if np.isfinite(found).all() else start
        return found / np.linalg.norm(found, axis=1, keepdims=True)

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        starts = self._starts[held_out]
        count = max(2 * _NEGATIVES, size // len(self.offsets))
        return self.offsets[:, None] + starts[rng.integers(len(starts), size=count)]

    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return _Conditional(self, sources, n_restarts)

    def contrast(self, sources: np.ndarray, n_restarts: int) -> Head:
        return _Permutation(self, sources, n_restarts)

    def gains(self, sources: np.ndarray) -> np.ndarray:
        coefficients, residuals, past = self.regress(sources)
        # The innovation's variance, as a line in the past's power.
        energy, noise = (past**2).mean(axis=2), residuals**2 + 1e-8
        level, base = energy.mean(axis=1, keepdims=True) + 1e-12, noise.mean(axis=1, keepdims=True)
        swing = energy / level - 1
        slope = (swing * noise / base).mean(axis=1) / ((swing**2).mean(axis=1) + 1e-12)
        index = spread(self.test, SCORED_SAMPLES)
        now, past = self._tuples(sources, index)
        swing = (past**2).mean(axis=2) / level - 1
        variance = base * (1 + np.clip(slope, 0, 0.9)[:, None] * swing)
        mean = (past @ coefficients)[..., 0]
        features = np.vstack([now**2, now, np.ones(len(index))]).T
        offset = -(mean**2 / variance + np.log(variance)).sum(axis=0) / 2
        weights = np.vstack([-0.5 / variance, mean / variance, offset])
        people = self.stretches.people_at(index)
        return classification_gains(
            [
                (
                    torch.tensor(features[part]),
                    torch.tensor(weights[:, part]),
                    torch.arange(len(part)),
                )
                for own in np.split(np.arange(len(index)), np.flatnonzero(np.diff(people)) + 1)
                for part in np.array_split(own, -(-len(own) // _RIVALS))
            ]
        )

    def surrogate(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return shuffle_times(sources, rng)

    def regress(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit each source's autoregression to the training part by least squares.

        Gives coefficients (n_components, n_lags, 1), residuals (n_components, n_tuples) and
        the regressors (n_components, n_tuples, n_lags).
        """
        now, past = self._tuples(sources, spread(self.train, _FITTED_SAMPLES))
        coefficients = np.linalg.solve(_gram(past), past.mT @ now[..., None] / past.shape[1])
        return coefficients, now - (past @ coefficients)[..., 0], past

    def looks_gaussian(self, sources: np.ndarray) -> np.ndarray:
        """Mark sources whose innovations have neither heavy tails nor changing power."""
        squares = self.regress(sources)[1] ** 2 + 1e-30
        kurtosis = (squares**2).mean(axis=1) / squares.mean(axis=1) ** 2 - 3
        return np.abs(kurtosis) < max(0.2, 4 * np.sqrt(24 / squares.shape[1]))

    def _tuples(self, x: np.ndarray, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        past = x[index[:, None] - self.lags].transpose(2, 0, 1)
        return x[index].T.astype(np.float64), np.ascontiguousarray(past, dtype=np.float64)


def plan_lags(stretches: Stretches, lags: list[float] | None) -> np.ndarray:
    """Turn the user's lags into samples, or choose them; refuse data too short for them.

    The default is up to four even lags, the first where the autocorrelation falls to 0.75.
    """
    if lags is None:
        correlation = autocorrelation(stretches).mean(axis=1)
        longest = max(1, len(correlation) // 32)
        step = min(int(np.append(correlation[1:] < 0.75, True).argmax()) + 1, longest)
        samples = step * np.arange(1, 1 + int(np.clip(len(correlation) // (8 * step), 1, 4)))
    else:
        samples = np.unique([stretches.to_samples("lags", lag, 1) for lag in lags])
    reach, sizes = int(samples.max()), lengths(stretches.bounds)
    if sizes.max() <= reach or sizes[sizes > reach].sum() < 5 * (reach + 1):
        raise ValueError(
            f"The data are too short for lags up to {stretches.describe(reach)}: that takes at "
            f"least {stretches.describe(5 * (reach + 1))}, in unbroken stretches of "
            f"{stretches.describe(reach + 1)} or more. There are "
            f"{stretches.describe(sizes.sum())}, and the longest stretch is "
            f"{stretches.describe(sizes.max())}."
        )
    return samples


def _gram(past: np.ndarray) -> np.ndarray:
    return past.mT @ past / past.shape[1] + 1e-6 * np.eye(past.shape[2])


class _Conditional(Head):
    """The negative log-density of the present given the past."""

    lagged: Tensor
    start: Tensor
    basis: Tensor

    def __init__(self, model: Autoregression, sources: np.ndarray, n_restarts: int) -> None:
        super().__init__()
        self.modelled = slice(-model.lagged.shape[1], None)
        coefficients, residuals, past = model.regress(sources)
        scale = residuals.std(axis=1) + 1e-3
        # Neighbouring lags of a smooth signal are nearly collinear: learn in a white basis.
        basis = np.linalg.inv(np.linalg.cholesky(_gram(past))).mT * scale[:, None, None]
        self.register_buffer("lagged", torch.tensor(model.lagged.ravel()))
        self.register_buffer("start", torch.tensor(coefficients).float())
        self.register_buffer("basis", torch.tensor(basis).float())
        self.change = parameter(np.zeros((n_restarts, *coefficients.shape)))
        # Logarithms of the exponent, the scale and the past power's knee; how far scale follows.
        shape = np.stack(np.broadcast_arrays(np.log(1.5), np.log(scale), 0, 0))
        self.shape = parameter(np.tile(shape[..., None, None], (n_restarts, 1, 1, 1, 1)))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        now = sources[:, :, self.modelled]
        return self.cost(now, *self.predict(sources)).mean(dim=(1, 2)) + tether(now.flatten(2))

    def predict(self, sources: Tensor) -> tuple[Tensor, Tensor]:
        """Give the mean and log-scale of each modelled sample."""
        past = sources.index_select(2, self.lagged).unflatten(2, (self.start.shape[1], -1))
        mean = (past * (self.start + self.basis @ self.change)[..., None]).sum(dim=2)
        _, log_scale, knee, follow = self.shape.unbind(1)
        return mean, log_scale + follow * ((past * past).mean(dim=2) + knee.exp()).log()

    def cost(self, now: Tensor, mean: Tensor, log_scale: Tensor) -> Tensor:
        """Give the negative log-density, summed over components."""
        exponent = self.shape[:, 0].clamp(-1, 1.5).exp()
        log_scale = log_scale.clamp(min=-9)
        cost = power((now - mean) * (-log_scale).exp(), exponent) + log_scale
        return (cost + (1 + 1 / exponent).lgamma()).sum(dim=-3)


class _Permutation(_Conditional):
    """Logistic discrimination of each sample's own past from the pasts of other windows."""

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        shifts = torch.arange(_NEGATIVES + 1, device=sources.device)[:, None]
        others = (torch.arange(index.shape[1], device=sources.device) + shifts) % index.shape[1]
        mean, log_scale = (x[..., others].movedim(-2, 0) for x in self.predict(sources))
        costs = self.cost(sources[:, :, self.modelled], mean, log_scale)
        return -(-costs).log_softmax(dim=0)[0].mean(dim=(1, 2))
