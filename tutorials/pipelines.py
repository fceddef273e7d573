"""
scikit-learn pipelines
======================

The estimators are scikit-learn transformers that take Epochs. Use them as a step of your own
pipeline, where ``nica.decode`` is not what you need. The data are simulated MEG.
"""

# %%
import mne
import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import nica_mne as nica

mne.set_log_level("warning")
study = nica.datasets.simulate_meg_study(rest_duration=120, n_trials=30, random_state=0)
epochs = study.epochs["visual", "tactile"]
labels = epochs.events[:, 2]


def log_power(sources):
    """Take (epochs, components, times) to (epochs, components)."""
    return np.log(sources.var(axis=-1))


def after(first_step):
    features = FunctionTransformer(log_power)
    return make_pipeline(first_step, features, StandardScaler(), LogisticRegression())


# %%
# Cross-validation clones each step, which drops its fit. To keep a model that was fitted on rest,
# freeze it. Keep the folds contiguous: shuffled ones let slow drift pass for an effect.
folds = KFold(3)
model = nica.TCL(n_components=12, n_layers=1, random_state=0).fit(study.rest)
scores = cross_val_score(after(FrozenEstimator(model)), epochs, labels, cv=folds)
print(f"Fitted on rest: accuracy {scores.mean():.2f}")

# %%
# Unfrozen, it is fitted anew on the training trials of each fold, so its arguments can be tuned.
# The best score of a search is optimistic: report one from trials that the search never saw.
pipeline = after(nica.TCL(n_layers=1, picks="mag", random_state=0))
search = GridSearchCV(pipeline, {"tcl__n_components": [6, 12, 18]}, cv=folds).fit(epochs, labels)
print(search.best_params_, search.cv_results_["mean_test_score"].round(2))

# %%
# The fitted step is an ordinary model. These are the components that the classifier weighs most.
best = search.best_estimator_
best["tcl"].plot_components(np.argsort(-abs(best[-1].coef_[0]))[:4])
