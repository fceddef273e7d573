"""Features of each trial: induced power, evoked waveforms, and how the signals covary."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import fft
from scipy.signal.windows import tukey

KINDS = ("power", "spectrum", "waveform", "covariance")
_EDGES = (1, 4, 8, 13, 30, 50, 100)
_WINDOW, _MOST_WINDOWS = 0.05, 24
_SHRINKAGE = 0.05


@dataclass(frozen=True)
class Features:
    """Which features to take from signals of this rate and pass band.

    ``kinds`` is "auto", one of `KINDS`, or several. ``whitener`` takes signals that are not white
    to those whose covariance is measured.
    """

    kinds: str | Sequence[str]
    bands: Sequence[tuple[float, float]] | None
    sfreq: float | None
    passband: tuple[float, float] = (0.0, np.inf)
    whitener: np.ndarray | None = field(default=None, compare=False)

    def __call__(self, signals: np.ndarray) -> dict[str, np.ndarray]:
        """Take (trials, signals, times) to an array for each kind.

        That is (trials, features), except for the covariances, which are still matrices.
        """
        chunks = np.array_split(signals, min(len(signals), 1 + signals.size // 2**19))
        kinds, n_times = self._taken(*signals.shape[1:]), signals.shape[2]
        members = {"power": self.broad(n_times), "spectrum": self.narrow(n_times)}
        covered = members["power"].max(axis=1) > 0
        found: dict[str, list[np.ndarray]] = {kind: [] for kind in kinds}
        for x in chunks:
            spectra = fourier(x)
            power = spectra.real**2 + spectra.imag**2
            for kind, parts in found.items():
                if kind == "covariance":
                    parts.append(covariances(spectra, covered, self.whitener))
                else:
                    own = self.waveform(x) if kind == "waveform" else _log(power @ members[kind])
                    parts.append(own.reshape(len(x), -1))
        return {kind: np.concatenate(parts, dtype=np.float32) for kind, parts in found.items()}

    def describe(self, n_signals: int, n_times: int) -> pd.DataFrame:
        """Give each feature's "kind", "signal", "partner" in a covariance, and "position".

        The position is the middle of its band, or of its window counted from the first sample.
        """
        frequencies, edges = self._frequencies(n_times), self._windows(n_times)
        tables = []
        for kind in self._taken(n_signals, n_times):
            if kind == "covariance":
                signal, partner = np.triu_indices(self._n_white(n_signals))
                positions = np.full(len(signal), np.nan)
            else:
                if kind == "waveform":
                    own = np.r_[np.nan, (edges[:-1] + edges[1:] - 1) / 2 / (self.sfreq or 1)]
                else:
                    members = self.broad(n_times) if kind == "power" else self.narrow(n_times)
                    own = frequencies @ members / members.sum(axis=0)
                signal = partner = np.repeat(np.arange(n_signals), len(own))
                positions = np.tile(own, n_signals)
            columns = {"kind": kind, "signal": signal, "partner": partner, "position": positions}
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    def broad(self, n_times: int) -> np.ndarray:
        """Mark what lies in the usual bands, or the user's; shape (n_frequencies, n_bands)."""
        # Without a rate, the bands are octaves.
        edges = np.clip(_EDGES, *self.passband) if self.sfreq else 0.501 / 2 ** np.arange(5, -1, -1)
        members = self._members(n_times, self.bands or list(pairwise(edges)))
        filled = members.any(axis=0)
        if self.bands and not filled.all():
            empty = self.bands[int(filled.argmin())]
            raise ValueError(
                f"The band {empty} holds none of the frequencies that trials "
                f"of {n_times} samples resolve, up to {self._frequencies(n_times)[-1]:g}. Widen or "
                "move it."
            )
        return members[:, filled] if filled.any() else np.ones_like(members[:, :1])

    def narrow(self, n_times: int, width: float = 1.0) -> np.ndarray:
        """Cut what `broad` covers into bands of ``width`` Hz; without a rate, of 1/64 cycle."""
        covered = self.broad(n_times).max(axis=1) > 0
        band = np.floor(self._frequencies(n_times) * (1 if self.sfreq else 64) / width + 0.5)
        return ((band[:, None] == np.unique(band[covered])) & covered[:, None]).astype(np.float32)

    def waveform(self, x: np.ndarray) -> np.ndarray:
        """Give the trial's mean, and the departure from it in each short window."""
        edges = self._windows(x.shape[-1])
        window = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        shares = (window[:, None] == np.arange(len(edges) - 1)) / np.diff(edges)
        means = (x - x[..., :1]) @ shares.astype(x.dtype)
        level = means.mean(axis=-1, keepdims=True)
        return np.concatenate([level + x[..., :1], means - level], axis=-1)

    def _taken(self, n_signals: int, n_times: int) -> list[str]:
        """List the kinds. "auto" leaves out those that such trials are too short to measure."""
        if self.kinds != "auto":
            wanted = np.atleast_1d(self.kinds)
            return [kind for kind in KINDS if kind in wanted]
        broad = self.broad(n_times)
        useful = {
            "spectrum": not self.bands and self.narrow(n_times).shape[1] > 2 * broad.shape[1],
            "covariance": 1 < self._n_white(n_signals) <= 2 * broad.any(axis=1).sum(),
        }
        return [kind for kind in KINDS if useful.get(kind, True)]

    def _n_white(self, n_signals: int) -> int:
        return n_signals if self.whitener is None else len(self.whitener)

    def _frequencies(self, n_times: int) -> np.ndarray:
        return fft.rfftfreq(n_times, 1 / (self.sfreq or 1))

    def _members(self, n_times: int, bands: Sequence[tuple[float, float]]) -> np.ndarray:
        frequencies, (low, high) = self._frequencies(n_times)[:, None], np.array(bands).T
        return ((frequencies >= low) & (frequencies < high)).astype(np.float32)

    def _windows(self, n_times: int) -> np.ndarray:
        wanted = round(n_times / (_WINDOW * self.sfreq)) if self.sfreq else 10
        count = np.clip(wanted, 1, min(_MOST_WINDOWS, n_times))
        return np.linspace(0, n_times, 1 + count).astype(int)


