"""
Brain states
============

Hidden Markov nonlinear ICA finds components and, with them, states in which their power differs.
The data are simulated MEG, whose rhythms wax and wane.
"""

# %%
# Blinks and heartbeats would take states of their own, so they go first.
import mne
import pandas as pd

import nica_mne as nica

mne.set_log_level("warning")
rest = nica.datasets.simulate_meg_study(rest_duration=120, n_trials=1, random_state=0).rest
ica = nica.LinearICA(n_components=20, random_state=0).fit(rest)
ica.apply(rest, exclude=ica.find_bads_eog(rest)[0] + ica.find_bads_ecg(rest)[0])

model = nica.HMMNICA(n_components=6, n_states=6, n_layers=1, random_state=0).fit(rest)
print(model.summary())

# %%
# States are numbered by their share of the time.
print(pd.DataFrame({"share": model.occupancy_, "mean stay (s)": model.lifetimes_}).round(2))
model.plot_states(rest, stop=60)

# %%
# Each state's map shows where power is above (red) or below (blue) its average over states. The
# number is the peak change, where 1 is the power of an average channel.
model.plot_state_maps("grad")

# %%
model.plot_transitions()

# %%
# As annotations, the states can be browsed or epoched with MNE. A hidden Markov model always
# returns states: these cut smooth changes of power into steps, and are not proof that the data
# switch.
rest.set_annotations(rest.annotations + model.get_annotations(rest))
print(rest.annotations)

# %%
# For real-time use, ``causal=True`` looks at the past alone, and carries on from chunk to chunk.
data, previous = rest.get_data(model.ch_names_).T, None
for start in range(0, 500, 100):
    previous = model.predict_proba(data[start : start + 100], causal=True, previous=previous)[-1]
    print(f"{start / 100 + 1:.0f} s: state {previous.argmax()}, probability {previous.max():.2f}")
