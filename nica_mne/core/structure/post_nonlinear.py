"""Undo x = f(A s), where f distorts each channel on its own and s holds independent groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from torch import Tensor

from nica_mne.core.networks.demixers import Demixer, Network
from nica_mne.core.stretches import Stretches, spread
from nica_mne.core.structure.dependence import shift_apart
from nica_mne.core.structure.subspaces import Subspaces, count_sources, find_subspaces

# Values of a standardised channel this close are the same, as on the plateau of a clipped one.
_TIE = 1e-5
_MOST_ROUNDS, _MIXTURE_SAMPLES = 10, 50_000
# A round must raise the likelihood by this many nats a component.
_LEVEL = 0.002
# Curves must beat the linear form by this many nats a channel, and have these samples.
_MARGIN, _LEAST_SAMPLES = 0.02, 200
_MOST_SAMPLES, _MOST_VALUES = 400_000, 2**24


class Curves(Network):
    """A rising curve for each channel, through ``knots`` and ``levels``, and then ``filters``."""

    kind = "curves"

    @classmethod
    def of(cls, knots: np.ndarray, levels: np.ndarray, filters: np.ndarray) -> "Curves":
        """Make the curves strictly rising, and continue them at their mean slope."""
        tables = {"knots": _extended(knots), "levels": _extended(levels), "filters": filters}
        return cls({name: table[None] for name, table in tables.items()})

    @property
    def n_layers(self) -> int:
        return 2

    def forward(self, x: Tensor) -> Tensor:
        weights = self.weights
        return weights["filters"] @ _follow(x, weights["knots"][0], weights["levels"][0])

    @torch.no_grad()
    def mix(self, outputs: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        knots, levels, filters = (
            self.weights[name][0].double() for name in ("knots", "levels", "filters")
        )
        straight = torch.linalg.pinv(filters) @ torch.tensor(outputs.T, dtype=torch.float64)
        return _follow(straight, levels, knots).T.numpy()


class Ranks:
    """Standardised channels, shape (n_samples, n_channels), and knots along their quantiles."""

    def __init__(self, channels: np.ndarray) -> None:
        self.channels, n = channels, len(channels)
        reach, ordered = ndtri(1 - 0.5 / n), np.sort(channels.T, axis=1)
        self.knots = _quantiles(ordered, ndtr(np.linspace(-reach, reach, int(3 * n ** (1 / 3)))))
        ranks = [
            x.searchsorted(knots - _TIE) + x.searchsorted(knots + _TIE)
            for x, knots in zip(ordered, self.knots, strict=True)
        ]
        self.shares = np.array(ranks) / (2 * n)
        """The share of samples under each knot; ties count half."""

    def gaussian_levels(self) -> np.ndarray:
        """Give the levels at the knots that make each channel standard normal."""
        return ndtri(self.shares)

    def straightened(self, levels: np.ndarray) -> np.ndarray:
        """Pass the channels through the curves with these levels."""
        tables = (torch.from_numpy(_extended(table)) for table in (self.knots, levels))
        return _follow(torch.from_numpy(self.channels.T), *tables).T.numpy()

    def likelihood(self, levels: np.ndarray, found: Subspaces) -> float:
        """Give the channels' log-density, less what fitting the curves gains by chance."""
        slopes = np.diff(_extended(levels)) / np.diff(_extended(self.knots))
        stretch = (np.diff(self.shares) * np.log(slopes[:, 1:-1])).sum()
        return found.likelihood + stretch - self.knots.size / len(self.channels)


@dataclass(frozen=True)
class Solution:
    """Subspaces, behind ``curves`` if any; and the eigenvalues of the channels they unmix."""

    curves: Curves | None
    subspaces: Subspaces
    eigenvalues: np.ndarray


