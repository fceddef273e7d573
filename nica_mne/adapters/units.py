"""Tell data in other units from data that are merely louder or quieter.

The size of a signal is how much it changes over 1, 8 and 64 samples. Offsets do not affect that,
and drift or another filter band affects only some of the lags, while a unit scales them all.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nica_mne.adapters.channels import channel_types, listed
from nica_mne.adapters.recordings import Recording
from nica_mne.core.stretches import from_mask, lengths, tile

LAGS = (1, 8, 64)
_WINDOW, _MOST_WINDOWS = 128, 16
# The factors that need no closer look, that are refused, and that are refused in a few seconds,
# which may be all artefact or all silence.
_USUAL, _MOST, _MOST_IN_SHORT = 15, 70, 500
_SHORT_SAMPLES, _SHORT_SECONDS = 512, 4
# Too small even for MEG in tesla: what a filter's rounding leaves of a constant span.
_SILENT = 1e-17


def measure_sizes(recordings: Sequence[Recording], names: Sequence[str]) -> np.ndarray:
    """Give the typical size of each channel, shape (n_lags, n_channels); 0 where it is unknown."""
    chosen = recordings[:: -(-len(recordings) // _MOST_WINDOWS)]
    sizes = [_measure(r, names, _usable(r)) for r in chosen]
    return np.nan_to_num(_quantile(np.concatenate(sizes), 0.5))


def at_rate(sizes: np.ndarray, ratio: float) -> np.ndarray:
    """Give the sizes to expect at ``ratio`` times the rate, where a lag spans another time.

    Nothing is known of times well under a sample of the old rate, so those lags get 0, unless no
    other is left.
    """
    if ratio == 1:
        return sizes
    lags = np.divide(LAGS, ratio)
    weights = np.transpose(
        [np.interp(np.log(lags), np.log(LAGS), one) for one in np.eye(len(LAGS))]
    )
    known = lags >= min(0.4, lags[-1])
    return np.prod(sizes ** weights[:, :, None], axis=1) * known[:, None]


def check_units(
    recording: Recording,
    names: Sequence[str],
    types: Sequence[str],
    expected: np.ndarray,
    origin: str,
    leeway: float = 1,
    which: str = "",
) -> None:
    """Refuse a recording, or a joined part of one, on another scale than ``expected``.

    ``origin`` words where those sizes came from and ``which`` this recording. ``leeway`` widens
    the limits.
    """
    rows = np.arange(len(names)) if names == recording.names else recording.rows(names)
    for part in _joined_parts(recording):
        start, stop = part[lengths(part).argmax()]
        middle = max(start, (start + stop - _WINDOW) // 2)
        x = recording.read(rows, middle, min(stop, middle + _WINDOW))
        n_averaged = getattr(recording.inst, "nave", 1)
        if n_averaged == 1 and _is_usual(x, expected[0]):
            continue
        rate = 0 if recording.info is None else recording.info["sfreq"]
        short = lengths(part).sum() < max(_SHORT_SAMPLES, _SHORT_SECONDS * rate)
        sizes = _measure(recording, names, part)
        ratios = _ratios(np.where(short & (sizes < _SILENT), np.nan, sizes), expected)
        kinds = np.array(types if any(types) else channel_types(recording, names))
        for what, own, limit in _groups(names, kinds, short and n_averaged == 1):
            typical = _quantile(np.moveaxis(ratios[..., own], -1, 0), 0.5)
            if factor := _odd_factor(typical, leeway * limit, n_averaged):
                where = f" from {recording.where(part[0, 0])} on" if part[0, 0] else ""
                where = f" in {which}{where}" if which else where
                times = int(float(f"{max(factor, 1 / factor):.0e}"))
                raise ValueError(
                    f"The values of {what}{where} are about {times:,} times "
                    f"{'larger' if factor > 1 else 'smaller'} than those {origin}, so they seem "
                    "to be in other units, such as microvolts and volts. Scale them alike. If "
                    "they are an artefact, mark them as bad."
                )


def _is_usual(x: np.ndarray, expected: np.ndarray) -> bool:
    """Tell at a glance that every channel's steps are of about the expected size."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps, usual = np.abs(x[:, 1:] - x[:, :-1]).sum(axis=1), (x.shape[1] - 1) * expected
        return bool(((usual <= _USUAL * steps) & (steps <= _USUAL * usual)).all())


