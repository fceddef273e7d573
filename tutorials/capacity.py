"""
How large a network?
====================

A narrow network cannot undo the mixing, and a wide one needs data. `select_capacity` chooses by
the score on held-out blocks of time alone. The data are simulated, so we can check its choice.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import nica_mne as nica
from nica_mne.datasets import mixings, simulate_tcl

widths = [1, 4, 16, 64]


def mix(sources):
    return mixings.leaky_rotations(2)(sources, np.random.default_rng(0))


# %%
# The contrastive network (``refine=False``) is the one with a free width. It may lose the
# sources' signs, so the MCC compares magnitudes; mutual information forgives that by itself. The
# cross-derivative measure is 0 when each output depends on one source alone. ``max_steps`` keeps
# this short; leave it out for a real study.
figure, axes = plt.subplots(1, 4, figsize=(12, 3.2), sharex=True, layout="constrained")
for length in (100, 1000):
    sources = simulate_tcl(3, 20, length, std=(0.2, 2), random_state=0).sources
    X = mix(sources)
    model = nica.TCL(segment_length=length, refine=False, n_layers=4, max_steps=800, random_state=0)
    found = nica.select_capacity(model, X, widths=widths)
    outputs = [fitted.transform(X) for fitted in found.models]
    curves = {
        "Held-out score": found.table["score"].tolist(),
        "MCC of magnitudes": [nica.mcc(np.abs(y), np.abs(sources)) for y in outputs],
        "Mutual information (nats)": [nica.mutual_information_score(y, sources) for y in outputs],
        "Cross-derivative measure": [
            nica.cross_derivative(lambda s, fitted=fitted: fitted.transform(mix(s)), sources)
            for fitted in found.models
        ],
    }
    for ax, (name, values) in zip(axes, curves.items(), strict=True):
        (line,) = ax.semilogx(widths, values, ".-", label=f"{len(X):,} samples")
        ax.plot(widths[found.best], values[found.best], "*", color=line.get_color(), ms=14)
        ax.set(title=name, xlabel="Hidden units a layer")
        ax.set_xticks(widths, widths)
axes[0].legend(title="Stars: the size chosen")

# %%
# ``found.model`` is the fitted model of the chosen size. For the other networks, which are as
# wide as they have components, vary ``n_layers`` instead.
print(found.table)
