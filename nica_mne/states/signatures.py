"""What sets each state's spectrum apart from the others'."""

from dataclasses import dataclass

import numpy as np
from scipy.special import kl_div

from nica_mne.core.stretches import from_mask

_SHARE_OF_CHANNELS = 0.1
# A peak exceeds the usual power by at least this share of it, and by this many standard errors.
_LEAST_RISE, _LEAST_ERRORS = 0.2, 4


@dataclass(frozen=True)
class Signature:
    """A state's spectrum and the usual one, at the channels where the two differ most.

    Attributes
    ----------
    own, usual : ndarray, shape (n_freqs,)
        In units of the usual spectrum's mean.
    peak : int | None
        The number of the frequency at which the state adds most; None if it adds next to nothing.
    band : slice
        The frequencies around the peak or, without one, all.
    """

    own: np.ndarray
    usual: np.ndarray
    peak: int | None
    band: slice

    @classmethod
    def of(cls, spectrum: np.ndarray, usual: np.ndarray, n_windows: int) -> "Signature":
        """Compare (n_channels, n_freqs) spectra, which may hold rows of NaN.

        ``n_windows`` is the number of windows that ``spectrum`` is the mean of.
        """
        level = usual.mean(axis=1, keepdims=True)
        known = np.flatnonzero(np.isfinite(spectrum + usual).all(axis=1) & (level[:, 0] > 0))
        if not len(known):
            unknown = np.full(usual.shape[1], np.nan)
            return cls(unknown, unknown, None, slice(None))
        spectrum, usual = spectrum[known] / level[known], usual[known] / level[known]
        # A plain difference would favour the strong low frequencies, and a ratio the empty ones.
        distances = kl_div(spectrum, usual).sum(axis=1)
        chosen = np.argsort(-distances)[: int(np.ceil(_SHARE_OF_CHANNELS * len(known)))]
        own, usual = spectrum[chosen].mean(axis=0), usual[chosen].mean(axis=0)
        least = 1 + max(_LEAST_RISE, _LEAST_ERRORS / np.sqrt(max(1, n_windows)))
        gain = np.where(own > least * usual, kl_div(own, usual), 0)
        if not gain.any():
            return cls(own, usual, None, slice(None))
        peak, bands = int(gain.argmax()), from_mask(gain >= gain.max() / 4)
        return cls(own, usual, peak, slice(*bands[np.searchsorted(bands[:, 1], peak, "right")]))
