"""The habits of MNE's ICA: its tutorial's calls, and the arguments of its fit."""

import mne
import numpy as np
import pytest
from mne.preprocessing import corrmap, create_eog_epochs, read_ica

import nica_mne as nica
from nica_mne.core.stretches import Stretches, whole
from nica_mne.estimators.decimation import decimated
from tests.helpers import assert_close, make, make_epochs, make_raw, sources, with_data


def real_eeg(folder, subject):
    (path,) = mne.datasets.eegbci.load_data(subject, [3], path=folder, update_path=False)
    raw = mne.io.read_raw_edf(path).crop(0, 40).load_data()
    mne.datasets.eegbci.standardize(raw)
    return raw.set_montage("colin27_1005")


@pytest.mark.parametrize("kind", ["eeg", "meg"])
def test_a_script_for_mnes_ica_with_only_the_constructor_changed(real_data, kind, tmp_path):
    if kind == "eeg":
        raw, eye = real_eeg(real_data, 1), "Fpz"
    else:
        raw, eye = mne.io.read_raw(real_data / "meg" / "audvis_24s_raw.fif").load_data(), "EOG 061"
    blink = create_eog_epochs(raw, eye).average().apply_baseline((None, -0.2))
    filtered = raw.copy().filter(1.0, None)

    ica = nica.TCL(15, max_iter="auto", random_state=97)
    ica.fit(filtered, decim=2, reject={"mag": 1e-10, "eeg": 5e-3}, verbose="error")

    assert ica.n_components_ == 15
    assert ica.info["ch_names"] == ica.ch_names
    assert 0 < ica.get_explained_variance_ratio(filtered, components=[0], ch_type="eeg")["eeg"] < 1
    found, scores = ica.find_bads_eog(raw, ch_name=eye, verbose=False)
    ica.exclude = []
    ica.exclude += found
    ica.plot_scores(scores, labels="eog")
    ica.plot_sources(raw, show_scrollbars=False)
    ica.plot_sources(blink)
    ica.plot_components([0], colorbar=True)
    assert len(ica.plot_overlay(raw, exclude=[0], picks="eeg").axes) == 1
    assert len(ica.plot_properties(raw, picks=found[:1], psd_args={"fmax": 35.0})) == 1
    assert len(ica.find_bads_muscle(raw)[1]) == 15
    if kind == "meg":
        assert len(ica.find_bads_ecg(raw, method="correlation", threshold="auto")[1]) == 15
    frontal = blink.ch_names[
        np.argmax(np.ptp(blink.data, axis=1) * np.isin(blink.ch_names, ica.ch_names))
    ]
    after = ica.apply(blink.copy())
    assert np.ptp(after.get_data(frontal)) < 0.35 * np.ptp(blink.get_data(frontal))
    twin = ica.copy()
    twin.exclude = []
    assert ica.exclude == ica.labels_["eog"] == found
    ica.save(tmp_path / "sample-ica.fif")
    theirs, ours = (x.apply(raw.copy()) for x in (read_ica(tmp_path / "sample-ica.fif"), ica))
    difference = (theirs.get_data("data") - ours.get_data("data")).std(axis=1)
    assert (difference < 1e-5 * raw.get_data("data").std(axis=1)).all()


def test_corrmap_takes_models(real_data):
    raws = [real_eeg(real_data, subject).filter(1, 40) for subject in (1, 3)]
    models = [nica.TCL(12, n_layers=1, random_state=0).fit(raw) for raw in raws]
    blinks = [m.find_bads_eog(raw, "Fpz")[0] for m, raw in zip(models, raws, strict=True)]
    corrmap(models, (0, blinks[0][0]), threshold=0.9, label="blink")
    assert blinks[1][0] in models[1].labels_["blink"]


def test_iclabel_knows_the_blink(real_data):
    labeller = pytest.importorskip("mne_icalabel")
    raw = real_eeg(real_data, 1).set_eeg_reference().filter(1, None)
    model = nica.TCL(20, random_state=0).fit(raw)
    with pytest.warns(RuntimeWarning):
        labels = labeller.label_components(raw, model.to_mne(), "iclabel")["labels"]
    assert labels[model.find_bads_eog(raw, "Fpz")[0][0]] == "eye blink"


