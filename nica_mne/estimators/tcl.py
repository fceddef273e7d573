"""Time-contrastive learning."""

from dataclasses import dataclass
from typing import Literal

from nica_mne.core.models.segments import SegmentScales, plan_segments
from nica_mne.core.stretches import Stretches
from nica_mne.estimators.arguments import check_positive
from nica_mne.estimators.nonlinear import NonlinearICA


@dataclass(kw_only=True, repr=False, eq=False)
class TCL(NonlinearICA):
    """Nonlinear ICA from variance that changes between segments of time.

    Hyvärinen & Morioka (2016), "Unsupervised feature extraction by time-contrastive learning
    and nonlinear ICA". The shared arguments and attributes are in `BaseICA` and `NonlinearICA`.

    Parameters
    ----------
    segment_length : float | None
        In seconds, or in samples for arrays with no ``sfreq``. None follows from the data.
    refine : "auto" | bool
        False trains the published segment classifier, True fits the same source model by exact
        likelihood, and "auto" keeps the better; a tie goes to the likelihood, which keeps signs.

    Attributes
    ----------
    segment_length_ : float
    n_segments_ : int
    """

    segment_length: float | None = None
    refine: bool | Literal["auto"] = "auto"

    def check_params(self) -> None:
        super().check_params()
        if self.segment_length is not None:
            check_positive("segment_length", self.segment_length)

    def _plan(self, stretches: Stretches, most: int) -> tuple[SegmentScales, int]:
        model, n_components = plan_segments(
            stretches, self.segment_length, most, fixed=self.n_components is not None
        )
        self.segment_length_ = model.length / (stretches.sfreq or 1)
        self.n_segments_ = len(model.segments)
        return model, n_components

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return plan_segments(stretches, self.segment_length_, 1, fixed=True)[0]
