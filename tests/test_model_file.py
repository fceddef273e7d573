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

RELEASED = Path(__file__).parent / "models"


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


@pytest.mark.parametrize("name", [*ESTIMATORS, "group"])
@pytest.mark.parametrize("folder", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_files_of_every_released_format_open_whole(folder, name):
    """Never regenerate these files: add a folder when the format changes."""
    model, known = nica.read_nica(folder / f"{name}.safetensors"), np.load(folder / "expected.npz")
    subject = "b" if name == "group" else None
    assert_close(model.transform(known["input"], subject=subject), known[name])
    fresh = (make("TCL", n_layers=1) if name == "group" else make(name)).fit(make_raw())
    assert vars(model).keys() == vars(fresh).keys()
    assert np.isfinite(model.score(known["input"], subject=subject))
