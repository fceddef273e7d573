"""A fingerprint by which samples are known again, even filtered, resampled, rescaled or cleaned.

It describes some short windows of a few white signals. At each frequency the signals' products,
their cross-spectra, are scaled to unit size, which undoes any filter and drops the phase. What is
kept is one bit for each product: whether it grows from that frequency to the next. The waveform
cannot be made from those bits.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nica_mne.core.records import record
from nica_mne.core.stretches import indices, lengths, spread

N_SIGNALS = 16
_MOST_WINDOWS, _MOST_PAIRS, _BITS, _LEAST_BITS = 384, 32, 1472, 48
_SECONDS, _SAMPLES, _STEPS_A_WINDOW = 0.6, 60, 8
_DEVIATIONS, _MARGIN = 8, 0.15


@record
@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Bits that describe windows of the training data.

    Attributes
    ----------
    length : int
        Of a window, in samples.
    cycles : ndarray of int, shape (n_frequencies,)
        The frequencies, in cycles a window.
    power : ndarray, shape (n_frequencies,)
        The signals' median power at each.
    bits : ndarray of uint8, shape (n_windows, n_bytes)
    """

    length: int
    cycles: np.ndarray
    power: np.ndarray
    bits: np.ndarray


def take_fingerprints(
    data: np.ndarray,
    filters: np.ndarray,
    bounds: np.ndarray,
    sfreq: float | None,
    band: tuple[float, float],
) -> list[tuple[Fingerprint, np.ndarray]]:
    """Describe evenly spread windows of ``data @ filters.T``; give their middle samples too.

    ``band`` is what the data's filter passes, in cycles a sample. A second fingerprint of short
    windows follows the first, for trials that are shorter than those.
    """
    n_products = _products(np.zeros((1, len(filters)), np.complex64)).shape[-1]
    # Few signals, or a narrow band, need longer windows for as many bits.
    wanted = max(_SAMPLES, _SECONDS * (sfreq or 0)) * (1 if n_products > 32 else 5 / 3)
    wanted = max(wanted, 8 / max(band[1] - band[0], 1e-9))
    long = int(min(round(wanted), np.median(lengths(bounds))))
    short = round(max(_SAMPLES, _SECONDS * (sfreq or 0)) * 0.4)
    taken = []
    for length in (long, short) if short < 0.8 * long else (long,):
        cycles = np.arange(1, (length + 1) // 2)
        most = _BITS if length == long else _BITS // 2
        cycles = cycles[_passed(cycles, length, band)][: 1 + most // n_products]
        starts = spread(_starts(bounds[lengths(bounds) >= length], length, 2)[0], _MOST_WINDOWS)
        windows = np.array([data[start : start + length] @ filters.T for start in starts])
        spectra = _spectra(windows, length, cycles)
        power = _power(spectra)
        bits = _bits(spectra, power)
        packed = np.packbits(bits.reshape(len(bits), bits[0].size), axis=1)
        taken.append((Fingerprint(length, cycles, power, packed), starts + length // 2))
    return taken


def find_windows(
    fingerprint: Fingerprint,
    signals: np.ndarray,
    bounds: np.ndarray,
    ratio: float,
    band: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray] | None:
    """Find a fingerprint's windows in other data.

    Parameters
    ----------
    fingerprint : Fingerprint
    signals : ndarray, shape (n_times, n_signals)
        The other data, through the same spatial filters.
    bounds : ndarray, shape (n_stretches, 2)
        Their unbroken stretches.
    ratio : float
        Their sampling rate over that of the fingerprint.
    band : (float, float)
        What their filter passes, in cycles a sample.

    Returns
    -------
    samples, windows : ndarray of int, shape (n_found,)
        Where a window was found, and its number. None in place of both if the data cannot tell:
        they are too short, have too few frequencies in common, or have lost half of the signals.
    """
    length, cycles = fingerprint.length * ratio, fingerprint.cycles
    passed = _passed(cycles, length, band)
    n_products = _products(np.zeros((1, signals.shape[1]), np.complex64)).shape[-1]
    if (passed.sum() - 1) * n_products < _LEAST_BITS or lengths(bounds).max() < 0.5 * length:
        return None
    starts, stretch = _starts(bounds, length, _STEPS_A_WINDOW)
    first, last = bounds[stretch, :1], bounds[stretch, 1:] - 1

    def spectra(rows: np.ndarray) -> np.ndarray:
        # A stretch that is shorter than a window goes on with its first and last values.
        samples = np.clip(starts[rows, None] + np.arange(round(length)), first[rows], last[rows])
        return _spectra(signals[samples], length, cycles)

    # An array does not say how it was filtered, but its spectrum shows it.
    some = spectra(spread(np.arange(len(starts)), 128))
    gain = passed * _power(some) / fingerprint.power
    passed &= gain >= 0.05 * np.sort(gain)[-min(4, passed.sum())]
    used = np.repeat(passed[1:] & passed[:-1], n_products)
    if used.sum() < _LEAST_BITS:
        return None
    known, usual = _centred_bits(fingerprint, used)
    least, found = _least_likeness(fingerprint, tuple(used.tolist())), []
    for rows in np.array_split(np.arange(len(starts)), 1 + len(starts) * round(length) // 2**17):
        bits = _bits(spectra(rows), fingerprint.power).reshape(len(rows), -1)
        own, windows = np.nonzero(_unit(bits.compress(used, axis=1) - usual) @ known.T > least)
        middles = starts[rows[own]] + round(length) // 2
        found.append([np.clip(middles, first[rows[own], 0], last[rows[own], 0]), windows])
    samples, windows = np.hstack(found)
    return None if not len(samples) and _is_halved(some[:, passed]) else (samples, windows)


def _is_halved(spectra: np.ndarray) -> bool:
    """Tell whether cleaning has left no more than half of the signals' dimensions."""
    x = _unit(spectra).reshape(-1, spectra.shape[2])
    variances = np.linalg.eigvalsh((x.T @ x.conj()).real)
    return len(x) >= x.shape[1] >= 2 * (variances > 1e-5 * variances[-1]).sum()


def _centred_bits(fingerprint: Fingerprint, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each window's ``used`` bits as a unit vector, less their means, and those means."""
    known = np.unpackbits(fingerprint.bits, axis=1, count=len(used))
    known = known.compress(used, axis=1).astype(np.float32)
    usual = (known.sum(axis=0) + 2) / (len(known) + 4)
    return _unit(known - usual), usual


@lru_cache(maxsize=128)
def _least_likeness(fingerprint: Fingerprint, used: tuple[bool, ...]) -> np.ndarray:
    """Give the correlation that a copy of each window must pass, from those among the windows."""
    known = _centred_bits(fingerprint, np.array(used))[0]
    n_windows, n_bits = known.shape
    others = (known @ known.T)[~np.eye(n_windows, dtype=bool)].reshape(n_windows, -1)
    deviation = 1.15 / np.sqrt(n_bits)
    if n_windows < 8:
        return np.full(n_windows, min(_DEVIATIONS * deviation, 0.9))
    deviation = max(deviation, 1.48 * np.median(np.abs(others)))
    # An evoked response or a heartbeat recurs, and tells nothing about which samples these are.
    recurring = np.sort(others, axis=1)[:, -3]
    least = np.maximum(min(_DEVIATIONS * deviation, 0.9), recurring + _MARGIN)
    return np.minimum(np.maximum(least, np.minimum(1.6 * recurring, (2 + recurring) / 3)), 0.995)


def _passed(cycles: np.ndarray, length: float, band: tuple[float, float]) -> np.ndarray:
    inside = (cycles >= band[0] * length - 1) & (cycles <= band[1] * length + 1)
    return inside & (cycles < length / 2)


def _starts(bounds: np.ndarray, length: float, n_steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Slide a window along each stretch in ``n_steps`` a length; give its starts and stretches."""
    step, room = max(1, length / n_steps), lengths(bounds) - round(length)
    counts = 1 + ((np.abs(room) + 0.499) / step).astype(int)
    stretch = np.repeat(np.arange(len(bounds)), counts)
    steps = indices(np.c_[0 * counts, counts])
    offsets = np.minimum(room, 0)[stretch] + np.round(steps * step).astype(int)
    return bounds[stretch, 0] + offsets, stretch


def _spectra(windows: np.ndarray, length: float, cycles: np.ndarray) -> np.ndarray:
    """Take (windows, times, signals) to (windows, frequencies, signals), blind to any trend."""
    waves = _waves(windows.shape[1], length, tuple(cycles.tolist()))
    parts = waves @ (windows - windows[:, :1]).astype(np.float32)
    spectra = np.empty((len(windows), len(cycles), windows.shape[2]), np.complex64)
    spectra.real, spectra.imag = np.split(parts, 2, axis=1)
    return spectra


@lru_cache(16)
def _waves(n_times: int, length: float, cycles: tuple[int, ...]) -> np.ndarray:
    """Give tapered cosines, and then sines, that no constant or slope correlates with."""
    times = (np.arange(n_times) + 0.5) / length
    waves = np.sin(np.pi * times) * np.exp(-2j * np.pi * np.outer(cycles, times))
    trend = np.linalg.qr(np.vander(times, 2))[0]
    waves -= waves @ trend @ trend.T
    return np.vstack([waves.real, waves.imag]).astype(np.float32)


def _power(spectra: np.ndarray) -> np.ndarray:
    return np.median((np.abs(spectra) ** 2).sum(axis=2), axis=0) + np.float32(1e-30)


def _products(spectra: np.ndarray) -> np.ndarray:
    """Give the real and imaginary parts of the products of neighbouring signals."""
    first, second = _neighbours(spectra.shape[-1])
    cross = spectra.take(first, axis=-1) * spectra.conj().take(second, axis=-1)
    own = [np.abs(spectra) ** 2] if len(first) < _MOST_PAIRS else []
    return np.concatenate([cross.real, cross.imag, *own], axis=-1)


@lru_cache(N_SIGNALS)
def _neighbours(n_signals: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(n_signals, 1)
    near = np.argsort(second - first, kind="stable")[:_MOST_PAIRS]
    return first[near], second[near]


def _bits(spectra: np.ndarray, power: np.ndarray) -> np.ndarray:
    spectra = _unit(spectra) if spectra.shape[2] > 2 else spectra / np.sqrt(power)[:, None]
    products = _products(spectra)
    return products[:, 1:] > products[:, :-1]


def _unit(x: np.ndarray) -> np.ndarray:
    return x * (1 / (np.sqrt(np.vecdot(x, x).real) + np.float32(1e-30)))[..., None]
