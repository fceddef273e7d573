"""Components of band power, which have a map for each band."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nica_mne.adapters.export import source_names
from nica_mne.components.maps import component_maps
from nica_mne.embeddings.band_power import DECIBELS, LogPower
from nica_mne.unmixing.embedded import mean_patterns
from nica_mne.unmixing.unmixing import Unmixing
from nica_mne.viz.bands import plot_band_maps


def band_maps(model: Any, *, subject: Any = None) -> np.ndarray:
    """Give each component's map in each band, for a model that was fitted with `BandPower`.

    Parameters
    ----------
    model : TCL | PCL | HMMNICA
        Fitted. The bands' edges are ``model.embedding_.bands``.
    subject : str | int | None
        One person of a group model. None gives the mean over people.

    Returns
    -------
    maps : ndarray, shape (n_bands, n_channels, n_components)
        The change in each channel's power for one unit of the component, in dB. The channels are
        those of ``model.get_components``.

    Examples
    --------
    >>> import nica_mne as nica
    >>> raw = nica.datasets.simulate_state_study(1, 8, 3, lifetime=5, random_state=0).raws[0]
    >>> power = nica.BandPower(bands=[4, 8, 13, 30])
    >>> model = nica.HMMNICA(n_states=3, embedding=power, picks="misc").fit(raw)
    >>> nica.band_maps(model).shape
    (3, 8, 2)
    """
    unmixing = model.unmixing_.of(subject)
    if band_edges(unmixing) is None:
        raise ValueError(
            "band_maps takes a model that was fitted with embedding=BandPower(). The components "
            "of any other have one map each: use get_components."
        )
    return _in_decibels(unmixing)


def band_edges(unmixing: Unmixing) -> np.ndarray | None:
    """Give the edges in Hz, or in cycles a sample without a rate; None unless of band power."""
    if unmixing.embedding is None or not isinstance(unmixing.embedding.features, LogPower):
        return None
    return unmixing.embedding.features.edges * (unmixing.sfreq or 1)


def peak_bands(unmixing: Unmixing) -> np.ndarray | None:
    """Give the middle of each component's strongest band; None unless of band power."""
    if unmixing.embedding is None or (edges := band_edges(unmixing)) is None:
        return None
    return (edges[:-1] + edges[1:])[unmixing.embedding.peaks] / 2


def plot_components(
    unmixing: Unmixing,
    inst: Any,
    picks: list[int],
    ch_type: str | None,
    excluded: list[int],
    title: str | None,
    axes: Any,
    show: bool,
) -> Any:
    """Draw a row of maps for each of the picked components."""
    names = [source_names(unmixing.n_components)[k] for k in picks]
    weights, marked = np.eye(unmixing.n_components)[picks], [k in excluded for k in picks]
    return plot_mixtures(unmixing, inst, ch_type, weights, names, axes, show, marked, title)


def plot_mixtures(
    unmixing: Unmixing,
    inst: Any,
    ch_type: str | None,
    weights: np.ndarray,
    titles: Sequence[str],
    axes: Any,
    show: bool,
    excluded: Sequence[bool] | None = None,
    heading: str | None = None,
) -> Any:
    """Draw a row of maps for each row of ``weights``, which holds a value for each component."""
    whole, edges = component_maps(unmixing, inst), band_edges(unmixing)
    assert edges is not None
    layout = whole.of_type(ch_type).layout
    maps = _in_decibels(unmixing)[:, np.isin(whole.layout.types, layout.kinds)] @ weights.T
    unit = " Hz" if unmixing.sfreq else ""
    return plot_band_maps(maps, edges, unit, layout, titles, axes, show, excluded, heading)


def _in_decibels(unmixing: Unmixing) -> np.ndarray:
    return DECIBELS * mean_patterns(unmixing, per_unit=True)
