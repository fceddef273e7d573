"""Finding the components that come from the muscles of the face, jaw and neck."""

from typing import Any

import numpy as np
from scipy.special import expit

from nica_mne.adapters.recordings import Recording
from nica_mne.components.maps import Maps, component_maps
from nica_mne.components.selection import sample_span
from nica_mne.core.arguments import check_positive
from nica_mne.core.spectra import mean_spectrum
from nica_mne.core.stretches import lengths
from nica_mne.unmixing.unmixing import Unmixing

# For each criterion, the value that scores a half and the width of the step around it.
_SLOPE, _FOCUS, _EDGE = (-0.5, 0.25), (0.5, 0.1), (0.55, 0.1)
_ABOVE_DRIFT, _SLOW_EXCESS = 2.0, (10.0, 2.0)  # In Hz, and in dB.
# With fewer channels, a map has neither a focus nor an edge.
_LEAST_CHANNELS = 16


def find_muscle(
    unmixing: Unmixing,
    recording: Recording,
    threshold: float,
    span: tuple[Any, Any],
    band: tuple[float, float],
) -> tuple[list[int], np.ndarray]:
    """Give the components that look like muscle, best first, and all scores, from 0 to 1.

    A muscle's power does not fall with frequency, and its map is small and lies at the edge of
    the sensors. The score is the geometric mean over those of these criteria that can be measured.
    """
    unmixing.check_way_back()
    check_positive("threshold", threshold)
    criteria = [_spectrum_criterion(unmixing, recording, span, band)]
    criteria += _map_criteria(component_maps(unmixing, recording.info))
    scores = np.prod(criteria, axis=0) ** (1 / len(criteria))
    # No map makes up for the spectrum of a brain source or of an eye.
    scores = np.minimum(scores, criteria[0])
    return [int(k) for k in np.argsort(-scores) if scores[k] > threshold], scores


def _spectrum_criterion(
    unmixing: Unmixing, recording: Recording, span: tuple[Any, Any], band: tuple[float, float]
) -> np.ndarray:
    """Score the slope of each source's log power against log frequency, where the filter passes."""
    if (sfreq := unmixing.rate(recording)) is None:
        raise ValueError("Muscle is known by its spectrum: fit with sfreq=, the sampling rate.")
    part = sample_span(recording, sfreq, *span)
    good = unmixing.usable(recording)[0].clip(part.start, part.stop)
    if not lengths(good).any():
        raise ValueError("No samples are left outside BAD spans between start and stop.")
    frequencies, power = mean_spectrum(unmixing.sources(recording), good[lengths(good) > 0], sfreq)
    low, high = band[0] or 0, min(band[1] or sfreq, sfreq / 2)
    if recording.info is not None:
        low, high = max(low, recording.info["highpass"]), min(high, recording.info["lowpass"])
    inside = (frequencies >= low) & (frequencies <= high)
    if inside.sum() < 3:
        raise ValueError(
            f"The data hold too few frequencies between l_freq={band[0]} and h_freq={band[1]} Hz "
            "to tell muscle by its spectrum. Use longer or less filtered data."
        )
    decibels = 10 * np.log10(power + 1e-300)
    score = _step(np.polyfit(10 * np.log10(frequencies[inside]), decibels[inside], 1)[0], _SLOPE)
    if not (slow := (frequencies >= _ABOVE_DRIFT) & (frequencies < low)).any():
        return score
    # Within the band a blink may hold nothing but flat noise. It is known by its power below.
    excess = decibels[slow].mean(axis=0) - decibels[inside].mean(axis=0)
    return np.minimum(score, 1 - _step(excess, _SLOW_EXCESS))


def _map_criteria(maps: Maps) -> list[np.ndarray]:
    """Score each map's focus and its nearness to the edge, on the type where it is strongest."""
    focus, edge, strength = [], [], []
    for own in map(maps.of_type, maps.layout.kinds):
        positions, power = own.layout.positions, own.scaled**2
        placed = np.isfinite(positions).all(axis=1)
        if placed.sum() < _LEAST_CHANNELS:
            continue
        strength.append(power.mean(axis=0))
        shares = power[placed] / (power[placed].sum(axis=0) + 1e-300)
        radius = np.linalg.norm(positions[placed] - positions[placed].mean(axis=0), axis=1)
        focus.append(np.sort(shares, axis=0)[-(len(shares) // 8) :].sum(axis=0))
        edge.append(radius @ shares / radius.max())
    if not strength:
        return []
    best = np.argmax(strength, axis=0), np.arange(len(maps.linearity))
    return [_step(np.array(focus)[best], _FOCUS), _step(np.array(edge)[best], _EDGE)]


def _step(values: np.ndarray, criterion: tuple[float, float]) -> np.ndarray:
    middle, width = criterion
    return expit((values - middle) / width)
