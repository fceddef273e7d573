"""Figures of components. These functions gather the arrays that `nica_mne.viz` draws."""

from dataclasses import replace
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.channels import listed, pick_channels
from nica_mne.adapters.events import event_averages
from nica_mne.adapters.export import source_names
from nica_mne.adapters.lists import one_recording
from nica_mne.adapters.recordings import Recording
from nica_mne.components import bands
from nica_mne.components.cleaning import explained_by
from nica_mne.components.maps import Maps, component_maps
from nica_mne.components.selection import component_numbers
from nica_mne.core.arguments import check_count
from nica_mne.core.network_summary import take_windows
from nica_mne.core.networks.first_layer import silenced_units
from nica_mne.core.stretches import whole
from nica_mne.core.threads import one_thread
from nica_mne.unmixing.unmixing import Unmixing
from nica_mne.viz import sources as viz
from nica_mne.viz.canvas import EXCLUDED, KEPT, Timeline
from nica_mne.viz.patterns import plot_maps

_SECONDS, _SAMPLES = 20, 2000
"""How much time a plot shows by default, with a rate and without."""


def plot_components(
    unmixing: Unmixing,
    inst: Any,
    picks: Any,
    ch_type: str | None,
    excluded: list[int],
    title: str | None,
    axes: Any,
    show: bool,
) -> Any:
    """Draw the components' maps."""
    picks = _picks(unmixing, picks, unmixing.n_components)
    if bands.band_edges(unmixing) is not None:
        return bands.plot_components(unmixing, inst, picks, ch_type, excluded, title, axes, show)
    maps = component_maps(unmixing, inst).of_type(ch_type)
    return plot_maps(
        maps.scaled[:, picks],
        maps.layout,
        [_title(unmixing, k, maps, "\n") for k in picks],
        axes,
        show,
        notes=_notes(maps)[picks],
        excluded=[k in excluded for k in picks],
        heading=title,
    )


def plot_first_layer(
    unmixing: Unmixing,
    inst: Any,
    component: int,
    n_patterns: int,
    ch_type: str | None,
    axes: Any,
    show: bool,
) -> Any:
    """Draw the patterns of the units whose silencing moves a component most."""
    unmixing.check_way_back()
    (k,) = component_numbers(unmixing.n_components, "component", [component])
    check_count("n_patterns", n_patterns, 1)
    person, full = unmixing.person, component_maps(unmixing, inst)
    inputs = np.random.default_rng(0).normal(size=(2048, len(person.filters)))
    bounds = whole(inputs)
    if inst is not None and not isinstance(inst, mne.Info):
        recording = one_recording(inst)
        samples, bounds, _ = take_windows(unmixing.usable(recording)[0], 32)
        inputs = unmixing.inputs(recording)[samples]
    source, filters, changed = unmixing.demix(inputs, bounds)[:, k], [], []
    with one_thread():
        for unit, network in silenced_units(unmixing.network, inputs.shape[1]):
            filters.append(unit)
            changed.append(replace(unmixing, network=network).demix(inputs, bounds)[:, k])
    if not filters:
        filters = list(np.eye(inputs.shape[1]))
        changed = [unmixing.demix(inputs * (1 - unit), bounds)[:, k] for unit in filters]
    weights = np.std(changed - source, axis=1) / source.std()
    best = [unit for unit in np.argsort(-weights)[:n_patterns] if weights[unit] > 1e-6]
    patterns = person.mixing @ np.transpose(filters)[:, best] / person.sensors.scale[:, None]
    maps = full.of_type(ch_type)
    return plot_maps(
        patterns[np.isin(full.layout.types, maps.layout.kinds)],
        maps.layout,
        [f"unit {unit}\nweight {weights[unit]:.2f}" for unit in best],
        axes,
        show,
        heading=None if axes is not None else f"What feeds {_title(unmixing, k, maps, ', ')}",
    )


def plot_sources(
    unmixing: Unmixing,
    recording: Recording,
    picks: Any,
    seconds: tuple[float | None, float | None],
    excluded: list[int],
    title: str | None,
    axes: Any,
    show: bool,
) -> Any:
    """Draw the components' time courses, above any EOG and ECG."""
    picks, shown = _picks(unmixing, picks, 20), timeline(unmixing, recording, *seconds)
    traces = unmixing.sources(recording)[shown.span][:, picks]
    names = [source_names(unmixing.n_components)[k] for k in picks]
    colours = [EXCLUDED if k in excluded else KEPT for k in picks]
    info = recording.info
    if info is not None and len(rows := mne.pick_types(info, eog=True, ecg=True)):
        others = recording.read(rows, shown.span.start, shown.span.stop)
        traces = np.column_stack([traces, others.T])
        names += [recording.names[row] for row in rows]
        colours += ["C0"] * len(rows)
    return viz.plot_traces(shown, traces, names, colours, title, axes, show)


