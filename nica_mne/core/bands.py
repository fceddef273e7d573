"""Which bands of frequency to model. Edges are in cycles a sample, unless they are called Hz."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from nica_mne.core.cells import Cells, band_limits, frequencies, whitener
from nica_mne.core.evidence import chunk_means, stands_out, unit_rows
from nica_mne.core.stretches import Stretches, lengths, spread

# The usual rhythms, with a narrow band around each frequency of the mains.
_USUAL_HZ = np.array([1, 4, 7, 10, 13, 18, 26, 38, 48, 52, 58, 62, 80])
_HIGHEST_HZ = 100
_LEAST_BANDS, _BANDS_WITHOUT_RATE = 4, 8
_LEAST_COEFFICIENTS = 4
_LOOKED_AT = 2**21
"""The most values that a look at the spectrum takes."""
_MOST_DIMS, _MOST_PEOPLE = 128, 3
# In nats a coefficient, for one direction: its variance then differs by a fifth between bands.
_LEAST_GAIN = 0.01


def choose_edges(stretches: Stretches, segments: np.ndarray) -> np.ndarray | None:
    """Divide the frequencies that the data hold into bands; None if there is room for just one."""
    size = int(np.median(lengths(segments)))
    low, high = pass_band(stretches.data, segments)
    inner = low + (high - low) * np.linspace(0, 1, _BANDS_WITHOUT_RATE + 1) ** 1.5
    if stretches.sfreq:
        # Above gamma there is little but noise, unless the user has filtered for just that.
        if low < _HIGHEST_HZ / 2 / stretches.sfreq:
            high = min(high, _HIGHEST_HZ / stretches.sfreq)
        inner = _USUAL_HZ / stretches.sfreq
        if ((low < inner) & (inner < high)).sum() < _LEAST_BANDS - 1:
            inner = np.linspace(low, high, _LEAST_BANDS + 1)
    edges, width = [low], (_LEAST_COEFFICIENTS - 0.01) / (2 * size)
    for edge in inner:
        if edges[-1] + width <= edge <= high - width:
            edges.append(edge)
    return np.array([*edges, high]) if len(edges) > 1 else None


def pass_band(data: np.ndarray, segments: np.ndarray) -> tuple[float, float]:
    """Find the lowest and highest frequency that a filter has left in the leading dimensions.

    In a stop band, all that a plain window sees has leaked in, and a tapered one sees far less.
    """
    size, n_dims = int(np.median(lengths(segments))), min(8, data.shape[1])
    starts = spread(segments[lengths(segments) >= size, 0], max(8, _LOOKED_AT // 8 // size))
    windows = data[starts[:, None] + np.arange(size), :n_dims]
    taper = (np.sin(2 * np.pi * frequencies(size)) ** 2 / np.sqrt(3 / 8)).astype(np.float32)
    plain, tapered = (
        np.median(np.mean(fft.dct(x, axis=1) ** 2, axis=0), axis=1)
        for x in (windows, windows * taper[:, None])
    )
    typical = np.average(plain, weights=np.sqrt(plain) + 1e-30)
    held = np.flatnonzero((tapered > 0.5 * plain) & (plain > 1e-4 * typical))
    return (held[0] / (2 * size), (held[-1] + 1) / (2 * size)) if len(held) else (0.0, 0.5)


def check_bands(bands: object) -> None:
    """Refuse anything but "auto", None, or rising edges."""
    if bands is None or (isinstance(bands, str) and bands == "auto"):
        return
    try:
        edges = np.asarray(bands, float)
    except (TypeError, ValueError):
        edges = np.empty(0)
    if edges.ndim != 1 or len(edges) < 2 or not (edges[0] >= 0 and (np.diff(edges) > 0).all()):
        raise ValueError(
            'bands must be "auto", None, or two or more rising edges in Hz, such as '
            f"[1, 4, 8, 13, 30]; got {bands!r}."
        )


def check_edges(hertz: Sequence[float] | np.ndarray, stretches: Stretches) -> np.ndarray:
    """Convert the user's edges, refusing any above half the rate."""
    edges = np.asarray(hertz, float) / (stretches.sfreq or 1)
    if edges[-1] > 0.5 + 1e-9:
        limit = (
            f"half the sampling rate is {stretches.sfreq / 2:g} Hz."
            if stretches.sfreq
            else "without sfreq they are in cycles a sample, up to 0.5. Pass sfreq to use Hz."
        )
        raise ValueError(f"bands reach {hertz[-1]:g}, but {limit}")
    return edges


def check_resolution(edges: np.ndarray, length: int, stretches: Stretches) -> None:
    """Refuse a band so narrow that segments of this length hold no coefficient of it."""
    counts = np.diff(band_limits(fft.prev_fast_len(length, real=True), edges))
    if not counts.all():
        low, high = edges[counts.argmin() :][:2]
        rate = stretches.sfreq or 1
        raise ValueError(
            f"Segments of {stretches.describe(length)} cannot resolve the band from "
            f"{low * rate:g} to {high * rate:g} in bands: that takes about "
            f"{stretches.describe(0.6 / (high - low))}. Widen it, or raise segment_length."
        )


def spectra_differ(
    data: np.ndarray, segments: np.ndarray, people: np.ndarray, edges: np.ndarray
) -> bool:
    """Tell whether, on held-out segments, some mixtures of the data have spectra of their own.

    Directions and their variances in each band are learnt from every other segment, and tried on
    the rest. Coefficients are taken to unit length, so a gain that all signals share, in time
    or in frequency, counts for nothing.
    """
    n_dims, size = min(_MOST_DIMS, data.shape[1]), int(np.median(lengths(segments)))
    # A segment's mean is left out: it follows the variance under any nonlinear mixing.
    edges = np.maximum(edges, 0.5 / size)
    if n_dims < 2:
        return False
    most = max(64, _LOOKED_AT // (n_dims * size))
    # In a group each person has their own spectra, so a few people are tested one by one.
    tested = spread(np.unique(people), _MOST_PEOPLE)
    gains = (
        _band_gains(data[:, :n_dims], spread(segments[people == person], most), edges)
        for person in tested
    )
    return any(
        len(own) and own.mean(axis=0).max() > _LEAST_GAIN and stands_out(chunk_means(own))
        for own in gains
    )


def _band_gains(data: np.ndarray, segments: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Give held-out coefficients' gains in log-likelihood from bands, along a few directions."""
    if len(segments) < 8:
        return np.empty((0, 1))
    known, new = (
        Cells.of(data, own, np.zeros(len(own), int), edges)
        for own in (segments[::2], segments[1::2])
    )
    present = known.counts.sum(axis=0) > 0
    if present.sum() < 2:
        return np.empty((0, 1))
    covariances, sizes = replace(known, values=unit_rows(known.values)).band_covariances()
    white = whitener(np.average(covariances, 0, sizes))
    departures = white @ covariances @ white.T - np.eye(len(white))
    directions = np.linalg.eigh(np.average(departures @ departures, 0, sizes))[1][:, -8:]
    ratios = np.ones((len(present), directions.shape[1]))
    ratios[present] = 1 + ((departures @ directions) * directions).sum(axis=1)
    # Moved halfway to 1, since the directions were chosen for these very departures.
    ratios = (1 + ratios[new.labels[1]]) / 2
    powers = (unit_rows(new.values) @ (white.T @ directions)) ** 2
    powers /= powers.mean(axis=0) + 1e-12
    return (powers * (1 - 1 / ratios) - np.log(ratios)) / 2