def solve(
    stretches: Stretches,
    to_channels: Demixer,
    count: Callable[[int | None], tuple[int, Sequence[int] | None]],
    n_layers: int | None,
    rng: np.random.Generator,
) -> Solution:
    """Unmix standardised channels: linearly, behind curves (2 layers), or by the likelier (None).

    ``count`` takes the number of sources that the eigenvalues show, if they show one, and gives
    the number of components and the sizes of their groups.
    """
    most = min(_MOST_SAMPLES, _MOST_VALUES // len(to_channels.filters))
    channels = to_channels(spread(stretches.data, most)).astype(np.float64)
    best, likelihood = None, -np.inf
    if n_layers != 2:
        eigenvalues = _eigenvalues(channels)
        found = find_subspaces(channels, *count(count_sources(eigenvalues)), rng)
        best = Solution(None, found, eigenvalues)
        likelihood = found.likelihood + _MARGIN * channels.shape[1]
        if n_layers == 1 or len(channels) < _LEAST_SAMPLES:
            return best
    ranks = Ranks(channels)
    eigenvalues = _eigenvalues(ranks.straightened(ranks.gaussian_levels()))
    curves, found, own = _unmix(ranks, *count(count_sources(eigenvalues)), likelihood, rng)
    return best if best and likelihood >= own else Solution(curves, found, eigenvalues)


def _eigenvalues(channels: np.ndarray) -> np.ndarray:
    return np.linalg.eigvalsh(np.atleast_2d(np.cov(channels.T)))[::-1].copy()


def _unmix(
    ranks: Ranks,
    n_components: int,
    sizes: Sequence[int] | None,
    rival: float,
    rng: np.random.Generator,
) -> tuple[Curves, Subspaces, float]:
    """Fit the curves and the subspaces behind them; give also their `Ranks.likelihood`.

    A mixture of many sources is nearly Gaussian, so the first curves Gaussianise each channel.
    With few sources that is far from true. Each later round therefore aims at the distribution
    that the subspaces found would give the channel, were they independent, for as long as the
    likelihood rises and may yet pass ``rival``.
    """
    levels = ranks.gaussian_levels()
    straight = ranks.straightened(levels)
    found = find_subspaces(straight, n_components, sizes, rng)
    likelihood = ranks.likelihood(levels, found)
    for _ in range(_MOST_ROUNDS):
        better = _quantiles(_remixed(straight, found, rng), ranks.shares)
        straight = ranks.straightened(better)
        again = find_subspaces(straight, n_components, sizes, rng, found.filters)
        gain = ranks.likelihood(better, again) - likelihood
        # Gains shrink from round to round, so twice this one is about all that is left.
        if gain < _LEVEL * n_components or likelihood + 3 * gain < rival:
            break
        levels, found, likelihood = better, again, likelihood + gain
    return Curves.of(ranks.knots, levels, found.filters), found, likelihood


def _remixed(straight: np.ndarray, found: Subspaces, rng: np.random.Generator) -> np.ndarray:
    """Mix the subspaces again out of step; give each channel's standardised values in order."""
    centred = straight - straight.mean(axis=0)
    sources = centred @ found.filters.T
    patterns = sources.T @ centred / len(sources)
    rest = centred - sources @ patterns
    # Poor curves can make all components seem one group, from which there is nothing to learn.
    groups = found.groups if found.groups.any() else np.arange(len(patterns))
    copies = [
        shift_apart(sources, groups, rng) @ patterns + rng.permutation(rest)
        for _ in range(max(1, _MIXTURE_SAMPLES // max(len(rest), 1000)))
    ]
    mixed = np.concatenate(copies).T
    return np.sort(mixed, axis=1) / mixed.std(axis=1, keepdims=True)


def _quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Read quantiles from sorted rows, at shares that are common or given for each row."""
    n = ordered.shape[1]
    pairs = zip(ordered, np.broadcast_to(shares, (len(ordered), shares.shape[-1])), strict=True)
    return np.array([np.interp(n * own - 0.5, np.arange(n), row) for row, own in pairs])


def _extended(table: np.ndarray) -> np.ndarray:
    ramp = _TIE * np.arange(table.shape[1])
    table = np.maximum.accumulate(table - ramp, axis=1) + ramp
    first, last = table[:, :1], table[:, -1:]
    return np.hstack([2 * first - last, table, 2 * last - first])


def _follow(x: Tensor, knots: Tensor, levels: Tensor) -> Tensor:
    """Interpolate each row of ``x`` linearly in its own table, and extrapolate beyond it."""
    place = (torch.searchsorted(knots, x.contiguous()) - 1).clamp_(0, knots.shape[1] - 2)
    slopes = levels.diff() / knots.diff()
    return levels.gather(1, place) + slopes.gather(1, place) * (x - knots.gather(1, place))
