"""From recordings to white, unbroken stretches, in two passes over chunks."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, starmap
from typing import Any

import mne
import numpy as np
from joblib import effective_n_jobs

from nica_mne.adapters.channels import channel_types, listed, on_channels, pick_channels
from nica_mne.adapters.conditions import Conditions, check_sss, sss_of
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.runs import Levelling, Pool
from nica_mne.adapters.scan import Scan, scan, without_bursts
from nica_mne.adapters.sensors import Sensors
from nica_mne.adapters.units import check_units, measure_sizes
from nica_mne.core.stretches import Stretches, from_lengths, from_mask, indices, lengths, tile
from nica_mne.core.threads import run_jobs
from nica_mne.core.whitening import principal_axes

VALUES_IN_MEMORY, MOST_VALUES = 3 * 2**27, 2**35
"""The most reduced values that one fit holds in memory (1.5 GiB), and at all (128 GiB)."""


@dataclass(frozen=True)
class Survey:
    """What one pass over a person's recordings found.

    Attributes
    ----------
    good : list of ndarray
        Each recording's usable stretches.
    variances, axes : ndarray
        The principal axes of the scaled channels, as many as the rank.
    levellings : dict
        For the recordings, by number, that are carried from another head position.
    """

    recordings: Sequence[Recording]
    sensors: Sensors
    good: list[np.ndarray]
    variances: np.ndarray
    axes: np.ndarray
    levellings: dict[int, Levelling]

    @property
    def n_samples(self) -> int:
        """The number of usable samples."""
        return int(sum(lengths(bounds).sum() for bounds in self.good))

    @property
    def covariance(self) -> np.ndarray:
        """The channels' covariance, in their own units."""
        axes = self.axes * self.sensors.scale
        return axes.T * self.variances @ axes

    @property
    def whitener(self) -> np.ndarray:
        """Filters from the channels to white principal components."""
        return self.axes / np.sqrt(self.variances)[:, None] / self.sensors.scale

    def thinned(self, most: int, block: int) -> "Survey":
        """Keep about ``most`` usable samples, in evenly spread blocks of ``block`` or more."""
        if self.n_samples <= most:
            return self
        n_blocks = max(1, most // block)
        slots = tile(np.array([[0, self.n_samples]]), self.n_samples // n_blocks)[:n_blocks]
        starts = slots[:, 0] + (lengths(slots) - most // n_blocks) // 2
        chosen = np.zeros(self.n_samples, bool)
        chosen[indices(np.c_[starts, starts + most // n_blocks])] = True
        good = []
        for recording, bounds in zip(self.recordings, self.good, strict=True):
            samples, keep = indices(bounds), np.zeros(recording.n_times, bool)
            keep[samples], chosen = chosen[: len(samples)], chosen[len(samples) :]
            good.append(from_mask(keep, bounds[:, 0]))
        return replace(self, good=good)

    def axes_among(self, channels: Sequence[str]) -> np.ndarray:
        """Give the axes on a group's channels and with its signs; 0 where this person has none."""
        return on_channels(self.sensors.as_in_group(self.axes.T).T, self.sensors.names, channels, 0)

    def colouring(self, channels: Sequence[str]) -> np.ndarray:
        """Give the square root of the scaled covariance, which undoes `aligner`."""
        axes = self.axes_among(channels)
        return axes.T * np.sqrt(self.variances) @ axes

    def aligner(self, channels: Sequence[str]) -> np.ndarray:
        """Give the filters to white signals that are as close as can be to a group's channels.

        This symmetric whitening removes a person's own scale and field spread, yet keeps each
        output on its sensor, so outputs mean much the same in everyone.
        """
        return self.axes_among(channels).T @ self.whitener


def survey(recordings: Sequence[Recording], picks: Any, linear: bool) -> Survey:
    """Check one person's recordings; find their good channels and samples, scales and rank."""
    return survey_people([recordings], picks, linear, 1)[0]


def survey_people(
    people: Sequence[Sequence[Recording]],
    picks: Any,
    linear: bool,
    n_jobs: int | None,
    sfreq: float | None = None,
) -> list[Survey]:
    """Make each person's `survey`, with a job for each recording. ``sfreq`` is that of arrays."""
    plans = [_plan(recordings, picks, linear) for recordings in people]
    jobs = [(r, plan[0], sfreq) for own, plan in zip(people, plans, strict=True) for r in own]
    scans = run_jobs(scan, jobs, _useful(n_jobs, jobs))
    found = [
        _conclude(own, *plan, list(islice(scans, len(own))))
        for own, plan in zip(people, plans, strict=True)
    ]
    next(scans, None)
    return found


def _useful(n_jobs: int | None, jobs: Sequence[tuple]) -> int | None:
    """Sending samples that are in memory to another process takes as long as using them here."""
    return n_jobs if sum(recording.on_disk for recording, *_ in jobs) > 1 else 1


def _plan(
    recordings: Sequence[Recording], picks: Any, linear: bool
) -> tuple[list[str], list[str], Conditions | None]:
    first = recordings[0]
    _check_shapes(recordings)
    names = pick_channels(recordings, picks)
    types = channel_types(first, names)
    conditions = None if first.info is None else Conditions.of(first, types)
    if conditions is not None:
        for other in recordings[1:]:
            conditions.check(other, types, linear, "the first recording has")
            check_sss(other.info, types, sss_of(first.info, types), "the first recording has")
    return names, types, conditions


def _conclude(
    recordings: Sequence[Recording],
    names: list[str],
    types: list[str],
    conditions: Conditions | None,
    scans: list[Scan],
) -> Survey:
    scans = without_bursts(recordings, names, scans)
    good, count = [found.good for found in scans], sum(found.moments.count for found in scans)
    if count < 2:
        raise ValueError(
            f"The data are too short: {count} sample(s) are left outside BAD annotations "
            "and spans that are constant on every channel."
        )
    usable = [recording.only(bounds) for recording, bounds in zip(recordings, good, strict=True)]
    _check_run_units(usable, names, types, int(np.argmax([found.moments.count for found in scans])))
    kinds = np.array(types)
    # An array's columns may be in any units, so each is its own type.
    peers = np.eye(len(names), dtype=bool) if conditions is None else kinds[:, None] == kinds
    alive = _find_alive(recordings, good, np.array([found.ranges for found in scans]), peers)
    if not alive.any():
        raise ValueError("Every picked channel is flat: there is nothing to fit.")
    kept = [name for name, is_alive in zip(names, alive, strict=True) if is_alive]
    if not alive.all():
        flat = listed([name for name in names if name not in kept], 50)
        mne.utils.logger.info(f"Dropping flat channels: {flat}")
    peers, types = peers[np.ix_(alive, alive)], kinds[alive].tolist()
    pool = Pool.of(recordings, kept, types, [found.moments.of(alive) for found in scans])
    moments = pool.moments
    scale = np.sqrt(peers @ moments.covariance.diagonal() / peers.sum(axis=1))
    rounding = np.max([found.rounding for found in scans], axis=0)[alive] / scale**2
    find_axes = partial(principal_axes, rounding=rounding, packed=any(map(_was_packed, recordings)))
    variances, axes, levellings = pool.shared_axes(scale, find_axes)
    first = recordings[0]
    sensors = Sensors(
        kept,
        types,
        first.names if conditions is None else kept,
        conditions,
        moments.mean,
        scale,
        named=first.is_named,
        sizes=measure_sizes(usable, kept),
        sss=None if conditions is None else sss_of(first.info, types),
        projectors=pool.projectors,
        head=pool.head,
    )
    return Survey(recordings, sensors, good, variances, axes, levellings)


def _check_run_units(
    recordings: Sequence[Recording], names: list[str], types: list[str], longest: int
) -> None:
    """Refuse a run, or a part of a joined one, in other units than the longest."""
    if len(recordings) == 1 and len(recordings[0].unbroken()) == 1:
        return
    sizes = measure_sizes([recordings[longest]], names)
    for number, recording in enumerate(recordings, 1):
        whose = f"recording {longest + 1}" if number != longest + 1 else "the rest of it"
        check_units(recording, names, types, sizes, f"of {whose}", which=f"recording {number}")


def reduce(
    people: Sequence[tuple[Survey, np.ndarray]], sfreq: float | None, n_jobs: int | None = 1
) -> Stretches:
    """Read each person's usable samples through their filters, keeping float32 results alone."""
    shape = (sum(found.n_samples for found, _ in people), len(people[0][1]))
    if shape[0] * shape[1] > MOST_VALUES:
        raise ValueError(
            f"{shape[0]} samples of {shape[1]} dimensions exceed the limit of {MOST_VALUES} "
            "values. Lower max_samples, or resample to a lower rate."
        )
    data, filled = _allocate(shape), 0
    jobs = [
        (recording.only(bounds), found.sensors, filters, found.levellings.get(number))
        for found, filters in people
        for number, (recording, bounds) in enumerate(zip(found.recordings, found.good, strict=True))
    ]
    if effective_n_jobs(n_jobs := _useful(n_jobs, jobs)) == 1:
        parts: Iterable[Iterable[np.ndarray]] = starmap(_read, jobs)
    else:
        parts = run_jobs(_read_all, jobs, n_jobs)
    for chunk in chain.from_iterable(parts):
        data[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    sizes = [lengths(np.concatenate(found.good)) for found, _ in people]
    owners = np.repeat(np.arange(len(sizes)), [len(own) for own in sizes])
    runs = np.repeat(np.arange(len(jobs)), [len(own) for found, _ in people for own in found.good])
    return Stretches(data, from_lengths(np.concatenate(sizes)), owners, sfreq, runs)


def _allocate(shape: tuple[int, int]) -> np.ndarray:
    """Make room in memory or, for a large array, in a temporary file that vanishes with it."""
    if shape[0] * shape[1] <= VALUES_IN_MEMORY:
        return np.empty(shape, np.float32)
    with tempfile.TemporaryFile() as file:
        # Written out in full, so that a disk that is too small gives an error and not a crash.
        for rows in np.array_split(np.arange(shape[0]), 256):
            file.write(bytes(4 * len(rows) * shape[1]))
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r+", shape=shape))


def _read(
    recording: Recording, sensors: Sensors, filters: np.ndarray, levelling: Levelling | None
) -> Iterator[np.ndarray]:
    assert recording.wanted is not None
    if levelling is not None:
        plain, filters = filters, filters @ levelling.matrix
        shift = (plain - filters) @ (levelling.mean - sensors.mean)
    for span, y in sensors.project(recording, sensors.names, filters):
        keep, y = recording.wanted[span], y if levelling is None else y + shift
        yield (y if keep.all() else y[keep]).astype(np.float32)


def _read_all(*job: Any) -> list[np.ndarray]:
    return list(_read(*job))


def _check_shapes(recordings: Sequence[Recording]) -> None:
    for recording in recordings:
        n_times, n_channels = recording.n_times, len(recording.names)
        if recording.inst is None and recording.n_epochs is None and 1 < n_times < n_channels:
            raise ValueError(
                f"An array of shape ({n_times}, {n_channels}) looks transposed: it must be "
                "(times, channels), unlike raw.get_data(). Pass X.T, or the Raw itself."
            )


def _find_alive(
    recordings: Sequence[Recording],
    good: Sequence[np.ndarray],
    ranges: np.ndarray,
    peers: np.ndarray,
) -> np.ndarray:
    """Find the channels that vary in every recording long enough to tell."""
    telling = [
        len(bounds) > 0 and (recording.n_epochs != 1 or len(recordings) == 1)
        for recording, bounds in zip(recordings, good, strict=True)
    ]
    least = ranges[telling].min(axis=0) if any(telling) else ranges.max(axis=0)
    return least > 1e-10 * np.array([np.median(least[own]) for own in peers])


def _was_packed(recording: Recording) -> bool:
    """Tell whether lost rank may hide under the rounding of an integer file."""
    if recording.info is None:
        return False
    return getattr(recording.inst, "orig_format", "") in ("short", "int") or bool(
        recording.info["proc_history"]
    )
