"""Sources that depend on their own past, in value or in power."""

import numpy as np
import torch

from nica_mne.core.diagonalise import diagonalise
from nica_mne.core.held_out import chance_between, leave_out, recordings_at
from nica_mne.core.models.autoregressive_filters import most_likely, most_telling
from nica_mne.core.models.autoregressive_heads import (
    NEGATIVES,
    Conditional,
    Permutation,
    Regression,
    gram,
)
from nica_mne.core.models.base import (
    MARGIN,
    SCORED_SAMPLES,
    Head,
    SourceModel,
    classification_gains,
)
from nica_mne.core.models.noise import Targets, given_neighbours
from nica_mne.core.models.successors import Successors
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import (
    Stretches,
    autocorrelation,
    hold_out_spans,
    inside,
    lengths,
    spread,
)
from nica_mne.core.surrogates import shuffle_times
from nica_mne.core.threads import in_threads

_FITTED_SAMPLES = 40_000
_RIVALS = 512
_MOST_VALUES = 2**23
_CONTRASTED_SAMPLES = 2**14


class Autoregression(SourceModel):
    """Each source is a linear function of its values at some lags, plus an innovation.

    The innovation is a generalised Gaussian whose scale follows the power at those lags. That
    covers heavy-tailed AR processes, oscillations, and rhythms that wax and wane.

    With ``whole``, people or recordings are held out where there are enough, and not blocks.
    ``waveforms`` says that the data are known to be signals, and not features of their windows.
    """

    structure = "dependence over time"
    null = "data shuffled in time"
    scores_noise = False

    def __init__(
        self, stretches: Stretches, lags: np.ndarray, whole: bool = False, waveforms: bool = False
    ) -> None:
        super().__init__(stretches)
        self.lags, self.waveforms = lags, waveforms
        reach, step = int(lags.max()), int(lags.min())
        usable = stretches.bounds[lengths(stretches.bounds) > reach]
        self.left_out = leave_out(stretches, reach, self.gap) if whole else None
        if self.left_out is None:
            train, test = hold_out_spans(usable, max(self.gap, reach), reach)
        else:
            train, test = (stretches.bounds[self.left_out.mask == side] for side in (False, True))
        # The present of every tuple whose lags stay in one stretch, on one side of the split.
        train, test = (b[lengths(b) > reach] for b in (train, test))
        if not len(train) or not len(test):
            raise ValueError(
                "The data are too short to hold out any samples with their lags: that takes "
                f"unbroken stretches of {stretches.describe(5 * (reach + 1))}, or shorter lags."
            )
        self._parts = train, test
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
        n = data.shape[1]
        index = spread(self.train, np.clip(_MOST_VALUES // n, _FITTED_SAMPLES, 3 * _FITTED_SAMPLES))
        now = data[index]
        present = now.T @ now

        def sum_and_difference(lag: int) -> list[np.ndarray]:
            past = data[index - lag]
            across, apart = (now.T @ past).astype(float), (present + past.T @ past).astype(float)
            return [(apart + sign * (across + across.T)) / (2 * len(now)) for sign in (1, -1)]

        covariances = np.concatenate(in_threads(sum_and_difference, self.lags)) + 1e-5 * np.eye(n)
        lagged = covariances[::2] - covariances[1::2]
        start = np.linalg.eigh((lagged @ lagged).sum(axis=0))[1].T[::-1][:n_components]
        return diagonalise(covariances, np.ones(len(covariances)), start, 0.01)

    def fit_filters(
        self, data: np.ndarray, filters: np.ndarray, rng: np.random.Generator, final: bool = False
    ) -> np.ndarray:
        """Maximise the likelihood, unless that trades dependence over time for heavy tails.

        It can where the filters are fewer than the dimensions. Their span is then chosen by the
        contrastive task, and the likelihood only separates the sources within it.
        """
        found = self._most_likely(data, filters, final)
        if len(filters) == data.shape[1]:
            return found
        before, after = in_threads(lambda x: self.gains(Demixer(x)(data)), (filters, found))
        if (before - after).mean() <= max(
            super().chance(before - after), MARGIN * abs(after.mean())
        ):
            return found
        basis = np.linalg.qr(self._most_telling(data, filters, final).T)[0].T
        kept = Demixer(basis)(data)
        return self._most_likely(kept, self.initial_filters(kept, len(basis)), final) @ basis

    def _most_likely(self, data: np.ndarray, start: np.ndarray, final: bool) -> np.ndarray:
        starts = self._starts[2 if final else 0]
        n_windows = -(-min(_FITTED_SAMPLES, 2 * len(starts)) // self.lagged.shape[1])
        index = self.offsets[:, None] + spread(starts, n_windows)
        # With fewer than 60 steps, the sources of real EEG are less reproducible.
        n_steps = int(np.clip(1000 // len(start), 60, 120))
        return most_likely(
            data[index],
            start,
            self.lagged,
            self.regress(Demixer(start)(data)),
            n_steps // 3 if final else n_steps,
        )

    def _most_telling(self, data: np.ndarray, start: np.ndarray, final: bool) -> np.ndarray:
        # A fixed draw gives the same linear form whether or not networks were tried before.
        index = self.successors(final).draw(np.random.default_rng(0), 2 * _CONTRASTED_SAMPLES)
        return most_telling(data[index], start, self.regress(Demixer(start)(data)))

    def successors(self, final: bool = False) -> Successors:
        """Give the batches for `Distance`; if ``final``, training takes the held-out part too."""
        train = inside(self.stretches.bounds, int(self.lags.max())) if final else self.train
        first, second = (recordings_at(self.stretches, x) for x in (train, self.test))
        return Successors(self.lags, (train, self.test), (first, second))

    def chance(self, differences: np.ndarray) -> float:
        if (left_out := self.left_out) is None:
            return super().chance(differences)
        index = spread(self.test, SCORED_SAMPLES)
        owners = left_out.owners[np.searchsorted(self.stretches.bounds[:, 1], index, side="right")]
        return max(super().chance(differences), chance_between(differences, owners))

    def draw(self, rng: np.random.Generator, size: int, held_out: bool = False) -> np.ndarray:
        starts = self._starts[held_out]
        count = max(2 * NEGATIVES, size // len(self.offsets))
        return self.offsets[:, None] + starts[rng.integers(len(starts), size=count)]

    def likelihood(self, sources: np.ndarray, n_restarts: int, rng: np.random.Generator) -> Head:
        return Conditional(self.lagged, self.regress(sources), n_restarts)

    def contrast(self, sources: np.ndarray, n_restarts: int) -> Head:
        return Permutation(self.lagged, self.regress(sources), n_restarts)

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
        # Rivals come from the sample's own recording, unless recordings are mere trials.
        people = (
            self.stretches.people_at(index)
            if self.left_out is None
            else recordings_at(self.stretches, index)
        )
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

    def gains_over_null(self, sources: np.ndarray) -> np.ndarray:
        # Shuffled samples score next to nothing, whichever sources they come from.
        return self.gains(sources)

    def denoised(self, outputs: np.ndarray) -> Targets | None:
        lag = int(self.lags.min())
        train, test = (inside(part, 4 * lag) - 2 * lag for part in self._parts)
        return given_neighbours(outputs, (train, test), lag) if len(train) and len(test) else None

    def regress(self, sources: np.ndarray) -> Regression:
        """Fit each source's autoregression to the training part by least squares."""
        now, past = self._tuples(sources, spread(self.train, _FITTED_SAMPLES // 2))
        coefficients = np.linalg.solve(gram(past), past.mT @ now[..., None] / past.shape[1])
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
