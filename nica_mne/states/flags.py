"""Reasons to doubt that a state is a state of the brain which people share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.signal import correlate

from nica_mne.adapters.layout import Layout
from nica_mne.core.stretches import from_mask, lengths
from nica_mne.states.runs import Run

# The share of a state that one recording or person must hold: among two, and among more.
_OF_TWO, _OF_MANY = 0.95, 0.8
_UNUSED = 0.01
# Times the power of the typical state: a clear rise, and a change that no rhythm makes everywhere.
_RISE, _EXTREME = 3, 25
_SENSORS, _LEAST_SENSORS, _DENSE = ("eeg", "mag", "grad"), 8, 48
_SLOW, _FAST, _MAINS = 5, 25, (50, 60)
_FRONT = 0.6
# The seconds between beats, and how far a state's autocorrelation must come back up there.
_BEAT, _RECURRENCE, _LEAST_BEATS, _MOST_BEATS = (0.5, 1.5), 0.15, 15, 100


def rarity_flags(table: pd.DataFrame, n_states: int) -> list[list[str]]:
    """Flag the states that are hardly used, or live in one recording or person."""
    flags: list[list[str]] = [[] for _ in range(n_states)]
    table = table[table["duration"] > 0].assign(time=table["occupancy"] * table["duration"])
    for state, own in table.groupby("state"):
        if own["time"].sum() < _UNUSED / n_states * own["duration"].sum():
            flags[state].append("hardly used" if own["time"].any() else "never visited")
            continue
        for unit in ("recording", "subject"):
            sums = own.groupby(unit, sort=False)[["time", "duration"]].sum()
            # A long recording holds much of every state, so its share must be high by both counts.
            both = pd.concat([sums["time"], sums["time"] / sums["duration"]], axis=1)
            shares = (both / both.sum()).min(axis=1)
            if len(sums) > 1 and shares.max() >= (_OF_TWO if len(sums) == 2 else _OF_MANY):
                flags[state].append(f"mostly in {unit} {sums.index.tolist()[shares.argmax()]!r}")
                break
    return flags


def pulse_flags(runs: Sequence[Run], n_states: int, sfreq: float | None) -> list[list[str]]:
    """Flag the states that, for most of their time, come back at the pace of a heart.

    This needs no ECG. Each recording is judged by the start of its longest stretch.
    """
    first, last = (round(seconds * (sfreq or 0)) for seconds in _BEAT)
    regular, total = np.zeros((2, n_states))
    for run in runs:
        if first < 10 or not len(run.good):
            continue
        start, stop = run.good[lengths(run.good).argmax()]
        part = run.sequence[start:stop][: _MOST_BEATS * last]
        for state in range(n_states):
            on = part == state
            total[state] += on.mean()
            regular[state] += on.mean() * _recurs(on, first, last)
    return [["as regular as a heartbeat"] * bool(found) for found in regular > total / 2]


def artefact_flags(
    spectra: np.ndarray, typical: np.ndarray, hertz: np.ndarray | None, layout: Layout
) -> list[list[str]]:
    """Flag the states whose (n_states, n_channels, n_freqs) spectra look like an artefact.

    ``typical`` holds, in the same shape, what each is compared with. The channels include EOG and
    ECG where there are some. ``hertz`` is None without a rate.
    """
    flags = []
    for own, usual in zip(spectra, typical, strict=True):
        known = np.flatnonzero(np.isfinite(own).all(axis=1) & (usual > 0).all(axis=1))
        flags.append(_artefacts(own[known], usual[known], hertz, layout.take(known)))
    return flags


def _recurs(on: np.ndarray, first: int, last: int) -> bool:
    """Tell whether the autocorrelation of a mask has a clear peak between two lags."""
    visits, x = lengths(from_mask(on)), on - on.mean()
    if len(visits) < _LEAST_BEATS or len(on) < _LEAST_BEATS * 2 * first:
        return False
    r = correlate(x, x, method="fft")[len(x) - 1 :][:last] / (x @ x)
    peak = (r - np.maximum(0, np.minimum.accumulate(r)))[first:].max()
    # By Bartlett's formula, the lags before the peak give its standard error.
    error = np.sqrt((2 * (r[:first] ** 2).sum() - 1) / len(x))
    return bool(peak > max(_RECURRENCE, 4 * error))


def _artefacts(
    own: np.ndarray, typical: np.ndarray, hertz: np.ndarray | None, layout: Layout
) -> list[str]:
    def rise(band: np.ndarray | slice) -> np.ndarray:
        return own[:, band].sum(axis=1) / typical[:, band].sum(axis=1)

    types, overall = np.array(layout.types), rise(slice(None))
    # Parcels and the columns of arrays may be anything, so only sensors are judged.
    if not (sensors := np.isin(types, _SENSORS)).any():
        return []
    level, found = np.median(overall[sensors]), []
    if level > _EXTREME:
        found.append("very large signals")
    if level < 1 / _EXTREME:
        found.append("nearly flat signals")
    slow = np.zeros(own.shape[1], bool) if hertz is None else hertz <= _SLOW
    rises = [overall, rise(slow)] if slow.any() else [overall]
    if lone := sorted({row for change in rises for row in _lone(change, np.flatnonzero(sensors))}):
        found.append(f"noise in {' and '.join(layout.names[row] for row in lone)}")
    if (overall[types == "ecg"] > _RISE * max(1, level)).any():
        found.append("heartbeat")
    if hertz is None:
        return found
    if slow.any():
        change, front = rises[1], sensors & (layout.positions[:, 1] > _FRONT)
        eyes = np.r_[change[types == "eog"], np.sort(change[front])[-2:-1]]
        behind = change[sensors & ~(layout.positions[:, 1] > 0)]
        if (eyes > _RISE * max(1, np.median(behind) if len(behind) else level)).any():
            found.append("eye movements")
    ratios = own[sensors] / typical[sensors]
    if (fast := hertz >= _FAST).any() and np.ptp(hertz[fast]) >= 10 and not fast.all():
        # The median over frequencies passes over a rhythm, which is narrow.
        high, low = (np.median(ratios[:, band], axis=1) for band in (fast, ~fast))
        if ((high > 2 * _RISE) & (high > _RISE * low)).sum() >= max(2, len(high) / 20):
            found.append("muscle")
    profile = ratios.mean(axis=0)
    at_mains = np.abs(hertz[profile.argmax()] - np.array(_MAINS)).min() <= 1
    if at_mains and profile.max() > _RISE * max(1, np.median(profile)):
        found.append("line noise")
    return found


def _lone(rise: np.ndarray, sensors: np.ndarray) -> np.ndarray:
    """Find a sensor that rises by itself; among many, where a source shows in several, two."""
    if len(sensors) < _LEAST_SENSORS:
        return sensors[:0]
    most, factor = (2, _RISE) if len(sensors) >= _DENSE else (1, 2 * _RISE)
    return sensors[rise[sensors] > factor * max(1, np.sort(rise[sensors])[-1 - most])]
