"""Saving and reading, for every estimator."""

import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import nica_mne as nica
from tests.helpers import ESTIMATORS, assert_close, make, make_raw
from tests.recordings import placed

RELEASED = Path(__file__).parents[1] / "models"


@pytest.fixture
def fname(tmp_path):
    make("TCL").fit(make_raw()).save(tmp_path / "m.safetensors")
    return tmp_path / "m.safetensors"


def test_a_new_process_gives_identical_outputs(tmp_path):
    x, expected = make_raw().get_data().T, {}
    np.save(tmp_path / "x.npy", x)
    for name in ESTIMATORS:
        model = make(name).fit(make_raw())
        model.save(tmp_path / f"{name}.safetensors")
        expected[name] = model.transform(x)
    script = (
        "import pathlib, numpy, nica_mne\n"
        "for f in pathlib.Path().glob('*.safetensors'):\n"
        "    numpy.save(f.stem, nica_mne.read_nica(f).transform(numpy.load('x.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for name, sources in expected.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), sources)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_model_comes_back_whole_and_without_the_participant(name, tmp_path):
    raw = make_raw().set_meas_date(datetime(2019, 3, 14, tzinfo=UTC))
    raw.info["subject_info"] = {"last_name": "Surname", "his_id": "ID-77"}
    model = make(name, picks=slice(0, 5), n_components=np.int64(3)).fit(raw)
    model.save(tmp_path / "m")
    read = nica.read_nica(tmp_path / "m")
    assert read.get_params() == model.get_params()
    assert vars(read).keys() == vars(model).keys()
    np.testing.assert_equal(
        *({k: v for k, v in vars(m).items() if k.endswith("_")} for m in (read, model))
    )
    assert read.score(raw) == model.score(raw)
    assert read.has_seen(raw)
    with pytest.raises(ValueError, match="reference"):
        read.transform(raw.set_eeg_reference())
    assert not any(
        word in (tmp_path / "m").read_bytes() for word in (b"Surname", b"ID-77", b"2019-")
    )


def test_nothing_is_overwritten_unasked_or_half_written(fname, monkeypatch):
    before, other = fname.read_bytes(), make("LinearICA").fit(make_raw())
    with pytest.raises(FileExistsError, match="overwrite=True"):
        other.save(fname)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: os.write(-1, b""))
        with pytest.raises(OSError, match="Bad file"):
            other.save(fname, overwrite=True)
    assert [path.read_bytes() for path in fname.parent.iterdir()] == [before]
    other.save(fname, overwrite=True)
    assert isinstance(nica.read_nica(fname), nica.LinearICA)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda b: b[:-9],
        lambda b: b[:-1] + bytes([b[-1] ^ 1]),
        lambda b: b.replace(b"CH3", b"CH9"),
        lambda b: b"",
        lambda b: b"\x80\x04pickle",
    ],
)
def test_a_damaged_file_is_named(spoil, fname):
    fname.write_bytes(spoil(fname.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        nica.read_nica(fname)


def test_foreign_and_future_files_are_named(fname):
    arrays = load_file(fname)
    with safe_open(fname, "numpy") as file:
        metadata = file.metadata()
    for number, (own, message) in enumerate(
        [(None, "not a nica_mne model"), ({**metadata, "format_version": "99"}, "Upgrade")]
    ):
        save_file(arrays, fname.with_name(str(number)), own)
        with pytest.raises(ValueError, match=message):
            nica.read_nica(fname.with_name(str(number)))


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.safetensors")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_files_of_every_released_format_open_whole(path):
    """Never regenerate these files: add a folder with models/generate.py for a new format."""
    model, known = nica.read_nica(path), np.load(path.with_name("expected.npz"))
    x, subject = known["input"], "b" if path.stem == "group" else None
    assert_close(model.transform(x, subject=subject), known[path.stem])
    fresh = (make("TCL", n_layers=1) if path.stem == "group" else make(path.stem)).fit(make_raw())
    assert vars(model).keys() == vars(fresh).keys()
    assert np.isfinite(model.score(x, subject=subject))

    assert model.plot_components(subject=subject, show=False).axes
    table = model.describe_components(inst=x, subject=subject)
    assert table["linearity"].between(0, 1).all()
    assert model.plot_first_layer(0, inst=x, subject=subject, show=False).axes
    if f"{path.stem} cleaned" in known:
        cleaned = model.apply(x, exclude=[0], subject=subject)
        assert_close(cleaned / x.std(), known[f"{path.stem} cleaned"] / x.std(), 1e-3)


@pytest.mark.parametrize("name", ["TCL", "TCL-contrastive", "PCL", "HMMNICA", "LinearICA", "group"])
def test_format_1_files_clean_and_say_what_they_lack(name):
    model = nica.read_nica(RELEASED / "format-1" / f"{name}.safetensors")
    x = np.load(RELEASED / "format-1" / "expected.npz")["input"]
    who = {"subject": "b" if name == "group" else None}
    before, after = (model.transform(y, **who) for y in (x, model.apply(x, exclude=[1], **who)))
    # A contrastive network has no inverse, and the file no decoder but the linear one.
    most = 0.3 if name == "TCL-contrastive" else 1e-3
    assert ((after - before * [1, 0, 1]).std(axis=0) < most).all()
    if name not in ("LinearICA", "group"):
        assert model.describe_components()["linearity"].isna().all()
        with pytest.raises(ValueError, match="pass a recording as inst"):
            model.plot_first_layer(0)


def test_exclude_and_the_layout_are_saved_but_no_position(tmp_path):
    raw = placed(make_raw())
    model = make("TCL").fit(raw)
    model.exclude.append(np.int64(2))
    model.save(tmp_path / "m")
    read = nica.read_nica(tmp_path / "m")
    assert read.exclude == [2]
    assert all(ax.images for ax in read.plot_components(show=False).axes)
    assert_close(*(m.apply(raw.copy()).get_data() for m in (model, read)), atol=0)

    # A head of another size and shape gives the very same file.
    for number, channel in enumerate(raw.info["chs"]):
        centre = np.array([0, 0, 0.04])
        channel["loc"][:3] = centre + (channel["loc"][:3] - centre) * (1.1 + number / 20)
    other = make("TCL").fit(raw)
    other.exclude = [2]
    other.save(tmp_path / "other")
    np.testing.assert_equal(load_file(tmp_path / "other"), load_file(tmp_path / "m"))
