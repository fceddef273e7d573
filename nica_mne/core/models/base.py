"""What the engine needs to know about a source model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor, nn

from nica_mne.core.compiled import kernel
from nica_mne.core.evidence import CLEARLY, standard_error, unit_rows
from nica_mne.core.held_out import LeftOut
from nica_mne.core.models.noise import Targets
from nica_mne.core.stretches import Stretches, memory, spread
from nica_mne.core.surrogates import randomise_phases
from nica_mne.core.threads import in_threads

SCORED_SAMPLES = 12_000
"""The most held-out samples that one score looks at."""
MARGIN = 0.03
"""The least share of a score that is worth a search in more dimensions."""
_MOST_SURROGATES = 8
_TEMPERATURES = (0.05, 0.2, 0.45, 0.7, 1.0)


class Head(nn.Module):
    """The trainable part of a source model, for a stack of restarts.

    ``forward(sources, index)`` takes the 2-D sample numbers that `SourceModel.draw` gave and
    their sources, shape (n_restarts, n_components, *index.shape). It gives each restart's loss
    per sample, without any Jacobian.
    """

    modelled: slice = slice(None)
    """The rows of a batch whose density a likelihood head gives; the others are context."""

    def augment(self, inputs: Tensor, index: Tensor) -> Tensor:
        """Vary the inputs of a training step, shape (n_samples, n_inputs)."""
        return inputs

    def observe(self, sources: np.ndarray) -> None:
        """Update what is not learnt by gradients, from (n_restarts, n_samples, n_components)."""

    def observed(self) -> dict[str, Any]:
        """Copy out what `observe` has learnt."""
        return {}

    def recall(self, observed: dict[str, Any]) -> None:
        """Put back what `observed` gave."""


class SourceModel(ABC):
    """An assumption about sources, laid over the time base of some data."""

    structure: ClassVar[str]
    """What the model looks for, in words."""
    null: ClassVar[str] = "phase-randomised data"
    """What `surrogate` makes, in words."""
    observes: ClassVar[bool] = False
    """Whether the likelihood head needs `Head.observe` during training."""
    screened: ClassVar[bool] = True
    """Whether networks are tried only where the linear form's outputs look nonlinear."""
    scores_noise: ClassVar[bool] = True
    """Whether `gains` rise as noise is taken out of the sources."""
    steps_factor = 1
    """How many times the usual number of steps a network needs on this model."""
    context: np.ndarray | None = None
    """Values for each sample that a network sees beside the data, without modelling them."""
    left_out: LeftOut | None = None
    """The people or recordings that are held out; None where blocks of time are."""

    def __init__(self, stretches: Stretches) -> None:
        self.stretches = stretches
        self.gap = memory(stretches)

    @abstractmethod
    def initial_filters(self, data: np.ndarray, n_components: int) -> np.ndarray:
        """Quickly fit filters, shape (n_components, n_dims), to white data's training part."""

    @abstractmethod
    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        """Take filters on to the linear form's optimum; if ``final``, on the held-out part too."""

    def fit_linear(
        self, data: np.ndarray, n_components: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Fit the linear form to the training part of white data."""
        return self.fit_filters(data, self.initial_filters(data, n_components), rng)

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        """Draw about ``size`` sample numbers, as a 2-D array laid out for the heads."""

    @abstractmethod
    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        """Make the head that gives the negative log-density, starting from these sources."""

    def contrast(self, sources: np.ndarray, n_restarts: int) -> Head:
        """Make the head that gives the published contrastive loss."""
        raise NotImplementedError

    @abstractmethod
    def gains(self, sources: np.ndarray) -> np.ndarray:
        """Score frozen sources: each held-out sample's log-loss gain over chance, in time order.

        No Jacobian enters, so demixers of every kind and input space compare.
        """

    def chance(self, differences: np.ndarray) -> float:
        """Give the mean difference between two models' `gains` that may be mere noise."""
        return 2 * standard_error(differences)

    def is_better(self, gains: np.ndarray, other: np.ndarray, margin: float) -> bool:
        """Tell whether paired gains exceed others by more than `chance`, and by ``margin``."""
        return bool((gains - other).mean() > max(self.chance(gains - other), margin))

    def surrogate(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Remove from the sources just what this model uses."""
        return randomise_phases(sources, rng)

    @property
    @abstractmethod
    def ceiling(self) -> float:
        """The score of a perfect prediction."""

    def null_score(self, sources: np.ndarray, rng: np.random.Generator) -> float:
        """Score one surrogate of the sources."""
        return float(self.gains(self.surrogate(sources, rng)).mean())

    def gains_over_null(self, sources: np.ndarray) -> np.ndarray:
        """Give `gains` less a surrogate's score: slow drift scores well, but so does its own."""
        return self.gains(sources) - self.null_score(sources, np.random.default_rng(0))

    def tells_apart(self, sources: np.ndarray, rng: np.random.Generator) -> bool:
        """Say whether held-out data show the structure in a way that separates components.

        A gain that all channels share raises the score but separates nothing. So each sample is
        taken to unit length, which removes that gain, and is scored against surrogates'.
        """

        def levelled(x: np.ndarray) -> np.ndarray:
            return self.gains(unit_rows(x) if x.shape[1] > 1 else x)

        real, nulls = levelled(sources), []
        # Surrogates of a narrow band score well and vary, so a close result takes more of them.
        for own in rng.spawn(_MOST_SURROGATES):
            nulls.append(levelled(self.surrogate(sources, own)).mean())
            lead = (real.mean() - max(0, *nulls)) / max(standard_error(real), 1e-12)
            if not CLEARLY < lead < 3 * CLEARLY:
                break
        return bool(lead > CLEARLY)

    def denoised(self, outputs: np.ndarray) -> Targets | None:
        """Infer the sources behind noisy outputs; None if noise is negligible, or not modelled."""
        return None

    def obstacle(self, n_components: int) -> str | None:
        """Say why the data cannot identify a nonlinear mixing, if they cannot."""
        return None


def classification_gains(problems: Sequence[tuple[Tensor, Tensor, Tensor]]) -> np.ndarray:
    """Give each sample's log-loss gain over chance, at the best of a few shared temperatures.

    A problem is features (n_samples, n_features), weights (n_features, n_classes) and each
    sample's class. Tempering keeps a head fitted to few or correlated samples from losing by
    overconfidence alone.
    """

    def tempered(features: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
        logits = features @ weights
        logits = logits.sub_(logits.amax(dim=1, keepdim=True)).float()
        # The limit keeps one outlier from deciding a comparison, and exp from denormals.
        right = logits.clamp_(min=-60).gather(1, labels[:, None])[:, 0]
        return torch.stack(
            [t * right - (t * logits).exp_().mean(dim=1).log_() for t in _TEMPERATURES]
        )

    table = torch.cat(in_threads(tempered, *zip(*problems, strict=True)), dim=1).double().numpy()
    return table[table.mean(axis=1).argmax()]


def gaussianise(sources: np.ndarray) -> np.ndarray:
    """Give each column a standard normal distribution, by a monotone map."""
    knots = np.quantile(spread(sources, 20_000).T.copy(), ndtr(np.linspace(-3, 3, 25)), axis=1)
    slopes = 1 / np.maximum(np.diff(knots, axis=0), 1e-20)
    return _ramps(*(np.ascontiguousarray(x, np.float32) for x in (sources, knots, slopes)))


@kernel(fastmath=True)
def _ramps(x: np.ndarray, knots: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Interpolate from -3 to 3 as a sum of ramps, which needs no search and so vectorises."""
    out, zero, one = np.empty_like(x), np.float32(0), np.float32(1)
    values, total = np.empty(1024, np.float32), np.empty(1024, np.float32)
    for start in range(0, len(x), 1024):
        n = min(1024, len(x) - start)
        for i in range(x.shape[1]):
            for t in range(n):
                values[t], total[t] = x[start + t, i], zero
            for j in range(len(slopes)):
                knot, slope = knots[j, i], slopes[j, i]
                for t in range(n):
                    total[t] += min(max((values[t] - knot) * slope, zero), one)
            for t in range(n):
                out[start + t, i] = total[t] * 6 / len(slopes) - 3
    return out


def power(x: Tensor, exponent: Tensor) -> Tensor:
    """Compute ``|x| ** exponent``, smoothed at zero so that its gradient is bounded."""
    return ((x * x + 1e-6).log() * (exponent / 2)).exp()


def tether(sources: Tensor) -> Tensor:
    """Penalise (n_restarts, n_components, n_samples) for leaving zero mean and unit power.

    Where a likelihood leaves scale or offset free, they wander until they overflow.
    """
    level = (sources * sources).mean(dim=2)
    return 0.1 * (level.log() ** 2 + sources.mean(dim=2) ** 2 / level).sum(dim=1)


def least_regimes(n_components: int) -> int:
    """Give the fewest regimes in which each component can be loud or quiet in its own pattern."""
    return int(np.ceil(np.log2(n_components + 2)))
