"""Mark, reference, filter and resample one recording, as MNE's own methods do."""

import warnings
from collections.abc import Sequence
from itertools import accumulate, pairwise, product
from typing import Any

import mne
import numpy as np

from nica_mne.adapters import edf
from nica_mne.adapters.channels import listed, pick_channels
from nica_mne.adapters.marks import is_join
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.scan import find_good
from nica_mne.core.arguments import check_positive
from nica_mne.core.stretches import from_mask, indices, lengths, spread, tile
from nica_mne.study.settings import Preparation, flag

_MOST_DRIFT = 0.1


def check_preparation(steps: Preparation) -> None:
    """Refuse settings that suit no recording."""
    for name in ("l_freq", "h_freq", "resample", "notch"):
        for value in np.atleast_1d(getattr(steps, name)).tolist():
            if value is not None:
                check_positive(flag(name), value)
    low, high, nyquist = steps.l_freq or 0, steps.h_freq or 0, (steps.resample or np.inf) / 2
    if high and low >= high:
        raise ValueError(f"--l-freq {low:g} must be below --h-freq {high:g}.")
    if max(low, high) > nyquist:
        raise ValueError(f"--resample {steps.resample:g} keeps nothing above {nyquist:g} Hz.")


def mark(
    inst: Any, steps: Preparation, picks: Any, bads: Sequence[str], marks: mne.Annotations
) -> Any:
    """Mark bad channels, bad spans and joins, and place the sensors. ``bads`` may be absent."""
    if absent := [name for name in steps.bads or () if name not in inst.ch_names]:
        raise ValueError(f"--bads names channels that it lacks: {listed(absent)}.")
    marked = {*inst.info["bads"], *(steps.bads or ()), *bads}
    inst.info["bads"] = [name for name in inst.ch_names if name in marked]
    if isinstance(inst, mne.io.BaseRaw):
        _add_new(inst, marks)
        # MNE's filters stop only at EDGE, and its trials only at BAD, as in concatenate_raws.
        known = {(start, text.upper()[:3]) for start, _, text in Recording(inst).notes()}
        for join, text in product(_joins(inst), ("BAD boundary", "EDGE boundary")):
            if (join, text[:3]) not in known:
                inst.annotations.append(inst.first_time + join / inst.info["sfreq"], 0, text)
        edf.widen_band(inst, pick_channels([Recording(inst)], picks))
    if steps.montage is not None:
        _place(inst, steps.montage)
    return inst


def preprocess(inst: Any, steps: Preparation, picks: Any) -> None:
    """Read every sample of a marked recording. To change them in place, it is loaded."""
    changes = any((steps.l_freq, steps.h_freq, steps.notch, steps.resample, steps.reference))
    if changes or (isinstance(inst, mne.io.BaseRaw) and edf.slow_channels(inst).any()):
        inst.load_data()
    recording = Recording(inst)
    picked = pick_channels([recording], picks)
    good = find_good(recording, picked)
    if not changes:
        return
    # The model's own channels are filtered also where MNE would pass them by, as parcels are.
    usual = dict.fromkeys(("meg", "ref_meg", "eeg", "csd", "seeg", "ecog", "dbs", "fnirs"), True)
    rows = np.union1d(mne.pick_types(inst.info, exclude=(), **usual), recording.rows(picked))
    if isinstance(inst, mne.io.BaseRaw):
        _guard_gaps(inst, recording, good)
    elif steps.notch:
        raise ValueError("--notch is for continuous data, and these are Epochs.")
    set_reference(inst, steps)
    if steps.notch:
        inst.notch_filter(steps.notch, picks=rows)
    if any(edges := _edges_to_filter(inst.info, steps)):
        inst.filter(*edges, picks=rows)
        if edges[0] and isinstance(inst, mne.io.BaseRaw):
            _remove_leftover_drift(inst, edges[0], rows, recording.rows(picked), good)
    if steps.resample:
        _resample(inst, steps.resample, rows)


def set_reference(inst: Any, steps: Preparation) -> None:
    """Re-reference a loaded recording's EEG, if the steps say so."""
    if steps.reference:
        average = [name.lower() for name in steps.reference] == ["average"]
        if any(not proj["active"] for proj in inst.info["projs"]):
            inst.apply_proj()
        inst.set_eeg_reference("average" if average else steps.reference)


