"""Maps on the sensors: topomaps where positions are known, and otherwise bars."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.layout import Layout
from nica_mne.viz.canvas import EXCLUDED, KEPT, end, exactly, new_figure, plain

_RADIUS = 0.095
_LEAST_POSITIONS, _MOST_NAMES = 5, 12


def plot_maps(
    maps: np.ndarray,
    layout: Layout,
    titles: Sequence[str],
    axes: Any,
    show: bool,
    *,
    notes: np.ndarray | None = None,
    excluded: Sequence[bool] | None = None,
    heading: str | None = None,
    changes: bool = False,
) -> Any:
    """Draw each column of ``maps`` once for each channel type, side by side.

    ``notes`` holds a text for each map and type. Each has its own scale. ``changes`` are
    not fields: a pair of gradiometers shows their mean.
    """
    kinds, n_maps = layout.kinds, len(titles)
    if axes is None:
        per_row = min(n_maps, max(1, 6 // len(kinds)))
        n_rows = -(-n_maps // per_row)
        width = max(4.0, 1.4 * per_row * len(kinds))
        figure = new_figure((min(width, 8.5), 1.85 * n_rows + 0.3 * bool(heading)))
        grid = figure.add_gridspec(n_rows, per_row * len(kinds))
        axes = [figure.add_subplot(grid[i]) for i in range(n_maps * len(kinds))]
    panels = exactly(axes, n_maps * len(kinds), "one for each map and channel type")
    for i, ax in enumerate(panels):
        column, j = divmod(i, len(kinds))
        draw_map(ax, maps[:, column], layout, kinds[j], changes)
        colour = EXCLUDED if excluded is not None and excluded[column] else KEPT
        ax.set_title(plain(titles[column]), fontsize="small", color=colour)
        note = "" if notes is None else notes[column, j]
        ax.set_xlabel(f"{kinds[j]} {note}".strip(), fontsize="small")
    if heading:
        panels[0].figure.suptitle(plain(heading))
    return end(panels[0], show)


def draw_map(ax: Any, values: np.ndarray, layout: Layout, kind: str, changes: bool = False) -> None:
    """Draw the channels of one type."""
    rows = layout.rows(kind)
    placed = rows[np.isfinite(layout.positions[rows, 0])]
    positions, site = np.unique(layout.positions[placed], axis=0, return_inverse=True)
    if (
        len(positions) < _LEAST_POSITIONS
        or 2 * len(placed) < len(rows)
        or np.linalg.matrix_rank(positions - positions[0], 0.05) < 2
    ):
        _draw_bars(ax, values[rows], [layout.names[row] for row in rows])
        return
    # Planar gradiometers come in pairs at one place, which show their joint size.
    joint = kind == "grad" and len(positions) < len(placed) and not changes
    data = np.bincount(site, values[placed] ** (2 if joint else 1)) / np.bincount(site)
    data = np.sqrt(data) if joint else data
    signed = changes or data.min() < 0
    top = np.abs(data).max() or 1.0
    mne.viz.plot_topomap(
        data,
        _RADIUS * positions,
        sensors=False,
        contours=0,
        sphere=_RADIUS,
        extrapolate="head" if kind in ("eeg", "csd") else "local",
        res=48,
        cmap="RdBu_r" if signed else "Reds",
        vlim=(-top * signed, top),
        axes=ax,
        show=False,
    )


def _draw_bars(ax: Any, values: np.ndarray, names: list[str]) -> None:
    """Draw a bar a channel; name all of a few channels, or the strongest of many."""
    edges = np.arange(len(values) + 1) - 0.5
    ax.stairs(values.clip(min=0), edges, fill=True, color="#b2182b")
    ax.stairs(values.clip(max=0), edges, fill=True, color="#2166ac")
    ax.axhline(0, color="0.5", linewidth=0.5)
    named = range(len(values)) if len(values) <= _MOST_NAMES else [np.abs(values).argmax()]
    upright = len(named) > 1 and max(map(len, names)) > 2
    ax.set_xticks(named, [plain(names[i]) for i in named], rotation=90 * upright)
    ax.tick_params(labelsize="x-small")
    ax.spines[:].set_visible(False)
    ax.set_yticks([])
