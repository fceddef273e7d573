"""Saving and reading, for every estimator."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import nica_mne as nica
from nica_mne.unmixing.model_file import _digest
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
    method = path.stem.partition("-")[0]
    fresh = (make("TCL", n_layers=1) if method == "group" else make(method)).fit(make_raw())
    assert vars(model).keys() == vars(fresh).keys()
    assert np.isfinite(model.score(x, subject=subject))

    assert model.plot_components(subject=subject, show=False).axes
    table = model.describe_components(inst=x, subject=subject)
    if getattr(model, "embedding", None) is None:
        assert table["linearity"].between(0, 1).all()
        assert model.plot_first_layer(0, inst=x, subject=subject, show=False).axes
    if f"{path.stem} cleaned" in known:
        cleaned = model.apply(x, exclude=[0], subject=subject)
        assert_close(cleaned / x.std(), known[f"{path.stem} cleaned"] / x.std(), 1e-3)


@pytest.mark.parametrize("name", ["TCL", "TCL-contrastive", "PCL", "HMMNICA", "LinearICA", "group"])
def test_format_1_files_clean_and_tell_their_linearity(name):
    model = nica.read_nica(RELEASED / "format-1" / f"{name}.safetensors")
    x = np.load(RELEASED / "format-1" / "expected.npz")["input"]
    who = {"subject": "b" if name == "group" else None}
    before, after = (model.transform(y, **who) for y in (x, model.apply(x, exclude=[1], **who)))
    # A contrastive network has no inverse, and the file no decoder but the linear one.
    most = 0.3 if name == "TCL-contrastive" else 1e-3
    assert ((after - before * [1, 0, 1]).std(axis=0) < most).all()
    x = make_raw(n_times=20_000, seed=int(name == "group")).get_data().T
    sources = model.transform(x, **who)
    measured = r2_score(
        sources, LinearRegression().fit(x, sources).predict(x), multioutput="raw_values"
    )
    assert_close(model.describe_components(**who)["linearity"], measured, 0.05)


def test_a_model_with_shrunk_components_gives_what_it_gave_and_says_so(tmp_path):
    known = np.load(RELEASED / "format-2" / "shrunk" / "expected.npz")
    with pytest.warns(UserWarning, match="not sources"):
        nica.read_nica(RELEASED / "format-2" / "shrunk" / "TCL.safetensors").save(tmp_path / "m")
    model, x = nica.read_nica(tmp_path / "m"), known["input"]
    assert "not sources" in model.summary()
    assert_close(model.transform(x), known["sources"], 1e-9)
    assert_close(model.apply(x, exclude=[0]), known["cleaned"], 1e-15)
    assert_close(model.get_components(), known["maps"], 1e-15)


def test_outputs_do_not_depend_on_where_arrays_lie_in_memory():
    model, raw, rng = make("IIA").fit(make_raw()), make_raw(), np.random.default_rng(0)
    expected, clutter = model.transform(raw), []
    for _ in range(60):
        clutter += [np.empty(size, np.float32) for size in rng.integers(100, 20_000, 9)]
        np.testing.assert_array_equal(model.transform(raw), expected)


def places(value, path=()):
    """Yield the way to each member of the objects in a JSON document."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            yield (*path, key)
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("released", [None, "format-1", "format-2"])
def test_a_malformed_document_gives_a_clear_error_or_a_working_model(released, fname):
    source = fname if released is None else RELEASED / released / "TCL.safetensors"
    arrays, x, n_refused = load_file(source), make_raw(n_times=200).get_data().T, 0
    with safe_open(source, "numpy") as file:
        metadata = file.metadata()
    for *way, last in places(json.loads(metadata["nica_mne"])):
        body = json.loads(metadata["nica_mne"])
        del reduce(getitem, way, body)[last]
        document = json.dumps(body)
        own = {**metadata, "nica_mne": document, "sha256": _digest(document, arrays)}
        save_file(arrays, fname.with_name("malformed"), own)
        try:
            model = nica.read_nica(fname.with_name("malformed"))
        except ValueError as error:
            n_refused += 1
            message = str(error)
        else:
            message = "malformed"
            assert model.transform(x).shape == (200, 3), (way, last)
        assert "malformed" in message
    assert n_refused > 30


@dataclass(kw_only=True, repr=False, eq=False)
class Mine(nica.TCL):
    label: str = "none"


def test_a_users_subclass_is_read_back_without_the_file_naming_its_module(tmp_path):
    raw = make_raw()
    model = Mine(label="x", n_layers=1).fit(raw)
    model.save(tmp_path / "m")
    read = nica.read_nica(tmp_path / "m")
    assert (type(read), read.label) == (Mine, "x")
    np.testing.assert_array_equal(read.transform(raw), model.transform(raw))
    assert b"test_model_file" not in (tmp_path / "m").read_bytes()

    other = type("Mine", (Mine,), {"__module__": "elsewhere"})
    with pytest.raises(ValueError, match="'Mine', and 2 of that name"):
        nica.read_nica(tmp_path / "m")
    assert type(nica.read_nica(tmp_path / "m", other)) is other
    model.table_ = {1: 2}
    with pytest.raises(TypeError, match="table_ is a dict"):
        model.save(tmp_path / "other")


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
