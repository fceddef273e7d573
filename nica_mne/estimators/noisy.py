"""What the estimators with a decoder and a noise model share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nica_mne.adapters.channels import on_channels
from nica_mne.adapters.subtract import subtract
from nica_mne.core.networks.autoencoder import Noisy
from nica_mne.estimators.maps import one_recording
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

    def denoise(self, inst: Any, *, subject: Any = None) -> Any:
        """Give a copy of Raw, Epochs or an array with only what the decoder makes of its sources.

        Channels that the model does not use stay as they are.
        """
        recording, person = one_recording(inst), self._person(subject)
        names = self._match(recording, person)
        inputs = self._decode(self._sources(recording, subject), recording.unbroken(), person)
        eye = np.eye(len(names))
        noise = np.concatenate([x for _, x in person.sensors.project(recording, names, eye)])
        noise -= inputs @ person.mixing.T
        return subtract(
            inst if recording.inst is None else inst.copy(), recording, names, noise, eye
        )

    def _describe(self, model: Any, sources: np.ndarray, rng: np.random.Generator) -> None:
        network, rows = self._network, []
        for person, found in zip(self._people, self._group.surveys, strict=True):
            back, inputs = person.mixing, person.filters @ found.covariance @ person.filters.T
            signal = inputs - (network.noise_covariance() if isinstance(network, Noisy) else 0)
            variance = np.diag(found.covariance) - (back @ signal * back).sum(axis=1)
            rows.append(on_channels(variance[None], found.sensors.names, self._channels, np.nan))
        self.noise_variance_ = np.nanmean(np.vstack(rows), axis=0).clip(0)
