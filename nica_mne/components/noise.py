"""The noise in x = f(s) + noise, for the methods that model it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nica_mne.adapters.lists import one_recording
from nica_mne.adapters.reduce import Survey
from nica_mne.adapters.subtract import subtract
from nica_mne.core.networks.autoencoder import Noisy
from nica_mne.unmixing.unmixing import Unmixing


def denoise(unmixing: Unmixing, inst: Any) -> Any:
    """Give a copy of a recording with only what the decoder makes of its sources."""
    recording = one_recording(inst)
    names = unmixing.match(recording)
    inputs = unmixing.decode(unmixing.sources(recording), recording.unbroken())
    noise = unmixing.channel_data(recording, np.arange(recording.n_times))
    noise -= inputs @ unmixing.person.mixing.T
    copy = inst if recording.inst is None else inst.copy()
    loadings = unmixing.person.sensors.as_recorded(recording, np.eye(len(names)))
    return subtract(copy, recording, names, noise, loadings)


def noise_variance(unmixing: Unmixing, surveys: Sequence[Survey]) -> np.ndarray:
    """Give each channel's variance that the sources leave, averaged over people."""
    network, rows = unmixing.network, []
    for person, found in zip(unmixing.people, surveys, strict=True):
        back, inputs = person.mixing, person.filters @ found.covariance @ person.filters.T
        signal = inputs - (network.noise_covariance() if isinstance(network, Noisy) else 0)
        variance = np.diag(found.covariance) - (back @ signal * back).sum(axis=1)
        rows.append(person.among(variance[:, None], unmixing.channels))
    return np.nanmean(np.hstack(rows), axis=1).clip(0)
