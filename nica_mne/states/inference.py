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
    return _by_sample(unmixing, recording, chain.decode(_steps(unmixing, recording)))


def probabilities(
    unmixing: Unmixing,
    chain: Chain,
    recording: Recording,
    causal: bool = False,
    previous: np.ndarray | None = None,
) -> np.ndarray:
    """Give each state's probability, shape (n_times, n_states)."""
    if unmixing.embedding is not None and (causal or previous is not None):
        raise ValueError(
            "An embedding looks at both sides of each sample, so its states cannot be causal or "
            "continue a stream. Leave out causal and previous, or fit without embedding."
        )
    states = chain.infer(_steps(unmixing, recording), causal, previous).states
    return _by_sample(unmixing, recording, states)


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
    if unmixing.embedding is None:
        return Steps.of(unmixing.sources(recording).astype(float, copy=False), recording.unbroken())
    frames, bounds = unmixing.frames(recording)
    return Steps.of(
        frames.astype(float, copy=False), bounds, 1, 1 / unmixing.embedding.features.overlap
    )


def _by_sample(unmixing: Unmixing, recording: Recording, values: np.ndarray) -> np.ndarray:
    """Put a row for each of the chain's steps on the recording's time base."""
    embedding = unmixing.embedding
    return values if embedding is None else values[embedding.nearest(recording.unbroken())]