def _remove_leftover_drift(
    raw: mne.io.BaseRaw, l_freq: float, rows: np.ndarray, picked: np.ndarray, good: np.ndarray
) -> None:
    """Filter again, well under the pass band, where drift still stands out after a high-pass.

    MNE's default filter leaves 2% of what lies at a tenth of its edge. Of a large drift, that is
    still enough to become a component. Means over two periods of the edge show it.
    """
    length = round(2 * raw.info["sfreq"] / l_freq)
    blocks = tile(good, length)
    starts = spread(blocks[lengths(blocks) >= length, 0], 200)
    if len(starts) < 8:
        return
    parts = (raw.get_data(picked, start, start + length) for start in starts)
    slow, fast = np.median([(x.mean(axis=1) ** 2, x.var(axis=1)) for x in parts], axis=0)
    if (slow > _MOST_DRIFT * fast).any():
        raw.filter(l_freq / 3, None, picks=rows, method="iir")


def _add_new(raw: mne.io.BaseRaw, marks: mne.Annotations) -> None:
    """Add the marks that the recording does not hold yet, as it does those of a BIDS table."""

    def rows(notes: mne.Annotations, origin: float) -> list[tuple[Any, ...]]:
        samples = np.round(np.array([notes.onset - origin, notes.duration]) * raw.info["sfreq"])
        return list(zip(*samples, notes.description, strict=True))

    held = set(rows(raw.annotations, raw.first_time))
    new = marks[np.array([row not in held for row in rows(marks, 0)], bool)]
    raw.annotations.append(new.onset + raw.first_time, new.duration, new.description)


def _joins(raw: mne.io.BaseRaw) -> list[int]:
    """Give the first sample after each join."""
    starts = {int(start) for start, _, text in Recording(raw).notes() if is_join(text)}
    return sorted(starts - {0, raw.n_times})


def _resample(inst: Any, sfreq: float, rows: np.ndarray) -> None:
    """Resample. The step at each join is taken out meanwhile, as it would ring on both sides."""
    joins = _joins(inst) if isinstance(inst, mne.io.BaseRaw) else []
    ratio = sfreq / inst.info["sfreq"]
    jumps = [np.diff(inst.get_data(rows, join - 1, join + 1)) for join in joins]
    offsets = list(accumulate(jumps))

    def shift(starts: list[int], sign: int) -> None:
        for (start, stop), offset in zip(pairwise([*starts, inst.n_times]), offsets, strict=True):
            if start < stop:
                inst[rows, start:stop] = inst.get_data(rows, start, stop) + sign * offset

    if joins:
        shift(joins, -1)
    with warnings.catch_warnings():
        # Events are read before this.
        warnings.filterwarnings("ignore", "Resampling of the stim")
        inst.resample(sfreq)
    if joins:
        shift([round(join * ratio) for join in joins], 1)


def _guard_gaps(raw: mne.io.BaseRaw, recording: Recording, good: np.ndarray) -> None:
    """Keep a filter from spreading NaN, and from making padding look like a quiet signal."""
    unmarked = recording.annotated[0].copy()
    if not unmarked.all():
        raw.apply_function(lambda x: np.nan_to_num(x, posinf=0, neginf=0), "all")
    unmarked[indices(good)] = False
    spans, sfreq = from_mask(unmarked), raw.info["sfreq"]
    if len(spans):
        onsets = raw.first_time + spans[:, 0] / sfreq
        raw.annotations.append(onsets, lengths(spans) / sfreq, "BAD_constant")


def _edges_to_filter(info: mne.Info, steps: Preparation) -> tuple[float | None, float | None]:
    """Leave out an edge that the recording already has, and say so."""
    low, high = steps.l_freq, steps.h_freq
    if low and info["highpass"] >= low * (1 - 1e-4):
        warnings.warn(f"Not high-passed again: it is at {info['highpass']:g} Hz.", stacklevel=1)
        low = None
    if high and info["lowpass"] <= high * (1 + 1e-4):
        warnings.warn(f"Not low-passed again: it is at {info['lowpass']:g} Hz.", stacklevel=1)
        high = None
    return low, high


def _place(inst: Any, name: str) -> None:
    """Set a montage, whatever the case of the names and the dots that EDF files pad them with."""
    montage = mne.channels.make_standard_montage(name)
    own = {channel.strip(". ").lower(): channel for channel in inst.ch_names}
    spelling = {known: own[known.lower()] for known in montage.ch_names if known.lower() in own}
    if not spelling:
        raise ValueError(f"--montage {name} has none of its channels, {listed(inst.ch_names)}.")
    montage.rename_channels(spelling)
    inst.set_montage(montage, on_missing="warn")
