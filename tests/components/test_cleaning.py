"""Finding and removing components, for every estimator."""

from functools import cache

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mne.preprocessing.ctps_ import ctps
from scipy import stats

import nica_mne as nica
from benchmarks.cleaning import on_real_eeg, on_simulated_meg
from nica_mne.core.artefact_scores import phase_locking
from tests.helpers import ESTIMATORS, assert_close, make, make_epochs, make_raw, with_data
from tests.recordings import blinking

every = pytest.mark.parametrize("name", ESTIMATORS)
MICROVOLT = 1e-6


@cache
def fitted(name):
    """Tests share these, and so leave their ``exclude`` alone."""
    return make(name).fit(blinking()[0])


def removed(model, inst, **options):
    before = inst.get_data()
    return before - model.apply(inst.copy(), **{"exclude": [0], **options}).get_data()


def test_on_simulated_meg_maps_are_true_and_the_blink_alone_is_removed():
    result = on_simulated_meg(nica.TCL(n_components=20, n_layers=1, random_state=0), 201)
    assert result["worst map"] >= 0.9
    assert result["blink left"] < 0.05
    assert result["worst rhythm change"] < 0.05


@pytest.mark.parametrize("n_components", [20, 60])
def test_on_real_eeg_blinks_go_and_occipital_alpha_grows_with_closed_eyes(n_components, real_data):
    model = nica.TCL(n_components=n_components, n_layers=1, random_state=0)
    result = on_real_eeg(model, 1, real_data)
    assert result["blink left"] < 0.1
    assert result["alpha ratio"] > 10
    assert result["peak"].startswith(("O", "PO"))


def test_the_heartbeat_is_found_with_and_without_its_channel():
    study = nica.datasets.simulate_meg_study(rest_duration=40, n_trials=5, random_state=0)
    model = nica.LinearICA(n_components=10, random_state=0).fit(study.rest)
    best = np.abs(model.score_sources(study.rest, study.rest_sources[:, 13])).argmax()
    for inst in study.rest, study.epochs:
        assert model.find_bads_ecg(inst)[0] == [best]
    # The mean of the magnetometers stands in for the ECG where its field does not cancel.
    meg = study.rest.copy().pick(np.flatnonzero(study.topographies[:, 13] > 0))
    other = nica.LinearICA(n_components=10, random_state=0).fit(meg)
    assert other.find_bads_ecg(meg)[0] == [
        np.abs(other.score_sources(study.rest, "ECG 063")).argmax()
    ]
    beats = mne.preprocessing.create_ecg_epochs(study.rest)
    assert model.find_bads_ecg(beats, method="ctps")[0] == [best]


@pytest.mark.parametrize("refine", [True, False], ids=["exact inverse", "fitted decoder"])
def test_a_source_is_taken_out_of_a_nonlinear_mixture(refine):
    """The truth is the same mixture without that source. A linear model cannot give it."""
    rng = np.random.default_rng(0)
    s = rng.normal(size=(20000, 3)) * np.repeat(rng.uniform(0.1, 2, (40, 3)), 500, axis=0)
    first, second = np.linalg.qr(rng.normal(size=(2, 3, 3)))[0]
    x, truth = (np.maximum(z @ first, 0.4 * z @ first) @ second for z in (s, s * [0, 1, 1]))
    errors = []
    for n_layers in 1, 4:
        model = nica.TCL(
            segment_length=500, n_layers=n_layers, refine=refine, max_steps=1000, random_state=0
        ).fit(x)
        k = np.abs(model.score_sources(x, s[:, 0])).argmax()
        errors.append((model.apply(x, exclude=[k]) - truth).var() / (x - truth).var())
    assert errors[1] < errors[0] / 2, errors


def test_a_linear_model_cleans_as_mne_does():
    raw = blinking()[0]
    theirs = mne.preprocessing.ICA(4, method="picard", random_state=0).fit(raw, verbose="error")
    ours = nica.LinearICA(n_components=4, random_state=0).fit(raw)
    (k,), scores = ours.find_bads_eog(raw)
    (j,), others = theirs.find_bads_eog(raw, measure="correlation", threshold=0.9, verbose="error")
    assert abs(scores[k]) == pytest.approx(abs(others[j]), abs=0.01)
    for own, other in [({"exclude": [k]}, {"exclude": [j]}), ({"include": [k]}, {"include": [j]})]:
        expected = theirs.apply(raw.copy(), **other).get_data()
        assert_close(ours.apply(raw.copy(), **own).get_data(), expected, 0.5 * MICROVOLT)


