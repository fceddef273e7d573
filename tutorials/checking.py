"""
Checking a result before publishing it
======================================

Any fit returns components, and any classifier a score. Four checks tell whether they mean
anything, and the report puts them on one page. The data are simulated MEG.
"""

# %%
import tempfile
import warnings
from pathlib import Path

import mne
import numpy as np

import nica_mne as nica

mne.set_log_level("warning")
study = nica.datasets.simulate_meg_study(rest_duration=120, n_trials=25, random_state=0)
model = nica.TCL(n_components=10, n_layers=1, picks="mag", random_state=0).fit(study.rest)

# %%
# 1. Is there anything to find?
# -----------------------------
# Every fit compares its held-out score with surrogate data. On stationary noise it says so.
with warnings.catch_warnings(action="ignore", category=nica.NothingFoundWarning):
    noise = np.random.default_rng(0).normal(size=(10000, 5))
    print(nica.TCL(n_layers=1, random_state=0).fit(noise).summary())

# %%
# The stricter form repeats the whole fit on surrogates. Nine keep this short, and allow no p under
# 0.1; use 19 or 99 for a paper.
surrogates = nica.surrogate_test(model, study.rest, 9)
print(f"{surrogates.score:.3f}, against at most {surrogates.null_scores.max():.3f}")

# %%
# 2. Do the components come back?
# -------------------------------
# Interpret only those that fits to the two halves of the data agree on.
stability = nica.component_stability(model, study.rest, n_seeds=1)
model.plot_scores(stability["between halves"], axhline=0.8, title="Correlation between halves")

# %%
# 3. Is the score above chance?
# -----------------------------
# The permutation test shuffles the labels and repeats the tuning. The result would say
# "transductive" if the model had been fitted on these trials.
comparison = nica.compare(
    model, study.epochs, baselines=["sensors", "linear ICA"], fit_on=study.rest, n_permutations=99
)
print(comparison["TCL"])
comparison["TCL"].plot()

# %%
# 4. Would something simpler do?
# ------------------------------
# Claim an advantage only where the paired test supports it.
print(comparison.paired_tests())

# %%
# The report
# ----------
# It holds all of this, what was dropped from the data, and a methods paragraph to adapt. Share the
# model file with it: that holds no participant details, dates or head shape.
report = nica.make_report(
    model,
    study.rest,
    comparison=comparison,
    surrogates=surrogates,
    stability=stability,
    description=study.description,
)
with tempfile.TemporaryDirectory() as folder:
    report.save(Path(folder) / "report.html", open_browser=False)
    model.save(Path(folder) / "model.safetensors")
    print(sorted(path.name for path in Path(folder).iterdir()))
