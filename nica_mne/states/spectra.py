"""Spectra and coherence of the signals while each state is on.

Each stretch is cut into tapered windows. For one state, the samples of all other states are set to
zero before the Fourier transform. So a visit counts however short it is, and no state gets power
from its neighbours. The price is that visits of T seconds blur a peak over about 1 / T Hz.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal.windows import tukey

from nica_mne.core.stretches import indices, lengths
from nica_mne.states.runs import Run
from nica_mne.states.visits import GAP

_CHUNK_VALUES, _MOST_CROSS_VALUES = 2**21, 2**27
_TAPERED = 0.5


@dataclass(frozen=True)
class Grid:
    """Windows of ``length`` samples, and the frequencies kept of them, by number."""

    length: int
    sfreq: float | None
    bins: slice

    @classmethod
    def of(cls, length: int, sfreq: float | None) -> "Grid":
        """Keep all frequencies between 0 and half the rate."""
        return cls(length, sfreq, slice(1, (length + 1) // 2))

    @property
    def step(self) -> float:
        """The distance between frequencies."""
        return (self.sfreq or 1) / self.length

    @property
    def freqs(self) -> np.ndarray:
        """The frequencies, in Hz or, without a rate, in cycles a sample."""
        return np.arange(self.bins.start, self.bins.stop) * self.step

    def band(self, fmin: float | None, fmax: float | None) -> slice:
        """Find a band among `freqs`, with both of its edges."""
        freqs, slack = self.freqs, 1e-6 * self.step
        low, high = -np.inf if fmin is None else fmin, np.inf if fmax is None else fmax
        inside = np.flatnonzero((freqs >= low - slack) & (freqs <= high + slack))
        if not len(inside):
            raise ValueError(
                f"No frequency lies between fmin={fmin} and fmax={fmax}. They run from "
                f"{freqs[0]:.3g} to {freqs[-1]:.3g} in steps of {self.step:.3g} "
                f"{'Hz' if self.sfreq else 'cycles a sample, as the model has no sfreq'}."
            )
        return slice(int(inside[0]), int(inside[-1]) + 1)

    def within(self, fmin: float | None, fmax: float | None) -> "Grid":
        """Keep the frequencies of a band."""
        band, first = self.band(fmin, fmax), self.bins.start
        return Grid(self.length, self.sfreq, slice(first + band.start, first + band.stop))


def person_spectra(
    runs: Sequence[Run], names: Sequence[Sequence[str]], n_states: int, grid: Grid
) -> np.ndarray:
    """Give one person's power spectral density, shape (n_states, n_channels, n_freqs).

    ``names`` holds the channels as each run calls them. A state that is never visited gives NaN.
    """
    power, weights = np.zeros((n_states, len(names[0]), len(grid.freqs))), np.zeros(n_states)
    for run, own in zip(runs, names, strict=True):
        for state, z, scale, weight in _coefficients(run, own, grid):
            parts = z.view(np.float32)
            squares = np.einsum("cwf,cwf->cf", parts, parts)
            power[state] += (squares[:, ::2] + squares[:, 1::2]) * scale[:, None] ** 2
            weights[state] += weight
    return power * (2 / (grid.sfreq or 1) / np.where(weights, weights, np.nan))[:, None, None]


def person_coherence(
    runs: Sequence[Run], names: Sequence[Sequence[str]], n_states: int, grid: Grid, imaginary: bool
) -> np.ndarray:
    """Give one person's mean squared coherence in a band, (n_states, n_channels, n_channels).

    Products of a window with itself are left out. They would make a rare state look coherent.
    """
    n, n_freqs = len(names[0]), len(grid.freqs)
    if n_states * n_freqs * n**2 > _MOST_CROSS_VALUES:
        raise ValueError(
            f"Coherence of {n} channels at {n_freqs} frequencies in {n_states} states exceeds the "
            f"limit of {_MOST_CROSS_VALUES} values. Narrow fmin and fmax, or use picks."
        )
    cross = np.zeros((n_states, n_freqs, n, n), np.complex64)
    selves, n_windows = np.zeros(cross.shape, np.float32), np.zeros(n_states)
    twisted, unit = np.zeros(cross.shape if imaginary else 0, np.float32), None
    for run, own in zip(runs, names, strict=True):
        for state, z, scale, _ in _coefficients(run, own, grid):
            unit = scale if unit is None else unit
            z = (
                np.ascontiguousarray(z.transpose(2, 0, 1))
                * (scale / unit).astype(np.float32)[:, None]
            )
            squares = z.real**2 + z.imag**2
            cross[state] += z @ z.conj().mT
            selves[state] += squares @ squares.mT
            n_windows[state] += z.shape[2]
            if imaginary:
                twisted[state] += (z**2 @ (z**2).conj().mT).real
    coherence = np.full((n_states, n, n), np.nan)
    for state in np.flatnonzero(n_windows > 1).tolist():
        s, same = cross[state].astype(complex), selves[state]
        power = np.einsum("fcc->fc", s.real)
        shared = s.imag**2 - (same - twisted[state]) / 2 if imaginary else np.abs(s) ** 2 - same
        most = power[:, :, None] * power[:, None] - same
        coherence[state] = (shared / np.where(most > 0, most, np.nan)).mean(axis=0)
    return coherence


def weighted_mean(values: Iterable[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Average people's (n_states, ., .) values by (n_people, n_states) weights, skipping NaN."""
    sums, totals = np.zeros(1), np.zeros(1)
    for own, weight in zip(values, weights[:, :, None, None], strict=True):
        sums, totals = sums + np.nan_to_num(own) * weight, totals + np.isfinite(own) * weight
    return sums / np.where(totals > 0, totals, np.nan)


