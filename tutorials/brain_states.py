"""
Brain states beside known stimuli
=================================

A hidden Markov model finds states without labels. Here we can check them, because we know what
the person was looking at: a light that flickers at 13, 17 or 21 Hz, or none. The visual cortex
follows the flicker.

The data are eight channels of EEG from the SSVEP data set of Kalunga, Chevallier and Barthélemy
(2016). Without that folder, a simulation stands in.
"""

# %%
# Each person has two runs. A cue comes every 6.5 s, and the person then looks at one light. This
# person follows the lights clearly; many do not.
import os
from pathlib import Path

import mne
import numpy as np

import nica_mne as nica

mne.set_log_level("warning")
lights = {1: "rest", 2: "13 Hz", 4: "17 Hz", 3: "21 Hz"}
folder = Path(os.environ.get("NICA_MNE_DATA", ".")) / "ssvep"


def read_run(person, run):
    raw = mne.io.read_raw(folder / f"{person}_run{run}_raw.fif", preload=True)
    return raw, mne.read_events(folder / f"{person}_run{run}-eve.fif")


def simulate_run(person, run):
    rng, times = np.random.default_rng([int(person[3:]), run]), np.arange(212 * 256) / 256
    codes, data = rng.permutation(np.repeat(list(lights), 8)), rng.normal(size=(8, len(times)))
    for onset, code in zip(2 + 6.5 * np.arange(32), codes, strict=True):
        looking = (times > onset + 1) & (times < onset + 6)
        flicker = np.sin(2 * np.pi * {1: 0, 2: 13, 3: 21, 4: 17}[code] * times)
        data += np.outer(np.linspace(0.3, 0.1, 8), looking * flicker)
    info = mne.create_info(["Oz", "O1", "O2", "PO3", "POz", "PO7", "PO8", "PO4"], 256, "eeg")
    return mne.io.RawArray(1e-5 * data, info), np.c_[512 + 1664 * np.arange(32), 0 * codes, codes]


def prepare(person, run):
    raw, events = (read_run if folder.is_dir() else simulate_run)(person, run)
    raw.set_annotations(mne.annotations_from_events(events, raw.info["sfreq"], lights))
    return raw.filter(11, 36).resample(128)


if not folder.is_dir():
    print("NICA_MNE_DATA does not name a folder that holds ssvep: these people are SIMULATED.")
runs = [prepare("sub03", run) for run in (1, 2)]

# %%
# A single sample says nothing about frequency. `BandPower` shows the model the power in narrow
# bands instead. The fit does not use the annotations. A flag marks a state to doubt, such as one
# that is found in only one of the runs.
model = nica.HMMNICA(n_states=6, embedding=nica.BandPower(), random_state=0).fit(runs)
states = nica.describe_states(model, runs, names=["run 1", "run 2"])
print(states)

# %%
# Each row is a state. Its spectrum is blue, and the average over time is grey. Look for peaks at
# the lights' frequencies. The bars show how each channel's power changes around that peak.
states.plot()

# %%
# Now bring in the cues. A state that peaks at a light's frequency should switch on after the cue
# for that light, and after no other.
states.plot_events(tmin=-1, tmax=6)

# %%
# The same in numbers: the share of each cue's time, from 2 to 5 s, that goes to each state.
after = states.around_events(tmin=2, tmax=5)
shares = after.pivot_table("occupancy", "state", "event")
print(shares.join(states.summary["peak_frequency"]).round(2))

# %%
# The table has a row for each recording and state. Save it with ``to_csv`` for your own statistics.
print(states.table.round(2).to_string(index=False))

# %%
# Comparing groups
# ----------------
# This study is SIMULATED, so we know the answer: patients spend more time in one state. Its visits
# last half a second, which suits `Delays`. One model is fitted to everyone, without their groups.
study = nica.datasets.simulate_state_study(
    12, n_parcels=16, n_states=4, duration=60, random_state=0
)
model = nica.HMMNICA(n_states=4, embedding=nica.Delays(), picks="misc", random_state=0)
model.fit(study.raws, subjects=study.subjects)
states = nica.describe_states(model, study.raws, subjects=study.subjects)
states.plot(groups=study.groups)

# %%
# Each person counts once in the test, and ``p_corrected`` allows for testing four states.
# Occupancies sum to 1, so when one state gains time, the others lose it and may differ too.
print(states.test(study.groups).round(3).to_string(index=False))
print(f"The state that truly differs has a rhythm of {study.frequencies[0]:.1f} Hz.")

# %%
# In each state, some parcels share a rhythm. They show as a network of high coherence.
states.plot_coherence(4, 30)
