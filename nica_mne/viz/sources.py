"""Figures of the sources in time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nica_mne.adapters.layout import Layout
from nica_mne.core.spectra import mean_spectrum
from nica_mne.core.stretches import lengths, tile
from nica_mne.viz.canvas import (
    EXCLUDED,
    KEPT,
    Timeline,
    begin,
    end,
    exactly,
    new_figure,
    plain,
    time_label,
)
from nica_mne.viz.patterns import draw_map

_MOST_EVENTS, _MOST_POINTS = 6, 400


def plot_traces(
    timeline: Timeline,
    traces: np.ndarray,
    names: Sequence[str],
    colours: Sequence[str],
    title: str | None,
    axes: Any,
    show: bool,
) -> Any:
    """Stack the columns of ``traces``, each at its own scale."""
    (ax, *_) = begin(axes, (8.5, 1.0 + 0.3 * max(len(names), 4)))
    times, good = timeline.times, timeline.good
    for row, (trace, colour) in enumerate(zip(traces.T, colours, strict=True)):
        usual = trace[good] if good.any() else trace
        trace, peak = trace - np.median(usual), np.abs(usual - np.median(usual)).max()
        ax.plot(times, row - (0.6 * trace / (peak or 1)).clip(-1, 1), color=colour, linewidth=0.6)
    timeline.mark(ax)
    ax.set_yticks(range(len(names)), [plain(name) for name in names])
    for tick, colour in zip(ax.get_yticklabels(), colours, strict=True):
        tick.set_color(colour)
    ax.set(ylim=(len(names), -1), title=plain(title or ""))
    return end(ax, show)


def plot_properties(
    title: str,
    pattern: np.ndarray,
    layout: Layout,
    notes: Sequence[str],
    source: np.ndarray,
    good: np.ndarray,
    sfreq: float | None,
    band: tuple[float, float],
    averages: tuple[np.ndarray, dict[str, np.ndarray]],
    axes: Any,
    show: bool,
) -> Any:
    """Draw one component's maps, spectrum, power over time and event-locked averages.

    ``good`` holds the source's usable stretches, and ``band`` the frequencies worth showing.
    Without events, the last panel shows the distribution of its values.
    """
    kinds = layout.kinds
    if axes is None:
        figure = new_figure((8.5, 4.5))
        grid = figure.add_gridspec(2, 2)
        corner = grid[0].subgridspec(1, len(kinds))
        axes = [figure.add_subplot(place) for place in (*corner, grid[1], grid[2], grid[3])]
        figure.suptitle(title)
    what = "a map for each channel type, the spectrum, the power and the average"
    *maps, spectrum, power, average = exactly(axes, len(kinds) + 3, what)
    for ax, kind, note in zip(maps, kinds, notes, strict=True):
        draw_map(ax, pattern, layout, kind)
        ax.set_xlabel(f"{kind} {note}".strip(), fontsize="small")
    _draw_spectrum(spectrum, source, good, sfreq, band)
    _draw_power(power, source, good, sfreq)
    times, by_event = averages
    if by_event:
        shown = list(by_event)[:_MOST_EVENTS]
        lines = [average.plot(times, by_event[name], linewidth=1)[0] for name in shown]
        average.legend(
            lines, map(plain, shown), fontsize="x-small", ncols=3, loc="upper center", frameon=False
        )
        average.set(title="Event-locked average", xlabel=time_label(sfreq), ylabel="Amplitude")
        average.margins(x=0, y=0.3)
    else:
        values = np.concatenate([source[start:stop] for start, stop in good])
        average.hist(values, 60, log=True, histtype="stepfilled", color="0.6")
        average.set(title="Distribution (no events)", xlabel="Amplitude", ylabel="Samples")
    return end(spectrum, show)


def plot_scores(
    scores: np.ndarray,
    excluded: Sequence[int],
    names: Sequence[str],
    levels: Sequence[float],
    title: str,
    axes: Any,
    show: bool,
) -> Any:
    """Draw a bar for each component, in a panel for each row of ``scores``."""
    panels = begin(axes, (7, 0.75 + 2 * len(scores)), n_rows=len(scores))
    numbers = np.arange(scores.shape[1])
    panels = exactly(panels, len(scores), "one a row of scores")
    for ax, row, name in zip(panels, scores, names, strict=True):
        ax.bar(numbers, row, color=np.where(np.isin(numbers, excluded), EXCLUDED, "0.6"))
        for level in levels:
            ax.axhline(level, color="0.3", linestyle="--")
        ax.set(xlabel="Component", ylabel=plain(name), xticks=numbers[:: 1 + len(numbers) // 25])
    panels[0].set_title(plain(title))
    return end(panels[0], show)


def plot_overlay(
    timeline: Timeline,
    before: np.ndarray,
    after: np.ndarray,
    layout: Layout,
    title: str,
    axes: Any,
    show: bool,
) -> Any:
    """Draw (times, channels) before and after cleaning, in a panel for each channel type."""
    kinds = layout.kinds
    panels = begin(axes, (8.5, 0.75 + 2 * len(kinds)), n_rows=len(kinds))
    units = {"eeg": ("µV", 1e6), "mag": ("fT", 1e15), "grad": ("fT/cm", 1e13)}
    for ax, kind in zip(exactly(panels, len(kinds), "one a channel type"), kinds, strict=True):
        unit, factor = units.get(kind, ("", 1))
        lines = [
            ax.plot(timeline.times, factor * x[:, layout.rows(kind)], color=colour, linewidth=0.4)[
                0
            ]
            for x, colour in ((before, EXCLUDED), (after, KEPT))
        ]
        ax.set_ylabel(f"{kind} ({unit})" if unit else kind)
        timeline.mark(ax)
    panels[0].legend(lines, ["before", "after"], loc="upper right", ncols=2)
    panels[0].set_title(plain(title))
    return end(panels[0], show)


def _draw_spectrum(
    ax: Any, source: np.ndarray, good: np.ndarray, sfreq: float | None, band: tuple[float, float]
) -> None:
    frequencies, power = mean_spectrum(source[:, None], good, sfreq)
    shown = (frequencies >= band[0] / 1.25) & (frequencies <= 1.1 * band[1])
    decibels = 10 * np.log10(power[shown, 0] + 1e-30)
    ax.plot(frequencies[shown], decibels, color=KEPT, linewidth=1)
    unit = "Hz" if sfreq else "cycles a sample"
    ax.set(title="Spectrum", xlabel=f"Frequency ({unit})", ylabel="Power (dB)")
    ax.margins(x=0)


def _draw_power(ax: Any, source: np.ndarray, good: np.ndarray, sfreq: float | None) -> None:
    length = max(round(sfreq or 32), len(source) // _MOST_POINTS)
    windows = tile(good, int(min(length, lengths(good).max())))
    power = np.array([source[start:stop].var() for start, stop in windows])
    # A line would bridge the spans that were left out.
    apart = np.flatnonzero(windows[1:, 0] > windows[:-1, 1]) + 1
    times, power = (np.insert(x, apart, np.nan) for x in (windows.mean(axis=1), power))
    ax.plot(times / (sfreq or 1), power, ".-", color=KEPT, linewidth=0.7, markersize=2)
    ax.set(title="Power over time", xlabel=time_label(sfreq), ylabel="Variance", ylim=(0, None))
