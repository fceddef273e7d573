"""From the arguments ``segment_length`` and ``bands`` to a model of changing variance."""

from collections.abc import Sequence

import numpy as np

from nica_mne.core.bands import (
    check_edges,
    check_resolution,
    choose_edges,
    pass_band,
    spectra_differ,
)
from nica_mne.core.models.segments import SegmentScales, plan_segments
from nica_mne.core.models.time_frequency import TimeFrequencyScales
from nica_mne.core.stretches import Stretches, lengths

Bands = str | Sequence[float] | None
Kinds = tuple[type[SegmentScales], type[TimeFrequencyScales]]
# A default segment holds at least this many cycles of the highest frequency in the data.
_LEAST_CYCLES = 12
# Stretches of fewer samples have no room for two bands.
_SHORTEST = 8


def plan_bands(
    stretches: Stretches,
    duration: float | None,
    bands: Bands,
    n_components: int,
    fixed: bool,
    kinds: Kinds = (SegmentScales, TimeFrequencyScales),
) -> tuple[SegmentScales, int]:
    """Do as `plan_segments`, and divide the segments into ``bands``: "auto", edges in Hz, or None.

    "auto" keeps one band where held-out data gain nothing from more. ``kinds`` are the models
    for one band and for several. A default segment grows to resolve slow data or narrow bands.
    """

    def segments(at_least: float) -> tuple[SegmentScales, int]:
        return plan_segments(stretches, duration, n_components, fixed, kinds[0], at_least)

    if bands is None:
        return segments(0)
    if not isinstance(bands, str):
        given = check_edges(bands, stretches)
        model, n = segments(1 / np.diff(given).min())
        check_resolution(given, int(lengths(model.train).max()), stretches)
        return kinds[1](stretches, model.length, given), n
    model, n = plain = segments(0)
    # A short window overrates the highest frequency of slow data, so look twice.
    for _ in range(2 * (duration is None)):
        if (needed := _LEAST_CYCLES / pass_band(stretches.data, model.segments)[1]) > model.length:
            model, n = segments(needed)
    edges = choose_edges(stretches, model.segments)
    people = stretches.people_at(model.segments[:, 0])
    if edges is None or not spectra_differ(stretches.data, model.segments, people, edges):
        return plain
    return kinds[1](stretches, model.length, edges), n


def plan_spectra(stretches: Stretches, bands: Bands) -> TimeFrequencyScales | None:
    """Give a model with ``bands`` on default segments; None if there is to be one band."""
    if bands is None or (
        isinstance(bands, str) and np.median(lengths(stretches.bounds)) < _SHORTEST
    ):
        return None
    model = plan_bands(stretches, None, bands, 1, fixed=False)[0]
    return model if isinstance(model, TimeFrequencyScales) else None


def unless_published(bands: Bands, refine: object) -> Bands:
    """Make "auto" one band for the published estimators, which ``refine=False`` asks for."""
    return None if refine is False and isinstance(bands, str) else bands


def as_fitted(
    stretches: Stretches, duration: float | None, hertz: np.ndarray | None
) -> SegmentScales:
    """Lay a fitted model's segments and bands over other data."""
    model = plan_segments(stretches, duration, 1, fixed=True)[0]
    if hertz is None:
        return model
    return TimeFrequencyScales(stretches, model.length, hertz / (stretches.sfreq or 1))


def edges_in_hertz(model: SegmentScales | None) -> np.ndarray | None:
    """Give a model's edges in Hz, or without a rate in cycles a sample; None for one band."""
    if not isinstance(model, TimeFrequencyScales):
        return None
    return (model.edges * (model.stretches.sfreq or 1)).round(9)
