"""Innovations of an autoregression, whose scale changes between segments."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from nica_mne.core.models.base import Head
from nica_mne.core.models.segments import Classifier, SegmentScales
from nica_mne.core.networks.demixers import Demixer, Residual
from nica_mne.core.networks.lagged import ConditionalFlow, Lagged, embed
from nica_mne.core.stretches import Stretches, from_lengths, inside, lengths, spread
from nica_mne.core.threads import in_threads, streamed
from nica_mne.core.whitening import principal_axes

_FITTED_SAMPLES, _PART = 100_000, 4096
# Filtered signals are all but predictable, and without it their innovations would be stop band.
_RIDGE = 1e-3


@dataclass(frozen=True)
class Prediction:
    """A linear autoregression, as a map ``entry`` from a sample and its past.

    It gives white residuals, and then the past's white leading principal components.
    """

    lags: np.ndarray
    entry: np.ndarray
    residuals: Stretches
    context: np.ndarray

    @classmethod
    def of(cls, stretches: Stretches, lags: np.ndarray) -> "Prediction":
        """Fit it by least squares, and apply it to the samples that have a past."""
        data, reach, n = stretches.data, int(lags.max()), stretches.data.shape[1]
        index = inside(stretches.bounds, reach)

        def scatter(part: np.ndarray) -> np.ndarray:
            x = embed(data, part, lags).astype(np.float64)
            return x.T @ x

        fitted = spread(index, _FITTED_SAMPLES)
        plain = reduce(np.add, streamed(scatter, zip(_parts(fitted)))) / len(fitted)
        moments = plain + max(_RIDGE, 0.1 * len(plain) / len(fitted)) * np.eye(len(plain))
        residual = np.hstack([np.eye(n), -np.linalg.solve(moments[n:, n:], moments[n:, :n]).T])
        variances, axes = np.linalg.eigh(residual @ plain @ residual.T + 1e-9 * np.eye(n))
        strengths, leading = principal_axes(moments[n:, n:])
        past = (leading / np.sqrt(strengths)[:, None])[: max(32, 2 * n)]
        entry = np.vstack(
            [axes.T / np.sqrt(variances)[:, None] @ residual, np.pad(past, [(0, 0), (n, 0)])]
        )
        columns = entry.T.astype(np.float32)
        both = np.vstack(in_threads(lambda part: embed(data, part, lags) @ columns, _parts(index)))
        long = lengths(stretches.bounds) > reach
        bounds = from_lengths(lengths(stretches.bounds)[long] - reach)
        residuals = Stretches(both[:, :n].copy(), bounds, stretches.people[long], stretches.sfreq)
        return cls(lags, entry, residuals, both[:, n:].copy())

    def absorb(self, demixer: Demixer) -> tuple[Lagged, np.ndarray]:
        """Turn a demixer of the residuals into a network on the signal, and its closing matrix."""
        n, network, closing = len(demixer.filters), demixer.network, demixer.closing
        filters = np.pad(demixer.filters, [(0, 0), (0, n - demixer.filters.shape[1])])
        entry = np.vstack([filters @ self.entry[:n], self.entry[n:]])
        if network is None:
            closing, entry = np.eye(n), entry[:n]
            network = ConditionalFlow.start(closing, 1, 1, np.random.default_rng(0))
        mean = demixer(self.residuals.data, context=self.context).mean(axis=0)
        return Lagged.around(network, entry, self.lags, np.linalg.solve(closing, mean)), closing


def _parts(index: np.ndarray) -> list[np.ndarray]:
    return np.array_split(index, 1 + len(index) // _PART)


class Innovations(SegmentScales):
    """`SegmentScales` of a `Prediction`'s residuals, whose networks also see the past."""

    structure = "changes of the innovations' variance between segments"
    context: np.ndarray

    def __init__(self, prediction: Prediction, length: int) -> None:
        super().__init__(prediction.residuals, length)
        self.prediction, self.context = prediction, prediction.context

    def contrast(self, sources: np.ndarray, n_restarts: int) -> Head:
        return _TwoNetworks(self, sources, n_restarts)


class _TwoNetworks(Head):
    """Segment classification from the innovations, and from a second network on the past alone.

    The past tells the segment too; without features of its own it would enter the innovations.
    """

    context: Tensor

    def __init__(self, model: Innovations, sources: np.ndarray, n_restarts: int) -> None:
        super().__init__()
        start = np.eye(sources.shape[1], model.context.shape[1])
        self.past = Residual.start(start, 3, n_restarts, np.random.default_rng(0))
        both = np.hstack([sources, model.context[:, : len(start)]])
        self.classifier = Classifier(model, both, n_restarts)
        self.register_buffer("context", torch.from_numpy(model.context))

    def forward(self, sources: Tensor, index: Tensor) -> Tensor:
        past = self.past(self.context[index.flatten()].T).unflatten(2, index.shape)
        return self.classifier(torch.cat([sources, past], dim=1), index)
