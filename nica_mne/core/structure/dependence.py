"""Statistical dependence between signals, measured on their ranks. Time is the first axis.

Ranks make every measure here blind to how a demixer reshapes each component on its own.
"""

import numpy as np
from scipy import fft
from scipy.stats import rankdata

_MOST_FEATURES, _MOST_WAVES = 768, 24
# A Gaussian kernel of this width, on ranks from 0 to 1, has hardly any weight past these waves.
_KERNEL_WIDTH, _KERNEL_WAVES = 0.2, 5


def pairwise_dependence(signals: np.ndarray) -> np.ndarray:
    """Give each pair's sum of squared correlations between cosines of their ranks.

    For weak dependence this is twice the mutual information, plus a share of chance. Many
    frequencies are needed: a helix's height is uncorrelated with any slow function of its width.
    """
    n_samples, n = signals.shape
    n_waves = max(2, min(int(np.sqrt(n_samples) / 4), _MOST_WAVES, _MOST_FEATURES // n))
    waves = _waves(signals, n_waves).reshape(n_samples, -1)
    squares = (waves.T @ waves / n_samples).reshape(n, n_waves, n, n_waves) ** 2
    return squares.sum(axis=(1, 3), dtype=float) * (1 - np.eye(n))


def negentropy(signals: np.ndarray) -> np.ndarray:
    """Give how far each column's entropy lies under that of a Gaussian of its variance."""
    return np.log(2 * np.pi * np.e * signals.var(axis=0) + 1e-30) / 2 - entropy(signals)


def entropy(signals: np.ndarray) -> np.ndarray:
    """Estimate each column's differential entropy from the spacings of its sorted values."""
    n = len(signals)
    reach, place = max(1, round(np.sqrt(n) / 2)), np.arange(n)
    low, high = (place - reach).clip(0), (place + reach).clip(max=n - 1)
    ordered = np.sort(signals, axis=0)
    spacings = (ordered[high] - ordered[low]) * (n / (high - low))[:, None]
    # The floor keeps tied values, as of a clipped signal, from counting without bound.
    return np.log(spacings + 1e-3 * ordered.std(axis=0) + 1e-30).mean(axis=0)


def shift_apart(signals: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make groups of columns independent by circular shifts, which keep their autocorrelation.

    ``groups`` numbers each column's group from 0.
    """
    n_groups = groups.max() + 1
    places = rng.permutation(n_groups) + rng.uniform(0, 0.5, n_groups)
    shifts = (places * len(signals) / n_groups).astype(int)[groups]
    return np.array([np.roll(x, shift) for x, shift in zip(signals.T, shifts, strict=True)]).T


def hsic_test(
    a: np.ndarray, b: np.ndarray, segments: np.ndarray, rng: np.random.Generator, n_draws: int
) -> float:
    """Give the p-value that two signals are independent within each of ``segments``.

    The statistic is the Hilbert-Schmidt independence criterion (Gretton et al. 2005) with a
    Gaussian kernel on ranks, summed over segments. Its null distribution comes from shifting one
    signal circularly in each segment, and so holds for autocorrelated signals. In the kernel's
    eigenfunctions, one Fourier transform gives the statistic at every shift.
    """
    weights = np.exp(-((np.pi * _KERNEL_WIDTH * np.arange(1, _KERNEL_WAVES + 1)) ** 2) / 4)
    observed, null = 0.0, np.zeros(n_draws)
    for start, stop in segments:
        waves = _waves(np.column_stack([a[start:stop], b[start:stop]]), _KERNEL_WAVES) * weights
        spectra = fft.rfft(waves, axis=0)
        products = fft.irfft(spectra[:, 0, :, None] * spectra[:, 1, None].conj(), len(waves), 0)
        by_shift = (products**2).sum(axis=(1, 2)) / len(waves)
        observed += by_shift[0]
        null += rng.choice(by_shift, n_draws)
    return float(1 + (null >= observed).sum()) / (1 + n_draws)


def _waves(signals: np.ndarray, n_waves: int) -> np.ndarray:
    """Give orthonormal cosines of each column's ranks, shape (n_samples, n_columns, n_waves)."""
    angles = (np.pi * (rankdata(signals, axis=0) - 0.5) / len(signals)).astype(np.float32)
    waves = np.cos(angles[..., None] * np.arange(1, n_waves + 1, dtype=np.float32))
    return (waves - waves.mean(axis=0)) * np.float32(np.sqrt(2))
