"""Recordings as labs have them: mixed rates, joins, trigger bits, odd dates and crops."""

from datetime import UTC, datetime

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nica_mne.adapters import edf
from nica_mne.adapters.auxiliary import read_aux
from nica_mne.adapters.events import stim_events, trials_around
from nica_mne.adapters.export import to_annotations, to_mne
from nica_mne.adapters.marks import is_event
from nica_mne.adapters.recordings import Recording
from tests.helpers import assert_close, make_epochs, make_raw
from tests.lab_files import write_edf


def mixed_rates(path, record=1):
    rng = np.random.default_rng(0)
    rates = {"A": 100, "ECG": 200, "B": 100, "Breath": 5}
    signals = {label: rng.integers(-500, 500, 40 * rate) for label, rate in rates.items()}
    write_edf(path, signals, 40, record=record)
    lazy, loaded = (mne.io.read_raw(path, preload=p, verbose="error") for p in (False, True))
    assert_close(1e6 * loaded.get_data("A")[0, ::2], signals["A"], 1e-6)
    return lazy, loaded


def in_pieces(inst, rows=(0, 1, 2, 3)):
    recording = Recording(inst)
    starts = range(0, recording.n_times, 333)
    stops = [*starts[1:], recording.n_times]
    pieces = [recording.read(np.array(rows), *span) for span in zip(starts, stops, strict=True)]
    return 1e6 * np.hstack(pieces)


@pytest.mark.parametrize(("suffix", "record"), [("edf", 1), ("edf", 10), ("bdf", 2), ("gdf", 1)])
@pytest.mark.parametrize(
    "step",
    [
        lambda raw: raw,
        lambda raw: raw.rename_channels(str.lower),
        lambda raw: raw.crop(3.35, 31.1),
        lambda raw: mne.concatenate_raws([raw, raw.copy()]),
        lambda raw: make_epochs(raw, 0.3, preload=False),
        lambda raw: make_epochs(raw.crop(1.2), 2.5, preload=False).drop_bad(verbose="error"),
    ],
    ids=["whole", "renamed", "cropped", "joined", "epochs", "epochs of a crop"],
)
def test_mixed_rates_read_from_disk_as_from_memory(suffix, record, step, tmp_path):
    lazy, loaded = map(step, mixed_rates(tmp_path / f"a.{suffix}", record))
    assert_close(in_pieces(lazy), in_pieces(loaded), 1e-6)
    assert not lazy.preload


def test_only_slower_channels_need_the_whole_file(tmp_path):
    lazy, loaded = (
        raw.crop(2.2).rename_channels(str.lower) for raw in mixed_rates(tmp_path / "a.edf")
    )
    assert edf.slow_channels(lazy).tolist() == [True, False, True, True]
    assert_close(in_pieces(lazy, [1]), in_pieces(loaded, [1]), 1e-6)
    with pytest.raises(ValueError, match=r"different sampling rates.*preload=True"):
        in_pieces(lazy)


@pytest.mark.parametrize(
    ("eeg", "band"),
    [
        ("HP:0.1Hz LP:70Hz", (0.1, 70)),
        ("HP: 0,5 Hz; LP: 1kHz", (0.5, 100)),
        ("HP:DC LP:45Hz N:50Hz", (0, 45)),
        ("HP:10s", (0, 100)),
        ("", (0, 100)),
    ],
)
def test_the_band_is_that_of_the_channels_in_use(eeg, band, tmp_path):
    signals = dict.fromkeys(("Cz", "EMG", "Breath"), np.arange(400))
    bands = {"Cz": eeg, "EMG": "HP:10Hz LP:90Hz", "Breath": "HP:0.01Hz LP:15Hz"}
    raw = mne.io.read_raw(write_edf(tmp_path / "a.edf", signals, 2, bands), verbose="error")
    edf.widen_band(raw, ["Cz"])
    assert (raw.info["highpass"], raw.info["lowpass"]) == band


