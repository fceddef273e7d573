"""The methods of every estimator that draw figures."""

import inspect
import warnings
from typing import Any

import mne

from nica_mne.adapters.lists import one_recording
from nica_mne.components import plots
from nica_mne.docstrings import fill_doc
from nica_mne.viz.training import plot_training as draw_training


@fill_doc
def plot_components(
    self: Any,
    picks: Any = None,
    ch_type: str | None = None,
    *,
    inst: Any = None,
    subject: Any = None,
    title: str | None = None,
    axes: Any = None,
    show: bool = True,
    **options: Any,
) -> Any:
    """Draw the maps of `get_components`, with the variance that each explains.

    Excluded components are named in red. Channels without positions are drawn as bars.

    Parameters
    ----------
    picks : int | list of int | slice | None
        The components; None draws all.
    %(ch_type)s
    %(inst_positions)s
    %(subject_maps)s
    %(title)s
    %(axes_show)s
    %(mne_options)s

    %(figure)s
    """
    _check_options("plot_components", options)
    unmixing = self.unmixing_.of(subject)
    return plots.plot_components(unmixing, inst, picks, ch_type, self.exclude, title, axes, show)


@fill_doc
def plot_first_layer(
    self: Any,
    component: int,
    n_patterns: int = 6,
    ch_type: str | None = None,
    *,
    inst: Any = None,
    subject: Any = None,
    axes: Any = None,
    show: bool = True,
) -> Any:
    """Draw the spatial patterns of the network's first layer that feed a component most.

    A unit's weight is how far the component moves when that unit is silenced, as a share of
    the component's own size. The units of a model without such a layer are its filters.

    Parameters
    ----------
    component : int
        Its number.
    n_patterns : int
        The most units to draw.
    %(ch_type)s
    inst : Raw | Epochs | ndarray | None
        The data on which the weights are measured. None takes white noise.
    %(subject)s
    %(axes_show)s

    %(figure)s
    """
    unmixing = self.unmixing_.of(subject)
    return plots.plot_first_layer(unmixing, inst, component, n_patterns, ch_type, axes, show)


@fill_doc
def plot_sources(
    self: Any,
    inst: Any,
    picks: Any = None,
    start: float | None = None,
    stop: float | None = None,
    n_components: int = 20,
    title: str | None = None,
    show: bool = True,
    *,
    subject: Any = None,
    axes: Any = None,
    **options: Any,
) -> Any:
    """Draw the time courses of components, above any EOG and ECG.

    To scroll through them, use ``get_sources(inst).plot()`` or ``to_mne().plot_sources(inst)``.

    Parameters
    ----------
    %(inst)s
    picks : int | list of int | slice | None
        The components; None draws the first ``n_components``.
    %(start_stop_seconds)s
    n_components : int
        How many to draw without ``picks``.
    %(title)s
    %(subject)s
    %(axes_show)s
    %(mne_options)s

    %(figure)s
    """
    _check_options("plot_sources", options)
    picks = slice(n_components) if picks is None else picks
    unmixing, recording = self.unmixing_.of(subject), one_recording(inst)
    return plots.plot_sources(
        unmixing, recording, picks, (start, stop), self.exclude, title, axes, show
    )


@fill_doc
def plot_properties(
    self: Any,
    inst: Any,
    picks: Any = None,
    axes: Any = None,
    *,
    subject: Any = None,
    show: bool = True,
    **options: Any,
) -> list[Any]:
    """Draw each component's maps, spectrum, power over time and event-locked average.

    The events of a Raw are its annotations or, failing those, its stim channel.

    Parameters
    ----------
    %(inst)s
    picks : int | list of int | slice | None
        The components; None draws the first five.
    axes : list of Axes | None
        For one component: one for each channel type, and three more.
    %(subject)s
    show : bool
        Whether to show the figures.
    %(mne_options)s

    Returns
    -------
    figures : list of matplotlib.figure.Figure
        Empty if ``picks`` is, as after a search that found nothing.
    """
    _check_options("plot_properties", options)
    unmixing = self.unmixing_.of(subject)
    return plots.plot_properties(unmixing, one_recording(inst), picks, self.exclude, axes, show)


@fill_doc
def plot_scores(
    self: Any,
    scores: Any,
    exclude: Any = None,
    labels: str | list[str] | None = None,
    axhline: Any = None,
    title: str = "Component scores",
    *,
    axes: Any = None,
    show: bool = True,
    **options: Any,
) -> Any:
    """Draw the scores of `score_sources` or of a ``find_bads`` method.

    Parameters
    ----------
    scores : ndarray, shape (n_components,) | list of ndarray
        One panel is drawn for each array.
    exclude : list of int | None
        The components drawn in red. None takes the attribute ``exclude``.
    labels : str | list of str | None
        A name for each panel, such as "eog".
    axhline : float | list of float | None
        Levels to mark with dashed lines.
    %(title)s
    %(axes_show)s
    %(mne_options)s

    %(figure)s
    """
    _check_options("plot_scores", options)
    excluded = self._numbers("exclude", exclude, self.exclude)
    return plots.plot_scores(
        self.n_components_, scores, excluded, labels, axhline, title, axes, show
    )


@fill_doc
def plot_overlay(
    self: Any,
    inst: Any,
    exclude: Any = None,
    picks: Any = None,
    start: float | None = None,
    stop: float | None = None,
    title: str | None = None,
    show: bool = True,
    n_pca_components: None = None,
    *,
    subject: Any = None,
    axes: Any = None,
    **options: Any,
) -> Any:
    """Draw each channel type before and after `apply`. ``inst`` is left as it is.

    Parameters
    ----------
    %(inst)s
    exclude : list of int | None
        Components to remove, besides those in the attribute ``exclude``.
    picks : str | list | slice | None
        The channels to draw, by type, name or number in ``inst``. None draws all of the model's.
    %(start_stop_seconds)s
    %(title)s
    n_pca_components : None
        As in `apply`.
    %(subject)s
    %(axes_show)s
    %(mne_options)s

    %(figure)s
    """
    _check_options("plot_overlay", options)
    unmixing, removed = self.unmixing_.of(subject), self._removed(None, exclude, n_pca_components)
    recording = one_recording(inst)
    return plots.plot_overlay(unmixing, recording, removed, picks, (start, stop), title, axes, show)


@fill_doc
def plot_training(self: Any, axes: Any = None, show: bool = True) -> Any:
    """Draw the training curves in one panel, and the candidates' scores in another.

    Parameters
    ----------
    %(axes_show)s

    %(figure)s
    """
    state = self._fitted_state()
    return draw_training(state.get("candidates_", []), state.get("null_score_"), axes, show)


def _check_options(method: str, options: dict[str, Any]) -> None:
    """Refuse what MNE's method of this name would refuse, and say that the rest has no effect."""
    if not options:
        return
    known = inspect.signature(getattr(mne.preprocessing.ICA, method)).parameters
    if unknown := sorted(set(options) - set(known)):
        raise TypeError(f"{method}() got an unexpected keyword argument {unknown[0]!r}")
    if options.get("block"):
        warnings.warn(
            "Clicking on this figure excludes nothing. To choose components that way, call "
            "ica = model.to_mne(), ica.plot_sources(inst, block=True) and ica.apply(inst).",
            stacklevel=3,
        )
    elif unused := sorted(set(options) - {"verbose", "on_baseline"}):
        mne.utils.logger.info(f"Only to_mne().{method} draws with {', '.join(unused)}.")
