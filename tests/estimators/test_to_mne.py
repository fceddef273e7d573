"""To and from MNE's ICA, which is the oracle: sources, maps and cleaned data must agree."""

from dataclasses import replace

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mne.preprocessing import ICA, read_ica

import nica_mne as nica
from nica_mne.adapters.mne_ica import Decomposition, make_ica
from tests.helpers import make, make_epochs, make_raw
from tests.recordings import NAMES

MIXED = ("eeg",) * 6 + ("mag",) * 4 + ("grad",) * 4 + ("eog",)
pytestmark = [
    pytest.mark.filterwarnings("ignore:The data has not been high-pass"),
    pytest.mark.filterwarnings("ignore::nica_mne.NothingFoundWarning"),
]


def same(a, b):
    """Within 1e-5 of each row's size, so that no type of channel hides behind another."""
    size = np.abs(b).max(axis=-1, keepdims=True)
    np.testing.assert_allclose(a / size, b / size, atol=1e-5, rtol=0)


def agree(model, ica, inst, subject=None, projected=False):
    n, own = model.n_components_, {"subject": subject}
    same(ica.get_sources(inst).get_data()[..., :n, :], model.get_sources(inst, **own).get_data())
    pair = ica.apply(inst.copy(), exclude=[0, 2]), model.apply(inst.copy(), exclude=[0, 2], **own)
    same(*((x.apply_proj() if projected else x).get_data() for x in pair))
    assert not np.allclose(pair[1].get_data(), inst.get_data(), rtol=1e-3, atol=0)


def with_projector(raw, names):
    vector = np.random.default_rng(0).normal(size=(1, len(names)))
    data = {"nrow": 1, "ncol": len(names), "row_names": None, "col_names": names}
    data["data"] = vector / np.linalg.norm(vector)
    return raw.add_proj(mne.Projection(data=data, desc="noise"))


def prepared(kind):
    raw = make_raw(MIXED)
    raw.apply_function(lambda x: x + 3 * x.std(), picks="data")
    raw.info["bads"] = ["CH1"]
    if kind == "low rank":
        return raw.set_eeg_reference()
    if kind != "plain":
        names = ["CH8", "CH9", "CH10", "CH11"] if kind == "across types" else ["CH6", "CH7", "CH8"]
        with_projector(raw, names).set_eeg_reference(projection=True)
    return raw.apply_proj() if kind == "applied" else raw


@pytest.mark.parametrize("kind", ["plain", "low rank", "pending", "applied", "across types"])
def test_to_mne(kind, tmp_path):
    raw = prepared(kind)
    model = nica.LinearICA(4, method="nonstationary", random_state=0).fit(raw)
    model.labels_["eog"], model.exclude = [3], [3]
    model.save(tmp_path / "model-ica.fif")
    model.save(tmp_path / "model.safetensors")
    read = nica.read_nica(tmp_path / "model.safetensors")
    for ica in (
        model.to_mne(),
        read_ica(tmp_path / "model-ica.fif"),
        read.to_mne(),
        read.to_mne(raw),
    ):
        assert (ica.exclude, ica.labels_, ica.ch_names) == ([3], {"eog": [3]}, model.ch_names)
        same((ica.pre_whitener_ * ica.get_components())[:, :4], model.get_components())
        agree(model, ica, raw)
        agree(model, ica, make_epochs(raw))
    assert ica.n_components_ > 4
    agree(nica.read_nica(tmp_path / "model-ica.fif"), ica, raw)


def test_projectors_applied_at_the_fit_may_be_pending_later():
    raw = prepared("across types")
    model = nica.LinearICA(4, method="nonstationary", random_state=0).fit(make_epochs(raw))
    agree(model, model.to_mne(), raw)


def test_a_pending_projector_that_takes_in_other_channels():
    raw = make_raw().set_eeg_reference(projection=True)
    model = nica.LinearICA(3, picks=[4, 0, 1, 2], random_state=0).fit(raw)
    ica = model.to_mne()
    same(ica.get_sources(raw).get_data()[:3], model.get_sources(raw).get_data())
    cleaned = [x.apply(raw.copy(), exclude=[0]).apply_proj().get_data() for x in (ica, model)]
    same(*cleaned)


def test_one_person_of_a_group_who_has_fewer_channels_than_sources(tmp_path):
    raws = [make_raw(seed=seed) for seed in range(3)]
    raws[1].info["bads"] = ["CH2"]
    model = nica.LinearICA(6, method="nonstationary").fit(raws, subjects=list("abc"))
    for raw, subject in zip(raws, "abc", strict=True):
        model.to_mne(subject=subject).save(tmp_path / f"{subject}-ica.fif")
        agree(model, read_ica(tmp_path / f"{subject}-ica.fif"), raw, subject)
    with pytest.raises(ValueError, match="subject must be"):
        model.to_mne()


