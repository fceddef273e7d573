"""Time-contrastive learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nica_mne.core.bands import check_bands
from nica_mne.core.models.plans import as_fitted, edges_in_hertz, plan_bands, unless_published
from nica_mne.core.models.segments import SHORTEST_SEGMENT, SegmentScales
from nica_mne.core.stretches import Stretches, lengths
from nica_mne.docstrings import fill_doc
from nica_mne.embeddings.band_power import BandPower
from nica_mne.embeddings.base import Embedding
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData

_WINDOWS_PER_SEGMENT = 10


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class TCL(NonlinearICA):
    """Nonlinear ICA from variance that differs between segments of time and bands of frequency.

    Each source has its own variance in each band of each segment. So sources are told apart by
    when they are loud and by their spectra. Without an embedding, the demixer acts on the
    present sample alone.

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
        the published single band. With an embedding there is one band.
    %(refine)s
    %(width)s
    %(embedding)s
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
    %(embedding_)s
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
    embedding: Embedding | None = None

    _decimation = "filter"

    def check_params(self) -> None:
        super().check_params()
        check_bands(self.bands)
        if self.embedding is not None and not isinstance(self.bands, str | None):
            raise ValueError(
                "An embedding tells frequencies apart itself, so TCL takes no bands with one. "
                "Leave bands out, or give them to the embedding: BandPower(bands=...)."
            )

    def source_model(self, stretches: Stretches) -> SegmentScales:
        return as_fitted(stretches, self.segment_length_, self.bands_)

    def _demix(self, data: TrainingData) -> Solution:
        data, duration = data.through(self.embedding), self.segment_length
        self.embedding_ = data.settled
        # An embedding's components are filters, whose spectra differ whatever the data are.
        bands = unless_published(self.bands, self.refine) if self.embedding is None else None
        if isinstance(self.embedding, BandPower):
            duration = duration or _usual_segment(data)
        model, n_components = plan_bands(
            data.stretches, duration, bands, data.n_components, data.fixed
        )
        self.segment_length_ = model.length / (data.stretches.sfreq or 1)
        self.bands_, self.n_segments_ = edges_in_hertz(model), len(model.segments)
        return Solution(self._search(data, model, n_components), embedded=data.embedded)


def _usual_segment(data: TrainingData) -> float:
    """Give a duration that holds enough windows of band power to measure their variance."""
    assert data.embedded is not None
    sizes, usual = lengths(data.stretches.bounds), _WINDOWS_PER_SEGMENT * data.embedded.window
    room = min(sizes.max(), sizes.sum() // (2 * data.n_components + 2))
    return max(SHORTEST_SEGMENT, min(usual, room)) / (data.stretches.sfreq or 1)