@every
def test_a_blink_is_found_and_removed_from_new_data(name):
    model, (raw, brain) = fitted(name), blinking(seed=1)
    found, scores = model.find_bads_eog(raw)
    assert found == model.labels_["eog"] == [np.abs(scores).argmax()]
    before = raw.get_data()
    assert model.apply(raw, exclude=found) is raw
    left, blink = (x[:6] - brain for x in (raw.get_data(), before))
    assert left.var(axis=1).sum() < 0.1 * blink.var(axis=1).sum()
    np.testing.assert_array_equal(raw.get_data("eog"), before[6:])


@every
def test_excluding_nothing_changes_nothing(name):
    raw = blinking()[0]
    for inst in raw, make_epochs(raw):
        assert not removed(fitted(name), inst, exclude=[]).any()


@given(st.sets(st.integers(0, 2), min_size=1), st.sampled_from(["TCL", "PCL", "LinearICA"]))
def test_an_exact_inverse_zeroes_the_excluded_and_keeps_the_rest(exclude, name):
    model, raw = fitted(name), blinking(1000)[0]
    expected = model.transform(raw) * [k not in exclude for k in range(3)]
    assert_close(model.transform(model.apply(raw, exclude=exclude)), expected, 1e-3)
    assert model.decoder_error_ < 1e-6


@every
def test_inverse_transform_errs_by_what_the_model_reports(name):
    raw = make_raw(("eeg",) * 3)
    model = make(name).fit(raw)
    for inst, axis in (raw, 0), (make_epochs(raw, 15.0), 2):
        x = inst.get_data().T if inst is raw else inst.get_data()
        back = model.inverse_transform(model.transform(inst))
        error = ((back - x) ** 2).sum() / (x.var(axis=axis).sum() * x.shape[axis])
        assert error < 1.5 * model.decoder_error_ + 1e-6
        # An autoregression errs as it starts, and so less on a long stretch.
        assert error > 0.5 * model.decoder_error_ - 1e-6 or name == "IIA"
        assert_close(model.inverse_transform(model.get_sources(inst)), back, 1e-3 * MICROVOLT)
    with pytest.raises(ValueError, match="holds 2 sources"):
        model.inverse_transform(np.zeros((50, 2)))


@every
def test_every_form_of_the_same_data_is_cleaned_alike(name, tmp_path):
    model, raw = fitted(name), blinking(1000)[0]
    expected = model.apply(raw.copy(), exclude=[0]).get_data("eeg")
    assert np.abs(expected - raw.get_data("eeg")).max() > MICROVOLT
    raw.save(tmp_path / "a_raw.fif", fmt="double")
    unloaded = mne.io.read_raw(tmp_path / "a_raw.fif")
    forms = [
        raw.copy().reorder_channels(raw.ch_names[::-1]),
        unloaded.copy(),
        mne.make_fixed_length_epochs(unloaded, 10.0),
    ]
    for inst in forms:
        assert model.apply(inst, exclude=[0]) is inst
        assert_close(np.squeeze(inst.get_data(raw.ch_names[:6])), expected, 0.01 * MICROVOLT)
    x = raw.get_data("eeg").T
    assert_close(model.apply(x, exclude=["ICA000"]).T, expected, 0.01 * MICROVOLT)
    np.testing.assert_array_equal(x, raw.get_data("eeg").T)


@pytest.mark.parametrize("picks", [None, ["Fp1", "Fp2", "C3", "C4", "O1"]])
@every
def test_pending_projectors_give_the_same_once_applied(name, picks):
    raw = blinking(2000)[0].set_eeg_reference(projection=True)
    model = make(name, picks=picks).fit(raw)
    late = model.apply(raw.copy(), exclude=[0])
    assert not late.proj
    early = model.apply(raw.apply_proj(), exclude=[0])
    assert_close(*(x.get_data(model.ch_names_) for x in (late.apply_proj(), early)), 1e-8)


@every
def test_bad_channels_and_spans_that_are_not_finite_stay_as_they_are(name):
    raw = blinking(2000)[0]
    raw.info["bads"] = ["C3"]
    raw.annotations.append(5, 1, "BAD_gap")
    model, data = make(name).fit(raw), raw.get_data()
    data[0, 500:600] = np.nan
    cleaned = model.apply(with_data(raw, data), exclude=[0]).get_data()
    np.testing.assert_array_equal(cleaned[2], data[2])
    np.testing.assert_array_equal(cleaned[:, 500:600], data[:, 500:600])
    outside = np.r_[:500, 600:2000]
    expected = model.apply(raw.copy(), exclude=[0]).get_data()
    assert_close(cleaned[:, outside], expected[:, outside], 0.01 * MICROVOLT)
    assert_close(*(model.find_bads_eog(x)[1] for x in (raw, with_data(raw, data))))


