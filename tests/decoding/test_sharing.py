"""Trials that share samples never lie on both sides of a split; ordinary trials are left alone."""

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nica_mne as nica
from nica_mne.decoding.sharing import join_shared
from nica_mne.decoding.splits import make_folds
from nica_mne.decoding.trials import gather

INFO = mne.create_info(12, 100.0, "eeg")
MIXING = np.random.default_rng(99).normal(size=(12, 12))


def run(seed):
    x = 1e-5 * MIXING @ np.random.default_rng(seed).laplace(size=(12, 12500))
    return mne.io.RawArray(x, INFO, verbose="error")


def cut(raw, start=0.0):
    labels = 1 + np.random.default_rng(0).permutation(30) % 2
    onsets = round(raw.info["sfreq"]) * (1 + 4 * np.arange(30))
    events = np.c_[onsets, np.zeros(30, int), labels]
    return mne.Epochs(raw, events, None, start, start + 1.99, baseline=None, preload=True)


MODEL = nica.LinearICA(method="pca").fit(run(9))
CHANGES = {
    "nothing": lambda raw: raw,
    "cleaned": lambda raw: MODEL.apply(raw, exclude=[0, 3]),
    "filtered": lambda raw: raw.filter(8, 20),
    "filtered forward": lambda raw: raw.filter(2, 30, method="iir", phase="forward"),
    "referenced": lambda raw: raw.set_eeg_reference(),
    "rescaled": lambda raw: raw.apply_function(lambda x: 1e6 * x + 3),
}


def assert_parted(trials, starts, length):
    for train, test in make_folds(join_shared(trials)):
        assert np.abs(starts[train][:, None] - starts[test]).min() >= length


@pytest.mark.parametrize("change", CHANGES)
def test_shifted_copies_stay_on_one_side(change):
    parts = [cut(run(0)), cut(CHANGES[change](run(0)), 0.6)]
    starts = np.concatenate([parts[0].events[:, 0], parts[1].events[:, 0] + 60])
    assert_parted(gather(parts, None, None, None), starts, 200)
    order = np.random.default_rng(0).permutation(60)
    x = np.concatenate([part.get_data() for part in parts])[order]
    assert_parted(
        gather(x, np.tile(parts[0].events[:, 2], 2)[order], None, None), starts[order], 200
    )


@given(st.integers(0, 99), st.sampled_from([25, 50, 100]), st.booleans())
def test_sliding_windows_in_an_array_stay_on_one_side(seed, step, shuffled):
    rng, x = np.random.default_rng(seed), run(seed).get_data()
    starts = step * (rng.permutation(100) if shuffled else np.arange(100))
    windows = np.array([x[:, start : start + 200] for start in starts])
    assert_parted(gather(windows, starts // (10 * step) % 2, None, None), starts, 175)


@pytest.mark.parametrize("change", CHANGES)
def test_a_run_given_twice_is_refused(change):
    parts = [cut(run(1)), cut(run(0)), cut(CHANGES[change](run(0)))[3:]]
    with pytest.raises(ValueError, match=r"Recordings 2 and 3 .* same trials"):
        join_shared(gather(parts, None, None, None))


def test_one_recording_under_two_labels_is_refused():
    parts = [cut(run(0)), cut(run(1)), cut(run(0), 0.5)]
    with pytest.raises(ValueError, match="Subjects 'ann' and 'cy' share samples"):
        nica.decode(MODEL, parts, subjects=["ann", "bo", "cy"])
    with pytest.raises(ValueError, match="Two groups share"):
        nica.decode(MODEL, parts, groups="run")


def test_repeated_trials_neither_score_nor_count_twice_in_the_test():
    epochs = cut(run(0))
    x, y = np.tile(epochs.get_data(), (3, 1, 1)), np.tile(epochs.events[:, 2], 3)
    result = nica.decode(MODEL, x, y, n_permutations=19)
    assert result.score < 0.7
    assert (result.folds.reshape(3, 30) == result.folds[:30]).all()
    assert (result.blocks.reshape(3, 30) == result.blocks[:30]).all()


@pytest.mark.parametrize("n_channels", [2, 12])
@pytest.mark.parametrize("size", [3, 100])
@pytest.mark.parametrize("shared", ["response", "unlabelled response", "rhythm", "heartbeat"])
def test_what_all_trials_have_is_no_copy(shared, size, n_channels):
    rng, times = np.random.default_rng(0), np.arange(200) / 100
    labels, pattern = rng.permutation(90) % 2, rng.normal(size=(n_channels, 1))
    waves, phases = rng.normal(size=(3, n_channels, 200)), rng.uniform(size=(90, 1, 1))
    signal = {
        "response": waves[labels],
        "unlabelled response": 0.3 * waves[rng.integers(3, size=90)],
        "rhythm": pattern * np.sin(2 * np.pi * (13.3 * times + phases)),
        "heartbeat": 5 * pattern * np.exp(-(((times + phases) % 0.9 / 0.02 - 5) ** 2)),
    }[shared]
    x = rng.normal(size=signal.shape) + size * signal
    events = np.c_[300 * np.arange(30), np.zeros(30, int), np.ones(30, int)]
    info = mne.create_info(n_channels, 100.0, "eeg")
    parts = [mne.EpochsArray(part, info, events) for part in np.split(x, 3)]
    copies = join_shared(gather(parts, labels, "run", ["ann", "bo", "cy"])).copies
    # Trials that differ by a hundredth of their size may be held apart, but are never refused.
    assert len(np.unique(copies)) <= (15 if shared == "unlabelled response" else 0)


def test_real_runs_with_the_same_events_are_not_copies(real_data):
    raws = [nica.datasets.read_eegbci_run(1, number, real_data) for number in (3, 7)]
    parts = [cut(raw) for raw in raws]
    assert not join_shared(gather(parts, None, None, None)).copies.size
    parts.append(cut(raws[0].filter(8, 30), 0))
    with pytest.raises(ValueError, match="Recordings 1 and 3"):
        join_shared(gather(parts, None, None, None))
