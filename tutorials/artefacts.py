"""
Removing blinks and heartbeats
==============================

Find the components that follow the eyes and the heart, look at them, and remove them, with the
same calls as for MNE's ICA. The MEG is simulated; the EEG at the end is real.
"""

# %%
# Each method finds what it assumes. A steady heartbeat has the same power in every second, so
# ``TCL`` misses it; ``PCL`` uses its shape in time. At the sensors artefacts add linearly, so we
# ask for the linear form.
import os

import mne

import nica_mne as nica

mne.set_log_level("warning")
study = nica.datasets.simulate_meg_study(rest_duration=120, n_trials=5, random_state=0)
model = nica.PCL(n_components=12, n_layers=1, random_state=0).fit(study.rest)

# %%
# Each search gives the components that it found, and every component's score.
blinks, eog_scores = model.find_bads_eog(study.rest)
beats, ecg_scores = model.find_bads_ecg(study.rest)
model.exclude = blinks + beats
print(model.labels_)
model.plot_scores(eog_scores, blinks, title="Correlation with the EOG")

# %%
# Look before you remove. Excluded components are red.
model.plot_sources(study.rest, stop=15)

# %%
model.plot_components(model.exclude)

# %%
# The model cleans any recording that was prepared alike. ``apply`` works in place, and subtracts
# only what the excluded components explain.
model.plot_overlay(study.task, stop=8)
cleaned = model.apply(study.task.copy())
for kind, share in model.get_explained_variance_ratio(study.task, components=model.exclude).items():
    print(f"Removed {share:.0%} of the {kind} variance")

# %%
# Real EEG
# --------
# A minute with eyes open and one with eyes closed, from the PhysioNet EEG Motor Movement/Imagery
# data set (Schalk et al. 2004; Goldberger et al. 2000). It has no EOG, so a frontal channel stands
# in.
if folder := os.environ.get("NICA_MNE_DATA"):
    paths = mne.datasets.eegbci.load_data(1, [1, 2], path=folder, update_path=False)
    # The files end in padding, which the crop leaves out.
    raw = mne.concatenate_raws([mne.io.read_raw_edf(path).crop(0, 59) for path in paths])
    mne.datasets.eegbci.standardize(raw.load_data())
    raw.set_montage("colin27_1005").set_eeg_reference().filter(1, 40)

    model = nica.TCL(n_components=20, n_layers=1, random_state=0).fit(raw)
    model.exclude, _ = model.find_bads_eog(raw, ch_name="Fpz")
    model.plot_overlay(raw, stop=20)
else:
    print("Skipped: set NICA_MNE_DATA to a folder that holds, or will hold, MNE-eegbci-data.")

# %%
# The component whose power grows most as the eyes close is occipital alpha.
if folder:
    opened, closed = model.transform(raw).reshape(2, -1, 20).var(axis=1)
    model.plot_properties(raw, picks=(closed / opened).argmax())
