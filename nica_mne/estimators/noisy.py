"""What the estimators with a decoder and a noise model share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nica_mne.adapters.channels import on_channels
from nica_mne.core.autoencoder import Noisy
from nica_mne.estimators.nonlinear import NonlinearICA


@dataclass(kw_only=True, repr=False, eq=False)
class NoisyICA(NonlinearICA):
    """The base of the estimators for x = f(s) + noise.

    Attributes
    ----------
    noise_variance_ : ndarray, shape (n_channels,)
        The learnt noise, with all that lies outside the decoder's reach, in each channel's own
        unit, squared. In a group, its mean over people.
    """

    def _describe(self, model: Any, sources: np.ndarray, rng: np.random.Generator) -> None:
        network, rows = self._network, []
        for person, found in zip(self._people, self._group.surveys, strict=True):
            across = found.covariance @ person.filters.T
            inputs = person.filters @ across
            back = across @ np.linalg.pinv(inputs, 1e-8, hermitian=True)
            signal = inputs - (network.noise_covariance() if isinstance(network, Noisy) else 0)
            variance = np.diag(found.covariance) - (back @ signal * back).sum(axis=1)
            rows.append(on_channels(variance[None], found.sensors.names, self._channels, np.nan))
        self.noise_variance_ = np.nanmean(np.vstack(rows), axis=0).clip(0)
