"""Trials that share samples: find them, and lay them on one timeline or refuse them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import mne
import numpy as np
from scipy.sparse import coo_matrix, csgraph

from nica_mne.adapters.recordings import Recording
from nica_mne.core.copies import Copies, band_spectra, find_copies, spatial_whitener
from nica_mne.core.stretches import spread
from nica_mne.decoding.trials import Trials

_MOST_CHANNELS = 32


class SameRecordingError(ValueError):
    """Two recordings hold the same trials. ``args`` are their places, and how many were given."""

    def __str__(self) -> str:
        first, second, n_given = self.args
        return (
            f"Recordings {first + 1} and {second + 1} of the {n_given} given hold the same trials, "
            "perhaps filtered, cleaned or saved again. Leave one out."
        )


def join_shared(trials: Trials) -> Trials:
    """Move trials that share samples to where they overlap in time, so that folds part them."""
    names, bins = _channels(trials.recordings), _band(trials.recordings)
    if not names or bins.stop - bins.start < 2:
        return trials
    cells = np.unique(trials.runs * len(trials.classes) + trials.strata, return_inverse=True)[1]
    copies = find_copies(_spectra(trials.recordings, names, bins), cells, _neighbours(trials))
    known = np.abs(trials.times[copies.first] - trials.times[copies.second]) < 1
    copies = Copies(*(x[~known] for x in copies))
    if not len(copies.first):
        return trials
    _refuse_repeats(trials, copies)
    mne.utils.logger.info(
        f"{len(np.union1d(copies.first, copies.second))} trials share samples with others. No "
        "fold trains on a trial that shares samples with its test trials."
    )
    return _on_one_timeline(trials, copies)


def _channels(recordings: Sequence[Recording]) -> list[str]:
    """Choose some channels that all recordings have, good ones if there are any."""
    common = set.intersection(*(set(recording.names) for recording in recordings))
    if (info := recordings[0].info) is None:
        names = [name for name in recordings[0].names if name in common]
    else:
        kinds = dict(zip(info["ch_names"], info.get_channel_types(), strict=True))
        bads = {name for recording in recordings for name in recording.info["bads"]}
        names = sorted(name for name in common if kinds[name] != "stim")
        names = [name for name in names if name not in bads] or names
    return [names[i] for i in spread(np.arange(len(names)), _MOST_CHANNELS)]


def _band(recordings: Sequence[Recording]) -> slice:
    """Choose the bins around 15 Hz, or the nearest ones that every recording's filter passes."""
    n_times, infos = recordings[0].epoch_length, [r.info for r in recordings if r.info is not None]
    # An array has no rate, and is taken to have a usual one.
    seconds = n_times / (infos[0]["sfreq"] if infos else 200)
    bins = np.arange(1, n_times // 2 + 1)
    low = max((info["highpass"] for info in infos), default=0) * seconds
    high = min((info["lowpass"] for info in infos), default=np.inf) * seconds
    outside = np.maximum(np.maximum(low - bins, bins - high), 0)
    count = np.clip(min(32 * seconds, (outside == 0).sum()), 16, 64)
    chosen = bins[np.lexsort((np.abs(bins - 15 * seconds), outside))[: int(count)]]
    return slice(chosen.min(), chosen.max() + 1) if len(chosen) else slice(0, 0)


def _spectra(recordings: Sequence[Recording], names: list[str], bins: slice) -> np.ndarray:
    """Read every trial's spectra, through one set of spatial filters."""

    def read(recording: Recording, start: int, stop: int) -> np.ndarray:
        x = recording.read(recording.rows(names), start, min(stop, recording.n_times))
        return x.reshape(len(names), -1, recording.epoch_length).transpose(1, 0, 2)

    some = [recordings[i] for i in spread(np.arange(len(recordings)), 16)]
    sample = np.concatenate([read(r, 0, 64 // len(some) * r.epoch_length) for r in some])
    scale = np.median(np.nan_to_num(sample, posinf=0, neginf=0).std(axis=2), axis=0)[:, None]
    scale[scale <= 1e-9 * np.median(scale)] = np.inf
    filters = spatial_whitener(band_spectra(sample / scale, bins)) / scale.T
    return np.concatenate(
        [
            band_spectra(filters @ read(recording, *span), bins)
            for recording in recordings
            for span in recording.spans(len(names))
        ]
    )


def _neighbours(trials: Trials) -> np.ndarray:
    """Pair each trial with the next, and with those of other runs whose events say they overlap."""
    pairs = [[trials.order[:-1], trials.order[1:]]]
    by_onset = np.argsort(trials.onsets, kind="stable")
    for step in (1, 2, 3):
        first, second = by_onset[:-step], by_onset[step:]
        close = trials.onsets[second] - trials.onsets[first] < 1
        close &= trials.runs[first] != trials.runs[second]
        pairs.append([first[close], second[close]])
    return np.hstack(pairs)


def _refuse_repeats(trials: Trials, copies: Copies) -> None:
    """Refuse people, recordings or groups that are largely copies of each other."""
    everyone = np.ones(len(copies.lag), bool)
    if found := _repeated(trials.people, copies, everyone, 0.1):
        people: list[Any] = list(dict.fromkeys(trials.subjects or ()))
        raise ValueError(
            f"Subjects {people[found[0]]!r} and {people[found[1]]!r} share samples: the same "
            "recording was given under two labels. Give each person one label."
        )
    if found := _repeated(trials.runs, copies, np.abs(copies.lag) < 0.02, 0.5):
        raise SameRecordingError(*found[:2], len(trials.recordings))
    if trials.groups is not None and _repeated(trials.groups, copies, everyone, 0.5):
        raise ValueError(
            "Two groups share the samples of most of their trials, so one cannot test what the "
            "other trained. Give trials that overlap the same group, or leave groups out."
        )


def _repeated(
    owners: np.ndarray, copies: Copies, among: np.ndarray, share: float
) -> tuple[int, int] | None:
    """Find two owners such that over ``share`` of one's trials have a copy with the other."""
    first, second = copies.first[among], copies.second[among]
    links = set(zip(np.r_[first, second], owners[np.r_[second, first]], strict=True))
    counts = Counter((owners[trial], other) for trial, other in links if owners[trial] != other)
    sizes = np.bincount(owners)
    repeated = (pair for pair, n in counts.items() if n > max(2, share * sizes[pair[0]]))
    return min(((int(min(pair)), int(max(pair))) for pair in repeated), default=None)


def _on_one_timeline(trials: Trials, copies: Copies) -> Trials:
    """Put each cluster of overlapping trials in the place of its earliest member."""
    order, n_trials = trials.order, len(trials.labels)
    gaps = np.diff(trials.times[order])
    first = np.r_[copies.first, order[:-1][gaps < 1]]
    second = np.r_[copies.second, order[1:][gaps < 1]]
    lags = np.r_[copies.lag, gaps[gaps < 1]]
    lag_of = dict(zip(zip(first, second, strict=True), lags, strict=True))
    # Where the links disagree, the events are believed first, and then the closest copies.
    doubt = np.r_[2 - copies.correlation, np.full((gaps < 1).sum(), 0.5)]
    # A matrix gets the 32-bit indices that SciPy before 1.17.1 needs here.
    tree = csgraph.minimum_spanning_tree(coo_matrix((doubt, (first, second)), (n_trials,) * 2))
    linked = (tree + tree.T).tolil().rows
    onsets, timelines, end = np.full(n_trials, np.nan), trials.timelines.copy(), 0.0
    for root in order:
        if not np.isnan(onsets[root]):
            continue
        cluster, onsets[root] = [root], 0
        for trial in cluster:
            for other in (other for other in linked[trial] if np.isnan(onsets[other])):
                lag = lag_of[trial, other] if (trial, other) in lag_of else -lag_of[other, trial]
                onsets[other] = onsets[trial] + lag
                cluster.append(other)
        onsets[cluster] += end - onsets[cluster].min()
        timelines[cluster], end = timelines[root], onsets[cluster].max() + 2
    return replace(trials, onsets=onsets, timelines=timelines, copies=np.array(copies[:2]))
