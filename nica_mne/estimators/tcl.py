"""Time-contrastive learning."""

from dataclasses import dataclass
from typing import Literal

from nica_mne.core.models.segments import SegmentScales, plan_segments
from nica_mne.core.stretches import Stretches
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class TCL(NonlinearICA):
    """Nonlinear ICA from variance that changes between segments of time.

    Hyvärinen & Morioka (2016), "Unsupervised feature extraction by time-contrastive learning
    and nonlinear ICA".

    Parameters
    ----------
    %(segment_length)s
    %(refine)s
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    segment_length_ : float
        In seconds, or samples without a rate.
    n_segments_ : int
        The number of segments.
    %(base_attributes)s
    %(network_attributes)s

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=5, random_state=0)
    >>> model = nica.TCL(n_components=8, n_layers=1, random_state=0).fit(study.rest)
    >>> model.get_sources(study.rest).ch_names[:2]
    ['ICA000', 'ICA001']
    """

    segment_length: float | None = None
    bands: None = None
    refine: bool | Literal["auto"] = "auto"

    def _demix(self, data: TrainingData) -> Solution:
        model, n_components = plan_segments(
            data.stretches, self.segment_length, data.n_components, data.fixed
        )
        self.segment_length_ = model.length / (data.stretches.sfreq or 1)
        self.bands_ = None
        self.n_segments_ = len(model.segments)
        return Solution(self._search(data, model, n_components))

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return plan_segments(stretches, self.segment_length_, 1, fixed=True)[0]
