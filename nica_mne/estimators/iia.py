"""Independent innovation analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from nica_mne.core.arguments import check_durations
from nica_mne.core.models.autoregressive import plan_lags
from nica_mne.core.models.innovations import Innovations, Prediction
from nica_mne.core.models.plans import plan_bands, unless_published
from nica_mne.core.models.segments import SegmentScales, plan_segments
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import Stretches
from nica_mne.core.training.recipes import Objective
from nica_mne.core.training.search import search_subspaces
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class IIA(NonlinearICA):
    """Nonlinear ICA of the innovations s in x(t) = f(past of x, s(t)).

    Morioka, Hälvä & Hyvärinen (2021), "Independent innovation analysis for nonlinear vector
    autoregressive process". The first samples of each stretch, up to the longest lag, have no
    past, and their sources are 0.

    Parameters
    ----------
    %(segment_length)s
    %(lags)s
    refine : "auto" | bool
        How a network is trained. False is the published contrastive task. True and "auto" fit
        the same source model by exact likelihood, which keeps the innovations' signs.
    %(width)s
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    segment_length_ : float
        In seconds, or samples without a rate.
    lags_ : ndarray, shape (n_lags,)
        In the same unit.
    %(base_attributes)s
    %(network_attributes)s

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=5, random_state=0)
    >>> model = nica.IIA(n_components=8, n_layers=1).fit(study.rest)
    >>> innovations = model.transform(study.rest)
    >>> innovations.shape[1]
    8
    """

    segment_length: float | None = None
    lags: float | Sequence[float] | None = None
    refine: bool | Literal["auto"] = "auto"
    width: int | None = None

    # A classifier can raise its score by passing on the past, so it does not compete by default.
    _objectives: ClassVar[dict[Any, tuple[Objective, ...]]] = {
        "auto": ("likelihood",),
        True: ("likelihood",),
        False: ("contrastive",),
    }

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return plan_segments(stretches, self.segment_length_, 1, fixed=True)[0]

    def _demix(self, data: TrainingData) -> Solution:
        stretches, length = data.stretches, self.segment_length
        bands = unless_published("auto", self.refine)
        segments, n = plan_bands(stretches, length, bands, data.n_components, data.fixed)
        # The autoregression is among as many signals as components: those that TCL would take.
        subspace = np.linalg.qr(search_subspaces(segments, n).T)[0].T
        signal = stretches.with_data(Demixer(subspace)(stretches.data))
        prediction = Prediction.of(signal, plan_lags(signal, check_durations("lags", self.lags)))
        n_samples = plan_segments(prediction.residuals, length, n, True)[0].length
        self.segment_length_ = n_samples / (stretches.sfreq or 1)
        self.lags_ = prediction.lags / (stretches.sfreq or 1)
        demixer = self._search(data, Innovations(prediction, n_samples), n)
        return Solution(Demixer(subspace, *prediction.absorb(demixer)))
