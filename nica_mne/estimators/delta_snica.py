"""Structured nonlinear ICA with switching linear dynamics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nica_mne.adapters.export import to_array
from nica_mne.adapters.lists import join_outputs, one_recording
from nica_mne.adapters.recordings import as_recordings, is_several
from nica_mne.components.noise import denoise, noise_variance
from nica_mne.core.arguments import check_count
from nica_mne.core.inference.kalman import Smoothed
from nica_mne.core.models.dynamics import Windows, search_dynamics
from nica_mne.core.networks.switching import Switching
from nica_mne.core.stretches import Stretches
from nica_mne.core.threads import one_thread
from nica_mne.core.training.search import Outcome
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.states import inference, plots
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData

MOST_STATES = 16


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class DeltaSNICA(NonlinearICA):
    """Nonlinear ICA under noise, of sources that each switch between linear dynamics.

    Hälvä et al. (2021), "Disentangling identifiable features from noisy data with structured
    nonlinear ICA". `transform` gives posterior means, which depend on the whole stretch around a
    sample.

    Parameters
    ----------
    n_states : int
        For each source, which has a Markov chain of its own.
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    %(noise_variance_)s
    %(base_attributes)s
    %(network_attributes)s

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=10, n_trials=5, random_state=0)
    >>> model = nica.DeltaSNICA(n_components=3, n_layers=1, max_steps=6).fit(study.rest)
    >>> model.transmat_.shape  # a chain of two states for each source
    (3, 2, 2)
    """

    n_states: int = 2

    def predict(self, X: Any, *, subject: Any = None) -> Any:
        """Give each source's most probable state at each sample.

        Parameters
        ----------
        %(X)s
        %(subject)s

        Returns
        -------
        states : ndarray of int | list
            In the shape of `transform`.
        """
        return self._from_posterior(X, subject, _likeliest)

    def predict_proba(self, X: Any, *, subject: Any = None) -> Any:
        """Give the states' probabilities.

        Parameters
        ----------
        %(X)s
        %(subject)s

        Returns
        -------
        probabilities : ndarray | list
            In the shape of `transform`, with an axis of states added last.
        """
        return self._from_posterior(X, subject, lambda q, _: q.states)

    def uncertainty(self, X: Any, *, subject: Any = None) -> Any:
        """Give the sources' posterior standard deviations.

        Parameters
        ----------
        %(X)s
        %(subject)s

        Returns
        -------
        deviations : ndarray | list
            In the shape and the unit of `transform`.
        """
        return self._from_posterior(X, subject, lambda q, gain: gain * np.sqrt(q.covariances[:, 0]))

    def score(self, X: Any, y: Any = None, *, subject: Any = None) -> float:
        """Give the evidence lower bound's gain over white noise.

        Parameters
        ----------
        %(X)s
        %(y)s
        %(subject)s

        Returns
        -------
        score : float
            In nats a sample. Higher is better.
        """
        unmixing = self.unmixing_.of(subject)
        inputs = unmixing.stretches(as_recordings(X), unmixing.inputs)
        with one_thread():
            return float(self._dynamics().gains(inputs.data, inputs.bounds).mean())

    def denoise(self, inst: Any, *, subject: Any = None) -> Any:
        """Give a copy of a recording with only what the decoder makes of its sources.

        %(denoise)s
        """
        return denoise(self.unmixing_.of(subject), inst)

    def plot_states(
        self,
        inst: Any,
        start: float | None = None,
        stop: float | None = None,
        *,
        subject: Any = None,
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the most probable states over time.

        Parameters
        ----------
        %(inst)s
        %(start_stop_seconds)s
        %(subject)s
        %(axes_show)s

        %(figure)s
        """
        unmixing, recording = self.unmixing_.of(subject), one_recording(inst)
        paths = inference.of_each_source(unmixing, recording, _likeliest)
        return plots.plot_states(
            unmixing, recording, paths, self.transmat_, (start, stop), axes, show
        )

    def plot_transitions(self, axes: Any = None, show: bool = True) -> Any:
        """Draw where each state leads and how long it lasts, in one panel a chain.

        Parameters
        ----------
        %(axes_show)s

        %(figure)s
        """
        sfreq = self.sfreq_
        return plots.plot_transitions(self.transmat_, sfreq, axes, show)

    def source_model(self, stretches: Stretches) -> Windows:
        return Windows(stretches)

    @property
    def transmat_(self) -> np.ndarray:
        """Transitions from row to column, shape (n_components, n_states, n_states)."""
        return self._dynamics().transmats()[0, np.abs(self.unmixing_.closing).argmax(axis=1)]

    def check_params(self) -> None:
        super().check_params()
        if (check_count("n_states", self.n_states, 1) or 1) > MOST_STATES:
            raise ValueError(f"n_states is for each source, and the limit is {MOST_STATES}.")

    def always_linear(self) -> bool:
        # Even behind a linear encoder, the states make the map nonlinear.
        return False

    def _demix(self, data: TrainingData) -> Solution:
        def search(model: Windows, n: int, *rest: Any) -> Outcome:
            return search_dynamics(model, n, self.n_states, *rest)

        demixer = self._search(data, Windows(data.stretches), data.n_components, search)
        return Solution(demixer, partial(self._describe, data))

    def _describe(self, data: TrainingData, sources: np.ndarray) -> None:
        self.noise_variance_ = noise_variance(self.unmixing_, data.group.surveys)

    def _dynamics(self) -> Switching:
        assert isinstance(self.unmixing_.network, Switching)
        return self.unmixing_.network

    def _from_posterior(
        self, X: Any, subject: Any, take: Callable[[Smoothed, float], np.ndarray]
    ) -> Any:
        arrays = []
        for recording in as_recordings(X):
            values = inference.of_each_source(self.unmixing_.of(subject), recording, take)
            if values.ndim == 2:
                arrays.append(to_array(recording, values))
            else:
                arrays.append(np.stack([to_array(recording, x.T) for x in values.T], axis=-1))
        return join_outputs(arrays, is_several(X), epoch_ndim=values.ndim + 1)


def _likeliest(posterior: Smoothed, scale: float) -> np.ndarray:
    return posterior.states.argmax(axis=1)
