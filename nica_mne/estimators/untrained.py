"""A control: what a network gives before it has learnt anything."""

from dataclasses import dataclass

import numpy as np

from nica_mne.core.networks.demixers import Demixer, Residual
from nica_mne.estimators.base import BaseICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@dataclass(kw_only=True, repr=False, eq=False)
class UntrainedNetwork(BaseICA):
    """Three layers of random weights on the leading principal components."""

    def always_linear(self) -> bool:
        # It stands beside a model that has already accepted or refused the recordings.
        return True

    def _demix(self, data: TrainingData) -> Solution:
        most, rng = data.n_components, data.rng
        rotation = np.linalg.qr(rng.normal(size=(most, most)))[0]
        arrays = Residual.start(rotation, 3, 1, rng).arrays()
        arrays["down"] = rng.normal(size=arrays["down"].shape) / np.sqrt(most)
        return Solution(Demixer(np.eye(most), Residual(arrays), np.eye(most)))
