"""
From rest to task
=================

Learn sources from a resting recording, without labels, and check them by decoding a task.
The data are simulated MEG, so this runs offline.
"""

# %%
# Filter the rest and the task alike, and make Epochs with ``baseline=None``: a nonlinear map
# commutes with neither step. The simulated study comes prepared that way.
import mne

import nica_mne as nica

mne.set_log_level("warning")
study = nica.datasets.simulate_meg_study(random_state=0)

# %%
# The summary says whether a network was kept, and whether the method found anything at all.
model = nica.TCL(n_components=20, random_state=0).fit(study.rest)
print(model.summary())

# %%
# Look at the components as you would at MNE's. A dipolar map and a peaked spectrum suggest a
# source in the brain.
model.plot_components(range(12), ch_type="mag")

# %%
# Sources come back as MNE objects. Only a simulation lets us compare them with the truth.
sources = model.get_sources(study.epochs)
print(sources)
print(f"MCC {nica.mcc(model.transform(study.task), study.task_sources):.2f}")

# %%
# A score means little without baselines on the same folds.
comparison = nica.compare(
    model, study.epochs, baselines=["sensors", "linear ICA"], fit_on=study.rest
)
print(comparison)
print(comparison.paired_tests())
comparison.plot()

# %%
# Which classes are confused?
comparison["TCL"].plot()

# %%
# Which components carried the result? "alone" is a component's own score, and "loss" is what the
# score falls by without it. Had the blink or the heartbeat led, the result would say so.
result = comparison["TCL"]
print(result.component_scores.head(8))

# %%
# The patterns show what each class does to those components. A stimulus evokes a wave in its own
# cortex, and lowers the power of the rhythm there.
result.plot_patterns(ch_type="mag")

# %%
# The leading component, as MNE would show it.
model.plot_properties(study.epochs, picks=result.component_scores.index[0])

# %%
# When does the information appear? Filled dots are significant after correction for the windows.
nica.decode_over_time(model, study.epochs, scoring="roc_auc", correction="max").plot()

# %%
# Does a classifier from one time work at another? The evoked wave is brief, but the drop in power
# lasts.
nica.decode_over_time(model, study.epochs, scoring="roc_auc", generalize=True).plot()
