"""
Does depth help?
================

The experiment that introduced time-contrastive learning: fit networks of 1 to 4 layers to
resting MEG, decode the stimulus modality from their outputs, and compare with baselines.
The data here are simulated, with a nonlinearity between the sources that you can set to 0.
"""

# %%
import warnings

import mne
from sklearn.exceptions import ConvergenceWarning

import nica_mne as nica

mne.set_log_level("warning")
study = nica.datasets.simulate_meg_study(nonlinearity=1.0, random_state=0)

# %%
# Each model is the published contrastive estimator (``refine=False``). ``max_steps`` keeps this
# short, at the price of a warning; leave it out for a real study.
warnings.simplefilter("ignore", ConvergenceWarning)
model = nica.TCL(n_components=20, max_steps=400, random_state=0)
comparison = nica.layer_experiment(study.rest, study.epochs, model=model)
print(comparison)
comparison.plot()

# %%
# Credit depth only with what it adds to the one-layer model. Networks start as the linear form and
# keep their best held-out state, so depths that learnt nothing more score alike. An untrained
# network shows what nonlinear features give without any learning.
print(comparison.paired_tests("TCL, 1 layer"))

# %%
# On a mixing that is far from linear, a network is kept, and its workings can be looked at.
# "linearity" is how much of each component a linear map of the channels explains.
problem = nica.datasets.make_problem("tcl-5-L4", 0)
deep = nica.TCL(**problem.params, n_layers=8, refine=True, max_steps=600, random_state=0)
print(deep.fit(problem.X).describe_components())
deep.plot_training()

# %%
# These are the first-layer patterns that feed component 0. An array has no positions, so its maps
# are bars, one for each column.
deep.plot_first_layer(0, inst=problem.X)