def _coefficients(
    run: Run, names: Sequence[str], grid: Grid
) -> Iterator[tuple[int, np.ndarray, np.ndarray, float]]:
    """Yield a state, Fourier coefficients (channels, windows, freqs), their units and weight."""
    for x, scale, states, tapers in _windows(run, names, grid.length):
        for state in np.unique(states[states != GAP]):
            masks = tapers * (states == state)
            if len(on := np.flatnonzero(masks.any(axis=1))):
                masked = x[:, on]
                masked *= masks[on]
                z = np.ascontiguousarray(fft.rfft(masked)[..., grid.bins])
                yield state, z, scale, float((masks**2).sum())


def _windows(run: Run, names: Sequence[str], length: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield batches of windows, each less its mean and padded with zeros to ``length``.

    A batch is float32 signals (channels, windows, times), each channel's unit, and the states and
    tapers (windows, times).
    """
    recording, counts = run.recording, -(-lengths(run.good) // length)
    rows, projector = recording.projection(names)
    starts = np.repeat(run.good[:, 0], counts) + length * indices(np.c_[0 * counts, counts])
    sizes = np.minimum(length, np.repeat(run.good[:, 1], counts) - starts)
    most = max(8, _CHUNK_VALUES // (len(rows) * length))
    edges = np.diff(starts // (most * length)) | np.diff(np.arange(len(starts)) // most)
    for batch in np.split(np.arange(len(starts)), np.flatnonzero(edges) + 1) if len(starts) else []:
        first = starts[batch[0]]
        data = recording.read(rows, first, starts[batch[-1]] + sizes[batch[-1]])
        x = np.zeros((len(names), len(batch), length))
        states, tapers = np.full(x.shape[1:], GAP), np.zeros(x.shape[1:], np.float32)
        for i, (start, size) in enumerate(zip(starts[batch], sizes[batch], strict=True)):
            part = data[:, start - first : start - first + size]
            part = part if projector is None else projector @ part
            x[:, i, :size] = part - part.mean(axis=1, keepdims=True)
            states[i, :size] = run.sequence[start : start + size]
            tapers[i, :size] = tukey(size + 2, _TAPERED)[1:-1]
        # Squares of tesla would underflow in float32.
        scale = np.sqrt(np.einsum("cwt,cwt->c", x, x) / sizes[batch].sum())
        scale[scale == 0] = 1
        x /= scale[:, None, None]
        yield x.astype(np.float32), scale, states, tapers