@pytest.mark.parametrize("name", ["TCL", "GCL"])
def test_what_is_left_out_is_a_gap_like_a_bad_span(name):
    raw = make_raw(n_times=4000, first_samp=70)
    data = raw.get_data()
    data[1, 1250] += 2e-3
    data[3, 2000:2200] = 0
    spoilt = with_data(raw, data)
    marked = raw.copy().set_annotations(mne.Annotations([0, 12, 20, 36], [2, 2, 2, 4], "BAD"))
    limits = {"reject": {"eeg": 1.5e-3, "eog": 0}, "flat": {"eeg": 1e-9}}
    model = make(name, n_layers=1, refine=True)
    expected = model.fit(marked).filters_
    model.fit(spoilt, start=200, stop=36.0, **limits)
    assert model.n_samples_ == 3000
    assert_close(model.filters_ * 1e-5, expected * 1e-5)
    assert model.fit(marked, reject_by_annotation=False).n_samples_ == 4000
    assert model.fit(make_epochs(spoilt), **limits).n_samples_ == 3700


def test_wrong_arguments_of_fit():
    raw, model = make_raw(), nica.LinearICA(method="pca")
    with pytest.raises(ValueError, match=r"leave no data.*'CH0'"):
        model.fit(raw, reject={"eeg": 1e-9})
    with pytest.raises(ValueError, match="EEG=1"):
        model.fit(raw, reject={"EEG": 1})
    for picks in ("eeg", [0, 1, 2]):
        with pytest.raises(TypeError, match="picks="):
            model.fit(raw, picks)
    with pytest.raises(ValueError, match="n_pca_components must be None"):
        model.fit(raw).apply(raw, n_pca_components=3)
    with pytest.raises(TypeError, match="colour"):
        model.plot_components(colour="red")


def test_the_picks_of_a_fit_hold_for_newcomers_and_leave_the_arguments(tmp_path):
    raws = [make_raw(("eeg",) * 4 + ("mag",) * 6, seed=seed) for seed in range(3)]
    model = nica.LinearICA(method="pca").fit(raws[:2], subjects=[0, 1], picks="eeg")
    model.save(tmp_path / "model.safetensors")
    model = nica.read_nica(tmp_path / "model.safetensors").add_subject(raws[2], 2)
    assert model.picks is None
    assert model.get_components(subject=2).shape == (4, 4)


@pytest.mark.parametrize(
    "model",
    [nica.TCL(3), nica.PCL(3, n_layers=1), nica.LinearICA(3), nica.LinearICA(3, method="sobi")],
)
def test_decim_keeps_the_sources_and_the_rate(model):
    truth = mne.filter.resample(sources(3, 4000), up=4, axis=0)
    mixing = np.random.default_rng(0).normal(size=(3, 3))
    raw = mne.io.RawArray(1e-5 * mixing @ truth.T, mne.create_info(3, 400, "eeg"))
    model.set_params(random_state=0).fit(raw, decim=4)
    assert (model.n_samples_, model.sfreq_) == (4000, 400)
    assert nica.mcc(truth, model.transform(raw)) > 0.97
    assert model.score(raw) > 0


def test_decim_folds_no_frequency_into_a_band():
    waves = np.sin(2 * np.pi * np.outer(np.arange(3000) / 300, [10, 51, 90])).astype("f")
    few = decimated(Stretches(waves, whole(waves), np.zeros(1, int), 300), 3, "filter")
    assert_close(few.data[50:-50].std(axis=0), [0.5**0.5, 0, 0], 0.01)


@pytest.mark.parametrize(
    ("model", "decim"),
    [
        (nica.TCL(3, bands=[1, 10, 45], n_layers=1), 3),
        (nica.TCL(3, n_layers=2, max_steps=5), 3),
        (nica.HMMNICA(3, n_states=3, n_layers=1), 3),
        (nica.LinearICA(3), 500),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_decim_is_never_refused(model, decim):
    model.set_params(random_state=0).fit(make_raw(), decim=decim)
    assert model.n_samples_ == 3000
    assert f"decim={decim} was not used" in model.summary()


def test_get_sources_crops_and_adds_channels():
    raw = make_raw(("eeg",) * 4 + ("eog",), first_samp=30)
    model = nica.LinearICA(method="pca").fit(raw)
    ours, theirs = (x.get_sources(raw, ["CH4"], 100, 2.5) for x in (model, model.to_mne()))
    assert (ours.first_samp, ours.ch_names) == (theirs.first_samp, theirs.ch_names)
    assert ours.get_channel_types() == theirs.get_channel_types()
    assert_close(ours.get_data(), theirs.get_data(), 1e-9)
    assert model.get_sources(make_epochs(raw), ["CH4"]).ch_names[-1] == "CH4"
