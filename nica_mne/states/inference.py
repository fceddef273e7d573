"""The states of a recording, with time as the first axis."""

from collections.abc import Callable

import numpy as np

from nica_mne.adapters.recordings import Recording
from nica_mne.core.inference.gaussian_hmm import Chain, Steps
from nica_mne.core.inference.kalman import Smoothed
from nica_mne.core.networks.switching import Switching
from nica_mne.core.threads import one_thread
from nica_mne.unmixing.unmixing import Unmixing


def viterbi_path(unmixing: Unmixing, chain: Chain, recording: Recording) -> np.ndarray:
    """Give the most probable sequence of states, shape (n_times,)."""
    return chain.decode(_steps(unmixing, recording))


def probabilities(
    unmixing: Unmixing,
    chain: Chain,
    recording: Recording,
    causal: bool = False,
    previous: np.ndarray | None = None,
) -> np.ndarray:
    """Give each state's probability, shape (n_times, n_states)."""
    return chain.infer(_steps(unmixing, recording), causal, previous).states


def of_each_source(
    unmixing: Unmixing, recording: Recording, take: Callable[[Smoothed, float], np.ndarray]
) -> np.ndarray:
    """Collect something of each switching source's posterior, shape (n_times, n_components, ...).

    ``take`` is given the posterior and the factor that scales the source.
    """
    assert isinstance(unmixing.network, Switching)
    scales = np.abs(unmixing.closing)
    with one_thread():
        found = unmixing.network.posteriors(unmixing.inputs(recording), recording.unbroken())
        taken = list(map(take, found, scales.max(axis=0)))
    return np.stack([taken[i] for i in scales.argmax(axis=1)], axis=1)


def _steps(unmixing: Unmixing, recording: Recording) -> Steps:
    unmixing.match(recording, same_band=True)
    return Steps.of(unmixing.sources(recording), recording.unbroken())
