"""The plot methods of the estimators that have hidden states."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.export import source_names
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.maps import one_recording
from nica_mne.viz.states import plot_sequence, plot_transitions


class StatePlots(BaseICA):
    """Figures of one Markov chain or, where ``transmat_`` is a stack, of one for each source.

    The estimator supplies ``predict`` and ``transmat_``.
    """

    def plot_states(
        self: Any,
        inst: Any,
        start: float | None = None,
        stop: float | None = None,
        *,
        subject: Any = None,
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the most probable states; give the figure. See `plot_sources` for the arguments."""
        recording = one_recording(inst)
        timeline, paths = (
            self._timeline(recording, start, stop),
            self.predict(inst, subject=subject),
        )
        if recording.n_epochs and paths.ndim == 3:
            paths = paths.transpose(0, 2, 1)
        paths = paths.reshape(recording.n_times, -1)[timeline.span]
        return plot_sequence(
            timeline, paths, self.transmat_.shape[-1], self._chain_names(), axes, show
        )

    def plot_transitions(self: Any, axes: Any = None, show: bool = True) -> Any:
        """Draw where states lead and how long they last, on one axes a chain; give the figure."""
        check_is_fitted(self)
        transmats = self.transmat_.reshape(-1, *self.transmat_.shape[-2:])
        return plot_transitions(transmats, self._chain_names(), self.sfreq_, axes, show)

    def _chain_names(self: Any) -> list[str] | None:
        return source_names(len(self.transmat_)) if self.transmat_.ndim == 3 else None
