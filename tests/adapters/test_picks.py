"""Channels are picked as MNE picks them, and a DataFrame's by its column names."""

import mne
import numpy as np
import pandas as pd
import pytest

from nica_mne.adapters.channels import pick_channels
from nica_mne.adapters.recordings import Recording, as_recordings

OTHERS = ["eeg", "eog", "misc", "stim", "hbo", "hbr", "fnirs_od", "pupil", "eyegaze", "seeg"]
NAMES = ["MEG 0111", "MEG 0112", "MEG 0113", "MEG 0122", "ICA000", *map(str.upper, OTHERS)]


@pytest.mark.parametrize(
    "picks",
    [
        *("planar1", "planar2", "grad", "meg", "all", "data", "data_or_ica", "fnirs", "eyetrack"),
        *OTHERS,
        ["planar2", "mag", "eeg"],
    ],
)
def test_pick_strings_mean_what_they_do_in_mne(picks):
    info = mne.create_info(NAMES, 100, ["mag", "grad", "grad", "grad", "misc", *OTHERS])
    raw = mne.io.RawArray(np.zeros((len(NAMES), 5)), info, verbose="error")
    assert pick_channels([Recording(raw)], picks) == raw.copy().pick(picks).ch_names


def test_columns_are_matched_and_picked_by_name():
    frame = pd.DataFrame(np.arange(12.0).reshape(4, 3), columns=["a", "b", "c"])
    recordings = as_recordings([frame, frame[["c", "a", "b"]], frame.to_numpy()])
    names = pick_channels(recordings, ["c", "a"])
    for recording in recordings:
        assert recording.read(recording.rows(names), 0, 1).tolist() == [[0], [2]]
    with pytest.raises(ValueError, match="'d' matches no channel"):
        pick_channels(recordings, "d")
    for columns in ([0, 1, 2], ["a", "b", 2]):
        assert not Recording(frame.set_axis(columns, axis=1)).is_named
