"""Features of each trial: induced power and evoked waveforms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import fft
from scipy.signal.windows import tukey

KINDS = ("auto", "power", "waveform")
_EDGES = (1, 4, 8, 13, 30, 50, 100)
_WINDOW, _MOST_WINDOWS = 0.05, 24


@dataclass(frozen=True)
class Features:
    """Which features to take from signals of this rate and pass band."""

    kind: str
    bands: Sequence[tuple[float, float]] | None
    sfreq: float | None
    passband: tuple[float, float] = (0.0, np.inf)

    def __call__(self, signals: np.ndarray) -> dict[str, np.ndarray]:
        """Take (trials, signals, times) to a (trials, features) array for each kind."""
        kinds = {"power": self._power, "waveform": self._waveform}
        chunks = np.array_split(signals, 1 + signals.size // 2**22)
        return {
            name: np.concatenate([take(x).reshape(len(x), -1) for x in chunks if len(x)])
            for name, take in kinds.items()
            if self.kind in ("auto", name)
        }

    def _power(self, x: np.ndarray) -> np.ndarray:
        """Give the log power in each band."""
        n_times = x.shape[-1]
        x = (x - x.mean(axis=-1, keepdims=True, dtype=float)) * tukey(n_times + 2, 0.25)[1:-1]
        power = np.abs(fft.rfft(x)) ** 2 @ self._members(n_times)
        return np.log(power + 1e-12 * power.sum(axis=-1, keepdims=True) + 1e-100)

    def _members(self, n_times: int) -> np.ndarray:
        """Mark the frequencies in each band, shape (n_frequencies, n_bands)."""
        frequencies = fft.rfftfreq(n_times, 1 / (self.sfreq or 1))[:, None]
        # Without a rate, the bands are octaves.
        edges = np.clip(_EDGES, *self.passband) if self.sfreq else 0.501 / 2 ** np.arange(5, -1, -1)
        low, high = np.array(list(pairwise(edges)) if self.bands is None else self.bands).T
        members = (frequencies >= low) & (frequencies < high)
        filled = members.any(axis=0)
        if self.bands is not None and not filled.all():
            raise ValueError(
                f"The band {self.bands[filled.argmin()]} holds none of the frequencies that trials "
                f"of {n_times} samples resolve, up to {frequencies.max():g}. Widen or move it."
            )
        return members[:, filled].astype(float) if filled.any() else np.ones_like(frequencies)

    def _waveform(self, x: np.ndarray) -> np.ndarray:
        """Give the trial's mean, and the departure from it in each short window."""
        n_times = x.shape[-1]
        wanted = round(n_times / (_WINDOW * self.sfreq)) if self.sfreq else 10
        edges = np.linspace(0, n_times, 1 + np.clip(wanted, 1, min(_MOST_WINDOWS, n_times))).astype(
            int
        )
        means = np.add.reduceat(x, edges[:-1], axis=-1, dtype=float) / np.diff(edges)
        level = means.mean(axis=-1, keepdims=True)
        return np.concatenate([level, means - level], axis=-1)
