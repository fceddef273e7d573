"""The embedding by log power in bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, linalg
from scipy.signal import get_window

from nica_mne.core.arguments import check_positive
from nica_mne.core.bands import check_bands, check_edges
from nica_mne.core.records import record
from nica_mne.core.stretches import Stretches, inside, lengths, spread
from nica_mne.embeddings.base import (
    MOST_OUTPUTS,
    Embedding,
    Plan,
    check_room,
    flattened,
    held_band,
    leading_axes,
    usual_top,
)
from nica_mne.embeddings.frames import Frames

_USUAL_SECONDS, _USUAL_SAMPLES, _LEAST_CYCLES = 2.0, 256, 16
_SHORTEST, _LEAST_WINDOWS, _USUAL_WINDOWS = 8, 10, 30
_USUAL_BANDS, _MOST_BANDS = 24, 256
_LEAST_SIGNALS, _MOST_SIGNALS, _MOST_FEATURES = 8, 32, 2048
_MEASURED, _RIDGE = 2**15, 12
DECIBELS = 10 / np.log(10)
"""In one unit of the natural logarithm of power."""


@record
@dataclass(frozen=True, eq=False)
class LogPower:
    """The `Features` of `BandPower`. Times are in samples, and ``edges`` in cycles a sample."""

    length: int
    step: int
    edges: np.ndarray

    @property
    def offsets(self) -> np.ndarray:
        return np.arange(self.length)

    @cached_property
    def members(self) -> np.ndarray:
        """Mark the frequencies of each band, shape (n_bands, n_frequencies)."""
        bins, edges = np.arange(self.length // 2 + 1), self.edges[:, None] * self.length - 1e-6
        return ((bins >= edges[:-1]) & (bins < edges[1:])).astype(np.float32)

    @property
    def overlap(self) -> float:
        return max(1, self.length / (2 * self.step))

    def firsts(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spare = sizes - self.length
        return np.minimum(0, spare // 2), 1 + np.maximum(0, spare) // self.step

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        taper = get_window("hann", self.length).astype(windows.dtype)[:, None]
        spectra = fft.rfft((windows - windows.mean(axis=1, keepdims=True)) * taper, axis=1)
        # The signals have unit variance, so this floor lies far under any that is not flat.
        return np.log(self.members @ (spectra.real**2 + spectra.imag**2) / self.length + 1e-9)


@record
@dataclass(repr=False, eq=False)
class BandPower(Embedding):
    """Show a method the log power of each signal in each band, window by window.

    It suits what changes over seconds or minutes, such as sleep, drowsiness or a steady response
    to a stimulus. The signals are the leading principal components of the channels, up to 32.
    Each person's mean log power is removed. The rest is reduced to the directions that persist
    most from one window to the next.

    A component is then a pattern of power over channels and bands; see `band_maps`. Each sample
    gets the value of the window that is centred nearest to it. No window crosses the edge of an
    epoch, a join or a BAD span.

    Parameters
    ----------
    window : float | None
        The length of a Hann window, in seconds, or samples without a rate. None takes 2 s; more
        for slow signals, and less for short epochs or recordings.
    step : float | None
        The time from one window to the next, at most ``window``. None takes a quarter of it.
    bands : list of float | None
        The edges in Hz, such as ``[1, 4, 8, 13, 30]``; without a rate, in cycles a sample. None
        cuts the frequencies that the data hold, up to 48 Hz, into as many as 24 equal bands.

    See Also
    --------
    Delays : For states that last a fraction of a second.

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_state_study(1, 8, 3, lifetime=10, random_state=0)
    >>> power = nica.BandPower(bands=[4, 8, 13, 20, 30])
    >>> model = nica.HMMNICA(n_states=3, embedding=power, picks="misc", random_state=0)
    >>> model.fit(study.raws[0]).embedding_
    BandPower(bands=[4.0, 8.0, 13.0, 20.0, 30.0], step=0.5, window=2.0)
    >>> nica.band_maps(model).shape
    (4, 8, 2)
    """

    window: float | None = None
    step: float | None = None
    bands: Sequence[float] | None = None

    usual_components = 8

    def check_params(self) -> None:
        for name in ("window", "step"):
            if (value := getattr(self, name)) is not None:
                check_positive(name, value)
        if self.bands is not None and not (
            _are_edges(self.bands) and len(self.bands) <= _MOST_BANDS + 1
        ):
            raise ValueError(
                f"bands must be None, or from 2 to {_MOST_BANDS + 1} rising edges in Hz, such as "
                f"[1, 4, 8, 13, 30]; got {self.bands!r}."
            )

    def describe(self, unit: str) -> str:
        edges, per = np.asarray(self.bands), "Hz" if unit == "s" else "cycles a sample"
        return (
            f"the most persistent directions of log power ({len(edges) - 1} bands from "
            f"{edges[0]:.3g} to {edges[-1]:.3g} {per}, Hann windows of {self.window:.3g} {unit} "
            f"every {self.step:.3g} {unit})"
        )

    def least_block(self, sfreq: float | None) -> float:
        return _USUAL_WINDOWS * (self.window or 0) * (sfreq or 1)

    def plan(self, white: Stretches, colouring: np.ndarray, passed: tuple[float, float]) -> Plan:
        low, high = held_band(white, passed)
        high, rate = usual_top(white, low, high), white.sfreq or 1
        length = self._length(white, high)
        check_room(white, length, _LEAST_WINDOWS, "window")
        step = round(length / 4) if self.step is None else white.to_samples("step", self.step, 1)
        if step > length:
            raise ValueError(
                f"step={self.step} exceeds the window of {white.describe(length)}, so samples "
                "between windows would go unseen. Lower step, or raise window."
            )
        if self.bands is None:
            low = min(max(low, 1 / length), high - 1 / length)
            n_bands = int(np.clip((high - low) * length / 2, 1, _USUAL_BANDS))
            edges = np.unique(np.round(np.linspace(low, high, n_bands + 1) * length)) / length
        else:
            edges = check_edges(self.bands, white)
        features = LogPower(length, step, edges)
        filled = features.members.sum(axis=1) > 0
        if not filled.all():
            low, high = edges[filled.argmin() :][:2]
            raise ValueError(
                f"Windows of {white.describe(length)} cannot resolve the band from {low * rate:g} "
                f"to {high * rate:g}: that takes {white.describe(1 / (high - low))}. Widen it, or "
                "raise window."
            )
        # About one feature for each half window, since more would be fitted to noise.
        room = np.clip(2 * len(white.data) // length // len(filled), _LEAST_SIGNALS, _MOST_SIGNALS)
        signals = np.eye(white.data.shape[1])[: min(room, _MOST_FEATURES // len(filled))]
        settled = BandPower(length / rate, step / rate, (edges * rate).round(9).tolist())
        return Plan(settled, signals, features)

    def reduce(self, plan: Plan, signals: Stretches, means: np.ndarray, least: int) -> np.ndarray:
        features, frames = plan.features, Frames.of(plan.features, signals.bounds)
        # Hann windows that overlap by half share 3% of their noise in power, and nearer ones more.
        lag = -(-len(features.offsets) // (2 * features.step))
        later = spread(inside(frames.bounds, lag), _MEASURED)
        if not (paired := len(later) >= _LEAST_WINDOWS):
            later, lag = spread(np.arange(len(frames.starts)), _MEASURED), 0
        own = means[signals.people_at(frames.limits[later, 0])]
        now, before = (
            np.concatenate(list(flattened(frames.read(features, signals.data, chosen)))) - own
            for chosen in (later, later - lag)
        )
        covariance = (now.T @ now + before.T @ before) / (2 * len(now))
        if not paired:
            return leading_axes(covariance, max(least, MOST_OUTPUTS))
        # Without a ridge, the most persistent directions of a short recording are chance.
        independent = len(now) / lag if len(now) < _MEASURED else len(now)
        ridge = _RIDGE * covariance.diagonal().mean() * np.sqrt(len(covariance) / independent)
        lagged = (now.T @ before + before.T @ now) / (2 * len(now))
        axes = linalg.eigh(lagged, covariance + (ridge + 1e-9) * np.eye(len(covariance)))[1]
        rank = leading_axes(covariance, max(least, min(MOST_OUTPUTS, len(now) // 20), 1)).shape[1]
        return axes[:, ::-1][:, :rank]

    def _length(self, white: Stretches, high: float) -> int:
        if self.window is not None:
            return white.to_samples("window", self.window, _SHORTEST)
        usual = _USUAL_SECONDS * white.sfreq if white.sfreq else _USUAL_SAMPLES
        if self.bands is not None:
            usual = max(usual, (white.sfreq or 1) / np.diff(self.bands).min())
        sizes = lengths(white.bounds)
        # Half of the samples lie in stretches of this length or more.
        typical = np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf")
        room = min(typical, sizes.sum() // _USUAL_WINDOWS)
        return max(_SHORTEST, round(min(max(usual, _LEAST_CYCLES / high), room)))


def _are_edges(bands: object) -> bool:
    """Tell whether ``bands`` are two or more rising numbers, none negative."""
    try:
        check_bands(bands)
    except ValueError:
        return False
    return not isinstance(bands, str)
