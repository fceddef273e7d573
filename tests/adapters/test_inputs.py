"""The battery of what users bring. Every estimator in helpers.ESTIMATORS must pass all of it."""

import pickle
import random
import tracemalloc
from datetime import UTC, datetime
from functools import cache

import mne
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_info, threadpool_limits

import nica_mne as nica
from nica_mne.adapters import recordings
from tests.helpers import (
    ESTIMATORS,
    NONLINEAR,
    assert_close,
    cut_like_epochs,
    make,
    make_epochs,
    make_raw,
    with_data,
)

MIXED = ("eeg",) * 3 + ("mag",) * 2 + ("grad",) * 2


@pytest.fixture(params=ESTIMATORS)
def name(request):
    return request.param


@pytest.fixture
def raw():
    return make_raw()


@cache
def fitted(name):
    return make(name).fit(make_raw())


def learnt_from(model, *args, **kwargs):
    """Fit, and give the stretches that the method was handed."""
    seen = []
    demix = type(model)._demix
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            type(model),
            "_demix",
            lambda self, data: seen.append(data.stretches) or demix(self, data),
        )
        model.fit(*args, **kwargs)
    return seen[0]


# Channels


def test_shapes_order_sign_and_scale(name, raw):
    model, epochs = fitted(name), make_epochs(raw)
    sources = model.transform(raw)
    assert sources.shape == (3000, 3)
    assert_close(sources.mean(axis=0), 0)
    assert_close(sources.std(axis=0), 1)
    data = raw.get_data()
    patterns = (data - data.mean(axis=1, keepdims=True)) @ sources / 3000
    assert_close(model.patterns_ * 1e5, patterns * 1e5, 1e-3)
    assert (np.diff((patterns**2).sum(axis=0)) < 0).all()
    assert (patterns.max(axis=0) > -patterns.min(axis=0)).all()
    assert_close(model.transform(data.T), sources)
    if name in ("IIA", "DeltaSNICA"):
        sources = model.transform(cut_like_epochs(raw))
    assert_close(model.transform(epochs), sources.reshape(30, 100, 3).transpose(0, 2, 1))
    assert_close(model.transform(epochs.get_data()), model.transform(epochs))


def test_rescaling_a_type_changes_nothing(name):
    raw = make_raw(MIXED)
    scaled = raw.copy().apply_function(lambda x: x * 1e3, picks="mag")
    assert_close(make(name).fit_transform(scaled), make(name).fit_transform(raw))


@pytest.mark.parametrize("fmt", ["single", "short"])
def test_lost_rank_is_found_after_a_round_trip(name, fmt, tmp_path):
    raw = make_raw().set_eeg_reference()
    for channel in raw.info["chs"]:
        channel["cal"] = 2e-7
    raw.save(tmp_path / "a_raw.fif", fmt=fmt)
    read = mne.io.read_raw_fif(tmp_path / "a_raw.fif")
    assert make(name).fit(read).rank_ == 5
    with pytest.raises(ValueError, match=r"n_components=6 exceeds the rank of the data, 5"):
        make(name, n_components=6).fit(read)


def test_lost_rank_is_found_in_a_filtered_16_bit_file(tmp_path):
    raw = make_raw(("eeg",) * 12).set_eeg_reference()
    for channel in raw.info["chs"]:
        channel["cal"] = 1e-7
    raw.save(tmp_path / "a_raw.fif", fmt="short")
    read = mne.io.read_raw_fif(tmp_path / "a_raw.fif", preload=True).filter(1, 30)
    assert nica.LinearICA(method="pca").fit(read).n_components_ == 11


def test_only_good_brain_channels_by_default(name):
    raw = make_raw(("eeg",) * 5 + ("stim", "eog", "ecg", "ref_meg", "misc"))
    raw.info["bads"] = ["CH1"]
    assert make(name).fit(raw).ch_names_ == ["CH0", "CH2", "CH3", "CH4"]
    assert make(name, picks="eeg").fit(raw).ch_names_ == ["CH0", "CH2", "CH3", "CH4"]


def test_misc_works_when_picked(name):
    raw = make_raw(("misc",) * 4)
    assert make(name, picks="misc").fit_transform(raw).shape == (3000, 3)
    with pytest.raises(ValueError, match="picks='misc'"):
        make(name).fit(raw)


def test_runs_with_different_bad_channels(name, caplog):
    runs = [make_raw(seed=seed) for seed in range(2)]
    runs[0].info["bads"], runs[1].info["bads"] = ["CH0"], ["CH4"]
    mne.utils.logger.addHandler(caplog.handler)
    model = make(name, verbose=True).fit(runs)
    mne.utils.logger.removeHandler(caplog.handler)
    assert model.ch_names_ == ["CH1", "CH2", "CH3", "CH5"]
    assert "'CH0', 'CH4'" in caplog.text
    assert [len(x) for x in model.transform(runs)] == [3000, 3000]


