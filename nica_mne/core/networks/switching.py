"""Sources that are switching linear dynamical systems, behind a noisy nonlinear mixing."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans
from torch import Tensor

from nica_mne.core.inference.kalman import Smoothed, infer, state_moments
from nica_mne.core.models.base import Head, tether
from nica_mne.core.networks.autoencoder import Noisy
from nica_mne.core.networks.perceptron import PERCEPTRON_RATE, Perceptron
from nica_mne.core.stretches import spread, whole
from nica_mne.core.threads import streamed

ORDER = 2
_ROUNDS_IN_TRAINING, _ROUNDS = 1, 4
_ENCODER, _DECODER = Perceptron("encoder"), Perceptron("decoder")
_LEAST_VARIANCE = 1e-5
_SMOOTHING, _CLUSTERED = 15, 2000
# The signals that are inferred together, and the most samples of them all.
_SIGNALS, _MOST_VALUES = 128, 2**21


class Switching(Noisy):
    """The model of Delta-SNICA: an encoder of Gaussian potentials, dynamics, and a decoder."""

    kind = "switching"
    matrices = (*_ENCODER.matrices, *_DECODER.matrices, "laws")
    rate = PERCEPTRON_RATE
    largest_batch = 512
    uses_time = True
    stays_on_device = False

    @classmethod
    def start(
        cls,
        linear: np.ndarray,
        signals: np.ndarray,
        n_states: int,
        n_layers: int,
        n_restarts: int,
        rng: np.random.Generator,
    ) -> "Switching":
        """Start as the map ``linear`` of white inputs, which gave ``signals``."""
        (n, n_inputs), noise = linear.shape, 0.1
        encoder = np.zeros((2 * n, n_inputs + 1))
        encoder[:n, :-1], encoder[n:, -1] = linear, -np.log(noise)
        decoder = np.pad(np.linalg.pinv(linear), [(0, 0), (0, 1)])
        regimes = [
            [_start_regimes(signal, n_states, rng) for signal in signals.T]
            for _ in range(n_restarts)
        ]
        return cls(
            {
                **_ENCODER.start(encoder, n_layers - 1, n_restarts, rng),
                **_DECODER.start(decoder, n_layers - 1, n_restarts, rng),
                **cls.start_noise(np.where(np.arange(n_inputs) < n, noise**0.5, 1), n_restarts),
                "laws": np.array(regimes)[..., None, :-1],
                "spreads": np.log(np.array(regimes)[..., -1]) / 2,
                "switches": np.tile(
                    np.log(50 * n_states) * np.eye(n_states), (n_restarts, n, 1, 1)
                ),
            }
        )

    @property
    def n_layers(self) -> int:
        return _DECODER.depth(self.weights) + 1

    @torch.no_grad()
    def transmats(self) -> np.ndarray:
        """Give the transition probabilities, shape (n_restarts, n_sources, n_states, n_states)."""
        return self.weights["switches"].cpu().double().softmax(dim=-1).numpy()

    def forward(self, x: Tensor) -> Tensor:
        """Give the potentials' centres, and below them their precisions."""
        targets, logs = _ENCODER(self.weights, x[None]).chunk(2, dim=1)
        return torch.cat([targets, logs.clamp(-6, 12).exp()], dim=1)

    def posteriors(self, data: np.ndarray, bounds: np.ndarray | None = None) -> Iterator[Smoothed]:
        """Infer each source of the first restart, in turn."""
        targets, precisions = np.hsplit(super().demix(data)[0], 2)
        bounds, dynamics = whole(data) if bounds is None else bounds, self._dynamics()
        size = int(np.clip(_MOST_VALUES // len(data), 1, _SIGNALS // 4))
        parts = _in_parts([targets, precisions, *(x[..., 0, :] for x in dynamics)], size)
        for found in streamed(partial(infer, bounds=bounds, n_rounds=_ROUNDS), parts):
            yield from map(found.of, range(found.means.shape[1]))

    def demix(self, data: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        return np.array([[q.means for q in self.posteriors(data, bounds)]], np.float32).mT

    @torch.no_grad()
    def mix(self, outputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        parts = torch.tensor(outputs).float().split(2048)
        return torch.cat([_DECODER(self.weights, part.T[None])[0].T for part in parts]).numpy()

    @torch.no_grad()
    def gains(self, data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Give each sample's evidence lower bound, less its log-density as white noise."""
        means, variances, divergence = np.array(
            [(q.means, q.covariances[:, 0], q.divergence) for q in self.posteriors(data, bounds)]
        ).transpose(1, 0, 2)
        draws = self.standard_draws(torch.arange(len(data)), len(means)).numpy()
        residuals = data - self.mix((means + np.sqrt(variances) * draws).T)
        cost = self.noise_cost(torch.tensor(residuals.T[None]).float())[0].numpy()
        return (data**2).sum(axis=1) / 2 - cost - divergence.sum(axis=0)

    def loss(self, x: Tensor, head: Head, index: Tensor, exact: bool) -> Tensor:
        """Give the negative evidence lower bound on windows, the rows of ``index``.

        Nothing is differentiated through the smoother. Each potential is trained with what its
        neighbours say held fixed, which has the same fixed points.
        """
        targets, precisions = self(x).chunk(2, dim=1)
        means, variances, divergence, moments, transitions = self._smooth(
            targets, precisions, index.shape[1]
        )
        # These keep the smoother's values, and move as they would if only their own potential did.
        change = precisions - precisions.detach()
        pull = precisions.detach() * (targets - targets.detach()) + change * (
            targets.detach() - means
        )
        deviations = (1 / variances + change).rsqrt()
        s = means + variances * pull + deviations * self.standard_draws(index, means.shape[1])
        cost = self.noise_cost(x - _DECODER(self.weights, s)).mean(dim=1)
        if exact:
            return cost + divergence.sum(dim=1).mean(dim=1)
        # The divergence's gradient is minus that of the expected log-potential.
        errors = means + variances * pull - targets.detach()
        cost = cost - (precisions.detach() * (errors**2 + deviations**2)).sum(dim=1).mean(dim=1) / 2
        prior = self._prior_cost(moments, transitions)
        return cost + prior / index.numel() + tether(targets) / 10

    def _prior_cost(self, moments: Tensor, transitions: Tensor) -> Tensor:
        laws, variances = self.weights["laws"], self._variances()
        weights = torch.cat([torch.ones_like(laws[..., :1]), -laws], dim=-1)
        squares = (weights @ moments * weights).sum(dim=(-2, -1))
        values = (squares / variances + moments[..., -1, -1] * variances.log()).sum(dim=(1, 2)) / 2
        return values - (transitions * self.weights["switches"].log_softmax(-1)).sum(dim=(1, 2, 3))

    def _variances(self) -> Tensor:
        return (2 * self.weights["spreads"]).exp() + _LEAST_VARIANCE

    @torch.no_grad()
    def _dynamics(self) -> list[np.ndarray]:
        """Give laws, variances and transitions, with restarts and sources as their last axes."""
        laws, variances = (x.cpu().numpy() for x in (self.weights["laws"], self._variances()))
        every = laws[:, :, :, 0], variances, self.transmats()
        return [np.moveaxis(x, (0, 1), (-2, -1)) for x in every]

    @torch.no_grad()
    def _smooth(self, targets: Tensor, precisions: Tensor, window: int) -> list[Tensor]:
        """Infer every window of every source as a signal of its own.

        Gives means, variances and divergences, shaped like ``targets``, and then each source's
        moments and transitions in its states.
        """
        shape, bounds = (*targets.shape[:2], targets.shape[2] // window), np.array([[0, window]])
        arrays = [x.cpu().numpy().reshape(-1, window).T for x in (targets, precisions)]
        arrays += [x.reshape(*x.shape[:-2], -1).repeat(shape[2], axis=-1) for x in self._dynamics()]

        def run(*arrays: np.ndarray) -> list[np.ndarray]:
            q = infer(*arrays, bounds=bounds, n_rounds=_ROUNDS_IN_TRAINING)
            moments = state_moments(q.means, q.covariances, q.states, bounds)
            return [q.means, q.covariances[:, 0], q.divergence, moments, q.transitions]

        *by_sample, moments, transitions = (
            torch.from_numpy(np.concatenate(x, -1)).movedim(-1, 0).unflatten(0, shape).to(targets)
            for x in zip(*streamed(run, _in_parts(arrays, _SIGNALS), len(arrays[0].T)), strict=True)
        )
        moments = moments.sum(dim=2)
        by_source = moments + moments.triu(1).mT, transitions.sum(dim=2)
        return [*(x.flatten(2) for x in by_sample), *by_source]


def _in_parts(arrays: list[np.ndarray], size: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield ``size`` signals at a time, the last axis of all the arrays."""
    for first in range(0, arrays[0].shape[-1], size):
        yield tuple(np.ascontiguousarray(x[..., first : first + size], float) for x in arrays)


def _start_regimes(signal: np.ndarray, n_states: int, rng: np.random.Generator) -> np.ndarray:
    """Cluster times by local level and roughness; give each cluster's law, then its variance."""
    x = signal.astype(np.float64) / (signal.std() + 1e-12)
    past = np.column_stack([*(np.roll(x, lag) for lag in range(1, ORDER + 1)), np.ones(len(x))])
    level = uniform_filter1d(x, _SMOOTHING)
    powers = uniform_filter1d(np.array([x - level, x - past[:, 0]]) ** 2, _SMOOTHING)
    features = np.column_stack([level, *np.log(np.abs(powers) + 1e-6) / 2])
    clusters = KMeans(min(n_states, len(x)), n_init=3, random_state=rng.integers(2**31))
    nearest = np.eye(n_states)[clusters.fit(spread(features, _CLUSTERED)).predict(features)]
    regimes = []
    for weights in nearest.T + 0.01:
        gram = past.T * weights @ past + 1e-3 * weights.sum() * np.eye(ORDER + 1)
        law = np.linalg.solve(gram, past.T * weights @ x)
        regimes.append([*law, np.average((x - past @ law) ** 2, weights=weights) / 2 + 1e-4])
    return np.array(regimes)
