"""Data with one kind of structure removed and the rest kept. Time is the first axis."""

import numpy as np
from scipy import fft, signal
from scipy.ndimage import uniform_filter1d


def randomise_phases(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make the data stationary and Gaussian, keeping all spectra and cross-spectra.

    Pass a whole recording, not its epochs: each piece would keep its own power.
    """
    n = fft.next_fast_len(len(x), real=True)
    mean = x.mean(axis=0)
    spectrum = fft.rfft(x - mean, n, axis=0)
    spectrum *= np.exp(2j * np.pi * rng.random((len(spectrum), 1))).astype(spectrum.dtype)
    return fft.irfft(spectrum, n, axis=0)[: len(x)] * float(np.sqrt(n / len(x))) + mean


def share_one_spectrum(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make the data stationary and Gaussian, and give all their mixtures the same spectrum.

    The covariance is kept, and so is the mean spectrum of the white signals.
    """
    n, mean = fft.next_fast_len(len(x), real=True), x.mean(axis=0)
    centred = x - mean
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(float) / len(x))
    keep = variances > 1e-6 * variances[-1]
    scale, axes = np.sqrt(variances[keep]), axes[:, keep]
    power = np.abs(fft.rfft(centred @ (axes / scale).astype(x.dtype), n, axis=0)) ** 2
    # Smoothed, or chance peaks that all signals share would be a rhythm in their power.
    power = uniform_filter1d(power.sum(axis=1, dtype=float) / max(1, len(scale)), 1 + n // 2000)
    noise = rng.standard_normal((len(power), 2 * len(scale)), np.float32).view(np.complex64)
    noise *= np.sqrt(power.clip(0) * n / len(x) / 2, dtype=np.float32)[:, None]
    return fft.irfft(noise, n, axis=0)[: len(x)] @ (axes * scale).T.astype(x.dtype) + mean


def colouring_filter(x: np.ndarray, n_taps: int = 1024) -> np.ndarray:
    """Give a filter of unit gain that gives white noise the typical spectrum of the columns.

    Pass columns of like variance. The filter has ``n_taps`` taps, or fewer if the data are short.
    """
    n_taps = min(n_taps, len(x))
    power = np.mean(signal.welch(x[: 64 * n_taps], nperseg=n_taps, axis=0)[1], axis=1, dtype=float)
    taps = fft.fftshift(fft.irfft(np.sqrt(power + 1e-30), n_taps)) * signal.get_window(
        "hann", n_taps
    )
    return taps / np.linalg.norm(taps)


def flip_signs(x: np.ndarray, block: int, rng: np.random.Generator) -> np.ndarray:
    """Give each column a sign of its own in each block of time, so that none predicts another's.

    Their spectra stay, and so does the way in which they grow loud together.
    """
    signs = rng.choice(np.array([-1, 1], x.dtype), (-(-len(x) // block), x.shape[1]))
    return x * np.repeat(signs, block, axis=0)[: len(x)]


def shuffle_times(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Remove all dependence over time, keeping the distribution of the samples."""
    return x[rng.permutation(len(x))]
