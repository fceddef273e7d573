"""
Real EEG across people
======================

Fit one model to several people without labels, and decode a person whom the classifier has never
seen. The data are rest, left fist and right fist in the PhysioNet EEG Motor Movement/Imagery data
set (Schalk et al. 2004; Goldberger et al. 2000). Without that folder, simulated MEG stands in.
"""

# %%
# The model learns from runs of imagined movement, and is tested on runs of real movement.
import os

import mne

import nica_mne as nica

mne.set_log_level("warning")
if folder := os.environ.get("NICA_MNE_DATA"):
    people = [1, 2, 3, 4, 5, 7]
    unlabelled = [nica.datasets.read_eegbci_run(person, 4, folder) for person in people]
    studies = [nica.datasets.load_eegbci(person, folder, rest_runs=()) for person in people]
else:
    print("NICA_MNE_DATA does not name a folder for MNE-eegbci-data: these people are SIMULATED.")
    people = [1, 2, 3, 4]
    studies = [
        nica.datasets.simulate_meg_study(rest_duration=60, n_trials=15, random_state=person)
        for person in people
    ]
    unlabelled = [study.rest for study in studies]

# %%
# Each person is whitened by their own covariance, and all share one demixer. The last person
# joins afterwards, which needs no labels and no new fit.
model = nica.TCL(n_components=20, n_layers=1, random_state=0)
model.fit(unlabelled[:-1], subjects=people[:-1])
model.add_subject(unlabelled[-1], people[-1])
model.plot_components(range(6), title="The mean over people")

# %%
# The same components, as they show in the newcomer.
model.plot_components(range(6), subject=people[-1], title=f"Person {people[-1]}")

# %%
# With ``subjects``, each person is left out in turn, and a dot is one person. So few people give
# wide intervals; the benchmarks use ten, with more components. The sensors are aligned on each
# person's own trials, which the word "transductive" records.
epochs = [study.epochs for study in studies]
comparison = nica.compare(model, epochs, subjects=people, n_permutations=0)
print(comparison)
print(comparison.paired_tests())
comparison.plot()

# %%
# These are the components that carried the result, with their mean maps over people.
comparison["TCL"].plot_patterns()
