"""Projectors, SSS, current source density and head movements between a fit and later data."""

from functools import cache

import mne
import numpy as np
import pytest
from mne.transforms import Transform, rotation, translation

import nica_mne as nica
from tests.helpers import assert_close, make_epochs, make_raw, sources, with_data
from tests.recordings import placed

CENTRE = np.array([0, 0, 0.04])
N_SOURCES = 6


def pca(n_components=3):
    return nica.LinearICA(n_components=n_components, method="pca")


def tcl():
    return nica.TCL(n_components=N_SOURCES, n_layers=1, segment_length=1.0, random_state=0)


def with_projectors(raw, n=2, seed=5):
    other = make_raw(raw.get_channel_types(), seed=seed).apply_function(
        lambda x: np.random.default_rng(seed).permutation(x), channel_wise=False
    )
    return raw.copy().add_proj(mne.compute_proj_raw(other, n_eeg=n))


def correlations(a, b):
    return np.abs(np.corrcoef(a.T, b.T)[: a.shape[1], a.shape[1] :])


def test_projectors_added_later_are_named():
    raw = make_raw()
    later = with_projectors(raw)
    for model in (pca().fit(raw), pca().fit(with_projectors(raw, 1))):
        for inst in (later, later.copy().apply_proj(), make_epochs(later)):
            with pytest.raises(ValueError, match=r"projectors that the fit's data had not.*PCA-02"):
                model.apply(inst, exclude=[0])


def test_projectors_that_do_not_matter_are_accepted():
    raw = make_raw(("eeg",) * 4 + ("mag",) * 4).set_eeg_reference()
    model = nica.LinearICA(n_components=2, picks="eeg", method="pca").fit(raw)
    later = raw.copy().add_proj(mne.compute_proj_raw(raw, n_mag=1, n_eeg=0))
    assert_close(model.transform(later.set_eeg_reference(projection=True)), model.transform(raw))


def test_projectors_absent_later_give_the_same_sources_or_are_named():
    raw = make_raw()
    projected = with_projectors(raw)
    model = pca().fit(projected)
    assert_close(model.transform(raw), model.transform(projected))
    with pytest.raises(ValueError, match="projectors that this recording lacks"):
        pca().set_params(picks=[0, 1, 2, 3]).fit(projected).transform(raw)


def test_runs_with_different_projectors_lose_them_all():
    plain = [make_raw(seed=seed) for seed in range(2)]
    runs = [with_projectors(raw, 1, seed) for seed, raw in enumerate(plain)]
    both = [raw.copy().add_proj(runs[0].info["projs"] + runs[1].info["projs"]) for raw in plain]
    model, expected = pca().fit(runs), pca().fit(both)
    assert model.rank_ == 4
    for run, alike in zip(runs, both, strict=True):
        assert_close(model.transform(run), expected.transform(alike))


def test_cleaned_and_interpolated_data_are_accepted():
    raw = placed(make_raw(("eeg",) * 8))
    model = pca().fit(raw)
    expected = model.transform(raw) * [0, 1, 1]
    assert_close(model.transform(model.apply(raw.copy(), exclude=[0])), expected)
    raw.info["bads"] = ["Cz"]
    repaired = raw.interpolate_bads(origin=CENTRE)
    assert_close(model.transform(repaired), model.transform(repaired.get_data().T))


def test_current_source_density_is_named():
    raw = placed(make_raw(("eeg",) * 8))
    csd = mne.preprocessing.compute_current_source_density(raw, sphere=(*CENTRE, 0.095))
    for first, second in ((raw, csd), (csd, raw)):
        with pytest.raises(ValueError, match="current source density"):
            pca().fit(first).transform(second)
    assert pca().fit(csd).transform(make_epochs(csd)).shape == (30, 3, 100)


@cache
def neuromag():
    info = mne.channels.read_meg_canonical_info("neuromag")
    info["dev_head_t"] = Transform("meg", "head", translation(*CENTRE))
    return at_100_hz(info)


def at_100_hz(info):
    x = np.zeros((len(info.ch_names), round(info["sfreq"])))
    return mne.io.RawArray(x, info).resample(100).info


