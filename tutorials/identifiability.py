"""
Why nonlinear ICA needs an assumption
=====================================

In a linear mixing, independent outputs are the sources. In a nonlinear one they need not be,
and each method here adds something that rules the false solutions out. All data are simulated.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import nica_mne as nica
from nica_mne import datasets

mixing = datasets.mixings.leaky_rotations(2)
sim = datasets.simulate_tcl(2, 20, 500, std=(0.2, 2), mixing=mixing, random_state=2)

# %%
# Independence is not enough
# --------------------------
# The Darmois construction replaces each channel by its distribution function, given the channels
# before it. Its outputs fill the unit square evenly, so they are independent. Yet the first is
# only the first channel, rescaled. Each point below is coloured by its true first source.
independent = nica.darmois(sim.X, random_state=0)

# %%
# Changing variance is enough
# ---------------------------
# These sources change in variance every 500 samples. Outputs that are independent within every
# segment can only be the sources, each perhaps distorted on its own.
quick = {"refine": True, "n_layers": 8, "max_steps": 600, "random_state": 0}
model = nica.TCL(**sim.params, **quick).fit(sim.X)

views = {"Sources": sim.sources, "Channels": sim.X, "Darmois": independent}
views["TCL"] = model.transform(sim.X)
figure, axes = plt.subplots(1, 4, figsize=(11, 3), layout="constrained")
for ax, (name, points) in zip(axes, views.items(), strict=True):
    ax.scatter(*points[::3].T, c=np.tanh(sim.sources[::3, 0]), s=3, cmap="coolwarm")
    score = nica.mcc(points, sim.sources, method="spearman")
    ax.set(title=f"{name}: rank MCC {score:.2f}", xticks=[], yticks=[])

# %%
# So is structure in the mixing
# -----------------------------
# With no structure in time, the mixing itself must be restricted. `PNLISA` allows each sensor
# its own distortion, and finds how many sources there are and which belong together.
sim = datasets.simulate_pnl_isa((3, 2, 2), 5000, n_channels=14, random_state=0)
isa = nica.PNLISA(random_state=0).fit(sim.X)
error = nica.block_amari_index(isa.transform(sim.X), sim.sources, isa.subspaces_, sim.subspaces)
print(f"Subspaces {isa.subspaces_}, block Amari index {error:.3f}")

# %%
# `SparseNICA` asks that each channel see few sources. Here six saturating channels see one or
# two of three Gaussian sources.
sources = np.random.default_rng(0).normal(size=(4000, 3))
channels = np.tanh(np.hstack([sources, sources + np.roll(sources, 1, axis=1)]) / 2)
sparse = nica.SparseNICA(n_components=3, max_steps=1000, random_state=0).fit(channels)
print(f"MCC {nica.mcc(sparse.transform(channels), sources):.3f}; channels by sources:")
print(sparse.support_.astype(int))

# %%
# What identifiability buys
# -------------------------
# A cause is independent of its effect's disturbance, so recovering the disturbances tells cause
# from effect.
pair = datasets.simulate_causal_pair(random_state=0)
result = nica.causal_direction(pair.X, **pair.params, max_steps=800, random_state=0)
print(f"Found {result}; the true cause is {pair.cause}.")

# %%
# And a network fitted once can cluster new data whose variances it has never seen.
sim = datasets.simulate_clusters(3, n_sources=4, mixing=mixing, random_state=0)
model = nica.TCL(**sim.params, **quick).fit(sim.X)
found = nica.cluster(model, sim.new.X, 3, reference=sim.X, random_state=0)
print("True clusters (rows) against those found:")
print(np.histogram2d(sim.new.labels, found.labels, 3)[0].astype(int))
