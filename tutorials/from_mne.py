"""
Coming from MNE's ICA
=====================

Change one line of a script for ``mne.preprocessing.ICA``, and keep the rest. Then hand the model
to MNE's own tools, and bring an ICA that you already have the other way. The data are real EEG from
the PhysioNet EEG Motor Movement/Imagery data set (Schalk et al. 2004; Goldberger et al. 2000).
Without that folder, simulated MEG stands in.
"""

# %%
# As usual, the fit gets a copy that is high-passed at 1 Hz.
import os

import mne
import numpy as np

import nica_mne as nica

mne.set_log_level("warning")
if folder := os.environ.get("NICA_MNE_DATA"):
    (path,) = mne.datasets.eegbci.load_data(1, [3], path=folder, update_path=False)
    raw = mne.io.read_raw_edf(path).crop(0, 120).load_data()
    mne.datasets.eegbci.standardize(raw)
    raw.set_montage("colin27_1005").set_eeg_reference()
    eye, kind, reject = "Fpz", "eeg", {"eeg": 900e-6}
else:
    print("NICA_MNE_DATA does not name a folder for MNE-eegbci-data: this MEG is SIMULATED.")
    raw = nica.datasets.simulate_meg_study(rest_duration=90, n_trials=5, random_state=0).rest
    eye, kind, reject = "EOG 061", "mag", {"mag": 2e-11}
filtered = raw.copy().filter(1, None)

# %%
# The one line
# ------------
# It was ``ica = mne.preprocessing.ICA(20, max_iter="auto", random_state=97)``. The arguments of
# ``fit`` are MNE's. A rejected span becomes a gap, which no segment of time crosses.
ica = nica.TCL(20, max_iter="auto", random_state=97)
ica.fit(filtered, reject=reject)
print(ica.summary())

# %%
# The searches, the figures and ``exclude`` work as before.
blinks, scores = ica.find_bads_eog(raw, ch_name=eye)
muscles, _ = ica.find_bads_muscle(raw)
ica.exclude = blinks + muscles
print(ica.labels_)
ica.plot_components(range(12), ch_type=kind)

# %%
# The model stayed linear, so it cleans the original recording. It also cleans Epochs with a
# baseline, and their average.
ica.plot_overlay(raw, picks=kind, stop=10)
cleaned = ica.apply(raw.copy())
events = mne.preprocessing.create_eog_epochs(raw, eye, baseline=(None, -0.3))
before, after = events.average(), ica.apply(events.average())
left = np.ptp(after.get_data(kind)) / np.ptp(before.get_data(kind))
print(f"The mean blink shrinks to {left:.0%} of its height")

# %%
# To MNE
# ------
# ``to_mne`` gives a real ``ICA`` with the same sources and maps. ICLabel, ``Report.add_ica``, the
# interactive browser and all of MNE's figures take it.
real = ica.to_mne()
print(real)
real.plot_properties(filtered, picks=blinks[0])

# %%
# From MNE
# --------
# ``from_mne`` takes over an ICA that you fitted earlier. It then has all that a model has, such as
# the table that tells which components come back in both halves of the data.
earlier = mne.preprocessing.ICA(12, method="picard", rng=97).fit(filtered)
print(nica.from_mne(earlier).describe_components(inst=filtered).round(2))
