"""Structured nonlinear ICA with switching linear dynamics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.export import to_array
from nica_mne.adapters.recordings import as_recordings, is_several
from nica_mne.core.inference.kalman import Smoothed
from nica_mne.core.models.dynamics import Windows, search_dynamics
from nica_mne.core.networks.switching import Switching
from nica_mne.core.stretches import Stretches
from nica_mne.core.threads import one_thread
from nica_mne.core.training.search import Outcome
from nica_mne.estimators.arguments import check_count
from nica_mne.estimators.noisy import NoisyICA
from nica_mne.estimators.state_plots import StatePlots
from nica_mne.estimators.transformer import join_outputs

MOST_STATES = 16


@dataclass(kw_only=True, repr=False, eq=False)
class DeltaSNICA(StatePlots, NoisyICA):
    """Nonlinear ICA under noise, of sources that each switch between linear dynamics.

    Hälvä et al. (2021), "Disentangling identifiable features from noisy data with structured
    nonlinear ICA". `transform` gives posterior means, which depend on the whole stretch around a
    sample. The shared arguments and attributes are in `BaseICA`, `NonlinearICA` and `NoisyICA`.

    Parameters
    ----------
    n_states : int
        For each source, which has a Markov chain of its own.

    Attributes
    ----------
    transmat_ : ndarray, shape (n_components, n_states, n_states)
    """

    n_states: int = 2

    def predict(self, X: Any, *, subject: Any = None) -> Any:
        """Give each source's most probable state at each sample, in the shape of `transform`."""
        return self._from_posterior(X, subject, lambda q, _: q.states.argmax(axis=1))

    def predict_proba(self, X: Any, *, subject: Any = None) -> Any:
        """Give the states' probabilities, in the shape of `transform` with states added last."""
        return self._from_posterior(X, subject, lambda q, _: q.states)

    def uncertainty(self, X: Any, *, subject: Any = None) -> Any:
        """Give the sources' posterior standard deviations, in the shape of `transform`."""
        return self._from_posterior(X, subject, lambda q, gain: gain * np.sqrt(q.covariances[:, 0]))

    def score(self, X: Any, y: Any = None, *, subject: Any = None) -> float:
        """Give the evidence lower bound's gain over white noise, in nats a sample."""
        recordings = as_recordings(X)
        inputs = self._take(self._inputs, recordings, self._usable(recordings, subject), subject)
        with one_thread():
            return float(self._dynamics().gains(inputs.data, inputs.bounds).mean())

    def source_model(self, stretches: Stretches) -> Windows:
        return Windows(stretches)

    @property
    def transmat_(self) -> np.ndarray:
        return self._dynamics().transmats()[0, np.abs(self._closing).argmax(axis=1)]

    def check_params(self) -> None:
        super().check_params()
        if (check_count("n_states", self.n_states, 1) or 1) > MOST_STATES:
            raise ValueError(f"n_states is for each source, and the limit is {MOST_STATES}.")

    def always_linear(self) -> bool:
        # Even behind a linear encoder, the states make the map nonlinear.
        return False

    def _plan(self, stretches: Stretches, most: int) -> tuple[Windows, int]:
        return Windows(stretches), most

    def _search(self, model: Windows, n_components: int, rng: np.random.Generator) -> Outcome:
        return search_dynamics(model, n_components, self.n_states, self._settings(), rng)

    def _dynamics(self) -> Switching:
        check_is_fitted(self)
        assert isinstance(self._network, Switching)
        return self._network

    def _from_posterior(
        self, X: Any, subject: Any, take: Callable[[Smoothed, float], np.ndarray]
    ) -> Any:
        """Collect something of each source's posterior, given the factor that scales the source."""
        network, arrays = self._dynamics(), []
        scales = np.abs(self._closing)
        for recording in as_recordings(X):
            with one_thread():
                found = network.posteriors(self._inputs(recording, subject), recording.unbroken())
                taken = list(map(take, found, scales.max(axis=0)))
            values = np.stack([taken[i] for i in scales.argmax(axis=1)], axis=1)
            if values.ndim == 2:
                arrays.append(to_array(recording, values))
            else:
                arrays.append(np.stack([to_array(recording, x.T) for x in values.T], axis=-1))
        return join_outputs(arrays, is_several(X), epoch_ndim=values.ndim + 1)