@pytest.mark.parametrize(
    ("text", "onset", "duration"),
    [
        ("EDGE boundary", 10.01, 0),
        ("boundary", 10.005, 7.5),
        ("boundary/na", 10.005, 0),
        ("-99", 10.005, 0),
        ("New Segment/", 10.01, 0.01),
        ("DC Correction/", 10.01, 0.01),
    ],
)
def test_every_kind_of_join_breaks_time_and_is_no_event(text, onset, duration):
    notes = mne.Annotations([onset, 20], [duration, 1], [text, "boundary_word"])
    recording = Recording(make_raw(first_samp=70).set_annotations(notes))
    assert recording.unbroken().tolist() == [[0, 1001], [1001, 3000]]
    assert recording.annotated[0].all()
    assert is_event(notes.description).tolist() == [False, True]
    kept = trials_around(recording, np.zeros((3000, 1)), np.array([950, 951, 1001]), 0, 0.5)[2]
    assert kept.tolist() == [True, False, True]
    aux = read_aux("annotations", recording, np.arange(3000), [])[0]
    assert np.flatnonzero(aux != "").tolist() == list(range(2000, 2100))
    assert [1001, 1200] in Recording(make_epochs(recording.inst, 2)).unbroken().tolist()


def found_in(line, name):
    raw = mne.io.RawArray(line[None], mne.create_info([name], 100, "stim"), 7, verbose="error")
    return stim_events(raw)[:, [0, 2]].tolist()


@given(
    st.sampled_from([("Status", 2**16), ("Status", -(2**23)), ("STI101", -(2**15)), ("STI", 512)]),
    st.integers(0, 30),
    st.integers(1, 30),
    st.sampled_from([0, 0x1000]),
)
def test_status_and_sign_bits_lose_no_trial(flag, start, length, unconnected):
    (name, bit), line = flag, np.zeros(700)
    expected = [[7 + t, 1 + t // 20 % 3] for t in range(20, 680, 20)]
    for t, code in expected:
        line[t - 7 : t - 2] = code
    line[20 * start + 10 : 20 * (start + length) + 2] += bit
    events = found_in(line + unconnected, name)
    assert [event for event in events if event[1] != abs(bit)] == expected


def test_codes_of_sixteen_bits_are_kept_whole():
    codes = [300, 2**15 + 1, 257, 2**15]
    line = np.repeat([[0, code, 0] for code in codes], 3).astype(np.uint16).view(np.int16)
    assert [code for _, code in found_in(line, "STI101")] == codes


@pytest.mark.parametrize("year", [1800, 2100])
@pytest.mark.parametrize("cut", [lambda raw: raw, make_epochs], ids=["raw", "epo"])
def test_sources_can_be_saved_whatever_the_date(year, cut, tmp_path):
    raw = make_raw(first_samp=250).set_meas_date(datetime(year, 1, 1, tzinfo=UTC))
    recording = Recording(cut(raw.set_annotations(mne.Annotations([3.2], [0.5], ["x"]))))
    is_raw = recording.n_epochs is None
    path = tmp_path / ("s_raw.fif" if is_raw else "s_epo.fif")
    to_mne(recording, np.ones((recording.n_times, 2))).save(path)
    back = (mne.io.read_raw if is_raw else mne.read_epochs)(path)
    assert list(Recording(back).notes()) == [(320, 370, "x")]


@pytest.mark.parametrize("date", [None, 1e9])
@pytest.mark.parametrize("start", [0, 4.5])
@pytest.mark.parametrize("how", ["alone", "after", "before"])
def test_states_and_events_stay_on_their_samples(date, start, how):
    raw = make_raw().set_meas_date(date).set_annotations(mne.Annotations([7, 28], 1, "tone"))
    raw.crop(start)
    expected = set(Recording(raw).notes()) if how != "alone" else set()
    for word in ("state", "again"):
        new = to_annotations(Recording(raw), (np.arange(raw.n_times) >= 600).astype(int), word)
        if how == "alone":
            expected.clear()
        else:
            new = raw.annotations + new if how == "after" else new + raw.annotations
        expected |= {(0, 600, f"{word} 0"), (600, raw.n_times, f"{word} 1")}
        assert set(Recording(raw.set_annotations(new)).notes()) == expected
