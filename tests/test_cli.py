"""The command line, and the tutorials."""

import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import nica_mne as nica
from nica_mne.cli.main import main

TUTORIALS = sorted((Path(__file__).parents[1] / "tutorials").glob("*.py"))


@pytest.fixture(autouse=True)
def _offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def test_the_demo_writes_a_new_folder(capsys):
    Path("nica-demo").mkdir()
    assert not run("demo")
    assert re.search(r"TCL +0\.\d+.*linear ICA.*sensors", capsys.readouterr().out, re.DOTALL)
    assert not list(Path("nica-demo").iterdir())
    assert nica.read_nica("nica-demo-2/model.safetensors").n_components_ == 20
    page = Path("nica-demo-2/report.html").read_text(encoding="utf-8")
    assert "Simulated MEG" in page
    assert not re.search(r"<(script|img|link)[^>]+(src|href)=.https?:", page)


def test_the_demo_on_real_eeg(real_data):
    assert not run(
        "demo", "--data", "eegbci", "--path", real_data, "--method", "hmm", "--subject", 2
    )
    assert isinstance(nica.read_nica("nica-demo/model.safetensors"), nica.HMMNICA)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "eegbci", "--path", "absent"], "does not exist"),
        (["--path", "."], "--data eegbci"),
        (["--data", "eegbci", "--subject", 0], "1-109"),
    ],
)
def test_a_mistake_gives_one_line(arguments, message):
    assert re.fullmatch(f"nica-mne: error: .*{message}.*", run("demo", *arguments))
    assert not list(Path().iterdir())


def test_help_imports_no_science():
    script = "import sys, nica_mne.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_tutorials_run_and_decode_above_chance(path):
    result = next(iter(runpy.run_path(str(path))["comparison"].values()))
    assert result.score > result.chance + 0.1
