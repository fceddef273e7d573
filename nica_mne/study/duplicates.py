"""Recordings that were given twice, under another name or label or in another format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import mne
import numpy as np

from nica_mne.adapters.recordings import Recording
from nica_mne.core.stretches import spread
from nica_mne.decoding.sharing import SameRecordingError, join_shared
from nica_mne.decoding.trials import gather
from nica_mne.study.recordings import StudyRecording

_WINDOW_SECONDS, _N_WINDOWS, _N_CHANNELS = 2, 8, 16


def check_distinct(items: Sequence[StudyRecording]) -> None:
    """Refuse a fit on two copies of a recording, whose held-out data would not be unseen.

    The first seconds of each are compared as decoding compares trials.
    """
    shared = np.array(sorted(set.intersection(*(set(x.varying) - set(x.bads) for x in items))))
    if len(items) < 2 or not len(shared):
        return
    names = shared[spread(np.arange(len(shared)), _N_CHANNELS)].tolist()
    size = round(_WINDOW_SECONDS * items[0].open().info["sfreq"])
    found = [(item, x) for item in items if (x := _windows(item, names, size)) is not None]
    if len(found) > 1:
        compared, windows = map(list, zip(*found, strict=True))
        people = [item.file.subject for item in compared]
        labels = np.arange(sum(map(len, windows))) % 2
        with name_copies(compared):
            join_shared(gather(windows, labels, None, None if None in people else people))


@contextmanager
def name_copies(items: Sequence[StudyRecording]) -> Iterator[None]:
    """Name the files where an error of decoding counts them."""
    try:
        yield
    except SameRecordingError as error:
        first, second = (items[place].file.name for place in error.args[:2])
        raise ValueError(
            f"{second} is the same recording as {first}, perhaps filtered, cleaned or saved again. "
            "Leave one out."
        ) from error


def _windows(item: StudyRecording, names: list[str], size: int) -> mne.EpochsArray | None:
    recording = Recording(item.open())
    if (n := min(_N_WINDOWS, recording.n_times // size)) < 2:
        return None
    rows = recording.rows(names)
    x = recording.read(rows, 0, n * size).reshape(len(names), n, size).transpose(1, 0, 2)
    info = mne.create_info(names, recording.info["sfreq"], recording.info.get_channel_types(rows))
    band = {key: recording.info[key] for key in ("highpass", "lowpass")}
    return mne.EpochsArray(x, mne.Info({**info, **band}), verbose="error")