def test_channels_are_matched_by_name(name, raw):
    model = fitted(name)
    extra = mne.io.RawArray(raw.get_data([0]) ** 2 * 1e4, mne.create_info(["X"], 100.0, "eeg"))
    other = raw.copy().add_channels([extra]).reorder_channels(["X", *raw.ch_names[::-1]])
    assert_close(model.transform(other), model.transform(raw))
    assert_close(model.get_sources(other).get_data().T, model.transform(raw))
    assert model.score(other) == pytest.approx(model.score(raw), abs=1e-4)
    with pytest.raises(ValueError, match="missing here: 'CH2'"):
        model.transform(raw.copy().drop_channels("CH2"))
    with pytest.raises(ValueError, match="flat here: 'CH3'"):
        model.transform(raw.copy().apply_function(lambda x: 0 * x, picks="CH3"))
    raw.info["bads"] = ["CH1"]
    with pytest.raises(ValueError, match="marked bad here: 'CH1'"):
        model.transform(raw)


@pytest.mark.parametrize("picks", [None, ["CH0", "CH1", "CH2", "CH3"]])
def test_projectors_give_the_same_sources_in_raw_and_epochs(name, picks, raw):
    raw.set_eeg_reference(projection=True)
    epochs = make_epochs(raw)
    assert epochs.proj
    assert not raw.proj
    for source in (raw, epochs):
        model = make(name, picks=picks).fit(source)
        assert model.rank_ == (4 if picks else 5)
        assert_close(np.hstack(model.transform(epochs)).T, model.transform(cut_like_epochs(raw)))


def test_another_rate_is_refused_unless_linear(name, raw):
    if fitted(name).unmixing_.network is None:
        assert fitted(name).transform(raw.copy().resample(50)).shape == (1500, 3)
    else:
        with pytest.raises(ValueError, match=r"sampling rate is 50 Hz.*100 Hz.*n_layers=1"):
            fitted(name).transform(raw.copy().resample(50))
    with pytest.raises(ValueError, match="sampling rate"):
        make(name).fit([raw, raw.copy().resample(50)])


@pytest.mark.parametrize("new", ["average", ["CH0"], ["CH0", "CH1"], "by hand"])
def test_another_reference_is_refused(name, new, raw):
    if new == "by hand":
        other = with_data(raw, raw.get_data() - raw.get_data().mean(axis=0))
    else:
        other = raw.copy().set_eeg_reference(new)
    with pytest.raises(ValueError, match="reference"):
        fitted(name).transform(other)
    model = make(name).fit(other)
    assert model.transform(make_epochs(other)).shape == (30, 3, 100)
    for wrong in (raw, raw.copy().set_eeg_reference(["CH4", "CH5"])):
        with pytest.raises(ValueError, match="reference"):
            model.transform(wrong)


def test_another_ctf_grade_is_refused(name, real_data):
    raw = mne.io.read_raw_fif(real_data / "vendors" / "test_ctf_comp_raw.fif", preload=True)
    model = make(name).fit(raw)
    with pytest.raises(ValueError, match=r"grade is 0.*grade 3"):
        model.transform(raw.apply_gradient_compensation(0))


@pytest.mark.parametrize("name", NONLINEAR)
def test_what_does_not_commute_is_refused_unless_linear(name, raw):
    corrected = make_epochs(raw, baseline=(0, 0.2))
    cases = {
        "filter band": raw.copy().filter(1, None),
        "baseline=None": corrected,
        "average": make_epochs(raw).average(),
    }
    for message, inst in cases.items():
        with pytest.raises(ValueError, match=message):
            fitted(name).get_sources(inst)
    assert make(name).fit(corrected).transform(corrected).shape == (30, 3, 100)
    linear = [] if name == "DeltaSNICA" else [make(name, n_layers=1).fit(raw)]
    for model in (*linear, fitted("LinearICA")):
        kinds = [type(model.get_sources(inst)) for inst in cases.values()]
        assert kinds == [mne.io.RawArray, mne.EpochsArray, mne.EvokedArray]
        average = model.transform(make_epochs(raw)).mean(axis=0)
        assert_close(model.get_sources(cases["average"]).data, average)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_values_that_are_not_finite_are_located(name, value, word, raw):
    data = raw.get_data()
    data[2, 1234] = value
    for call in (make(name).fit, fitted(name).transform):
        with pytest.raises(ValueError, match=rf"'CH2' holds {word} at 12.340 s"):
            call(with_data(raw, data))
        with pytest.raises(ValueError, match=rf"'CH2' holds {word} at 0.340 s of epoch 12"):
            call(make_epochs(with_data(raw, data)))


