"""The dipole fit of maps, against fields that MNE computes off its grid."""

import mne
import numpy as np
import pytest

from nica_mne.adapters.dipoles import dipole_goodness

PLACES = np.array([[0.031, -0.022, 0.083], [-0.044, 0.023, 0.061]])


def eeg_info():
    montage = mne.channels.make_standard_montage("biosemi32")
    return mne.create_info(montage.ch_names, 100, "eeg").set_montage(montage)


def meg_info():
    info = mne.pick_info(mne.channels.read_meg_canonical_info("neuromag"), np.arange(0, 306, 5))
    head = np.eye(4)
    head[2, 3] = 0.04
    info["dev_head_t"] = mne.transforms.Transform("meg", "head", head)
    return info


def two_dipoles(info):
    space = mne.setup_volume_source_space(pos={"rr": PLACES, "nn": np.eye(3)[:2]})
    sphere = mne.make_sphere_model((0, 0, 0.04), 0.095)
    gain = mne.make_forward_solution(info, None, space, sphere)["sol"]["data"]
    return gain[:, [1, 4]].T.astype(float)


@pytest.mark.parametrize("make_info", [eeg_info, meg_info])
def test_one_dipole_is_explained_but_two_and_noise_are_not(make_info):
    info = make_info()
    first, second = two_dipoles(info)
    noise = np.random.default_rng(0).permutation(np.sign(first)) * np.abs(first)
    one, two, none = dipole_goodness(np.array([first, first - second, noise]), info)
    assert 0.98 < one <= 1
    assert two < 0.9
    assert none < 0.6


def test_reference_projectors_and_bad_channels_do_not_lower_the_fit():
    info = eeg_info()
    field = two_dipoles(info)[:1]
    raw = mne.io.RawArray(np.random.default_rng(0).normal(size=(32, 500)), info)
    raw.info["bads"] = ["O1"]
    projectors = mne.compute_proj_raw(raw, n_eeg=8)
    seen = mne.EvokedArray((field - field[:, :1]).T, raw.info).add_proj(projectors).apply_proj()
    seen.data[info.ch_names.index("O1")] = 1e4
    assert dipole_goodness(seen.data.T, seen.info) > 0.98
    assert dipole_goodness(seen.data.T, raw.info) < 0.95


def test_without_positions_the_fit_is_unknown():
    assert np.isnan(dipole_goodness(np.ones((2, 12)), mne.create_info(12, 100, "eeg"))).all()
    assert np.isnan(dipole_goodness(np.ones((2, 12)), mne.create_info(12, 100, "mag"))).all()
