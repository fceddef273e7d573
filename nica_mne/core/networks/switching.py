"""Sources that are switching linear dynamical systems, behind a noisy nonlinear mixing."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans
from torch import Tensor

from nica_mne.core.inference.kalman import Smoothed, infer, state_moments
from nica_mne.core.models.base import Head, tether
from nica_mne.core.networks.autoencoder import Noisy
from nica_mne.core.networks.perceptron import PERCEPTRON_RATE, Perceptron
from nica_mne.core.stretches import from_lengths, whole

ORDER = 2
_ROUNDS_IN_TRAINING, _ROUNDS = 2, 4
_ENCODER, _DECODER = Perceptron("encoder"), Perceptron("decoder")
_LEAST_VARIANCE = 1e-5
_SMOOTHING = 15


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
        potentials = super().demix(data)[:1].transpose(0, 2, 1)
        return self._infer(potentials, whole(data) if bounds is None else bounds, _ROUNDS)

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
        potentials = self(x)
        targets, precisions = potentials.chunk(2, dim=1)
        bounds = from_lengths(np.full(len(index), index.shape[1]))
        found = list(self._infer(potentials.detach().cpu().numpy(), bounds, _ROUNDS_IN_TRAINING))

        def stack(arrays: list[np.ndarray]) -> Tensor:
            return (
                torch.from_numpy(np.array(arrays, np.float32))
                .to(x)
                .unflatten(0, (len(targets), -1))
            )

        means, variances = (
            stack([q.means for q in found]),
            stack([q.covariances[:, 0] for q in found]),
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
            return cost + stack([q.divergence for q in found]).sum(dim=1).mean(dim=1)
        # The divergence's gradient is minus that of the expected log-potential.
        errors = means + variances * pull - targets.detach()
        cost = cost - (precisions.detach() * (errors**2 + deviations**2)).sum(dim=1).mean(dim=1) / 2
        moments = stack([state_moments(q.means, q.covariances, q.states, bounds) for q in found])
        prior = self._prior_cost(moments, stack([q.transitions for q in found]))
        return cost + prior / index.numel() + tether(targets) / 10

    def _prior_cost(self, moments: Tensor, transitions: Tensor) -> Tensor:
        laws, variances = self.weights["laws"], self._variances()
        weights = torch.cat([torch.ones_like(laws[..., :1]), -laws], dim=-1)
        squares = (weights @ moments * weights).sum(dim=(-2, -1))
        values = (squares / variances + moments[..., -1, -1] * variances.log()).sum(dim=(1, 2)) / 2
        return values - (transitions * self.weights["switches"].log_softmax(-1)).sum(dim=(1, 2, 3))

    def _variances(self) -> Tensor:
        return (2 * self.weights["spreads"]).exp() + _LEAST_VARIANCE

    def _infer(self, potentials: np.ndarray, bounds: np.ndarray, rounds: int) -> Iterator[Smoothed]:
        laws, variances = (
            x.detach().cpu().double().numpy() for x in (self.weights["laws"], self._variances())
        )
        transmats, n = self.transmats(), laws.shape[1]
        for r, i in np.ndindex(len(potentials), n):
            targets, precisions = potentials[r, i::n].astype(np.float64, order="C")
            dynamics = laws[r, i, :, 0], variances[r, i], transmats[r, i]
            yield infer(targets, precisions, bounds, *dynamics, rounds)


def _start_regimes(signal: np.ndarray, n_states: int, rng: np.random.Generator) -> np.ndarray:
    """Cluster times by local level and roughness; give each cluster's law, then its variance."""
    x = signal.astype(np.float64) / (signal.std() + 1e-12)
    past = np.column_stack([*(np.roll(x, lag) for lag in range(1, ORDER + 1)), np.ones(len(x))])
    level = uniform_filter1d(x, _SMOOTHING)
    powers = uniform_filter1d(np.array([x - level, x - past[:, 0]]) ** 2, _SMOOTHING)
    features = np.column_stack([level, *np.log(np.abs(powers) + 1e-6) / 2])
    clusters = KMeans(min(n_states, len(x)), n_init=3, random_state=rng.integers(2**31))
    nearest = np.eye(n_states)[clusters.fit_predict(features)]
    regimes = []
    for weights in nearest.T + 0.01:
        gram = past.T * weights @ past + 1e-3 * weights.sum() * np.eye(ORDER + 1)
        law = np.linalg.solve(gram, past.T * weights @ x)
        regimes.append([*law, np.average((x - past @ law) ** 2, weights=weights) / 2 + 1e-4])
    return np.array(regimes)