def record(info, millimetres=0, degrees=0, seed=0):
    """Give six dipoles' fields with the head moved, the same without the first, and the sources."""
    info, rng = info.copy(), np.random.default_rng(0)
    move = translation(millimetres / 1000, 0, 0) @ rotation(z=np.radians(degrees))
    info["dev_head_t"] = Transform("meg", "head", move @ info["dev_head_t"]["trans"])
    up = rng.normal([0, 0, 1], size=(N_SOURCES, 3))
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    space = mne.setup_volume_source_space(pos={"rr": CENTRE + 0.055 * up, "nn": up})
    sphere = mne.make_sphere_model(CENTRE, None)
    forward = mne.make_forward_solution(info, None, space, sphere, ignore_ref=not info["comps"])
    directions = np.cross(up, rng.normal(size=up.shape))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    fields = (forward["sol"]["data"].reshape(-1, N_SOURCES, 3) * directions).sum(axis=2)
    rows, types = mne.pick_types(info, meg=True, ref_meg=False), np.array(info.get_channel_types())
    gain, s = np.zeros((len(types), N_SOURCES)), sources(N_SOURCES, 3000, seed)
    gain[rows] = 1e-8 * fields
    noise = np.where(types == "grad", 2e-13, 1e-14)[:, None]
    x = gain @ s.T + noise * np.random.default_rng(seed).normal(size=(len(types), 3000))
    return mne.io.RawArray(x, info), np.outer(gain[:, 0], s[:, 0]), s


def maxwell(raw, **params):
    return mne.preprocessing.maxwell_filter(raw, origin=CENTRE, int_order=6, **params)


@cache
def fitted_on_neuromag():
    return tcl().fit(record(neuromag())[0])


def assert_carried(model, info, prepare=lambda raw: raw, **whose):
    """Check the sources and the cleaning of a moved head against the truth."""
    moved, first, s = record(info, 15, 8, seed=1)
    first, moved = prepare(with_data(moved, first)), prepare(moved)
    r = correlations(s, model.transform(moved, **whose))
    assert r.max(axis=1).min() > 0.97
    uncarried = moved.copy()
    uncarried.info["dev_head_t"] = info["dev_head_t"]
    assert correlations(s, model.transform(uncarried, **whose)).max(axis=1).min() < 0.93
    cleaned = model.apply(moved.copy(), exclude=[r[0].argmax()], **whose)
    x, y, target = (
        raw.copy().apply_proj().get_data(model.ch_names_) for raw in (moved, cleaned, first)
    )
    assert (x - y - target).std() < 0.25 * target.std()
    assert model.transform(cleaned, **whose)[:, r[0].argmax()].std() < 0.02


def test_a_moved_head_is_carried_and_logged_also_by_a_saved_model(caplog, tmp_path):
    fitted_on_neuromag().save(tmp_path / "m.safetensors")
    model, moved = nica.read_nica(tmp_path / "m.safetensors"), record(neuromag(), 15, 8, 1)[0]
    mne.utils.logger.addHandler(caplog.handler)
    with mne.use_log_level("info"):
        whole = model.transform(moved)
    mne.utils.logger.removeHandler(caplog.handler)
    assert "Carrying the MEG to the head position of the fit" in caplog.text
    assert_carried(model, neuromag())
    assert_close(model.transform(moved.copy().crop(1, 1.15)), whole[100:116])
    assert_close(model.transform(moved.reorder_channels(moved.ch_names[::-1])), whole)


@pytest.mark.parametrize("file", ["test_ctf_comp_raw.fif", "test.sqd"])
def test_ctf_and_kit_are_carried(file, real_data):
    info = mne.io.read_raw(real_data / "vendors" / file).pick(["meg", "ref_meg"]).info
    if file == "test.sqd":
        info["dev_head_t"] = Transform("meg", "head", translation(0, 0, 0.03))
    info = at_100_hz(info)
    assert_carried(tcl().fit(record(info)[0]), info)


