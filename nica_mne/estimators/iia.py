"""Independent innovation analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nica_mne.core.models.autoregressive import plan_lags
from nica_mne.core.models.innovations import Innovations, Prediction
from nica_mne.core.models.segments import SegmentScales, plan_segments
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import Stretches
from nica_mne.core.training.search import search_subspaces
from nica_mne.estimators.arguments import check_durations, check_positive
from nica_mne.estimators.nonlinear import NonlinearICA


@dataclass(kw_only=True, repr=False, eq=False)
class IIA(NonlinearICA):
    """Nonlinear ICA of the innovations s in x(t) = f(past of x, s(t)).

    Morioka, Hälvä & Hyvärinen (2021), "Independent innovation analysis for nonlinear vector
    autoregressive process". The first samples of each stretch, up to the longest lag, have no
    past, and their sources are 0. The shared arguments and attributes are in `BaseICA` and
    `NonlinearICA`.

    Parameters
    ----------
    segment_length : float | None
        As in `TCL`.
    lags : float | list of float | None
        The past that the present depends on; as in `PCL`.
    refine : "auto" | bool
        False trains the published segment classifier, with a second network on the past alone.
        True fits the same source model by exact likelihood, and "auto" keeps the better.

    Attributes
    ----------
    segment_length_ : float
    lags_ : ndarray
    """

    segment_length: float | None = None
    lags: float | Sequence[float] | None = None
    refine: bool | Literal["auto"] = "auto"

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return plan_segments(stretches, self.segment_length_, 1, fixed=True)[0]

    def check_params(self) -> None:
        super().check_params()
        check_durations("lags", self.lags)
        if self.segment_length is not None:
            check_positive("segment_length", self.segment_length)

    def _plan(self, stretches: Stretches, most: int) -> tuple[Innovations, int]:
        fixed = self.n_components is not None
        segments, n_components = plan_segments(stretches, self.segment_length, most, fixed)
        # The autoregression is among as many signals as components: those that change most.
        self._subspace = np.linalg.qr(search_subspaces(segments, n_components).T)[0].T
        signal = stretches.with_data(Demixer(self._subspace)(stretches.data))
        prediction = Prediction.of(signal, plan_lags(signal, check_durations("lags", self.lags)))
        length = plan_segments(prediction.residuals, self.segment_length, n_components, True)[
            0
        ].length
        self.segment_length_ = length / (stretches.sfreq or 1)
        self.lags_ = prediction.lags / (stretches.sfreq or 1)
        return Innovations(prediction, length), n_components

    def _adjust(self, model: Innovations, demixer: Demixer) -> Demixer:
        return Demixer(self._subspace, *model.prediction.absorb(demixer))
