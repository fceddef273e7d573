"""Power spectra of signals with gaps."""

import numpy as np
from scipy.signal import find_peaks, periodogram

from nica_mne.core.stretches import lengths, spread, tile

_MOST_WINDOWS = 1000
# A rhythm stands this far above its surroundings, and at most this far under the maximum, in dB.
_LEAST_PROMINENCE, _DEPTH = 3, 20


def mean_spectrum(
    signals: np.ndarray, good: np.ndarray, sfreq: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Average the power of (n_times, n) signals over 2 s windows inside the stretches ``good``.

    Gives the frequencies between 0 and half the rate, and the power, shape (n_frequencies, n).
    """
    length = int(min(max(2 * (sfreq or 128), 16), lengths(good).max()))
    windows = tile(good, length)
    starts = spread(windows[lengths(windows) >= length, 0], _MOST_WINDOWS)
    samples, powers = starts[:, None] + np.arange(length), []
    for signal in signals.T:
        frequencies, power = periodogram(signal[samples], sfreq or 1, "hann")
        powers.append(power.mean(axis=0))
    inner = (frequencies > 0) & (frequencies < (sfreq or 1) / 2)
    return frequencies[inner], np.transpose(powers)[inner]


def peak_frequency(frequencies: np.ndarray, power: np.ndarray) -> float:
    """Give a spectrum's most prominent peak or, without one, where it is highest."""
    if not len(frequencies):
        return np.nan
    decibels = 10 * np.log10(power + 1e-300)
    peaks, found = find_peaks(decibels, decibels.max() - _DEPTH, prominence=_LEAST_PROMINENCE)
    return frequencies[peaks[found["prominences"].argmax()] if len(peaks) else power.argmax()]
