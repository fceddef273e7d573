"""Maps of power, one for each band."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from nica_mne.adapters.layout import Layout
from nica_mne.viz.canvas import EXCLUDED, KEPT, end, exactly, new_figure, plain
from nica_mne.viz.patterns import draw_map

_MOST_COLUMNS = 8


def plot_band_maps(
    maps: np.ndarray,
    edges: np.ndarray,
    unit: str,
    layout: Layout,
    titles: Sequence[str],
    axes: Any,
    show: bool,
    excluded: Sequence[bool] | None = None,
    heading: str | None = None,
) -> Any:
    """Draw ``maps``, shape (n_bands, n_channels, n_maps), in dB: a row a map and channel type.

    The bands of one map share a scale. Over eight bands are averaged with their neighbours.
    """
    groups = np.array_split(np.arange(len(maps)), min(len(maps), _MOST_COLUMNS))
    shown = np.array([maps[group].mean(axis=0) for group in groups])
    rows, n = list(product(range(len(titles)), layout.kinds)), len(groups)
    if axes is None:
        figure = new_figure(
            (max(4.0, 0.9 + 0.95 * n), 1.05 * len(rows) + 0.4 + 0.3 * bool(heading))
        )
        axes = figure.subplots(len(rows), n)
    panels = exactly(axes, len(rows) * n, "one for each map, channel type and band")
    for (row, (k, kind)), (column, group) in product(enumerate(rows), enumerate(groups)):
        ax, top = panels[row * n + column], np.abs(shown[..., k]).max() or 1.0
        draw_map(ax, shown[column, :, k], layout, kind, changes=True)
        if ax.images:
            ax.images[0].set_clim(-top, top)
        else:
            ax.set_ylim(-top, top)
        if row == 0:
            low, high = edges[[group[0], group[-1] + 1]]
            ax.set_title(f"{low:.3g}-{high:.3g}{unit}", fontsize="small")
        if column == 0:
            colour = EXCLUDED if excluded is not None and excluded[k] else KEPT
            label = f"{plain(titles[k])}\n{kind} ±{top:.2g} dB"
            ax.set_ylabel(label, fontsize="x-small", color=colour)
    if heading:
        panels[0].figure.suptitle(plain(heading))
    return end(panels[0], show)
