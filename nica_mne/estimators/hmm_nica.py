"""Hidden Markov nonlinear ICA."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

import mne
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nica_mne.adapters.export import to_annotations, to_array
from nica_mne.adapters.lists import join_outputs, one_recording
from nica_mne.adapters.recordings import Recording, as_recordings, is_several
from nica_mne.components import bands
from nica_mne.components.maps import component_maps
from nica_mne.core.arguments import check_count, check_option
from nica_mne.core.inference.gaussian_hmm import Chain, Emissions
from nica_mne.core.models.hidden_states import HiddenStates, plan_states
from nica_mne.core.stretches import Stretches
from nica_mne.core.training.recipes import Objective
from nica_mne.docstrings import fill_doc
from nica_mne.embeddings.base import Embedding
from nica_mne.estimators.nonlinear import MOST_RESTARTS, NonlinearICA
from nica_mne.states import inference, plots
from nica_mne.states.frequency import gain_with_delays
from nica_mne.states.training import ChainData, overlap_of, sped_up
from nica_mne.unmixing.embedded import mean_patterns
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData

_TRUSTED = 0.9


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class HMMNICA(NonlinearICA):
    """Nonlinear ICA from hidden states that switch the sources' distributions.

    Hälvä & Hyvärinen (2020), "Hidden Markov nonlinear ICA: unsupervised learning from
    nonstationary time series".

    Parameters
    ----------
    n_states : int | "auto"
        The number of states. "auto" takes the fewest, up to 16, whose held-out score is within
        noise of the best. With an embedding it takes the fewest that give nine tenths of the rise
        in held-out likelihood.
    emissions : "auto" | "variance" | "mean" | "both"
        What differs between states. "auto" is "variance" for high-passed recordings and for
        signals that oscillate or swing briefly, where means would just follow the phase, and
        otherwise "both". With `Delays` it is "variance", and with `BandPower` "mean".
    n_starts : int
        How many times the states are fitted, from different starts. The best fit is kept.
    %(embedding)s
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    n_states_ : int
        The number of states.
    emissions_ : str
        What differs between them.
    transmat_ : ndarray, shape (n_states, n_states)
        The probability of going from the row's state to the column's in one sample.
    occupancy_ : ndarray, shape (n_states,)
        Each state's share of the time, largest first. Every stretch starts from it.
    means_, variances_ : ndarray, shape (n_states, n_components)
        Of each source in each state.
    agreement_ : float | None
        The share of samples on which the other starts give the state that the best one gives, on
        average. Under 0.9, another seed may well give other states. None with one start.
    %(embedding_)s
    %(base_attributes)s
    %(network_attributes)s

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=5, random_state=0)
    >>> model = nica.HMMNICA(n_components=4, n_states=3, n_layers=1, random_state=0)
    >>> states = model.fit(study.rest).predict(study.rest)
    >>> sorted(set(states.tolist()))
    [0, 1, 2]
    """

    n_states: int | Literal["auto"] = "auto"
    emissions: Emissions | Literal["auto"] = "auto"
    n_starts: int = 4
    embedding: Embedding | None = None

    _objectives: ClassVar[dict[Any, tuple[Objective, ...]]] = {True: ("likelihood", "denoising")}

    def predict(self, X: Any, *, subject: Any = None) -> Any:
        """Give the most probable sequence of states.

        Parameters
        ----------
        %(X)s
        %(subject)s

        Returns
        -------
        states : ndarray of int, shape (n_times,) or (n_epochs, n_times) | list
        """
        unmixing, chain = self.unmixing_.of(subject), self._chain()
        paths = [
            to_array(r, inference.viterbi_path(unmixing, chain, r)[:, None])[:, 0]
            for r in as_recordings(X)
        ]
        return join_outputs(paths, is_several(X), epoch_ndim=2)

    def predict_proba(
        self, X: Any, causal: bool = False, previous: Any = None, *, subject: Any = None
    ) -> Any:
        """Give the probability of each state at each sample.

        Parameters
        ----------
        %(X)s
        causal : bool
            If True, each sample's probabilities depend on the past alone. Not with an embedding.
        previous : ndarray, shape (n_states,) | None
            For a stream that comes in chunks, the last row of the previous chunk's result.
        %(subject)s

        Returns
        -------
        probabilities : ndarray, shape (n_times, n_states) or (n_epochs, n_states, n_times) | list
        """
        unmixing, chain, recordings = self.unmixing_.of(subject), self._chain(), as_recordings(X)
        if previous is not None and (len(recordings) > 1 or recordings[0].n_epochs):
            raise ValueError("previous continues one stream: pass a Raw or a 2-D array with it.")
        tables = [
            to_array(r, inference.probabilities(unmixing, chain, r, causal, previous))
            for r in recordings
        ]
        return join_outputs(tables, is_several(X))

    def get_annotations(self, raw: mne.io.BaseRaw, *, subject: Any = None) -> mne.Annotations:
        """Give the visits to states, outside BAD spans, as annotations.

        Parameters
        ----------
        raw : Raw
            The recording.
        %(subject)s

        Returns
        -------
        annotations : mne.Annotations
            Described as "state 0", "state 1" and so on, for ``raw.set_annotations``.
        """
        if not isinstance(raw, mne.io.BaseRaw):
            raise TypeError(f"get_annotations takes a Raw, got {type(raw).__name__}; use predict.")
        return to_annotations(Recording(raw), self.predict(raw, subject=subject), "state")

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
        paths = inference.viterbi_path(unmixing, self._chain(), recording)[:, None]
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

    def plot_state_maps(
        self,
        ch_type: str | None = None,
        *,
        inst: Any = None,
        subject: Any = None,
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw how each state changes the channels, through the components' maps.

        It shows the change in power from the average over states or, where the states differ
        more in their means, in the mean. Under each map is its peak, where 1 is the variance or
        standard deviation of an average channel of that type. With `BandPower`, each state has a
        row of maps: its change in power in each band, in dB.

        Parameters
        ----------
        %(ch_type)s
        %(inst_positions)s
        %(subject_maps)s
        %(axes_show)s

        %(figure)s
        """
        unmixing = self.unmixing_.of(subject)
        if bands.band_edges(unmixing) is not None:
            means = self.means_ - self.occupancy_ @ self.means_
            titles = [f"state {i}, {share:.0%}" for i, share in enumerate(self.occupancy_)]
            return bands.plot_mixtures(unmixing, inst, ch_type, means, titles, axes, show)
        maps = component_maps(unmixing, inst)
        if unmixing.embedding is not None:
            # A component's power spreads over all delays.
            maps = replace(maps, scaled=np.sqrt((mean_patterns(unmixing, True) ** 2).mean(axis=0)))
        return plots.plot_state_maps(maps.of_type(ch_type), self._chain(), axes, show)

    @property
    def lifetimes_(self) -> np.ndarray:
        """The mean length of a visit, shape (n_states,): in seconds, or samples without a rate."""
        return 1 / (self.sfreq_ or 1) / (1 - np.diag(self.transmat_))

    def check_params(self) -> None:
        super().check_params()
        check_count("n_states", self.n_states, 2, "auto")
        if (check_count("n_starts", self.n_starts, 1) or 1) > MOST_RESTARTS:
            raise ValueError(f"The limit is n_starts={MOST_RESTARTS}.")
        check_option("emissions", self.emissions, ("auto", "variance", "mean", "both"))

    def source_model(self, stretches: Stretches) -> HiddenStates:
        embedding = self.unmixing_.embedding
        overlap = None if embedding is None else overlap_of(embedding.features)
        return plan_states(stretches, self.n_states_, self.emissions_, 1, True, 1, overlap)[0]

    def _demix(self, data: TrainingData) -> Solution:
        n_states = None if self.n_states == "auto" else int(self.n_states)
        seen = ChainData.of(data, self.embedding, n_states)
        data, self.embedding_ = seen.data, seen.data.settled
        self.emissions_ = seen.emissions if self.emissions == "auto" else self.emissions
        model, n = plan_states(
            seen.stretches,
            n_states,
            self.emissions_,
            data.n_components,
            data.fixed,
            self.n_starts,
            seen.overlap,
        )
        demixer = self._search(data, model, n)
        if self.embedding is None and not self.interrupted_:
            self._suggest_delays(data)
        return Solution(demixer, partial(self._describe, model, seen), embedded=data.embedded)

    def _suggest_delays(self, data: TrainingData) -> None:
        plain = self.score_ - self.null_score_
        if (gain := gain_with_delays(data, plain)) is not None:
            self._warn(
                f"A small fit with delays scores far more than this one: {gain:.2f} above its "
                f"null, against {max(plain, 0):.2f}. The states may differ in frequency, which "
                "this fit cannot see. Try embedding=nica.Delays().",
                UserWarning,
            )

    def _describe(self, model: HiddenStates, seen: ChainData, sources: np.ndarray) -> None:
        sources = seen.thinned(sources)
        chain = model.final_chain(sources, self.n_layers_ == 1, seen.data.rng)
        order = np.argsort(-chain.initial, kind="stable")
        self.n_states_, self.occupancy_ = len(order), chain.initial[order]
        self.means_, self.variances_ = chain.means[order], chain.variances[order]
        self.transmat_ = sped_up(
            chain.transmat[np.ix_(order, order)], 1 / (seen.stride * self._step())
        )
        self.agreement_ = model.agreement
        if self.agreement_ is not None:
            self.notes_.append(
                f"Its {self.n_starts} starts agree on the state of {self.agreement_:.0%} of the "
                "samples."
                + " Another seed may give other states: use fewer, more data or more n_starts."
                * (self.agreement_ < _TRUSTED)
            )
        visited = chain.infer(model.all.steps(sources)).states[:, order].argmax(axis=1)
        shares = np.bincount(visited, minlength=len(order)) / len(visited)
        if (dead := np.flatnonzero(shares < 0.01 / len(order))).size:
            message = f"States {dead.tolist()} are all but unused: lower n_states."
            self._warn(message, ConvergenceWarning)

    def _step(self) -> int:
        """Give the number of samples in one step of the chain."""
        embedding = self.unmixing_.embedding
        return 1 if embedding is None else embedding.features.step

    def _chain(self) -> Chain:
        transmat = sped_up(self.transmat_, self._step())
        return Chain(self.occupancy_, self.means_, self.variances_, transmat)
