"""The identifiable variational autoencoder."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from nica_mne.core.models.auxiliary import Unconditional
from nica_mne.core.models.segments import SegmentScales
from nica_mne.core.stretches import Stretches
from nica_mne.core.training.candidates import train
from nica_mne.core.training.recipes import Objective, Variational
from nica_mne.core.training.search import Outcome, search
from nica_mne.estimators.arguments import check_option
from nica_mne.estimators.conditional import ConditionalICA
from nica_mne.estimators.noisy import NoisyICA


@dataclass(kw_only=True, repr=False, eq=False)
class IVAE(ConditionalICA, NoisyICA):
    """Nonlinear ICA under noise, by a VAE whose factorised prior depends on ``aux``.

    Khemakhem, Kingma, Monti & Hyvärinen (2020), "Variational autoencoders and nonlinear ICA: a
    unifying framework". The encoder sees the data alone, so `transform` needs no ``aux``. The
    shared arguments and attributes are in `BaseICA`, `NonlinearICA`, `ConditionalICA` and
    `NoisyICA`.

    Parameters
    ----------
    prior : "conditional" | "unconditional"
        The second gives the plain VAE: a control, whose components are not identified.
    """

    prior: Literal["conditional", "unconditional"] = "conditional"

    _objectives: ClassVar[dict[Any, tuple[Objective, ...]]] = {True: ("variational",)}

    def check_params(self) -> None:
        super().check_params()
        check_option("prior", self.prior, ("conditional", "unconditional"))
        if self.prior == "unconditional":
            self._aux = None

    def _plan(self, stretches: Stretches, most: int) -> tuple[SegmentScales, int]:
        model, n_components = super()._plan(stretches, most)
        if self.prior == "unconditional":
            return Unconditional(stretches, model.length), n_components
        return model, n_components

    def _search(self, model: Any, n_components: int, rng: np.random.Generator) -> Outcome:
        if self.prior == "conditional":
            return super()._search(model, n_components, rng)
        settings = self._settings()
        linear = search(model, n_components, replace(settings, n_layers=1), rng)
        outcome = replace(linear, identified=False)
        if settings.n_layers == 1:
            return outcome
        # The score cannot choose for a prior that explains nothing, so the network is kept.
        recipe = Variational(model, settings.n_layers)
        kept = train(recipe, np.eye(n_components), None, settings, rng)
        return replace(outcome, kept=kept, tried=[kept], interrupted=kept.interrupted)

    def _judge(self, model: Any, outcome: Outcome) -> None:
        if self.prior == "conditional":
            super()._judge(model, outcome)
        else:
            self.notes_.append("This is a plain VAE, whose components are not identified.")
