"""A control: what a network gives before it has learnt anything."""

from dataclasses import dataclass

import numpy as np

from nica_mne.core.networks.demixers import Demixer, Residual
from nica_mne.core.stretches import Stretches
from nica_mne.estimators.base import BaseICA


@dataclass(kw_only=True, repr=False, eq=False)
class UntrainedNetwork(BaseICA):
    """Three layers of random weights on the leading principal components."""

    def always_linear(self) -> bool:
        # It stands beside a model that has already accepted or refused the recordings.
        return True

    def _demix(self, stretches: Stretches, most: int, rng: np.random.Generator) -> Demixer:
        rotation = np.linalg.qr(rng.normal(size=(most, most)))[0]
        arrays = Residual.start(rotation, 3, 1, rng).arrays()
        arrays["down"] = rng.normal(size=arrays["down"].shape) / np.sqrt(most)
        return Demixer(np.eye(most), Residual(arrays), np.eye(most))