def test_the_ica_is_for_the_head_position_of_its_info():
    study = nica.datasets.simulate_meg_study(
        rest_duration=10, n_trials=1, head_shift=(0, 8, 0), random_state=0
    )
    model = nica.LinearICA(5, method="pca", picks="mag").fit(study.rest)
    agree(model, model.to_mne(study.task), study.task)


@given(st.integers(2, 7), st.integers(1, 7), st.integers(0, 99))
def test_any_filters_and_maps(n_channels, n_sources, seed):
    rng, n_sources = np.random.default_rng(seed), min(n_sources, n_channels)
    filters, maps = rng.normal(size=(2, n_sources, n_channels))
    maps = maps.T @ np.linalg.inv(filters @ maps.T)
    mean, scale = rng.normal(size=n_channels), rng.uniform(1, 9, n_channels)
    raw = mne.io.RawArray(rng.normal(size=(n_channels, 9)), mne.create_info(n_channels, 1, "eeg"))
    ica = make_ica(Decomposition(filters, maps, mean), scale, raw.info)
    x = raw.get_data()
    same(ica.apply(raw, exclude=[0]).get_data(), x - maps[:, :1] @ filters[:1] @ (x.T - mean).T)


def test_what_is_no_matrix_is_refused():
    raw = make_raw()
    with pytest.raises(ValueError, match="n_layers=1 for the linear"):
        make("TCL").fit(raw).to_mne()
    with pytest.raises(ValueError, match="other samples"):
        nica.IIA(3, n_layers=1).fit(raw).to_mne()
    model = nica.LinearICA(3, random_state=0).fit(raw.get_data().T)
    with pytest.raises(ValueError, match="pass info"):
        model.to_mne()
    agree(model, model.to_mne(raw.info), raw)
    assert model.to_mne(raw.info).n_components_ == 3
    model._unmixing = replace(model.unmixing_, correlated=True)
    with pytest.raises(ValueError, match="Fit it again"):
        model.to_mne(raw.info)


@pytest.mark.parametrize("kind", ["plain", "low rank", "pending", "applied", "noise covariance"])
def test_from_mne(kind, tmp_path):
    raw = prepared("applied" if kind == "noise covariance" else kind)
    noise = mne.make_ad_hoc_cov(raw.info) if kind == "noise covariance" else None
    ica = ICA(5, method="infomax", noise_cov=noise, max_iter=5, random_state=0).fit(raw)
    ica.exclude = [4]
    ica.save(tmp_path / "own-ica.fif")
    nica.from_mne(ica).save(tmp_path / "model.safetensors")
    for model in map(nica.read_nica, [tmp_path / "own-ica.fif", tmp_path / "model.safetensors"]):
        assert model.exclude == [4]
        agree(model, ica, raw)
        agree(model, ica, make_epochs(raw))
        agree(model, model.to_mne(), raw)
        if noise is None:
            same(model.get_components(), ica.pre_whitener_ * ica.get_components())
    if kind == "low rank":
        with pytest.raises(ValueError, match="EEG reference"):
            model.transform(prepared("plain"))


def test_an_ica_of_mne_gets_decoding_reliability_and_a_report(tmp_path):
    raw = make_raw(n_times=6000)
    model = nica.from_mne(ICA(4, method="picard", random_state=0).fit(raw))
    assert model.has_seen(raw)
    assert model.describe_components(inst=raw)["reliability"].min() > 0.8
    assert nica.decode(model, make_epochs(raw)).transductive
    with pytest.raises(ValueError, match="not fitted"):
        nica.from_mne(ICA())


def test_a_model_file_gives_an_info_without_the_participant(tmp_path):
    raw = make_raw().rename_channels(dict(zip(make_raw().ch_names, NAMES, strict=False)))
    raw.set_montage("colin27_1005").set_meas_date(1e9).filter(1, 30)
    raw.info["subject_info"] = {"last_name": "Quixote"}
    model = nica.LinearICA(3, random_state=0).fit(raw)
    assert model.info["dig"] == raw.info["dig"]
    model.save(tmp_path / "model.safetensors")
    assert b"Quixote" not in (tmp_path / "model.safetensors").read_bytes()
    read = nica.read_nica(tmp_path / "model.safetensors")
    assert [read.info[key] for key in ("subject_info", "meas_date", "dig")] == [None] * 3
    assert (read.info["highpass"], read.info["lowpass"]) == (1, 30)
    assert read.to_mne().plot_components(show=False).axes
    with pytest.raises(ValueError, match=r"info=raw\.info"):
        read.get_evoked_maps()
    np.testing.assert_array_equal(read.get_evoked_maps(raw).data, model.get_components())
