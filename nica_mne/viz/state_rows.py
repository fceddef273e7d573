"""Figures of described states, laid out to be read at a dozen states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.layout import Layout
from nica_mne.viz.canvas import EXCLUDED, end, new_figure, plain, time_label
from nica_mne.viz.patterns import draw_map

_WIDTH, _MOST_NAMES = 8.5, 12
# The least range of a scale, in dB, so that noise does not fill it.
_LEAST_CHANGE = 1.0
_OWN, _USUAL = "#1f5fa8", "0.6"


@dataclass(frozen=True)
class Row:
    """What is drawn of one state.

    Attributes
    ----------
    change : ndarray, shape (n_channels,)
        Its power in ``band`` against the average, in dB; NaN where unknown.
    own, usual : ndarray, shape (n_freqs,)
        Its spectrum and the average one.
    dots : DataFrame
        A row for each dot: its "group", and a column for each statistic.
    """

    state: int
    flags: str
    band: tuple[float, float]
    change: np.ndarray
    own: np.ndarray
    usual: np.ndarray
    peak: float
    dots: pd.DataFrame


def plot_rows(
    rows: Sequence[Row], layout: Layout, freqs: np.ndarray, sfreq: float | None, show: bool
) -> Any:
    """Draw a row for each state: its name, a map for each channel type, spectrum and statistics."""
    kinds, time = layout.kinds, "s" if sfreq else "samples"
    unit = "Hz" if sfreq else "cycles/sample"
    figure = new_figure((_WIDTH, 0.9 + 0.95 * len(rows)))
    if not (placed := _covers_head(layout.positions)):
        layout = replace(layout, positions=np.full_like(layout.positions, np.nan))
    widths = [1.0, *[0.9 if placed else 1.8 / len(kinds)] * len(kinds), 2.2, 0.9, 0.9, 0.9]
    grid = figure.subplots(len(rows), len(widths), width_ratios=widths, squeeze=False)
    statistics = {
        "occupancy": ("Occupancy", "%", 100),
        "lifetime": ("Lifetime", time, 1),
        "interval": ("Interval", time, 1),
    }
    for row, (label, *maps, spectrum, a, b, c) in zip(rows, grid, strict=True):
        _draw_label(label, row, unit)
        for ax, kind in zip(maps, kinds, strict=True):
            _draw_change(ax, row.change, layout, kind, last=row is rows[-1])
        _draw_spectrum(spectrum, row, freqs, unit)
        for ax, (name, (_, _, factor)) in zip((a, b, c), statistics.items(), strict=True):
            _draw_dots(ax, row.dots[name] * factor, row.dots["group"])
    for ax, kind in zip(grid[0, 1:], kinds, strict=False):
        ax.set_title("Power" if len(kinds) == 1 else kind, fontsize="medium")
    titles = [("Spectrum (dB)", unit), *((title, u) for title, u, _ in statistics.values())]
    for column, (title, u) in zip(grid.T[-4:], titles, strict=True):
        _share_scale(column, title, u, from_zero=u != unit)
    handles, names = grid[0, -1].get_legend_handles_labels()
    if len(groups := rows[0].dots["group"].cat.categories) > 1:
        names = list(map(plain, groups))
        figure.legend(handles, names, loc="outside lower right", ncols=4, frameon=False)
    return end(grid[0, 0], show)


def plot_events(table: pd.DataFrame, sfreq: float | None, show: bool) -> Any:
    """Draw a panel for each state, with a line for each event: the mean and its standard error."""
    states, events = table["state"].unique(), table["event"].unique()
    curves = table.groupby(["state", "event", "time"])["occupancy"].agg(["mean", "sem"]) * 100
    counts = table.drop_duplicates(["subject", "event"]).groupby("event")["n_trials"].sum()
    figure, panels = _panels(len(states), 3, 1.6, sharex=True, sharey=True)
    for ax, state in zip(panels, states, strict=True):
        for i, event in enumerate(events):
            times, mean, error = curves.loc[state, event].reset_index().to_numpy().T
            ax.plot(times, mean, color=f"C{i}", linestyle=("-", "--", ":")[i // 10 % 3], lw=1.2)
            ax.fill_between(times, mean - error, mean + error, color=f"C{i}", alpha=0.2, lw=0)
        if times[0] < 0 < times[-1]:
            ax.axvline(0, color="0.6", lw=0.8, linestyle=":")
        ax.set_title(f"State {state}", fontsize="medium")
        ax.margins(x=0)
        ax.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylim(bottom=0)
    for ax in panels[-3:]:
        ax.tick_params(labelbottom=True)
        ax.set_xlabel(time_label(sfreq))
    figure.supylabel("Trials in the state (%)", fontsize="medium")
    names = [plain(f"{event} ({counts[event]} trials)") for event in events]
    lines = panels[0].lines[: len(events)]
    figure.legend(lines, names, loc="outside upper center", ncols=4, frameon=False)
    return end(panels[0], show)


def plot_coherence(coherence: np.ndarray, names: Sequence[str], title: str, show: bool) -> Any:
    """Draw (n_states, n_channels, n_channels) changes in coherence on one colour scale."""
    values = np.where(np.eye(len(names)), np.nan, coherence)
    top = np.abs(np.nan_to_num(values)).max() or 1.0
    figure, panels = _panels(len(values), 4, 1.9, sharex=True, sharey=True)
    ticks = range(0, len(names), -(-len(names) // _MOST_NAMES))
    labels = [plain(names[i]) for i in ticks]
    for state, (ax, matrix) in enumerate(zip(panels, values, strict=True)):
        image = ax.imshow(matrix, cmap="RdBu_r", vmin=-top, vmax=top, interpolation="nearest")
        ax.set_title(f"State {state}", fontsize="medium")
        ax.set_yticks(ticks, labels, fontsize="x-small")
        ax.set_xticks([])
    figure.colorbar(image, ax=panels, label="Change", shrink=0.8, aspect=30)
    figure.suptitle(title, fontsize="medium")
    return end(panels[0], show)


def _panels(count: int, per_row: int, height: float, **options: Any) -> tuple[Any, list[Any]]:
    n_rows = -(-count // per_row)
    figure = new_figure((_WIDTH, 0.9 + height * n_rows))
    axes = figure.subplots(n_rows, min(count, per_row), squeeze=False, **options).ravel()
    for ax in axes[count:]:
        ax.remove()
    return figure, list(axes[:count])


def _covers_head(positions: np.ndarray) -> bool:
    """Tell whether sensors surround the top of the head. A map of one patch is mostly invented."""
    known = positions[np.isfinite(positions[:, 0])]
    return bool(len(known) and np.hypot(*known.mean(axis=0)) < 0.5)


def _draw_label(ax: Any, row: Row, unit: str) -> None:
    ax.set_axis_off()
    ax.text(0, 1, f"State {row.state}", va="top", fontweight="bold")
    low, high = row.band
    band = f"{low:.3g}" if low == high else f"{low:.3g}\N{EN DASH}{high:.3g}"
    if np.isfinite(row.change).any():
        ax.text(0, 0.74, f"map: {band} {unit}", va="top", fontsize="x-small")
    flags = plain(fill(row.flags, 18, max_lines=4))
    ax.text(0, 0.54, flags, va="top", fontsize="x-small", color=EXCLUDED, in_layout=False)


def _draw_change(ax: Any, change: np.ndarray, layout: Layout, kind: str, last: bool) -> None:
    rows = layout.rows(kind)
    if not len(rows := rows[np.isfinite(change[rows])]):
        ax.set_axis_off()
        return
    values = change[rows]
    draw_map(ax, values, layout.take(rows), kind, changes=True)
    for image in ax.images:
        image.set_clim(np.array([-1, 1]) * max(_LEAST_CHANGE, image.get_clim()[1]))
    if len(ax.get_xticks()) > 1 and not last:
        ax.set_xticks([])
    ax.set_ylabel(f"{values[np.abs(values).argmax()]:+.1f} dB", fontsize="x-small", labelpad=1)


def _draw_spectrum(ax: Any, row: Row, freqs: np.ndarray, unit: str) -> None:
    own, usual = 10 * np.ma.log10(np.ma.masked_invalid([row.own, row.usual])).filled(np.nan)
    ax.plot(freqs, usual, color=_USUAL, lw=1)
    ax.plot(freqs, own, color=_OWN, lw=1.3)
    if np.isfinite(row.peak):
        ax.plot(row.peak, np.interp(row.peak, freqs, own), "v", color=_OWN, markersize=4)
        corner = {"transform": ax.transAxes, "ha": "right", "va": "top"}
        ax.text(1, 1, f"{row.peak:.3g} {unit}", fontsize="small", color=_OWN, **corner)
    ax.margins(x=0, y=0.15)
    low, high = ax.get_ylim()
    ax.set_ylim(min(low, -3 * _LEAST_CHANGE), max(high, 3 * _LEAST_CHANGE))
    ax.locator_params(axis="y", nbins=3)
    if np.isnan(own).all():
        ax.set_yticks([])


def _draw_dots(ax: Any, values: pd.Series, groups: pd.Series) -> None:
    """Draw each group on a line of its own, with a bar at its mean."""
    several = len(groups.cat.categories) > 1
    for i, (_, own) in enumerate(values.groupby(groups, observed=False)):
        colour = f"C{i}" if several else _OWN
        heights = -i + np.linspace(-0.25, 0.25, len(own)) * (len(own) > 1)
        ax.plot(own, heights, "o", color=colour, markersize=3, alpha=0.7, mew=0, label=f"group {i}")
        ax.plot([own.mean()] * 2, [-i - 0.35, -i + 0.35], color="0.15", lw=1)
    ax.set(ylim=(0.3 - len(groups.cat.categories), 0.7), yticks=[])
    ax.spines["left"].set_visible(False)


def _share_scale(column: Sequence[Any], title: str, unit: str, from_zero: bool) -> None:
    """Give a column one x axis, which is logarithmic if a rare state would flatten the others."""
    x = np.concatenate([np.ravel(line.get_xdata()) for ax in column for line in ax.lines])
    x = x[np.isfinite(x)] if np.isfinite(x).any() else np.ones(1)
    logarithmic = from_zero and x.min() > 0 and unit != "%" and x.max() > 10 * np.median(x)
    for ax in column:
        if logarithmic:
            ax.set(xscale="log", xlim=(x.min() / 1.5, x.max() * 1.5))
            ax.minorticks_off()
        elif from_zero:
            ax.set_xlim(-0.04 * x.max(), 1.08 * x.max())
            ax.locator_params(axis="x", nbins=3)
        elif np.ptp(x):
            ax.set_xlim(x.min(), x.max())
        ax.tick_params(labelsize="x-small", length=2)
        ax.spines[["top", "right"]].set_visible(False)
    column[0].set_title(title, fontsize="medium")
    column[-1].set_xlabel(unit, fontsize="small")
