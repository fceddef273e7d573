"""The search for switching dynamics under noise: windows to train on, and the candidates."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.decomposition import fastica

from nica_mne.core.evidence import CLEARLY, standard_error, unit_rows
from nica_mne.core.models.autoregressive import Autoregression, plan_lags
from nica_mne.core.models.base import SCORED_SAMPLES, Head
from nica_mne.core.networks.demixers import Demixer, Network
from nica_mne.core.networks.switching import Switching
from nica_mne.core.stretches import (
    Stretches,
    from_lengths,
    hold_out_spans,
    indices,
    inside,
    lengths,
    spread,
    tile,
)
from nica_mne.core.training.candidates import Settings, train
from nica_mne.core.training.recipes import Variational
from nica_mne.core.training.search import N_SURROGATES, Outcome, challenge, search_subspaces

_WINDOW = 128
_STARTING_SAMPLES = 20_000


class Windows(Autoregression):
    """`Autoregression` for the linear start, with batches that are windows of time."""

    structure = "dynamics that rise above the noise"

    def __init__(self, stretches: Stretches) -> None:
        super().__init__(stretches, plan_lags(stretches, None))
        self.spans = hold_out_spans(stretches.bounds, self.gap, _WINDOW // 8)
        self.window = int(min(_WINDOW, *(np.median(lengths(part)) for part in self.spans)))
        self._firsts = [inside(part, self.window - 1) - self.window + 1 for part in self.spans]

    @property
    def ceiling(self) -> float:
        return np.inf

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        firsts = rng.choice(self._firsts[held_out], size // self.window)
        return firsts[:, None] + np.arange(self.window)

    def bound(
        self, demixer: Any, rng: np.random.Generator | None = None, levelled: bool = False
    ) -> np.ndarray:
        """Give a `Switching` demixer's held-out gains; with ``rng``, on shuffled samples.

        ``levelled`` takes each sample to unit length, which removes a gain that all channels share.
        """
        parts = tile(self.spans[1], 4 * self.window) if self.window == _WINDOW else self.spans[1]
        parts = parts if len(parts) else self.spans[1]
        parts = spread(parts, int(2 * SCORED_SAMPLES / lengths(parts).mean()) + 1)
        inputs = Demixer(demixer.filters)(self.stretches.data[indices(parts)])
        inputs = unit_rows(inputs) if levelled and inputs.shape[1] > 1 else inputs
        inputs = inputs if rng is None else self.surrogate(inputs, rng)
        return demixer.network.gains(inputs, from_lengths(lengths(parts)))


@dataclass(frozen=True)
class _Structured(Variational):
    """Structured variational inference, judged by its own bound: smoothing would fool others."""

    model: Windows
    n_states: int

    calibrated = extends = False

    def starts(self, linear: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Add the rotation that is least Gaussian: switching sources may share their spectra."""
        starts = super().starts(linear)
        basis, start = starts[-1]
        signals = Demixer(basis[: len(start)])(spread(self.model.stretches.data, _STARTING_SAMPLES))
        nearest = np.linalg.svd(start)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            rotation = fastica(signals, whiten=False, w_init=nearest.U @ nearest.Vh, max_iter=50)[1]
        overlap = np.abs(start @ rotation.T).max(axis=1) / np.linalg.norm(start, axis=1)
        return [*starts, (basis, rotation)] if overlap.min() < 0.98 else starts

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        parts = tile(self.model.spans[0], self.model.window)
        signals = Demixer(start)(
            inputs[indices(spread(parts, _STARTING_SAMPLES // self.model.window))]
        )
        depth = self.n_layers or 3
        return Switching.start(start, signals, self.n_states, depth, n_restarts, rng), Head()

    def usual_steps(self, n_components: int, batch: int) -> int:
        most = 1200 if self.n_layers == 1 else 3000
        return int(np.clip(len(self.model.stretches.data) * most // 20_000, 20, most))

    def gains(self, demixer: Demixer) -> np.ndarray:
        return self.model.bound(demixer)

    def close(self, demixer: Demixer, rng: np.random.Generator) -> Demixer:
        return demixer


def search_dynamics(
    model: Windows, n_components: int, n_states: int, settings: Settings, rng: np.random.Generator
) -> Outcome:
    """Fit a linear encoder and decoder, and let networks challenge them."""
    filters = search_subspaces(model, n_components)
    filters = model.fit_filters(model.stretches.data[:, : filters.shape[1]], filters, rng)
    recipe = _Structured(model, settings.n_layers, n_states)
    linear = train(replace(recipe, n_layers=1), filters, None, settings, rng)
    nulls = [float(model.bound(linear.demixer, own).mean()) for own in rng.spawn(N_SURROGATES)]
    outcome = challenge(linear, filters, nulls, [recipe], settings, rng)
    real, null = (model.bound(outcome.kept.demixer, own, levelled=True) for own in (None, rng))
    noise = np.hypot(standard_error(real), standard_error(null))
    apart = real.mean() > null.mean() + CLEARLY * noise
    return replace(outcome, identified=outcome.identified and bool(apart))