@every
def test_a_refusal_leaves_the_data_as_they_were(name):
    model, raw = fitted(name), blinking()[0]
    raw[1, -3] = np.nan
    before = raw.get_data()
    mistakes = [
        ({"exclude": [0]}, "'Fp2' holds NaN"),
        ({"exclude": [3]}, "0 to 2"),
        ({"exclude": [-1]}, "0 to 2"),
        ({"exclude": [True, False, False]}, "0 to 2"),
        ({"exclude": [0], "start": 50.0}, "leave none"),
    ]
    for options, message in mistakes:
        with pytest.raises(ValueError, match=message):
            model.apply(raw, **options)
        np.testing.assert_array_equal(raw.get_data(), before)


@every
def test_each_person_of_a_group_is_cleaned_through_their_own_channels(name):
    (a, _), (b, brain) = blinking(), blinking(seed=1)
    b = with_data(b, 5 * b.get_data())
    b.info["bads"] = ["O2"]
    model = make(name).fit([a, b], subjects=["a", "b"]).add_subject(b, "c")
    for subject in "bc":
        found, _ = model.find_bads_eog(b, subject=subject)
        cleaned = model.apply(b.copy(), exclude=found, subject=subject)
        left, blink = (raw.get_data()[:5] - 5 * brain[:5] for raw in (cleaned, b))
        assert left.var(axis=1).sum() < 0.25 * blink.var(axis=1).sum()
    with pytest.raises(ValueError, match="subject"):
        model.apply(b, exclude=[0])


def test_exclude_joins_the_argument_and_is_emptied_by_a_fit():
    raw = blinking()[0]
    model = make("LinearICA").fit(raw)
    both = removed(model, raw, exclude=[0, 1])
    model.exclude += [1]
    assert_close(removed(model, raw, exclude=[0]), both, 0)
    assert_close(removed(model, raw, include=[2]), both, 0)
    part = removed(model, raw, start=10.0, stop=2000)
    assert_close(part, both * (abs(np.arange(4000) - 1499.5) < 500), 0)
    assert model.fit(raw).exclude == []


def test_a_baseline_correction_survives_and_averages_are_cleaned():
    raw = blinking()[0]
    raw = with_data(raw, raw.get_data() + 1e-3 * np.arange(7)[:, None])
    model = make("LinearICA").fit(raw)
    expected = make_epochs(model.apply(raw.copy(), exclude=[0]), baseline=(0, 0.2))
    epochs = make_epochs(raw, baseline=(0, 0.2))
    assert_close(model.apply(epochs.average(), exclude=[0]).data, expected.average().data, 1e-12)
    assert_close(model.apply(epochs, exclude=[0]).get_data(), expected.get_data(), 1e-12)


def test_scores_agree_with_scipy_and_mne():
    model, raw = fitted("LinearICA"), blinking()[0]
    sources, eog = model.transform(raw).T, raw.get_data("eog")[0]
    for name in "pearsonr", "kendalltau":
        expected = [getattr(stats, name)(source, eog)[0] for source in sources]
        assert_close(model.score_sources(raw, "EOG", name), expected)
    assert_close(model.score_sources(raw, score_func=stats.skew), stats.skew(sources, axis=1))
    rng = np.random.default_rng(0)
    trials = rng.normal(size=(60, 4, 80)) + np.outer([0, 0.5, 1, 5], np.sin(np.arange(80)))
    assert_close(phase_locking(trials), ctps(trials)[1].max(axis=1), 1e-3)


def test_an_unrelated_channel_marks_no_component():
    raw = make_raw(("eeg",) * 24 + ("eog",))
    raw[24] = np.random.default_rng(0).normal(size=3000) + 0.1 * stats.zscore(raw[0][0][0])
    assert make("LinearICA", n_components=20, method="pca").fit(raw).find_bads_eog(raw)[0] == []
    with pytest.raises(ValueError, match="ch_name='Fp1'"):
        fitted("LinearICA").find_bads_eog(blinking()[0].pick("eeg"))


def test_a_few_heartbeats_mark_no_component_by_chance():
    noise = np.random.default_rng(0).normal(size=(10, 20, 100))
    epochs = mne.EpochsArray(noise, mne.create_info(20, 100, "eeg"))
    model = make("LinearICA", n_components=20, method="pca").fit(epochs)
    found, scores = model.find_bads_ecg(epochs, method="ctps")
    assert scores.max() > 0.3
    assert found == []
