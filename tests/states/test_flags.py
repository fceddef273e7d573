"""States that live in one recording, or are artefacts."""

import mne
import numpy as np
import pytest

import nica_mne as nica
from tests.states.known import as_raw, describe, noise, random_path, with_states

MONTAGE = mne.channels.make_standard_montage("biosemi32")
N, RATE = 10_000, 160.0
PATH = random_path(N, 3, 100, odds=[0.45, 0.4, 0.15])
SLOW, ALPHA, MAINS = (np.sin(2 * np.pi * f * np.arange(N) / RATE) for f in (2, 10, 50))
FAST = np.diff(noise(N + 3, 1, seed=5)[:, 0], 3)
ALL = MONTAGE.ch_names


@pytest.mark.parametrize(
    ("channels", "added", "flags"),
    [
        (["O1", "O2", "Oz", "PO3", "PO4"], 4 * ALPHA, ""),
        (ALL, 3 * ALPHA, ""),
        (["Fp1", "Fp2", "AF3", "AF4"], 4 * SLOW, "eye movements"),
        (["EOG"], 4 * SLOW, "eye movements"),
        (["ECG"], 4 * ALPHA, "heartbeat"),
        (["C3"], 6 * SLOW, "noise in C3"),
        (["T7", "T8", "F7", "F8"], FAST, "muscle"),
        (ALL, MAINS, "line noise"),
        (ALL, 7 * noise(N, 1, seed=6)[:, 0], "very large signals"),
    ],
)
def test_artefacts_are_named_and_rhythms_are_not(channels, added, flags):
    names, x = [*ALL, "EOG", "ECG"], noise(N, 34)
    x[:, np.isin(names, channels)] += (added * (PATH == 2))[:, None]
    raw = as_raw(x, names, ["eeg"] * 32 + ["eog", "ecg"], RATE).set_montage(MONTAGE)
    states = describe([raw], [PATH])
    assert states.summary["flags"].tolist() == ["", "", flags]
    assert states.ch_names == ALL
    if flags:
        assert states.power(relative=True)[:2].abs().max(axis=None) < 0.1


def test_states_of_one_recording_or_person_and_unused_ones_are_flagged():
    paths = [random_path(1000, 2, 20, seed) for seed in range(6)]
    paths[3][:400] = 2
    paths[0][:300] = paths[1][:300] = 3
    paths[4][:3] = 5
    raws, people = [as_raw(noise(1000, seed=seed)) for seed in range(6)], list("aabbcc")
    with pytest.warns(UserWarning, match=r"state 2 \(mostly in recording 3\)"):
        states = nica.describe_states(with_states(raws, paths, people), raws, subjects=people)
    assert states.summary["flags"].tolist() == [
        *("", ""),
        *("mostly in recording 3", "mostly in subject 'a'", "never visited", "hardly used"),
    ]


def test_a_state_that_follows_the_pulse_is_flagged_without_an_ecg():
    path = random_path(6000, 2, 10)
    beats = np.random.default_rng(0).normal(85, 3, 69).cumsum().astype(int)
    path[beats[:, None] + np.arange(8)] = 2
    flags = describe([as_raw(noise(6000))], [path]).summary["flags"]
    assert flags.tolist() == ["", "", "as regular as a heartbeat"]


def test_a_long_recording_among_short_ones_flags_nothing():
    paths = [random_path(n, 2, 10, n) for n in (9000, 300, 400)]
    states = describe([as_raw(noise(len(path), seed=len(path))) for path in paths], paths)
    assert not states.summary["flags"].any()
