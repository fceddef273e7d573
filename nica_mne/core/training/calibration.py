"""How much a network gains where there is nothing to gain: on a linear mixing of like sources."""

from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.surrogates import flip_signs
from nica_mne.core.training.candidates import Settings, train
from nica_mne.core.training.recipes import Recipe, widen

_STEPS = 400


@dataclass
class Calibration:
    """The lead that a recipe's network must have, measured when it is first needed.

    A network can raise the score of a linear mixing too. It can fold a good component, repeat it,
    or use a loudness that components share. So the same network is trained on a twin of the data:
    the outputs of the linear ``filters``, with all that depends on their signs taken out.
    """

    recipe: Recipe
    filters: np.ndarray
    settings: Settings
    rng: np.random.Generator

    def __call__(self) -> float:
        return self._margin if self.recipe.calibrated else 0.0

    def so_far(self) -> float:
        """Give the margin if it has been measured, and otherwise 0. It trains nothing."""
        return vars(self).get("_margin", 0.0)

    @cached_property
    def _margin(self) -> float:
        model, rng, n = copy(self.recipe.model), deepcopy(self.rng), len(self.filters)
        data = model.stretches.data
        others = widen(np.linalg.qr(self.filters.T)[0].T, data.shape[1])[n:]
        twin = np.hstack([Demixer(self.filters)(data), Demixer(others)(data)])
        twin = flip_signs(twin, max(1, min(16 * max(model.gap, 4), len(data) // 32)), rng)
        model.stretches = model.stretches.with_data(twin)
        steps = min(_STEPS, self.settings.max_steps or _STEPS)
        brief = replace(self.settings, max_steps=steps, n_restarts=1, show_progress=False)
        network = train(replace(self.recipe, model=model), np.eye(n), None, brief, rng)
        if network.interrupted:
            raise KeyboardInterrupt
        leads = network.gains - model.gains(twin[:, :n])
        return max(0.0, float(leads.mean())) + model.chance(leads)
