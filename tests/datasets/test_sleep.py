"""Nights of sleep: the simulation, and files laid out as Sleep-EDF's."""

import mne
import numpy as np

import nica_mne as nica
from tests.lab_files import write_edf


def test_simulated_stages_have_their_own_spectra():
    (night,) = nica.datasets.simulate_sleep_study(1, duration=3600, random_state=0).nights
    events, codes = mne.events_from_annotations(night, chunk_duration=30.0)
    assert len(events) == 120
    epochs = mne.Epochs(night, events, codes, 0, 29.99, baseline=None)

    def loudest(low, high):
        power = {
            name: epochs[name].compute_psd("welch", low, high).get_data().mean() for name in codes
        }
        return max(power, key=power.get)

    assert [loudest(1, 3), loudest(9, 11), loudest(13, 14)] == ["N3", "Wake", "N2"]


def test_a_night_is_cropped_to_sleep_and_its_stages_are_renamed(tmp_path, monkeypatch):
    names = ["EEG Fpz-Cz", "EEG Pz-Oz", "EOG horizontal", "Resp oro-nasal", "Event marker"]
    data = 100 * np.random.default_rng(0).normal(size=(5, 6000 * 10))
    write_edf(tmp_path / "psg.edf", dict(zip(names, data, strict=True)), 6000, record=30)
    stages = [f"Sleep stage {stage}" for stage in "W134RW?"]
    onsets = np.array([0, 2100, 2400, 2700, 3000, 3300, 5700, 6600])
    mne.Annotations(onsets[:-1], np.diff(onsets), stages).save(tmp_path / "stages.txt")
    files = [[str(tmp_path / "psg.edf"), str(tmp_path / "stages.txt")]]
    monkeypatch.setattr(mne.datasets.sleep_physionet.age, "fetch_data", lambda *a, **k: files)
    (night,) = nica.datasets.load_sleep_physionet([3]).nights
    assert night.get_channel_types() == ["eeg", "eeg", "eog"]
    assert (night.first_time, night.times[-1]) == (300, 4800)
    assert list(night.annotations.description) == ["Wake", "N1", "N3", "N3", "REM", "Wake"]
    assert night.annotations.onset[1] == 2100