def test_a_flat_channel_is_dropped(name, raw, caplog):
    flat = raw.copy().apply_function(lambda x: 0 * x + 1e-5, picks="CH2")
    mne.utils.logger.addHandler(caplog.handler)
    model = make(name, verbose=True).fit(flat)
    mne.utils.logger.removeHandler(caplog.handler)
    assert "flat channels: 'CH2'" in caplog.text
    assert "CH2" not in model.ch_names_
    assert_close(model.transform(flat), model.transform(raw))
    assert make(name).fit_transform(flat.get_data().T).shape == (3000, 3)


def test_a_transposed_array_is_named(name, raw):
    with pytest.raises(ValueError, match="transposed"):
        make(name).fit(raw.get_data())


# Time


@pytest.mark.parametrize("as_epochs", [False, True])
def test_bad_spans_are_not_learnt_from(name, as_epochs):
    raw = make_raw(first_samp=700).set_annotations(mne.Annotations([10.2], [2.5], ["bad_jump"]))
    data = raw.get_data()
    data[:, 1020:1200], data[:, 1200:1270] = 1e3, np.nan
    wrap = (lambda r: make_epochs(r, reject_by_annotation=False)) if as_epochs else (lambda r: r)
    clean, spoilt = (make(name).fit(wrap(r)) for r in (raw, with_data(raw, data)))
    assert clean.n_samples_ == 2750
    np.testing.assert_array_equal(clean.transform(raw), spoilt.transform(raw))
    assert np.isfinite(clean.transform(wrap(with_data(raw, data)))).all()


def test_constant_spans_count_as_bad(name, raw, monkeypatch):
    # Chunks of 1,024 samples put an edge just inside the first span.
    monkeypatch.setattr(recordings, "_CHUNK_VALUES", 1)
    data = raw.get_data()
    data[:, 1021:1100], data[:, 2900:] = 3e-4, 0
    stretches = learnt_from(make(name), with_data(raw, data))
    assert stretches.bounds.tolist() == [[0, 1021], [1021, 2821]]


def test_joins_and_epochs_break_time(name, raw):
    joined = mne.concatenate_raws([raw.copy().crop(0, 12.33), make_raw(seed=1, first_samp=50)])
    assert learnt_from(make(name), joined).bounds.tolist() == [[0, 1234], [1234, 4234]]
    bounds = learnt_from(make(name), make_epochs(raw, 2.0)).bounds
    assert bounds.tolist() == [[t, t + 200] for t in range(0, 3000, 200)]


@pytest.mark.parametrize("date", [None, datetime(2020, 5, 17, tzinfo=UTC)])
def test_sources_keep_the_time_base(name, date, tmp_path):
    raw = make_raw(n_times=2957, first_samp=4321).set_meas_date(date).filter(1, 40)
    notes = mne.Annotations([3, 7.5, 20], [0, 0, 1], ["a", "b", "BAD"], ch_names=[["CH0"], [], []])
    raw.set_annotations(notes)
    model = make(name).fit(raw)
    model.get_sources(raw).save(tmp_path / "s_raw.fif")
    for sources in (model.get_sources(raw), mne.io.read_raw(tmp_path / "s_raw.fif", preload=True)):
        assert sources.ch_names == ["ICA000", "ICA001", "ICA002"]
        assert (sources.first_samp, sources.n_times) == (4321, 2957)
        assert (sources.info["highpass"], sources.info["meas_date"]) == (1, date)
        assert mne.events_from_annotations(sources)[0][:, 0].tolist() == [4621, 5071]
    assert sources.copy().filter(None, 5).get_data().std() < 0.8 * sources.get_data().std()
    assert sources.plot(show=False).axes


def test_source_epochs_keep_events_metadata_and_annotations(name, tmp_path):
    raw = make_raw(first_samp=4321).set_annotations(
        mne.Annotations([3.5, 9.2], [0, 0.1], ["x", "BAD"])
    )
    epochs = make_epochs(raw, metadata=pd.DataFrame({"n": range(30)})).resample(50)
    make(name).fit(epochs).get_sources(epochs).save(tmp_path / "s-epo.fif")
    sources = mne.read_epochs(tmp_path / "s-epo.fif")
    np.testing.assert_array_equal(sources.events, epochs.events)
    assert sources.metadata["n"].tolist() == [n for n in range(30) if n != 9]
    assert (sources.event_id, sources.drop_log) == (epochs.event_id, epochs.drop_log)
    assert sources.get_annotations_per_epoch()[3] == [(pytest.approx(0.5, abs=1e-3), 0, "x")]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nica.TCL(segment_length=0.01), r"at least 4 are needed: use 0.04 s"),
        (nica.TCL(segment_length=40), r"too short.*longest unbroken stretch is 30 s"),
        (nica.TCL(segment_length=10, n_components=6), r"at least 4 segments, which is 40 s"),
        (nica.TCL(segment_length=6, n_components=6, n_layers=2), r"at least 7 segments"),
        (nica.PCL(lags=0.004), r"at least 1 is needed: use 0.01 s"),
        (nica.PCL(lags=[0.01, 8]), r"too short.*at least 40.05 s"),
        (nica.HMMNICA(n_states=2, n_components=6), r"at least 3 states"),
        (nica.HMMNICA(n_states=4, n_components=6, n_layers=2), r"at least 7 states"),
    ],
    ids=str,
)
def test_too_little_gives_the_least_that_would_do(model, message, raw):
    with pytest.raises(ValueError, match=message):
        model.fit(raw)


