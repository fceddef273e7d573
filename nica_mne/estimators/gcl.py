"""Generalised contrastive learning."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from nica_mne.core.bands import check_bands
from nica_mne.core.models.plans import as_fitted, unless_published
from nica_mne.core.models.segments import SegmentScales
from nica_mne.core.stretches import Stretches
from nica_mne.docstrings import fill_doc
from nica_mne.estimators import conditional
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class GCL(NonlinearICA):
    """Nonlinear ICA from an observed auxiliary variable: ``fit(X, aux=u)``.

    Hyvärinen, Sasaki & Turner (2019), "Nonlinear ICA using auxiliary variables and generalized
    contrastive learning".

    Parameters
    ----------
    %(segment_length)s
    bands : "auto" | list of float | None
        As in `TCL` where time is the auxiliary variable. With another ``aux`` the bands help the
        linear form alone, within the subspace that ``aux`` has chosen.
    %(refine)s
    %(width)s
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    %(aux_attributes)s
    bands_ : ndarray, shape (n_bands + 1,) | None
        The edges that were used; None for one band.
    %(base_attributes)s
    %(network_attributes)s

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=10, random_state=0)
    >>> model = nica.GCL(n_components=8, n_layers=1).fit(study.epochs, aux="events")
    >>> model.aux_kind_
    'discrete'
    """

    segment_length: float | None = None
    bands: Literal["auto"] | Sequence[float] | None = "auto"
    refine: bool | Literal["auto"] = "auto"
    width: int | None = None

    if TYPE_CHECKING:
        segment_length_: float | None = field(init=False)
        bands_: np.ndarray | None = field(init=False)

    fit, score = conditional.fit, conditional.score

    def check_params(self) -> None:
        super().check_params()
        check_bands(self.bands)

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return as_fitted(stretches, self.segment_length_, self.bands_)

    def _demix(self, data: TrainingData) -> Solution:
        model, n_components, aux = conditional.plan(
            self, data, unless_published(self.bands, self.refine)
        )
        return Solution(self._search(data, model, n_components), aux=aux)
