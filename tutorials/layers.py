"""
Does depth help?
================

The experiment that introduced time-contrastive learning: fit networks of 1 to 4 layers to
resting MEG, decode the stimulus modality from their outputs, and compare with baselines.
The data here are simulated, with a nonlinearity between the sources that you can set to 0.
"""

# %%
import nica_mne as nica

study = nica.datasets.simulate_meg_study(nonlinearity=1.0, random_state=0)

# %%
# Each model is the published contrastive estimator (``refine=False``). ``max_steps`` keeps this
# short; leave it out for a real study.
model = nica.TCL(n_components=20, max_steps=800, random_state=0)
comparison = nica.layer_experiment(study.rest, study.epochs, model=model)
print(comparison)
comparison.plot()

# %%
# Credit depth only with what it adds to the one-layer model. An untrained network shows what
# nonlinear features give without any learning.
print(comparison.paired_tests("TCL, 1 layer"))