def test_nothing_left_is_an_error(name, raw):
    with pytest.raises(ValueError, match="too short"):
        make(name).fit(raw.set_annotations(mne.Annotations([0], [30], ["BAD"])))


# Pipelines and trust


def test_cross_validation_over_epochs(name, raw):
    epochs, model = make_epochs(raw), fitted(name)
    assert_close(model.transform([epochs[i] for i in (7, 2)]), model.transform(epochs)[[7, 2]])
    steps = (mne.decoding.Vectorizer(), LinearSVC())
    labels = epochs.events[:, 2]
    scores = cross_val_score(make_pipeline(FrozenEstimator(model), *steps), epochs, labels, cv=2)
    assert np.isfinite(scores).all()
    grid = GridSearchCV(make(name), {"n_components": [2, 3]}, cv=2, error_score="raise").fit(epochs)
    assert np.isfinite(grid.cv_results_["mean_test_score"]).all()
    with pytest.raises(NotFittedError):
        clone(model).transform(epochs)


def test_unloaded_data_give_the_same_and_stay_as_they_were(name, raw, tmp_path):
    raw.set_annotations(mne.Annotations([4.2], [0.1], ["BAD"])).set_eeg_reference(projection=True)
    raw.save(tmp_path / "a_raw.fif", fmt="double")
    lazy = mne.io.read_raw_fif(tmp_path / "a_raw.fif")
    loaded, epochs = lazy.copy().load_data(), make_epochs(lazy, preload=False)
    before = pickle.dumps([lazy.info, loaded.get_data(), epochs.events, epochs.drop_log])
    model = make(name).fit(lazy)
    assert_close(model.transform(lazy), make(name).fit_transform(loaded))
    assert len(model.get_sources(epochs)) == 29
    assert not lazy.preload
    assert not epochs.preload
    assert before == pickle.dumps([lazy.info, loaded.get_data(), epochs.events, epochs.drop_log])


def test_long_files_are_read_in_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "_CHUNK_VALUES", 2**15)
    make_raw(("eeg",) * 32, 300_000).save(tmp_path / "a_raw.fif")
    lazy = mne.io.read_raw_fif(tmp_path / "a_raw.fif")
    model = nica.LinearICA(n_components=2, method="pca")
    tracemalloc.start()
    model.fit(lazy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.8 * 32 * 300_000 * 8


def test_the_same_seed_and_no_global_traces(name, raw):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        threads = torch.get_num_threads(), [pool["num_threads"] for pool in threadpool_info()]
        level = mne.utils.logger.level
        return pickle.dumps(
            [legacy, random.getstate(), torch.get_rng_state().numpy(), threads, level]
        )

    expected = fitted(name).transform(raw)
    with threadpool_limits(2), torch.no_grad():
        before = state()
        model = make(name, n_jobs=2, verbose="error").fit(raw)
        make(name, random_state=None).fit(raw)
        assert state() == before
    np.testing.assert_array_equal(model.transform(raw), expected)


def test_a_failed_fit_leaves_the_earlier_one(name, raw):
    model = make(name).fit(raw)
    with pytest.raises(ValueError, match="rank"):
        model.fit(raw.copy().pick([0, 1]))
    np.testing.assert_array_equal(model.transform(raw), fitted(name).transform(raw))


@pytest.mark.parametrize(
    "params",
    [
        {"n_components": 0},
        {"n_components": 1.5},
        {"sfreq": -1},
        {"sfreq": 250},
        {"random_state": "x"},
        {"n_jobs": 0},
        {"picks": "nope"},
        {"picks": [99]},
    ],
    ids=str,
)
def test_wrong_arguments_are_named(name, params, raw):
    with pytest.raises(ValueError, match=next(iter(params))):
        make(name, **params).fit(raw)


def test_wrong_kinds_of_input_are_named(name, raw):
    with pytest.raises(TypeError, match="read it first"):
        make(name).fit("rest_raw.fif")
    with pytest.raises(TypeError, match="not both"):
        make(name).fit([raw, raw.get_data().T])
    with pytest.raises(ValueError, match="empty"):
        make(name).fit([])
    with pytest.raises(ValueError, match="limit is 5000"):
        make(name).fit(np.zeros((1, 5001, 10)))
