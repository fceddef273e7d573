"""Which channels a model learns from."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.estimates import SOURCE_SPACE
from nica_mne.adapters.recordings import Recording

MOST_CHANNELS = 5000
_BRAIN = ("mag", "grad", "eeg", "csd", "seeg", "ecog", "dbs", "hbo", "hbr")


def pick_channels(recordings: Sequence[Recording], picks: Any) -> list[str]:
    """Name the picked channels that are good in all of one person's recordings."""
    first, *others = recordings
    names = _resolve(first, picks)
    for number, other in enumerate(others, 2):
        if not (first.is_named and other.is_named) and other.names != first.names:
            raise ValueError(
                f"Array {number} has {len(other.names)} channels and the first has "
                f"{len(first.names)}: each must be (times, channels), with the same channels."
            )
    lost = set()
    for recording in recordings:
        bads = [] if recording.info is None else recording.info["bads"]
        lost |= set(bads) | (set(names) - set(recording.names))
    kept = [name for name in names if name not in lost]
    if not kept:
        raise ValueError(
            "No picked channel is good in every recording: check picks and info['bads']."
        )
    if len(kept) > MOST_CHANNELS:
        raise ValueError(
            f"There are {len(kept)} channels and the limit is {MOST_CHANNELS}. If an array is "
            "transposed, pass it as (times, channels); else use picks, or parcels."
        )
    if len(kept) < len(names):
        left_out = listed([name for name in names if name in lost], 50)
        mne.utils.logger.info(f"Leaving out channels that are bad or missing: {left_out}")
    return kept


def channel_types(recording: Recording, names: Sequence[str]) -> list[str]:
    """Give each channel's type; an array's columns have none."""
    if recording.info is None:
        return [""] * len(names)
    return recording.info.get_channel_types(recording.rows(names))


def on_channels(
    values: np.ndarray, names: Sequence[str], channels: Sequence[str], fill: float
) -> np.ndarray:
    """Rearrange the columns called ``names`` as ``channels``, filling in those that are absent."""
    column = {name: i for i, name in enumerate(names)}
    padded = np.column_stack([values, np.full(len(values), fill)])
    return padded[:, [column.get(name, -1) for name in channels]]


def listed(names: Sequence[str], most: int = 8) -> str:
    """Word a list of channels for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + more


def _resolve(recording: Recording, picks: Any) -> list[str]:
    names = recording.names
    if picks is None and recording.info is None:
        return list(names)
    if picks is None:
        types = recording.info.get_channel_types()
        kinds = ("misc",) if recording.info["description"] == SOURCE_SPACE else _BRAIN
        if not set(types) & set(kinds):
            raise ValueError(f"There are no brain channels to pick by default. {_hint(recording)}")
        return [name for name, kind in zip(names, types, strict=True) if kind in kinds]
    items = np.arange(len(names))[picks] if isinstance(picks, slice) else np.atleast_1d(picks)
    if items.dtype.kind in "iu":
        if items.size and not -len(names) <= items.min() <= items.max() < len(names):
            raise ValueError(f"picks={picks!r} is out of range for {len(names)} channels.")
        return list(dict.fromkeys(names[i] for i in items))
    if not recording.is_named or items.dtype.kind not in "UO":
        raise ValueError(
            "picks must be channel numbers or, for MNE objects and DataFrames, channel names or "
            f"types; got {picks!r}."
        )
    wanted, known = set(), set(names)
    for item in map(str, items):
        if not (found := [item] if item in known else _of_type(recording, item)):
            raise ValueError(f"picks={item!r} matches no channel. {_hint(recording)}")
        wanted.update(found)
    return [name for name in names if name in wanted]


def _of_type(recording: Recording, kind: str) -> list[str]:
    """Let MNE read a pick string. MEG reference channels come only when asked for."""
    if recording.info is None:
        return recording.names if kind in ("all", "data") else []
    rows = mne.channel_indices_by_type(recording.info, kind)
    if kind not in ("all", "ref_meg"):
        del rows["ref_meg"]
    return [recording.names[row] for own in rows.values() for row in own]


def _hint(recording: Recording) -> str:
    if recording.info is None:
        return f"The columns are {listed(recording.names)}."
    types = recording.info.get_channel_types()
    return f"The types here are {listed(sorted(set(types)))}: name one, as in picks={types[0]!r}."
