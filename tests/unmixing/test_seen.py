"""A model knows its training data, and the labels it was told, after any usual preparation."""

from pathlib import Path

import mne
import numpy as np
import pytest
from scipy.signal import detrend

import nica_mne as nica
from nica_mne.adapters.recordings import Recording
from nica_mne.unmixing.seen import check_labels
from tests.helpers import make_raw, with_data

RELEASED = Path(__file__).parents[1] / "models"
NAMES = "Fp1 Fp2 F3 F4 C3 Cz C4 T7 T8 P3 P4 O1 O2"
LABELS = np.random.default_rng(0).permutation(30) % 2


def eeg(seed=0):
    raw = make_raw(("eeg",) * 13, 6000, seed)
    raw.rename_channels(dict(zip(raw.ch_names, NAMES.split(), strict=True)))
    return raw.set_montage("easycap-M1")


def cut(raw, seconds=1.5):
    events = np.c_[round(2 * raw.info["sfreq"]) * np.arange(30), 0 * LABELS, LABELS + 1]
    return mne.Epochs(raw, events, None, 0, seconds, baseline=None, preload=True)


def interpolated(inst):
    inst.info["bads"] = ["C3"]
    return inst.interpolate_bads(origin=(0, 0, 0.04))


@pytest.fixture(scope="module")
def linear():
    return nica.LinearICA(method="pca").fit(eeg())


@pytest.fixture(scope="module")
def told():
    return nica.GCL(n_components=4, n_layers=1, random_state=0).fit(cut(eeg()), aux="events")


CHANGES = {
    "nothing": lambda model, x: x,
    "apply": lambda model, x: model.apply(x, exclude=[0, 1]),
    "detrend": lambda model, x: x.apply_function(detrend),
    "baseline": lambda model, x: x.apply_baseline((0, 0.2)),
    "filter": lambda model, x: x.filter(8, 20, method="iir"),
    "forward filter": lambda model, x: x.filter(None, 20, method="iir", phase="forward"),
    "resample": lambda model, x: x.resample(64),
    "reference": lambda model, x: x.set_eeg_reference(),
    "interpolate": lambda model, x: interpolated(x),
    "rescale": lambda model, x: x.apply_function(lambda y: 1e6 * y),
    "crop": lambda model, x: x.crop(0.5, 0.8),
    "array": lambda model, x: x.filter(5, 25, method="iir").get_data(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_training_data_are_known_and_others_are_not(linear, change):
    assert linear.has_seen(CHANGES[change](linear, cut(eeg())))
    assert not linear.has_seen(CHANGES[change](linear, cut(eeg(1))))


@pytest.mark.parametrize("change", CHANGES)
def test_labels_that_were_told_are_refused_and_others_are_not(told, change):
    def check(seed, labels):
        changed = Recording(CHANGES[change](told, cut(eeg(seed))))
        check_labels(told.unmixing_, [(changed, None)], labels)

    with pytest.raises(ValueError, match="gives their labels away"):
        check(0, LABELS)
    check(1, LABELS)
    check(0, np.arange(30) % 2)


def test_data_are_known_under_any_subject_label():
    people = [cut(eeg(0)), cut(eeg(1))]
    model = nica.GCL(n_components=4, n_layers=1, random_state=0)
    model.fit(people, subjects=["ann", "bo"], aux="events").add_subject(people[0], "cy")
    assert model.has_seen(people[0].copy().filter(8, 20, method="iir"), subject="bo")
    assert not model.has_seen(cut(eeg(2)), subject="bo")
    for subject in ("bo", "cy"):
        with pytest.raises(ValueError, match="gives their labels away"):
            nica.decode(model, people[0], subjects=[subject])


def test_so_are_they_in_a_large_group():
    rng = np.random.default_rng(0)
    people = [
        rng.normal(size=(1500, 8)) @ (np.eye(8) + 0.3 * rng.normal(size=(8, 8))) for _ in range(14)
    ]
    model = nica.LinearICA(method="pca").fit(people[:13], subjects=list(range(13)))
    assert model.has_seen(np.diff(people[12][500:], axis=0), subject=0)
    assert not model.has_seen(people[13], subject=0)


@pytest.mark.parametrize("size", [3, 30])
def test_a_response_that_recurs_is_not_taken_for_seen_samples(size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 8, 80)) + size * rng.normal(size=(2, 8, 80))[np.arange(120) % 2]
    model = nica.LinearICA(method="pca").fit(x[:60])
    assert model.has_seen(x[:60])
    assert not model.has_seen(x[60:])


def test_where_the_model_cannot_tell_the_safe_answer_wins(linear, told):
    short = cut(eeg(1), 0.05)
    assert linear.has_seen(short)
    with pytest.raises(ValueError, match="cannot tell"):
        check_labels(told.unmixing_, [(Recording(short), None)], LABELS)


def test_the_fingerprint_is_small_and_blind_to_the_waveforms_sign(linear):
    raw = eeg()
    mirrored = nica.LinearICA(method="pca").fit(with_data(raw, -raw.get_data()))
    ours, theirs = (model.unmixing_.person.seen.fingerprints for model in (linear, mirrored))
    assert sum(own.bits.nbytes for own in ours) < 2**17
    for first, second in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(first.bits, second.bits)


def test_released_files_know_their_data_or_say_that_they_may(tmp_path):
    nica.read_nica(RELEASED / "format-2/LinearICA.safetensors").save(tmp_path / "again")
    model, raw, other = nica.read_nica(tmp_path / "again"), make_raw(), make_raw(seed=5)
    for change in (np.array, detrend, lambda x: 2 * x):
        assert model.has_seen(with_data(raw, change(raw.get_data())))
        assert not model.has_seen(with_data(other, change(other.get_data())))
    assert model.has_seen(model.apply(raw.copy(), exclude=[0]))
    assert model.has_seen(raw.copy().filter(5, 20))
    group = nica.read_nica(RELEASED / "format-2/group.safetensors")
    assert group.has_seen(raw, subject="b")


def test_real_eeg_is_known_after_cleaning_filtering_and_resampling(real_data):
    raws = [nica.datasets.read_eegbci_run(1, run, real_data).crop(0, 62) for run in (3, 7)]
    model = nica.LinearICA(method="pca", n_components=20).fit(raws[0])
    changed = [model.apply(raw, exclude=[0, 1]).filter(8, 13).resample(100) for raw in raws]
    assert [model.has_seen(cut(raw)) for raw in changed] == [True, False]
