"""Maps of components on the sensors."""

from typing import Any

import mne
import numpy as np

from nica_mne.viz.canvas import begin, end


def plot_patterns(
    patterns: np.ndarray, info: mne.Info, titles: list[str], axes: Any, show: bool
) -> Any:
    """Draw a topomap of each column of ``patterns``, for channels of one type with positions."""
    n_columns = min(len(titles), 6)
    n_rows = -(-len(titles) // n_columns)
    panels = begin(axes, (1.5 * n_columns, 1.6 * n_rows), n_columns, n_rows)
    for ax in panels:
        ax.set_axis_off()
    for ax, pattern, title in zip(panels, patterns.T, titles, strict=False):
        mne.viz.plot_topomap(pattern, info, axes=ax, show=False, contours=0, sensors=False)
        ax.set_title(title, fontsize="medium")
    return end(panels[0], show)
