"""A model's training data, kept so that its method can be fitted again to variants of them."""

import warnings
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.recordings import as_recordings
from nica_mne.adapters.reduce import reduce, survey
from nica_mne.core.stretches import Stretches, indices, lengths
from nica_mne.estimators.base import BaseICA


def was_given_aux(model: BaseICA) -> bool:
    """Tell whether the recordings alone are not enough to fit the model again."""
    return getattr(model, "aux_kind_", "time") != "time"


@dataclass(frozen=True)
class Refits:
    """One person's good samples, and an unfitted model with all defaults settled as they were."""

    template: BaseICA
    stretches: Stretches
    info: mne.Info | None

    @classmethod
    def of(cls, model: BaseICA, X: Any) -> "Refits":
        """Read ``X`` as ``model.fit`` does."""
        check_is_fitted(model)
        if model.subjects_ is not None and len(model.subjects_) > 1:
            raise ValueError("Controls refit one person: pass a model fitted without subjects.")
        if was_given_aux(model):
            raise ValueError(
                "Controls refit on variants of the data, which aux does not follow. They take a "
                "model fitted with time as its aux."
            )
        found = survey(as_recordings(X), model.picks, linear=True)
        sensors, info = found.sensors, None
        if sensors.conditions is not None:
            info = mne.create_info(sensors.names, sensors.conditions.sfreq, sensors.types)
        own = model.get_params(deep=False)
        settled = {name: getattr(model, f"{name}_") for name in own if hasattr(model, f"{name}_")}
        # Depth is chosen anew, since that choice is part of what is being checked.
        settled.pop("n_layers", None)
        template = clone(model).set_params(**settled, picks=slice(None), verbose="error")
        return cls(template, reduce([(found, np.diag(1 / sensors.scale))], model.sfreq_), info)

    def fit(self, data: np.ndarray, bounds: np.ndarray, seed: int) -> Any:
        """Fit a copy of the model to these stretches of ``data``."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return clone(self.template).set_params(random_state=seed).fit(self._wrap(data, bounds))

    def _wrap(self, data: np.ndarray, bounds: np.ndarray) -> Any:
        """Give the stretches as the model first saw them, which sets how channels are scaled."""
        if self.info is None:
            # As arrays of one epoch, short stretches do not look transposed.
            return [data[start:stop].T[None] for start, stop in bounds]
        raw = mne.io.RawArray(data[indices(bounds)].T, self.info, verbose="error")
        joins = np.cumsum(lengths(bounds))[:-1] / self.info["sfreq"]
        return raw.set_annotations(mne.Annotations(joins, 0, "EDGE"))
