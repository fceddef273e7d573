"""Figures of hidden states, for one Markov chain or for one chain a source."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nica_mne.viz.canvas import Timeline, begin, end, exactly, new_figure


def plot_sequence(
    timeline: Timeline,
    paths: np.ndarray,
    n_states: int,
    chains: Sequence[str] | None,
    axes: Any,
    show: bool,
) -> Any:
    """Draw (times, chains) states: a row for each state of one chain, or for each of ``chains``."""
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    palette = colormaps["tab10" if n_states <= 10 else "tab20"]
    colours = palette(np.arange(n_states) % palette.N)
    names = [f"state {state}" for state in range(n_states)]
    image = colours[paths.T]
    if chains is None:
        image = np.where(paths.T[..., None] == np.arange(n_states)[:, None, None], image, 1.0)
    image[:, ~timeline.good] = 1
    (ax, *_) = begin(axes, (8.5, 1.25 + 0.25 * len(image)))
    times, step = timeline.times, 1 / (timeline.sfreq or 1)
    extent = (times[0], times[-1] + step, len(image) - 0.5, -0.5)
    ax.imshow(image, aspect="auto", interpolation="nearest", extent=extent)
    timeline.mark(ax)
    ax.set_yticks(range(len(image)), chains or names)
    ax.set_title("Most probable states")
    if chains is not None:
        patches = [Patch(color=colour) for colour in colours]
        ax.legend(patches, names, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return end(ax, show)


def plot_transitions(
    transmats: np.ndarray, chains: Sequence[str] | None, sfreq: float | None, axes: Any, show: bool
) -> Any:
    """Draw where each of (chains, states, states) goes on leaving a state, and how long it stays.

    Staying is nearly certain at each sample, so the diagonal shows the mean stay instead.
    """
    n_chains, n_states, _ = transmats.shape
    if axes is None:
        side = min(5.5, 1.2 + 0.35 * n_states) + 1.5 * (n_chains == 1)
        per_row = min(n_chains, max(1, int(8.5 / side)))
        n_rows = -(-n_chains // per_row)
        figure = new_figure((min(8.5, side * per_row + 1), side * n_rows))
        axes = [figure.add_subplot(n_rows, per_row, i + 1) for i in range(n_chains)]
    panels = exactly(axes, n_chains, "one a chain")
    unit = "s" if sfreq else "samples"
    for i, (ax, transmat) in enumerate(zip(panels, transmats, strict=True)):
        leaving = np.maximum(1 - np.diag(transmat), 1e-12)
        shares = np.where(np.eye(n_states), np.nan, transmat / leaving[:, None])
        image = ax.imshow(shares, cmap="Blues", vmin=0)
        image.set_clim(0, 1 if chains else None)
        for state, stay in enumerate(1 / leaving / (sfreq or 1) if n_states <= 20 else []):
            ax.text(state, state, f"{stay:.3g}", ha="center", va="center", fontsize="x-small")
        ticks = range(0, n_states, 1 + n_states // 21)
        title = chains[i] if chains else f"Transitions; mean stay ({unit}) on the diagonal"
        ax.set(xticks=ticks, yticks=ticks, xlabel="To state", ylabel="From state")
        ax.set_title(title, fontsize="medium")
    if chains:
        panels[0].figure.suptitle(f"Transitions; mean stay ({unit}) on the diagonal")
    panels[0].figure.colorbar(image, ax=panels, label="Share of departures", shrink=0.8)
    return end(panels[0], show)