def plot_properties(
    unmixing: Unmixing, recording: Recording, picks: Any, excluded: list[int], axes: Any, show: bool
) -> list[Any]:
    """Draw a figure for each component: maps, spectrum, power over time and average."""
    if not component_numbers(unmixing.n_components, "picks", picks, [0]):
        return []
    picks = _picks(unmixing, picks, 5)
    if axes is not None and len(picks) > 1:
        raise ValueError("axes can hold one component only: pass one in picks.")
    sources, (good,) = unmixing.sources(recording)[:, picks], unmixing.usable(recording)
    info, sfreq = recording.info, unmixing.rate(recording)
    maps = component_maps(unmixing, info)
    times, averages = event_averages(recording, sources, sfreq)
    return [
        viz.plot_properties(
            _title(unmixing, k, maps, ", ") + " (excluded)" * (k in excluded),
            maps.scaled[:, k],
            maps.layout,
            _notes(maps)[k],
            sources[:, i],
            good,
            sfreq,
            (0, np.inf) if info is None else (info["highpass"], info["lowpass"]),
            (times, {name: average[i] for name, average in averages.items()}),
            axes,
            show and i == len(picks) - 1,
        )
        for i, k in enumerate(picks)
    ]


def plot_scores(
    n_components: int,
    scores: Any,
    excluded: list[int],
    labels: str | list[str] | None,
    axhline: Any,
    title: str,
    axes: Any,
    show: bool,
) -> Any:
    """Draw one bar for each component and row of scores."""
    if (scores := np.atleast_2d(scores)).shape[1:] != (n_components,):
        raise ValueError(f"scores must hold one value for each of {n_components} components.")
    levels = [] if axhline is None else np.atleast_1d(axhline).tolist()
    names = np.atleast_1d("Score" if labels is None else labels).tolist()
    if len(names) not in (1, len(scores)):
        raise ValueError(f"labels must name each of the {len(scores)} rows of scores.")
    return viz.plot_scores(
        scores, excluded, names * (len(scores) // len(names)), levels, title, axes, show
    )


def plot_overlay(
    unmixing: Unmixing,
    recording: Recording,
    removed: list[int],
    picks: Any,
    seconds: tuple[float | None, float | None],
    title: str | None,
    axes: Any,
    show: bool,
) -> Any:
    """Draw the channels with and without some components."""
    shown = timeline(unmixing, recording, *seconds)
    before = unmixing.channel_data(recording, np.r_[shown.span])
    signals, loadings = explained_by(unmixing, recording, removed)
    after = before - signals[shown.span] @ loadings.T
    layout = component_maps(unmixing).layout
    names = unmixing.match(recording)
    rows = np.flatnonzero(
        np.isin(names, names if picks is None else pick_channels([recording], picks))
    )
    if not len(rows):
        raise ValueError(f"picks={picks!r} holds none of the model's channels: {listed(names)}.")
    title = "Before and after cleaning" if title is None else title
    return viz.plot_overlay(
        shown, before[:, rows], after[:, rows], layout.take(rows), title, axes, show
    )


def timeline(
    unmixing: Unmixing, recording: Recording, start: float | None, stop: float | None
) -> Timeline:
    """Give the part of a recording to draw, from ``start`` to ``stop`` in seconds."""
    sfreq = unmixing.rate(recording)
    rate = sfreq or 1
    origin = recording.inst.tmin if isinstance(recording.inst, mne.Evoked) else 0
    first = 0 if start is None else max(0, round((start - origin) * rate))
    usual = first + round(_SECONDS * sfreq if sfreq else _SAMPLES)
    last = min(recording.n_times, usual if stop is None else round((stop - origin) * rate))
    if last <= first:
        raise ValueError(
            f"start={start!r} and stop={stop!r} leave nothing of the data, which last "
            f"{recording.n_times / rate:g} {'s' if sfreq else 'samples'}."
        )
    good, cuts = recording.annotated
    breaks = cuts[(cuts > first) & (cuts < last)] - first
    times = origin + np.arange(first, last) / rate
    return Timeline(slice(first, last), times, good[first:last], breaks, sfreq)


def _picks(unmixing: Unmixing, picks: Any, most: int) -> list[int]:
    n = unmixing.n_components
    if chosen := component_numbers(n, "picks", picks, range(min(most, n))):
        return chosen
    raise ValueError("picks is empty: there is no component to draw.")


def _title(unmixing: Unmixing, component: int, maps: Maps, separator: str) -> str:
    name = source_names(unmixing.n_components)[component]
    if unmixing.network is None or unmixing.embedding is not None:
        return name
    return f"{name}{separator}linear R² {maps.linearity[component]:.2f}"


def _notes(maps: Maps) -> np.ndarray:
    """Word what each component's map shows, shape (n_components, n_types)."""
    shares = np.char.mod("%.1f%%", 100 * maps.explained)
    return np.where(maps.magnitudes[:, None], "power", shares)
