"""Occupancy around events, against MNE's epochs of the same states."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.states.known import as_raw, describe, noise, random_path

PATH = random_path(4000, 3, 20)
ONSETS, CODES = np.arange(10, 4000, 150), np.resize([1, 2], 27)
EVENTS, EVENT_ID = np.c_[ONSETS + 500, 0 * CODES, CODES], {"left": 1, "right": 2}


def recording(x, types="eeg"):
    raw = as_raw(x, types=types, first_samp=500)
    return raw.set_annotations(mne.Annotations([10.3, 21.3], [2, 0], ["BAD", "BAD boundary"]))


def epochs_of(raw):
    return mne.Epochs(raw, EVENTS, EVENT_ID, -0.2, 0.6, baseline=None, preload=True)


@pytest.mark.parametrize("form", ["events", "annotations", "triggers", "epochs"])
def test_each_source_of_events_gives_mne_s_average(form):
    expected = epochs_of(recording(np.eye(3)[PATH]))
    x = np.c_[noise(4000), np.zeros(4000)]
    x[ONSETS, 3] = x[ONSETS + 1, 3] = CODES * (form == "triggers")
    inst, path = recording(x, ["eeg"] * 3 + ["stim"]), PATH
    options = {"event_id": EVENT_ID, "tmin": -0.2, "tmax": 0.6}
    if form == "events":
        options["events"] = EVENTS
    elif form == "annotations":
        inst.annotations.append((ONSETS + 500) / 100, 0, np.resize(list(EVENT_ID), 27))
    elif form == "epochs":
        inst, path, options = epochs_of(inst), expected.get_data().argmax(axis=1), {}
    table = describe([inst], [path]).around_events(**options)
    for name in EVENT_ID:
        own = table[table["event"] == name]
        assert (own["n_trials"] == len(expected[name])).all()
        found = own.pivot(index="state", columns="time", values="occupancy")
        assert_allclose(found, expected[name].get_data().mean(axis=0))
        assert_allclose(found.columns, expected.times)


def test_missing_and_misplaced_events_are_named():
    states = describe([recording(noise(4000))], [PATH])
    for options, message in [
        ({}, "no annotations or triggers"),
        ({"events": EVENTS, "event_id": ["up"]}, "no events 'up' among '1', '2'"),
        ({"events": EVENTS + np.array([9000, 0, 0])}, "raw.first_samp"),
        ({"events": ONSETS}, r"shape \(n_events, 3\)"),
        ({"events": EVENTS, "tmin": -200, "tmax": 800}, "fit inside a recording"),
    ]:
        with pytest.raises(ValueError, match=message):
            states.around_events(**options)
