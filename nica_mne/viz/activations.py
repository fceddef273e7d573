"""Activation patterns of a decoder: all components as images, and the leading ones by class."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nica_mne.viz.canvas import EXCLUDED, KEPT, end, new_figure, plain

_MOST_TICKS, _MOST_CLASSES = 7, 12


class Panel(NamedTuple):
    """One kind of feature. ``values`` has shape (n_components, n_positions, n_classes).

    ``discrete`` positions are names, and not points on a scale.
    """

    title: str
    label: str
    positions: np.ndarray
    values: np.ndarray
    discrete: bool = False


class Leader(NamedTuple):
    """A component that gets a row: its place among the panels' components, and what to write."""

    place: int
    name: str
    note: str
    is_artefact: bool


def plot_activations(
    panels: Sequence[Panel],
    components: np.ndarray,
    classes: Sequence[Any],
    leaders: Sequence[Leader],
    n_maps: int,
    draw_maps: Callable[[list[Any]], None],
    show: bool,
) -> Any:
    """Draw a column for each panel, right of ``n_maps`` axes a leader that ``draw_maps`` fills."""
    widths = [1.15] * max(1, n_maps) + [min(2.3, 0.3 + 0.2 * len(p.positions)) for p in panels]
    heights = [2.4] + [1.25] * len(leaders)
    figure = new_figure((sum(widths) + 1.6, sum(heights) + 0.9))
    grid = figure.add_gridspec(
        len(heights), len(widths), width_ratios=widths, height_ratios=heights
    )
    first, reach = max(1, n_maps), 1.05 * max(np.abs(p.values).max() for p in panels) or 1
    for column, panel in enumerate(panels, first):
        top = figure.add_subplot(grid[0, column])
        image = _overview(top, panel, components, reach, column == first)
        for row, leader in enumerate(leaders, 1):
            ax = figure.add_subplot(grid[row, column], sharex=top)
            lines = _by_class(ax, panel, leader.place, reach)
            ax.tick_params(labelleft=column == first, labelbottom=row == len(leaders))
        ax.set_xlabel(panel.label, fontsize="small")
    figure.colorbar(image, ax=top, label="Strongest |pattern|")
    key = figure.add_subplot(grid[0, :first])
    key.set_axis_off()
    if len(classes) <= _MOST_CLASSES:
        key.legend(
            lines,
            list(map(plain, classes)),
            title="Pattern for",
            loc="center",
            fontsize="small",
            frameon=False,
        )
    maps = [
        [figure.add_subplot(grid[row + 1, i]) for i in range(first)] for row in range(len(leaders))
    ]
    if n_maps:
        draw_maps([ax for row in maps for ax in row])
    for own, leader in zip(maps, leaders, strict=True):
        for ax in own:
            ax.set_title("")
        if not n_maps:
            own[0].set(xticks=[], yticks=[], frame_on=False)
        colour = EXCLUDED if leader.is_artefact else KEPT
        style = {"rotation": 0, "ha": "right", "va": "center", "fontsize": "small", "color": colour}
        own[0].set_ylabel(f"{leader.name}\n{leader.note}", **style)
    return end(key, show)


def _x(panel: Panel) -> np.ndarray:
    return np.arange(len(panel.positions)) if panel.discrete else panel.positions


def _overview(ax: Any, panel: Panel, components: np.ndarray, reach: float, named: bool) -> Any:
    """Draw every component's strongest pattern over the classes."""
    x = _x(panel)
    half = np.ptp(x) / (len(x) - 1) / 2 if len(x) > 1 else 0.5
    edges = np.r_[x[0] - half, (x[1:] + x[:-1]) / 2, x[-1] + half]
    rows = np.arange(len(components) + 1) - 0.5
    strongest = np.abs(panel.values).max(axis=2)
    image = ax.pcolormesh(edges, rows, strongest, cmap="magma_r", vmin=0, vmax=reach)
    step = -(-len(components) // _MOST_TICKS)
    ax.set_yticks(np.arange(len(components))[::step], components[::step])
    if panel.discrete:
        step = -(-len(x) // _MOST_TICKS)
        ax.set_xticks(x[::step], panel.positions[::step])
    ax.set(xlim=edges[[0, -1]], ylim=rows[[-1, 0]], ylabel="Component" * named)
    ax.set_title(panel.title, fontsize="medium")
    ax.tick_params(labelleft=named, labelsize="x-small")
    return image


def _by_class(ax: Any, panel: Panel, place: int, reach: float) -> list[Any]:
    """Draw one component's pattern for each class."""
    ax.axhline(0, color="0.7", linewidth=0.6)
    style = "." if panel.discrete or len(panel.positions) == 1 else "-"
    size = 8 if len(panel.positions) <= _MOST_TICKS else 3
    lines = ax.plot(_x(panel), panel.values[place], style, linewidth=1.2, markersize=size)
    ax.set_ylim(-reach, reach)
    ax.tick_params(labelsize="x-small")
    ax.spines[["top", "right"]].set_visible(False)
    return list(lines)
