"""The figure of activation patterns. This gathers the arrays that `nica_mne.viz` draws."""

from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.export import source_names
from nica_mne.components.bands import band_edges
from nica_mne.components.maps import component_maps
from nica_mne.components.selection import component_numbers
from nica_mne.decoding.explanation import Explanation, Findings
from nica_mne.viz import activations as viz
from nica_mne.viz.patterns import plot_maps

_LEADERS = 6


def plot_patterns(
    found: Explanation | Findings,
    model: Any,
    picks: Any,
    ch_type: str | None,
    subject: Any,
    show: bool,
) -> Any:
    """Draw the patterns; without a ``model``, with no maps."""
    scores, components = found.scores, np.sort(found.scores.index)
    count = components[-1] + 1 if model is None else model.n_components_
    picks = component_numbers(count, "picks", picks, scores.index[:_LEADERS].tolist())
    if not picks or not np.isin(picks, components).all():
        raise ValueError(f"picks must be among the components that were decoded, got {picks}.")
    rows = [
        viz.Leader(
            int(np.searchsorted(components, k)),
            f"{source_names(count)[k]}{f' ({own.artefact})' * bool(own.artefact)}",
            f"alone {own.alone:.3f}\nloss {own.loss:.3f}",
            bool(own.artefact),
        )
        for k in picks
        for own in [scores.loc[k]]
    ]
    unmixing = None if model is None else model.unmixing_.of(subject)
    maps = None if unmixing is None else component_maps(unmixing).of_type(ch_type)
    n_maps = 0 if maps is None else len(maps.layout.kinds)

    def draw_maps(axes: list[Any]) -> None:
        if maps is None or unmixing is None or band_edges(unmixing) is None:
            model.plot_components(picks, ch_type, subject=subject, axes=axes, show=False)
        else:
            # A map for every band would not fit, so each component shows that of get_components.
            notes = np.full((len(picks), n_maps), "power")
            plot_maps(
                maps.scaled[:, picks],
                maps.layout,
                [""] * len(picks),
                axes,
                False,
                notes=notes,
                changes=True,
            )

    panels = _panels(found.patterns, components, found.time_unit)
    names = found.patterns.columns.tolist()
    return viz.plot_activations(panels, components, names, rows, n_maps, draw_maps, show)


def _panels(patterns: pd.DataFrame, components: np.ndarray, time_unit: str) -> list[viz.Panel]:
    """Arrange each kind of feature by component and position."""
    places, panels = patterns.index.to_frame(index=False), []
    unit = "Hz" if time_unit == "s" else "cycles a sample"
    for kind, own in places.groupby("kind", sort=False):
        values, positions = patterns.to_numpy()[own.index], own["position"].unique()
        if kind == "covariance":
            square = np.zeros((len(components), len(components), values.shape[1]))
            first, second = np.triu_indices(len(components))
            square[first, second] = square[second, first] = values
            panels.append(viz.Panel("Covariance", "With component", components, square, True))
            continue
        values = values.reshape(len(components), len(positions), -1)
        if kind == "waveform":
            panels.append(viz.Panel("Level", "", np.array(["mean"]), values[:, :1], True))
            panels.append(
                viz.Panel("Waveform", f"Time ({time_unit})", positions[1:], values[:, 1:])
            )
        elif kind == "power":
            middles = np.array([f"{x:.0f}" if x >= 2 else f"{x:.2g}" for x in positions])
            panels.append(viz.Panel("Band power", f"Middle ({unit})", middles, values, True))
        else:
            panels.append(viz.Panel("Spectrum", f"Frequency ({unit})", positions, values))
    return panels