def _usable(recording: Recording) -> np.ndarray:
    good, cuts = recording.annotated
    return from_mask(good if recording.wanted is None else recording.wanted, cuts)


def _joined_parts(recording: Recording) -> list[np.ndarray]:
    """Give the good stretches of each of the runs that were joined into a Raw."""
    if recording.wanted is None and len(recording.annotated[1]) == 1:
        return [np.array([[0, recording.n_times]])]
    stretches = _usable(recording)
    edges = [0, len(stretches)]
    if recording.n_epochs is None:
        edges[1:1] = 1 + np.flatnonzero(stretches[1:, 0] == stretches[:-1, 1])
    return [stretches[first:last] for first, last in pairwise(edges) if last > first]


def _groups(
    names: Sequence[str], kinds: np.ndarray, short: bool
) -> list[tuple[str, np.ndarray | slice, float]]:
    """Give the sets of channels that share a unit: their wording, columns and limit."""
    limit = _MOST_IN_SHORT if short else _MOST
    if kinds[0]:
        return [(f"the {kind} channels", kinds == kind, limit) for kind in dict.fromkeys(kinds)]
    # An array's columns may each have their own unit, but one column varies more than many do.
    lone = limit * (20 if short else 2)
    columns = [(f"column {listed([name])}", slice(i, i + 1), lone) for i, name in enumerate(names)]
    return [("the array", slice(None), limit), *columns]


def _odd_factor(ratios: np.ndarray, limit: float, n_averaged: int) -> float | None:
    """Give the factor by which most windows (rows) are off at every lag, if beyond the limit."""
    if not (ratios := ratios[:, ~np.isnan(ratios).all(axis=0)]).size:
        return None
    low, high = _quantile(ratios, 0.25).min(), _quantile(ratios, 0.75).max()
    # An average lies between a single trial's size and that of the noise which is left.
    shrinkage = np.sqrt(max(1, n_averaged))
    too_large = low > limit / min(shrinkage, 3)
    too_small = high < 1 / (limit * shrinkage)
    return float(np.nanmedian(ratios)) if too_large or too_small else None


def _measure(recording: Recording, names: Sequence[str], stretches: np.ndarray) -> np.ndarray:
    """Give the sizes in evenly spread windows, shape (n_windows, n_lags, n_channels)."""
    windows = tile(stretches, _WINDOW)
    windows = windows if len(windows) else stretches
    rows, projector = recording.projection(names)
    sizes = np.empty((min(len(windows), _MOST_WINDOWS), len(LAGS), len(names)))
    for i, own in enumerate(sizes):
        x = recording.read(rows, *windows[(2 * i + 1) * len(windows) // (2 * len(sizes))])
        x = np.where(np.isfinite(x), x, np.nan)
        own[:] = _sizes(x if projector is None else projector @ x)
    return sizes


def _sizes(x: np.ndarray) -> np.ndarray:
    """Give each row's mean absolute change at each lag; NaN where there is none."""
    sizes = np.zeros((len(LAGS), len(x)))
    with np.errstate(invalid="ignore", over="ignore"):
        for own, lag in zip(sizes, LAGS, strict=True):
            if 2 * lag <= x.shape[1]:
                own[:] = np.abs(x[:, lag:] - x[:, :-lag]).mean(axis=1)
    return np.where((sizes > 0) & (sizes < np.inf), sizes, np.nan)


def _ratios(sizes: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return sizes / np.where(expected > 0, expected, np.nan)


def _quantile(x: np.ndarray, share: float) -> np.ndarray:
    """Take a quantile over the first axis, passing over NaN; much quicker than NumPy's."""
    if not len(x):
        return np.full(x.shape[1:], np.nan)
    place = np.round(share * ((~np.isnan(x)).sum(axis=0) - 1)).astype(int)
    return np.take_along_axis(np.sort(x, axis=0), place[None], axis=0)[0]
