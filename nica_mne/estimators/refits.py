"""A model's training data, kept so that its method can be fitted again to variants of them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from sklearn.base import clone

from nica_mne.adapters.recordings import Recording, as_recordings
from nica_mne.adapters.reduce import reduce, survey
from nica_mne.core.metrics import matched_correlations
from nica_mne.core.stretches import Stretches, from_mask, indices, lengths

_BLOCKS = 12


def was_given_aux(model: Any) -> bool:
    """Tell whether the recordings alone are not enough to fit the model again."""
    return getattr(model, "aux_kind_", "time") != "time"


def split_half_reliability(model: Any, recordings: Sequence[Recording], subject: Any) -> np.ndarray:
    """Refit on each half of one person's data, and correlate each component's two matches.

    A model that stayed linear is refitted as linear. All is NaN where no refit can be made.
    """
    try:
        refits = Refits.of(model, recordings, subject)
        if getattr(model, "n_layers_", None) == 1:
            refits.template.set_params(n_layers=1)
        halves = [
            refits.sources(bounds, seed) for seed, bounds in enumerate(refits.halves(_BLOCKS))
        ]
    except ValueError as error:
        mne.utils.logger.info(f"The components' reliability could not be measured: {error}")
        return np.full(model.n_components_, np.nan)
    return between(refits.own_sources, *halves)


def between(own: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Match two other fits' sources to ``own``, and give how well the two matches correlate."""
    a, b = (other[:, matched_correlations(own, other)[0]].T for other in (first, second))
    return np.array([abs(np.corrcoef(pair)[0, 1]) for pair in zip(a, b, strict=True)])


@dataclass(frozen=True)
class Refits:
    """One person's good samples, and an unfitted model with all defaults settled as they were."""

    template: Any
    stretches: Stretches
    info: mne.Info | None
    own_sources: np.ndarray

    @classmethod
    def of(cls, model: Any, X: Any, subject: Any = None) -> "Refits":
        """Read ``X`` on the channels that the model uses."""
        unmixing, recordings = model.unmixing_.of(subject), as_recordings(X)
        if len(unmixing.people) > 1:
            raise ValueError("Controls refit one person: pass a model fitted without subjects.")
        if was_given_aux(model):
            raise ValueError(
                "Controls refit on variants of the data, which aux does not follow. They take a "
                "model fitted with time as its aux."
            )
        found = survey(recordings, recordings[0].rows(unmixing.match(recordings[0])), linear=True)
        sensors, info, sfreq = found.sensors, None, unmixing.rate(recordings[0])
        if sensors.conditions is not None:
            info = mne.create_info(sensors.names, sfreq, sensors.types)
        own = model.get_params(deep=False)
        settled = {name: getattr(model, f"{name}_") for name in own if hasattr(model, f"{name}_")}
        # Depth is chosen anew, since that choice is part of what is being checked.
        settled.pop("n_layers", None)
        settled.update(sfreq=sfreq, picks=slice(None), verbose="error")
        return cls(
            clone(model).set_params(**settled),
            reduce([(found, np.diag(1 / sensors.scale))], sfreq),
            info,
            unmixing.stretches(recordings, good=found.good, same_band=False).data,
        )

    def halves(self, n_blocks: int) -> list[np.ndarray]:
        """Cut the samples into blocks; give the bounds of the odd ones, and of the even ones."""
        n_samples = len(self.stretches.data)
        first = np.arange(n_samples) * n_blocks // n_samples % 2 == 0
        return [from_mask(half, self.stretches.bounds[:, 0]) for half in (first, ~first)]

    def sources(self, bounds: np.ndarray, seed: int) -> np.ndarray:
        """Fit a copy of the model to some stretches, and give its sources of all."""
        data, whole = self.stretches.data, self.stretches.bounds
        unmixing = self.fit(data, bounds, seed).unmixing_
        if unmixing.embedding is None:
            return unmixing.sources(Recording(data))
        return unmixing.frames(Recording(data), whole)[0][unmixing.embedding.nearest(whole)]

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
