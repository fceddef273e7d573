"""Time-contrastive learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nica_mne.core.bands import check_bands
from nica_mne.core.models.plans import as_fitted, edges_in_hertz, plan_bands, unless_published
from nica_mne.core.models.segments import SegmentScales
from nica_mne.core.stretches import Stretches
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class TCL(NonlinearICA):
    """Nonlinear ICA from variance that differs between segments of time and bands of frequency.

    Each source has its own variance in each band of each segment. So sources are told apart by
    when they are loud and by their spectra. The demixer acts on the present sample alone.

    With one band this is the model of Hyvärinen & Morioka (2016), "Unsupervised feature
    extraction by time-contrastive learning and nonlinear ICA". Its linear form is that of Pham &
    Cardoso (2001), "Blind separation of instantaneous mixtures of nonstationary sources".

    Parameters
    ----------
    %(segment_length)s
    bands : "auto" | list of float | None
        "auto" takes the usual bands of M/EEG within the frequencies that the data hold, up to
        100 Hz. It takes one band if held-out data gain nothing from more, or with
        ``refine=False``. A list gives the edges in Hz, such as ``[1, 4, 8, 13, 30]``; without a
        rate, in cycles a sample. Frequencies outside them do not guide the linear form. None is
        the published single band.
    %(refine)s
    %(width)s
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    segment_length_ : float
        In seconds, or samples without a rate.
    bands_ : ndarray, shape (n_bands + 1,) | None
        The edges that were used; None for one band.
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
    bands: Literal["auto"] | Sequence[float] | None = "auto"
    refine: bool | Literal["auto"] = "auto"
    width: int | None = None

    _decimation = "filter"

    def check_params(self) -> None:
        super().check_params()
        check_bands(self.bands)

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return as_fitted(stretches, self.segment_length_, self.bands_)

    def _demix(self, data: TrainingData) -> Solution:
        bands = unless_published(self.bands, self.refine)
        model, n_components = plan_bands(
            data.stretches, self.segment_length, bands, data.n_components, data.fixed
        )
        self.segment_length_ = model.length / (data.stretches.sfreq or 1)
        self.bands_, self.n_segments_ = edges_in_hertz(model), len(model.segments)
        return Solution(self._search(data, model, n_components))
