"""A model's training data, reduced so that its method can be fitted again to variants of them."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.recordings import as_recordings
from nica_mne.adapters.reduce import reduce, survey
from nica_mne.core.stretches import Stretches
from nica_mne.estimators.base import BaseICA


@dataclass(frozen=True)
class Refits:
    """One person's good samples, and an unfitted model with all defaults settled as they were."""

    template: BaseICA
    stretches: Stretches

    @classmethod
    def of(cls, model: BaseICA, X: Any) -> "Refits":
        """Read ``X`` as ``model.fit`` does, on the model's channels."""
        check_is_fitted(model)
        if model.subjects_ is not None and len(model.subjects_) > 1:
            raise ValueError(
                "Controls refit one person's data: pass a model fitted without subjects."
            )
        recordings = as_recordings(X)
        found = survey(recordings, model.picks, linear=True)
        stretches = reduce([(found, np.diag(1 / found.sensors.scale))], model.sfreq_)
        own = model.get_params(deep=False)
        settled = {name: getattr(model, f"{name}_") for name in own if hasattr(model, f"{name}_")}
        # Depth is chosen anew, since that choice is part of what is being checked.
        settled.pop("n_layers", None)
        return cls(clone(model).set_params(**settled, picks=None, verbose="error"), stretches)

    def fit(self, data: np.ndarray, bounds: np.ndarray, seed: int) -> Any:
        """Fit a copy of the model to these stretches of ``data``."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return clone(self.template).set_params(random_state=seed).fit(split(data, bounds))


def split(data: np.ndarray, bounds: np.ndarray) -> list[np.ndarray]:
    """Give each stretch as an array of one epoch, which no length makes look transposed."""
    return [data[start:stop].T[None] for start, stop in bounds]
