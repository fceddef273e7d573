"""Whole files, and folders of work, that never cost the user a file."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from nica_mne.files.atomic import atomic
from nica_mne.files.resume import Ledger, fingerprint, work_folder


def test_of_racing_writers_exactly_one_wins(tmp_path):
    path, ready = tmp_path / "a.txt", Barrier(4)

    def write(text):
        try:
            with atomic(path, overwrite=False) as temporary:
                temporary.write_text(text)
                ready.wait()
        except FileExistsError:
            return None
        return text

    with ThreadPoolExecutor(4) as pool:
        assert list(filter(None, pool.map(write, "abcd"))) == [path.read_text()]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("taken", ["a.fif", "a-1.fif"])
def test_a_split_file_is_written_whole_or_not_at_all(taken, tmp_path):
    (tmp_path / taken).write_text("mine")
    with pytest.raises(FileExistsError), atomic(tmp_path / "a.fif", overwrite=False) as temporary:
        temporary.touch(), temporary.with_name("a-1.fif").touch()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {taken: "mine"}


def test_a_ledger_removes_only_what_is_on_record(tmp_path):
    ours, theirs, old, new = tmp_path / "a", tmp_path / "b", *({"settings": {"x": x}} for x in "12")
    Ledger(tmp_path).begin("stage", old, [ours])
    ours.touch(), theirs.touch()
    ledger = Ledger(tmp_path)
    assert (ledger.is_done("stage", old), ledger.is_done("stage", new)) == (True, False)
    for stage, file in (("stage", ours), ("other", theirs)):
        with pytest.raises(FileExistsError):
            ledger.begin(stage, new, [file])
    ledger.remove("stage")
    assert list(tmp_path.iterdir()) == [theirs]


def test_a_work_folder_goes_only_if_it_is_ours_and_empty(tmp_path):
    (tmp_path / "users").mkdir()
    for name in ("users", "empty", "used"):
        with work_folder(tmp_path / name):
            if name == "used":
                (tmp_path / name / "left").touch()
    assert {path.name for path in tmp_path.iterdir()} == {"users", "used"}
    with work_folder(tmp_path / "used"):
        (tmp_path / "used" / "left").unlink()
    assert [path.name for path in tmp_path.rglob("*")] == ["users"]


def test_a_fingerprint_follows_settings_and_values():
    x = np.arange(6.0).reshape(2, 3)
    assert fingerprint([1], x) == fingerprint([1], np.asfortranarray(x))
    assert len({fingerprint([1], x), fingerprint([2], x), fingerprint([1], x + 1e-9)}) == 3