def test_projectors_and_bad_channels_are_carried():
    def prepare(raw):
        raw.info["bads"] = ["MEG 0113", "MEG 1021"]
        return raw.add_proj(mne.preprocessing.compute_proj_hfc(raw.info, picks="mag"))

    assert_carried(tcl().fit(prepare(record(neuromag())[0])), neuromag(), prepare)


def test_a_type_in_other_units_throughout_is_carried():
    def prepare(raw):
        return raw.apply_function(lambda x: 1e6 * x, "mag")

    assert_carried(tcl().fit(prepare(record(neuromag())[0])), neuromag(), prepare)


def test_denoising_leaves_a_moved_head_where_it_is():
    model = nica.IVAE(n_components=N_SOURCES, n_layers=1, max_steps=20, random_state=0)
    moved = record(neuromag(), 15, 8, 1)[0]
    x = moved.get_data("grad")
    denoised = model.fit(record(neuromag())[0]).denoise(moved).get_data("grad")
    assert (denoised - x).std() < 0.3 * x.std()
    # What is left has the six sources' fields, and no more of the noise.
    singular = np.linalg.svd(denoised - denoised.mean(axis=1, keepdims=True), compute_uv=False)
    assert singular[N_SOURCES] < 1e-3 * singular[0]


def test_sss_is_named_and_carried():
    plain = record(neuromag())[0]
    rest, (moved, _, s) = maxwell(plain), record(neuromag(), 15, 8, 1)
    model = tcl().fit(rest)
    for call, x in ((fitted_on_neuromag().transform, rest), (model.transform, plain)):
        with pytest.raises(ValueError, match="SSS"):
            call(x)
    with pytest.raises(ValueError, match="SSS"):
        tcl().fit([rest, plain])
    with pytest.raises(ValueError, match="tSSS"):
        fitted_on_neuromag().transform(maxwell(plain, st_duration=10, st_only=True))
    for later in (maxwell(moved), maxwell(moved, destination=plain.info["dev_head_t"])):
        assert correlations(s, model.transform(later)).max(axis=1).min() > 0.97


def test_the_runs_of_a_fit_and_of_each_person_are_carried():
    runs = [record(neuromag(), *move, seed) for seed, move in enumerate([(0, 0), (15, 8), (-9, 0)])]
    raws = [run[0] for run in runs]
    one, group = tcl().fit(raws[:2]), tcl().fit(raws, subjects=["a", "a", "b"])
    for model, whose in ((one, {}), (group, {"subject": "a"})):
        found = np.vstack([model.transform(raw, **whose) for raw in raws[:2]])
        truth = np.vstack([run[2] for run in runs[:2]])
        assert correlations(truth, found).max(axis=1).min() > 0.95
    assert one.has_seen(raws[0])
    assert one.has_seen(raws[1])
    there, here = (record(neuromag(), *move, 3)[0] for move in ((6, 8), (-9, 0)))
    pair = (group.transform(raw, subject="b") for raw in (there, here))
    assert correlations(*pair).diagonal().min() > 0.95


def test_a_head_too_far_away_is_refused_and_an_unknown_one_is_left():
    model, raw = fitted_on_neuromag(), record(neuromag())[0]
    expected = model.transform(raw)
    for unknown in (None, Transform("meg", "head")):
        raw.info["dev_head_t"] = unknown
        np.testing.assert_array_equal(model.transform(raw), expected)
    raw.info["dev_head_t"] = Transform("meg", "head", translation(0, 0, 0.12))
    with pytest.raises(ValueError, match="head position differs from the fit's by 80 mm"):
        model.transform(raw)


def test_the_simulated_study_moves_only_the_head():
    still, moved = (
        nica.datasets.simulate_meg_study(
            rest_duration=5, n_trials=1, head_shift=(0, 0, shift), random_state=0
        )
        for shift in (0, -15)
    )
    np.testing.assert_array_equal(still.rest.get_data(), moved.rest.get_data())
    np.testing.assert_array_equal(still.task_sources, moved.task_sources)
    assert_close(moved.task.info["dev_head_t"]["trans"][:3, 3], [0, 0, 0.055])
    assert moved.task.get_data("grad").std() < 0.9 * still.task.get_data("grad").std()
