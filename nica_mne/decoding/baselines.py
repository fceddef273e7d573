"""What a model must beat: simpler demixers, and the covariance methods of pyRiemann."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nica_mne.core.stretches import spread
from nica_mne.core.whitening import principal_axes
from nica_mne.decoding.signals import Signals
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.linear_ica import LinearICA
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.estimators.untrained import UntrainedNetwork

FoldFeatures = Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]]
"""Takes the training trials' numbers and all labels; gives every trial's features, by kind."""

FROM_SENSORS = ("sensors", "tangent space", "CSP")
FITTED = ("PCA", "linear ICA", "linear form", "untrained network")
_MOST_DIMENSIONS = 64


def unfitted_baseline(name: str, model: BaseICA) -> BaseICA | None:
    """Make a baseline of the same size as ``model``; None where it has no such counterpart."""
    shared: dict[str, Any] = {
        "n_components": model.n_components_,
        "picks": model.picks,
        "sfreq": model.sfreq,
        "max_samples": model.max_samples,
        "random_state": 0,
        "verbose": "warning",
    }
    if name in ("PCA", "linear ICA"):
        return LinearICA(method="pca" if name == "PCA" else "picard", **shared)
    if not isinstance(model, NonlinearICA):
        return None
    if name == "linear form":
        own = {**model.get_params(deep=False), "n_layers": 1, "verbose": "warning"}
        return type(model)(**own)
    return UntrainedNetwork(**shared)


def covariance_features(name: str, sensors: Signals) -> FoldFeatures:
    """Prepare "tangent space" or "CSP", which each fold fits to its own training trials.

    Both need full rank, so they see the leading principal components, 64 at the most.
    """
    from pyriemann.estimation import Covariances
    from pyriemann.spatialfilters import CSP
    from pyriemann.tangentspace import TangentSpace

    def centred(x: np.ndarray) -> np.ndarray:
        return x - x.mean(axis=2, keepdims=True)

    totals = sensors.each(lambda x: sum(y @ y.T for y in centred(x).astype(float)))
    axes = principal_axes(np.sum(totals, axis=0))[1][:_MOST_DIMENSIONS]
    covariances = np.concatenate(
        sensors.each(lambda x: Covariances("oas").fit_transform(axes @ centred(x)))
    )

    def tangent_space(train: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {name: TangentSpace().fit(covariances[spread(train, 60)]).transform(covariances)}

    def csp(train: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
        # Each class against the rest; for two classes, those are the same filters.
        classes = np.unique(labels) if labels.max() > 1 else [0]
        fits = [
            CSP(nfilter=min(len(axes), 6)).fit(covariances[train], labels[train] == c)
            for c in classes
        ]
        return {name: np.hstack([fit.transform(covariances) for fit in fits])}

    return csp if name == "CSP" else tangent_space
