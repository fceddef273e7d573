"""Running the command line, and small studies on disk for it."""

import hashlib
import re
from pathlib import Path

import mne
import numpy as np
import pytest

from nica_mne.cli.main import main
from tests.helpers import SFREQ, make_raw

QUICK = ("--n-components", 3, "--n-layers", 1)


def run(*arguments):
    """Give the exit status, or the message that goes with a status of 1."""
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def refused(message, *arguments):
    """Check that a command stops with one line that matches, and changes no file."""
    before = snapshot()
    assert re.fullmatch(f"nica-mne: error: .*(?:{message}).*", str(run(*arguments)))
    assert snapshot() == before


def snapshot(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def make_task(seed=1, types=("eeg",) * 6, first_samp=0):
    """Give a Raw in which "left" trials have a burst at 11 Hz, and its onsets and names."""
    raw = make_raw(types, 4000, seed, first_samp)
    onsets = 1 + 1.25 * np.arange(30)
    names = np.random.default_rng(seed).permutation(["left", "right"] * 15)
    burst = np.zeros(raw.n_times)
    for start in (onsets[names == "left"] * SFREQ).astype(int):
        burst[start : start + 80] = 8 * np.sin(2 * np.pi * 11 * np.arange(80) / SFREQ)
    raw.apply_function(lambda x: x + x.std() * burst, picks=0)
    return raw, onsets, names


def annotated_task(seed=1, **params):
    raw, onsets, names = make_task(seed, **params)
    return raw.set_annotations(mne.Annotations(onsets, 0.8, names))


def make_bids(root, people=("01", "02", "03"), blinks=False):
    """Write simulated MEG: a resting run and a task for each person."""
    import mne_bids

    for seed, subject in enumerate(people):
        types = ("mag",) * 6
        recordings = {
            "rest": make_raw(types, seed=10 + seed),
            "hands": annotated_task(seed, types=types),
        }
        for task, raw in recordings.items():
            raw.info["dev_head_t"] = mne.Transform("meg", "head")
            for channel in raw.info["chs"]:
                channel["coil_type"] = mne.io.constants.FIFF.FIFFV_COIL_VV_MAG_T3
            raw = with_blinks(raw, seed) if blinks else raw
            path = mne_bids.BIDSPath(subject, task=task, root=root, datatype="meg")
            mne_bids.write_raw_bids(raw, path, allow_preload=True, format="FIF", verbose="error")
    return Path(root)


def with_blinks(raw, seed=0):
    """Give a copy with blinks on its first six channels and on a new one, "EOG"."""
    rng = np.random.default_rng(seed)
    onsets = np.arange(1, raw.duration - 2, 2.5)
    onsets += rng.uniform(0, 1, len(onsets))
    blink = np.exp(-(((raw.times[:, None] - onsets) / 0.08) ** 2)).sum(axis=1)
    field = 12 * raw.get_data(range(1, 6)).std() * np.array([1, 0.9, 0.5, -0.2, -0.3, -0.1])
    eog = 1e-4 * (blink + 0.02 * rng.normal(size=len(blink)))
    info = mne.create_info(["EOG"], raw.info["sfreq"], "eog")
    raw = raw.copy().add_channels([mne.io.RawArray([eog], info, raw.first_samp)], True)
    return raw.apply_function(lambda x: x + np.outer(field, blink), range(6), channel_wise=False)


def set_status(path, component, status):
    """Change one cell of a table of components, and nothing else."""
    text = Path(path).read_text("utf-8")
    new = re.sub(rf"(?m)^({component}\t.*\t)(good|bad)\t", rf"\g<1>{status}\t", text)
    assert new != text
    Path(path).write_text(new, "utf-8")
