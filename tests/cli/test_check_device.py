"""``check-device``, with the CPU standing in for a GPU."""

import pytest

from nica_mne.analysis import devices
from nica_mne.cli.main import main


@pytest.fixture(autouse=True)
def one_case(monkeypatch):
    monkeypatch.setattr(devices, "CASES", {"TCL": devices.CASES["TCL"]})


def check(device="cpu"):
    with pytest.raises(SystemExit) as stop:
        main(["check-device", device, "--max-steps", "60", "--n-restarts", "2"])
    return stop.value.code


def test_a_sound_device_passes_with_the_cpus_sources(capsys):
    assert not check()
    _, single, restarts, verdict = capsys.readouterr().out.splitlines()
    _, on_cpu, _, on_device, _, word = single.split()
    assert (on_device, word) == (on_cpu, "ok")
    assert float(on_cpu) > 0.7
    assert "2 restarts" in restarts
    assert verdict.startswith("All passed")


def test_a_device_that_fails_or_gives_worse_sources_is_named(monkeypatch, capsys):
    results = iter([(0.99, 1.0), (0.8, 0.1), RuntimeError("out of memory")])

    def fit(*_):
        if isinstance(result := next(results), Exception):
            raise result
        return result

    monkeypatch.setattr(devices, "_fit", fit)
    assert "did not pass: TCL; TCL, 2 restarts" in check()
    out = capsys.readouterr().out
    assert "worse sources" in out
    assert "out of memory" in out


def test_a_missing_gpu_is_refused_before_any_fit(capsys):
    assert "no such GPU" in check("cuda:99")
    assert not capsys.readouterr().out
