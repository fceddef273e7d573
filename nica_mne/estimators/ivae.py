"""The identifiable variational autoencoder."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from nica_mne.components.noise import denoise, noise_variance
from nica_mne.core.arguments import check_option
from nica_mne.core.bands import check_bands
from nica_mne.core.models.auxiliary import Unconditional
from nica_mne.core.models.plans import as_fitted
from nica_mne.core.models.segments import SegmentScales
from nica_mne.core.stretches import Stretches
from nica_mne.core.training.candidates import Settings, train
from nica_mne.core.training.recipes import Objective, Variational
from nica_mne.core.training.search import Outcome, search
from nica_mne.docstrings import fill_doc
from nica_mne.estimators import conditional
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class IVAE(NonlinearICA):
    """Nonlinear ICA under noise, by a VAE whose factorised prior depends on ``aux``.

    Khemakhem, Kingma, Monti & Hyvärinen (2020), "Variational autoencoders and nonlinear ICA: a
    unifying framework". The encoder sees the data alone, so `transform` needs no ``aux``.

    Parameters
    ----------
    prior : "conditional" | "unconditional"
        The second gives the plain VAE: a control, whose components are not identified.
    %(segment_length)s
    bands : "auto" | list of float | None
        As in `TCL` where time is the auxiliary variable. With another ``aux`` the bands help the
        linear form alone, within the subspace that ``aux`` has chosen.
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    %(aux_attributes)s
    bands_ : ndarray, shape (n_bands + 1,) | None
        The edges that were used; None for one band.
    %(noise_variance_)s
    %(base_attributes)s
    %(network_attributes)s

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=10, random_state=0)
    >>> model = nica.IVAE(n_components=8, n_layers=1).fit(study.epochs, aux="events")
    >>> model.aux_kind_
    'discrete'
    """

    segment_length: float | None = None
    bands: Literal["auto"] | Sequence[float] | None = "auto"
    prior: Literal["conditional", "unconditional"] = "conditional"

    _objectives: ClassVar[dict[Any, tuple[Objective, ...]]] = {True: ("variational",)}

    if TYPE_CHECKING:
        segment_length_: float | None = field(init=False)
        bands_: np.ndarray | None = field(init=False)

    fit, score = conditional.fit, conditional.score

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return as_fitted(stretches, self.segment_length_, self.bands_)

    def denoise(self, inst: Any, *, subject: Any = None) -> Any:
        """Give a copy of a recording with only what the decoder makes of its sources.

        %(denoise)s
        """
        return denoise(self.unmixing_.of(subject), inst)

    def check_params(self) -> None:
        super().check_params()
        check_bands(self.bands)
        check_option("prior", self.prior, ("conditional", "unconditional"))

    def _demix(self, data: TrainingData) -> Solution:
        plain = self.prior == "unconditional"
        given, bands = (replace(data, aux=None), None) if plain else (data, self.bands)
        model, n, aux = conditional.plan(self, given, bands)
        if plain:
            model = Unconditional(data.stretches, model.length)
        demixer = self._search(data, model, n, _plain_vae if plain else search)
        return Solution(demixer, partial(self._describe, data), aux=aux)

    def _describe(self, data: TrainingData, sources: np.ndarray) -> None:
        self.noise_variance_ = noise_variance(self.unmixing_, data.group.surveys)

    def _judge(self, model: Any, outcome: Outcome) -> None:
        if self.prior == "conditional":
            super()._judge(model, outcome)
        else:
            self.notes_.append("This is a plain VAE, whose components are not identified.")


def _plain_vae(
    model: Unconditional, n_components: int, settings: Settings, rng: np.random.Generator
) -> Outcome:
    linear = search(model, n_components, replace(settings, n_layers=1), rng)
    outcome = replace(linear, identified=False)
    if settings.n_layers == 1:
        return outcome
    # The score cannot choose for a prior that explains nothing, so the network is kept.
    kept = train(Variational(model, settings.n_layers), np.eye(n_components), None, settings, rng)
    return replace(outcome, kept=kept, tried=[kept], interrupted=kept.interrupted)
