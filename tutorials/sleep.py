"""
Sleep stages without labels
===========================

Sleep changes slowly, so two windows that follow each other tend to be alike. PCL uses just that to
sum up each window in four numbers. We then check that those numbers tell the stages apart, in a
person whom the fit has never seen.

The data are nights of Sleep-EDF (Kemp et al. 2000), from ``mne.datasets.sleep_physionet``. Without
them, a simulation stands in.
"""

# %%
# For the real nights, set ``PHYSIONET_SLEEP_PATH`` to a folder. MNE downloads 600 MB into it.
import os

import matplotlib.pyplot as plt
import mne
import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay, balanced_accuracy_score
from sklearn.svm import LinearSVC

import nica_mne as nica

mne.set_log_level("warning")
if folder := os.environ.get("PHYSIONET_SLEEP_PATH"):
    study = nica.datasets.load_sleep_physionet(range(12), folder)
else:
    study = nica.datasets.simulate_sleep_study(5, random_state=0)
print(study.description)
nights, people = study.nights, study.subjects

# %%
# `BandPower` shows the model the power in each band of each 30 s window. The eye channel helps to
# find REM sleep, so we pick it too. The fit does not use the stages, nor the last person.
model = nica.PCL(
    n_components=4, embedding=nica.BandPower(window=30.0), picks=["eeg", "eog"], random_state=0
)
model.fit(nights[:-1], subjects=people[:-1])
print(model.summary())

# %%
# The summary says whether a network beat the linear form. With six people or more, some of them
# are left out to decide that. A network usually needs dozens of nights to win.
#
# Each component is a pattern of power over channels and frequencies.
edges = model.embedding_.bands
figure, axes = plt.subplots(1, 4, figsize=(9, 2.6), sharey=True, layout="constrained")
for number, (ax, pattern) in enumerate(zip(axes, nica.band_maps(model).T, strict=True)):
    for name, decibels in zip(model.ch_names_, pattern, strict=True):
        ax.stairs(decibels, edges, baseline=None, label=name)
    ax.set(title=f"Component {number}", xlabel="Frequency (Hz)")
axes[0].set_ylabel("Change in power (dB)")
axes[0].legend()
figure.suptitle(study.description)

# %%
# The last person now joins, without labels. Sources keep the recording's time base, so we read
# them in the middle of each scored epoch of 30 s.
model.add_subject(nights[-1], people[-1])
names = ["Wake", "REM", "N1", "N2", "N3"]


def scored_epochs(night, person):
    codes = {name: code for code, name in enumerate(names)}
    events, _ = mne.events_from_annotations(night, codes, chunk_duration=30.0)
    middles = events[:, 0] - night.first_samp + round(15 * night.info["sfreq"])
    hours = middles / night.info["sfreq"] / 3600
    return hours, model.transform(night, subject=person)[middles], events[:, 2]


*known, (hours, sources, stages) = map(scored_epochs, nights, people)
figure, axes = plt.subplots(5, figsize=(8, 6), sharex=True, layout="constrained")
axes[0].step(hours, stages, "k", where="mid")
axes[0].set(yticks=range(5), yticklabels=names, ylim=(4.5, -0.5), title=study.description)
for number, ax in enumerate(axes[1:]):
    ax.plot(hours, sources[:, number])
    ax.set_ylabel(f"Comp. {number}")
axes[-1].set_xlabel("Time (hours)")

# %%
# Last, a linear SVM learns the stages from the other people's components, and names the
# newcomer's. Chance is 0.2. Simulated sleep is much easier to stage than real sleep.
_, known_sources, known_stages = map(np.concatenate, zip(*known, strict=True))
svm = LinearSVC(C=0.1, class_weight="balanced").fit(known_sources, known_stages)
guesses = svm.predict(sources)
print(f"Balanced accuracy: {balanced_accuracy_score(stages, guesses):.2f}")
ConfusionMatrixDisplay.from_predictions(
    stages, guesses, labels=range(5), display_labels=names, normalize="true", values_format=".2f"
).ax_.set_title(study.description)
