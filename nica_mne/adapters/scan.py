"""One pass over a person's recordings, which finds their usable samples and measures them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.bursts import Blocks, find_bursts
from nica_mne.adapters.recordings import Recording
from nica_mne.core.stretches import from_mask, indices, lengths
from nica_mne.core.threads import streamed
from nica_mne.core.whitening import Moments, rounding_variance

_CONSTANT_RUN = 8
# Taking out samples with more than this many times the others' energy would lose their precision.
_MOST_SUBTRACTED = 30


@dataclass(frozen=True)
class Scan:
    """What a pass over one recording found.

    Attributes
    ----------
    good : ndarray, shape (n_stretches, 2)
        The usable stretches.
    ranges, rounding : ndarray, shape (n_channels,)
        Each channel's range, and its `rounding_variance`.
    moments : Moments
        Of the channels with projectors applied.
    blocks : list of Blocks
    sfreq : float | None
    """

    good: np.ndarray
    ranges: np.ndarray
    rounding: np.ndarray
    moments: Moments
    blocks: list[Blocks]
    sfreq: float | None


def scan(
    recording: Recording, names: Sequence[str], sfreq: float | None = None, measure: bool = True
) -> Scan:
    """Pass over a recording, or its wanted samples.

    ``sfreq`` is the rate of an array. Only ``measure`` gives rounding and moments.
    """
    rows, projector = recording.projection(names)
    annotated, cuts = recording.annotated
    good = annotated.copy() if recording.wanted is None else annotated & recording.wanted
    own, blocks = Moments(len(rows)), []
    low, high = np.full(len(rows), np.inf), np.full(len(rows), -np.inf)
    rounding = np.zeros(len(rows))
    sfreq = sfreq if recording.info is None else recording.info["sfreq"]

    def usable() -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        for start, stop in recording.spans(len(rows)):
            # The margins let a constant span be seen where it straddles two chunks.
            left, right = max(0, start - _CONSTANT_RUN), min(len(good), stop + _CONSTANT_RUN)
            x = recording.read(rows, left, right)
            with np.errstate(invalid="ignore", over="ignore"):
                recording.check_finite(x, rows, left, annotated[left:right])
            good[left:right] &= ~_constant(x, annotated[left:right])
            if good[start:stop].any():
                yield x[:, start - left : stop - left], good[start:stop].copy(), start

    def look(x: np.ndarray, used: np.ndarray, start: int) -> tuple[np.ndarray, Any, Moments, Any]:
        parts, moments = [], Moments(len(rows))
        for first, last in from_mask(used, cuts - start):
            part = x[:, first:last]
            # A projector lets in the artefacts of channels that were not picked.
            part = projector @ part if projector is not None and len(rows) > len(names) else part
            parts.append(Blocks.of(part, start + first, sfreq))
        x = x if used.all() else x[:, used]
        if measure:
            moments.add(x)
        return x, parts, moments, (x.min(axis=1), x.max(axis=1))

    for x, parts, moments, (least, most) in streamed(look, usable()):
        rounding = rounding_variance(x) if measure and not own.count else rounding
        low, high = np.minimum(low, least), np.maximum(high, most)
        own.merge(moments, None)
        blocks += parts
    moments, n = Moments(len(names)), len(names)
    moments.merge(own, projector)
    return Scan(from_mask(good, cuts), (high - low)[:n], rounding[:n], moments, blocks, sfreq)


def without_bursts(
    recordings: Sequence[Recording], names: Sequence[str], scans: Sequence[Scan]
) -> list[Scan]:
    """Take bursts of huge artefact out of the scans of one person's recordings, and log them."""
    cleared = []
    for number, bursts in enumerate(find_bursts([found.blocks for found in scans])):
        recording, found = recordings[number], scans[number]
        if len(bursts):
            good, lost = _split(recording, found, bursts)
            _log(recording, lost, f" of recording {number + 1}" if len(scans) > 1 else "")
            found = _less(recording, names, replace(found, good=good), lost)
        cleared.append(replace(found, blocks=[]))
    return cleared


def find_good(
    recording: Recording, names: Sequence[str], sfreq: float | None = None, keep_bursts: bool = True
) -> np.ndarray:
    """Find a recording's usable stretches; without ``keep_bursts``, those that a fit would use."""
    found = scan(recording, names, sfreq, measure=False)
    return found.good if keep_bursts else _split(recording, found, *find_bursts([found.blocks]))[0]


def _split(recording: Recording, found: Scan, bursts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divide the usable stretches into those outside the bursts and those inside."""
    if found.sfreq and recording.n_epochs is None:
        # With whole seconds gone, later segments begin where they would without the burst.
        second = max(1, round(found.sfreq))
        bursts = np.minimum(np.add(bursts, [0, second - 1]) // second * second, recording.n_times)
    good, lost = np.zeros((2, recording.n_times), bool)
    good[indices(found.good)] = lost[indices(bursts)] = True
    return from_mask(good & ~lost, found.good[:, 0]), from_mask(good & lost)


def _less(recording: Recording, names: Sequence[str], found: Scan, lost: np.ndarray) -> Scan:
    """Take samples out of the moments: by subtraction if it is exact enough, or a new pass."""
    moments = found.moments
    before = moments.count * moments.covariance.diagonal()
    if len(found.good):
        moments.remove(scan(recording.only(lost), names).moments)
        if (before <= _MOST_SUBTRACTED * moments.count * moments.covariance.diagonal()).all():
            return found
    return scan(recording.only(found.good), names)


def _log(recording: Recording, bursts: np.ndarray, whose: str) -> None:
    starts = bursts[:, 0]
    places = ", ".join(recording.where(start) for start in starts[:8])
    mne.utils.logger.info(
        f"Leaving out {len(starts)} burst(s) of huge artefact, {lengths(bursts).sum()} samples in "
        f"all, at {places}{' and later' if len(starts) > 8 else ''}{whose}."
    )


def _constant(x: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Mark runs that are constant on every channel, to the precision that filtering leaves."""
    still = np.flatnonzero(used[1:] & used[:-1])
    for row in x:
        if len(still) < _CONSTANT_RUN - 1:
            break
        still = still[np.abs(row[still + 1] - row[still]) <= 1e-12 * np.abs(row[used]).max()]
    marks = np.zeros(len(used), bool)
    marks[still] = True
    runs = from_mask(marks)
    marks[:] = False
    marks[indices(runs[lengths(runs) >= _CONSTANT_RUN - 1] + [0, 1])] = True
    return marks
