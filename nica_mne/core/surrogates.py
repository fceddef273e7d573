"""Data with one kind of structure removed and the rest kept. Time is the first axis."""

import numpy as np
from scipy import fft


def randomise_phases(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make the data stationary and Gaussian, keeping all spectra and cross-spectra.

    Pass a whole recording, not its epochs: each piece would keep its own power.
    """
    n = fft.next_fast_len(len(x), real=True)
    mean = x.mean(axis=0)
    spectrum = fft.rfft(x - mean, n, axis=0)
    spectrum *= np.exp(2j * np.pi * rng.random((len(spectrum), 1))).astype(spectrum.dtype)
    return fft.irfft(spectrum, n, axis=0)[: len(x)] * float(np.sqrt(n / len(x))) + mean


def shuffle_times(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Remove all dependence over time, keeping the distribution of the samples."""
    return x[rng.permutation(len(x))]
