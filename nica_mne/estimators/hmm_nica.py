"""Hidden Markov nonlinear ICA."""

from dataclasses import dataclass
from typing import Any, Literal

import mne
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.export import to_annotations, to_array
from nica_mne.adapters.recordings import Recording, as_recordings, is_several
from nica_mne.core.inference.gaussian_hmm import Chain, Emissions, Steps
from nica_mne.core.models.hidden_states import HiddenStates, plan_states, swings_briefly
from nica_mne.core.stretches import Stretches
from nica_mne.estimators.arguments import check_count, check_option
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.estimators.state_plots import StatePlots
from nica_mne.estimators.transformer import join_outputs
from nica_mne.viz.patterns import plot_maps


@dataclass(kw_only=True, repr=False, eq=False)
class HMMNICA(StatePlots, NonlinearICA):
    """Nonlinear ICA from hidden states that switch the sources' distributions.

    Hälvä & Hyvärinen (2020), "Hidden Markov nonlinear ICA: unsupervised learning from
    nonstationary time series". The shared arguments and attributes are in `BaseICA` and
    `NonlinearICA`.

    Parameters
    ----------
    n_states : int | "auto"
        "auto" takes the fewest, up to 16, whose held-out score is within noise of the best.
    emissions : "auto" | "variance" | "mean" | "both"
        What differs between states. "auto" is "variance" for high-passed recordings and for
        signals that oscillate or swing briefly, where means would just follow the phase, and
        otherwise "both".

    Attributes
    ----------
    n_states_ : int
    emissions_ : str
    transmat_ : ndarray, shape (n_states, n_states)
        The probability of going from the row's state to the column's in one sample.
    occupancy_ : ndarray, shape (n_states,)
        Each state's share of the time, largest first. Every stretch starts from it.
    lifetimes_ : ndarray, shape (n_states,)
        The mean length of a visit, in seconds, or in samples without a rate.
    means_, variances_ : ndarray, shape (n_states, n_components)
    """

    n_states: int | Literal["auto"] = "auto"
    emissions: Emissions | Literal["auto"] = "auto"

    def predict(self, X: Any, *, subject: Any = None) -> Any:
        """Give the most probable sequence of states, shape (times,) or (epochs, times)."""
        paths = [to_array(r, self._path(r, subject)[:, None]) for r in as_recordings(X)]
        return join_outputs([path[:, 0] for path in paths], is_several(X), epoch_ndim=2)

    def predict_proba(
        self, X: Any, causal: bool = False, previous: Any = None, *, subject: Any = None
    ) -> Any:
        """Give the states' probabilities, shape (times, states) or (epochs, states, times).

        With ``causal`` each sample's depend on the past alone. For a stream that comes in chunks,
        pass the last row of one result as ``previous`` with the next chunk.
        """
        recordings, tables = as_recordings(X), []
        if previous is not None and (len(recordings) > 1 or recordings[0].n_epochs):
            raise ValueError("previous continues one stream: pass a Raw or a 2-D array with it.")
        for recording in recordings:
            states = self._chain().infer(self._steps(recording, subject), causal, previous).states
            tables.append(to_array(recording, states))
        return join_outputs(tables, is_several(X))

    def get_annotations(self, raw: mne.io.BaseRaw, *, subject: Any = None) -> mne.Annotations:
        """Give the visits to states ("state 0", ...) outside BAD spans, for ``set_annotations``."""
        if not isinstance(raw, mne.io.BaseRaw):
            raise TypeError(f"get_annotations takes a Raw, got {type(raw).__name__}; use predict.")
        recording = Recording(raw)
        return to_annotations(recording, self._path(recording, subject), "state")

    def plot_state_maps(
        self,
        ch_type: str | None = None,
        *,
        inst: Any = None,
        subject: Any = None,
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw how each state changes the channels, through the components' maps; give the figure.

        It shows the change in power from the average over states or, where the states differ
        more in their means, in the mean. Under each map is its peak, where 1 is the variance or
        standard deviation of an average channel of that type. The arguments are those of
        `plot_components`.
        """
        view = self._view(inst, subject).of_type(ch_type)
        means = self.means_ - self.occupancy_ @ self.means_
        powers = self.variances_ - self.occupancy_ @ self.variances_
        if self.occupancy_ @ (means**2 - np.abs(powers)).sum(axis=1) > 0:
            maps, form = view.scaled @ means.T, "mean %+.2g"
        else:
            maps, form = view.scaled**2 @ powers.T, "power %+.2g"
        parts = [maps[view.layout.rows(kind)].T for kind in view.layout.kinds]
        peaks = np.transpose([[x[np.abs(x).argmax()] for x in part] for part in parts])
        titles = [f"state {i}\n{share:.0%} of the time" for i, share in enumerate(self.occupancy_)]
        notes = np.char.mod(form, peaks)
        return plot_maps(maps, view.layout, titles, axes, show, notes=notes, changes=True)

    @property
    def lifetimes_(self) -> np.ndarray:
        return 1 / (1 - np.diag(self._chain().transmat)) / (self.sfreq_ or 1)

    def check_params(self) -> None:
        super().check_params()
        check_count("n_states", self.n_states, 2, "auto")
        check_option("emissions", self.emissions, ("auto", "variance", "mean", "both"))

    def _plan(self, stretches: Stretches, most: int) -> tuple[HiddenStates, int]:
        conditions = self._conditions
        high_passed = conditions is not None and conditions.highpass > 0
        default: Emissions = "variance" if high_passed or swings_briefly(stretches) else "both"
        self.emissions_ = default if self.emissions == "auto" else self.emissions
        n_states = None if self.n_states == "auto" else int(self.n_states)
        return plan_states(
            stretches, n_states, self.emissions_, most, self.n_components is not None
        )

    def source_model(self, stretches: Stretches) -> HiddenStates:
        return plan_states(stretches, self.n_states_, self.emissions_, 1, True)[0]

    def _describe(self, model: HiddenStates, sources: np.ndarray, rng: np.random.Generator) -> None:
        chain = model.final_chain(sources, rng)
        order = np.argsort(-chain.initial, kind="stable")
        self.n_states_, self.occupancy_ = len(order), chain.initial[order]
        self.means_, self.variances_ = chain.means[order], chain.variances[order]
        self.transmat_ = chain.transmat[np.ix_(order, order)]
        visited = self._chain().infer(model.all.steps(sources)).states.argmax(axis=1)
        shares = np.bincount(visited, minlength=len(order)) / len(visited)
        if (dead := np.flatnonzero(shares < 0.01 / len(order))).size:
            message = f"States {dead.tolist()} are all but unused: lower n_states."
            self._warn(message, ConvergenceWarning)

    def _chain(self) -> Chain:
        check_is_fitted(self)
        return Chain(self.occupancy_, self.means_, self.variances_, self.transmat_)

    def _steps(self, recording: Recording, subject: Any) -> Steps:
        return Steps.of(self._sources(recording, subject), recording.unbroken())

    def _path(self, recording: Recording, subject: Any) -> np.ndarray:
        return self._chain().decode(self._steps(recording, subject))
