"""The plot methods of every estimator. They gather arrays for `nica_mne.viz`."""

from copy import copy
from typing import Any

import mne
import numpy as np
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.events import event_averages
from nica_mne.adapters.export import source_names
from nica_mne.adapters.recordings import Recording
from nica_mne.core.networks.first_layer import silenced_units
from nica_mne.core.portrait import take_windows
from nica_mne.core.stretches import whole
from nica_mne.estimators.arguments import check_count
from nica_mne.estimators.cleaning import Cleaner
from nica_mne.estimators.maps import View, one_recording
from nica_mne.viz import sources as viz
from nica_mne.viz.canvas import EXCLUDED, KEPT, Timeline
from nica_mne.viz.patterns import plot_maps
from nica_mne.viz.training import plot_training

_SECONDS, _SAMPLES = 20, 2000
"""How much time a plot shows by default, with a rate and without."""


class Plots(Cleaner):
    """Figures. Each method takes ``axes`` and ``show``, and returns what it drew on."""

    def plot_components(
        self,
        picks: Any = None,
        ch_type: str | None = None,
        *,
        inst: Any = None,
        subject: Any = None,
        title: str | None = None,
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the maps of `get_components`, with the variance they explain; give the figure.

        Excluded components are named in red. Channels without positions are drawn as bars.

        Parameters
        ----------
        picks : int | list | slice | None
            Components; None draws all.
        ch_type : str | None
            None draws a map for each channel type, side by side.
        inst : Raw | Epochs | Info | None
            Gives positions where the model has none, as after reading a file of format 1.
        subject : str | int | None
            In a group model, whose maps to draw. None draws the mean over people.
        title : str | None
        axes : list of Axes | None
            One for each component and channel type.
        show : bool
        """
        view = self._view(inst, subject).of_type(ch_type)
        picks = self._picks(picks, self.n_components_)
        return plot_maps(
            view.scaled[:, picks],
            view.layout,
            [self._title(k, view, "\n") for k in picks],
            axes,
            show,
            notes=_notes(view)[picks],
            excluded=[k in self.exclude for k in picks],
            heading=title,
        )

    def plot_first_layer(
        self,
        component: int,
        n_patterns: int = 6,
        ch_type: str | None = None,
        *,
        inst: Any = None,
        subject: Any = None,
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the first-layer spatial patterns that feed a component most; give the figure.

        A unit's weight is how far the component moves when that unit is silenced, as a share of
        the component's own size. That is measured on ``inst`` or, without it, on white noise.
        The units of a model that does not begin with a dense layer are its spatial filters.
        The other arguments are those of `plot_components`.
        """
        (k,) = self._components("component", [component])
        check_count("n_patterns", n_patterns, 1)
        person, full = self._known(inst, subject), self._view(inst, subject)
        if self._network is not None and person.portrait is None:
            raise ValueError("A file of format 1 lacks what this needs: pass a recording as inst.")
        inputs = np.random.default_rng(0).normal(size=(2048, len(person.filters)))
        bounds = whole(inputs)
        if inst is not None and not isinstance(inst, mne.Info):
            recording = one_recording(inst)
            samples, bounds, _ = take_windows(self._good(recording, subject), 32)
            inputs = self._inputs(recording, subject)[samples]
        source, other = self._outputs(inputs, bounds)[:, k], copy(self)
        filters, changed = [], []
        for unit, other._network in silenced_units(self._network, inputs.shape[1]):
            filters.append(unit)
            changed.append(other._outputs(inputs, bounds)[:, k])
        if not filters:
            filters = list(np.eye(inputs.shape[1]))
            changed = [self._outputs(inputs * (1 - unit), bounds)[:, k] for unit in filters]
        weights = np.std(changed - source, axis=1) / source.std()
        best = [unit for unit in np.argsort(-weights)[:n_patterns] if weights[unit] > 1e-6]
        patterns = person.mixing @ np.transpose(filters)[:, best] / person.sensors.scale[:, None]
        view = full.of_type(ch_type)
        return plot_maps(
            patterns[np.isin(full.layout.types, view.layout.kinds)],
            view.layout,
            [f"unit {unit}\nweight {weights[unit]:.2f}" for unit in best],
            axes,
            show,
            heading=None if axes is not None else f"What feeds {self._title(k, view, ', ')}",
        )

    def plot_sources(
        self,
        inst: Any,
        picks: Any = None,
        start: float | None = None,
        stop: float | None = None,
        *,
        subject: Any = None,
        title: str | None = None,
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the time courses of components, above any EOG and ECG; give the figure.

        By default it shows the first 20 components for 20 s. ``start`` and ``stop`` are in
        seconds, and epochs lie end to end. To scroll, use ``get_sources(inst).plot()``.
        """
        recording, picks = one_recording(inst), self._picks(picks, 20)
        timeline = self._timeline(recording, start, stop)
        traces = self._sources(recording, subject)[timeline.span][:, picks]
        names = [source_names(self.n_components_)[k] for k in picks]
        colours = [EXCLUDED if k in self.exclude else KEPT for k in picks]
        if recording.info is not None and len(
            rows := mne.pick_types(recording.info, eog=True, ecg=True)
        ):
            others = recording.read(rows, timeline.span.start, timeline.span.stop)
            traces = np.column_stack([traces, others.T])
            names += [recording.names[row] for row in rows]
            colours += ["C0"] * len(rows)
        return viz.plot_traces(timeline, traces, names, colours, title, axes, show)

    def plot_properties(
        self,
        inst: Any,
        picks: Any = None,
        axes: Any = None,
        *,
        subject: Any = None,
        show: bool = True,
    ) -> list[Any]:
        """Draw each component's maps, spectrum, power over time and event-locked average.

        Parameters
        ----------
        inst : Raw | Epochs | ndarray
            The events of a Raw are its annotations or, failing those, its stim channel.
        picks : int | list | slice | None
            Components; None draws the first five.
        axes : list of Axes | None
            For one component: one for each channel type, and three more.
        subject : str | int | None
        show : bool

        Returns
        -------
        figures : list of Figure
        """
        recording, picks = one_recording(inst), self._picks(picks, 5)
        if axes is not None and len(picks) > 1:
            raise ValueError("axes can hold one component only: pass one in picks.")
        sources, good = self._sources(recording, subject)[:, picks], self._good(recording, subject)
        view, sfreq, info = self._view(inst, subject), self._sfreq(recording), recording.info
        times, averages = event_averages(recording, sources, sfreq)
        return [
            viz.plot_properties(
                self._title(k, view, ", ") + " (excluded)" * (k in self.exclude),
                view.scaled[:, k],
                view.layout,
                _notes(view)[k],
                sources[:, i],
                good,
                sfreq,
                (0, np.inf) if info is None else (info["highpass"], info["lowpass"]),
                (times, {name: average[i] for name, average in averages.items()}),
                axes,
                show and i == len(picks) - 1,
            )
            for i, k in enumerate(picks)
        ]

    def plot_scores(
        self,
        scores: Any,
        exclude: Any = None,
        *,
        axhline: Any = None,
        title: str = "Component scores",
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the scores of `score_sources` or a ``find_bads`` method; give the figure.

        ``exclude``, by default the attribute, is drawn in red, and ``axhline`` as dashed lines.
        """
        excluded, scores = self._components("exclude", exclude, self.exclude), np.atleast_2d(scores)
        if scores.shape[1:] != (self.n_components_,):
            raise ValueError(
                f"scores must hold one value for each of {self.n_components_} components."
            )
        levels = [] if axhline is None else np.atleast_1d(axhline).tolist()
        return viz.plot_scores(scores, excluded, levels, title, axes, show)

    def plot_overlay(
        self,
        inst: Any,
        exclude: Any = None,
        *,
        start: float | None = None,
        stop: float | None = None,
        subject: Any = None,
        title: str = "Before and after cleaning",
        axes: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the channels before and after `apply`, leaving ``inst`` as it is; give the figure.

        ``start`` and ``stop`` are those of `plot_sources`. ``axes`` holds one a channel type.
        """
        recording = one_recording(inst)
        timeline = self._timeline(recording, start, stop)
        before = self._channel_data(recording, subject, np.r_[timeline.span])
        signals, loadings = self._explained_by(self._removed(None, exclude), recording, subject)
        after = before - signals[timeline.span] @ loadings.T
        layout = self._view(None, subject).layout
        return viz.plot_overlay(timeline, before, after, layout, title, axes, show)

    def plot_training(self, axes: Any = None, show: bool = True) -> Any:
        """Draw the training curves and the candidates' scores, on two axes; give the figure."""
        check_is_fitted(self)
        candidates, null = getattr(self, "candidates_", []), getattr(self, "null_score_", None)
        return plot_training(candidates, null, axes, show)

    def _picks(self, picks: Any, most: int) -> list[int]:
        if chosen := self._components("picks", picks, range(min(most, self.n_components_))):
            return chosen
        raise ValueError("picks is empty: there is no component to draw.")

    def _title(self, component: int, view: View, separator: str) -> str:
        name, linearity = source_names(self.n_components_)[component], view.linearity[component]
        if self._network is None or np.isnan(linearity):
            return name
        return f"{name}{separator}linear R² {linearity:.2f}"

    def _timeline(self, recording: Recording, start: float | None, stop: float | None) -> Timeline:
        sfreq = self._sfreq(recording)
        rate, origin = (
            sfreq or 1,
            recording.inst.tmin if isinstance(recording.inst, mne.Evoked) else 0,
        )
        first = 0 if start is None else max(0, round((start - origin) * rate))
        usual = first + round(_SECONDS * sfreq if sfreq else _SAMPLES)
        last = min(recording.n_times, usual if stop is None else round((stop - origin) * rate))
        if last <= first:
            raise ValueError(
                f"start={start!r} and stop={stop!r} leave nothing of the data, which last "
                f"{recording.n_times / rate:g} {'s' if sfreq else 'samples'}."
            )
        good, cuts = recording.annotated
        breaks = cuts[(cuts > first) & (cuts < last)] - first
        times = origin + np.arange(first, last) / rate
        return Timeline(slice(first, last), times, good[first:last], breaks, sfreq)


def _notes(view: View) -> np.ndarray:
    """Word what each component's map shows, shape (n_components, n_types)."""
    shares = np.char.mod("%.1f%%", 100 * view.explained)
    return np.where(view.magnitudes[:, None], "power", shares)