def fourier(x: np.ndarray) -> np.ndarray:
    """Give the spectra of centred, tapered trials, scaled so that their squares sum to a power."""
    n_times = x.shape[-1]
    taper = tukey(n_times + 2, 0.25)[1:-1] / n_times
    return fft.rfft((x - x.mean(axis=-1, keepdims=True)) * taper.astype(x.dtype))


def covariances(spectra: np.ndarray, band: np.ndarray, filters: np.ndarray | None) -> np.ndarray:
    """Give each trial's covariance over the marked frequencies, after any spatial ``filters``."""
    x = spectra.compress(band, axis=-1).view(spectra.real.dtype)
    x = x if filters is None else filters.astype(x.dtype) @ x
    return x @ x.mT


def shrunk(matrices: np.ndarray, share: float = _SHRINKAGE) -> np.ndarray:
    """Make covariances positive definite, by an amount that no single signal can change much."""
    variances = np.diagonal(matrices, axis1=1, axis2=2)
    floor = share * np.median(variances, axis=1) + 1e-6 * variances.max(axis=1) + 1e-30
    return matrices + floor[:, None, None] * np.eye(matrices.shape[1], dtype=matrices.dtype)


def tangent_vectors(matrices: np.ndarray) -> np.ndarray:
    """Map covariances to the tangent space at the identity, which is the mean for white signals."""
    rows, columns = np.triu_indices(matrices.shape[1])
    vectors = []
    for chunk in np.array_split(matrices, min(len(matrices), 1 + matrices.size // 2**19)):
        values, axes = np.linalg.eigh(shrunk(chunk))
        logarithms = (axes * np.log(np.maximum(values, 1e-30))[:, None]) @ axes.mT
        vectors.append(logarithms[:, rows, columns])
    return np.concatenate(vectors)


def _log(power: np.ndarray) -> np.ndarray:
    return np.log(power + 1e-12 * power.sum(axis=-1, keepdims=True) + 1e-35)
