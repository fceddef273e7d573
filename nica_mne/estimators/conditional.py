"""What `GCL` and `IVAE` share: a source model from ``aux``, and the two methods that take it."""

from os import PathLike
from typing import Any

import numpy as np

from nica_mne.adapters.auxiliary import encode, for_each, is_time, read_aux
from nica_mne.adapters.recordings import as_recordings
from nica_mne.core.models.auxiliary import Conditioned, Timed, TimedBands
from nica_mne.core.models.plans import Bands, edges_in_hertz, plan_bands, plan_spectra
from nica_mne.core.models.segments import SegmentScales
from nica_mne.core.stretches import indices
from nica_mne.core.threads import one_thread
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.selection import Selection
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
def fit(
    self: Any,
    X: Any,
    y: Any = None,
    *,
    aux: Any = None,
    subjects: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    verbose: bool | str | int | None = None,
    **selection: Any,
) -> Any:
    """Learn the sources of ``X`` from their dependence on ``aux``.

    Parameters
    ----------
    %(X)s
    %(y)s
    %(aux)s
    %(subjects)s
    %(checkpoint)s
    %(verbose)s
    **selection
        The arguments below, which choose what is learnt from.
    %(selection)s

    Returns
    -------
    self : estimator
    """
    if self.segment_length is not None and not is_time(aux):
        raise ValueError("segment_length is for time as aux: leave out one of the two.")
    return self._fit_copy(X, y, subjects, checkpoint, Selection(**selection), verbose, aux)


@fill_doc
def score(self: Any, X: Any, y: Any = None, *, aux: Any = None, subject: Any = None) -> float:
    """Measure how well the sources of ``X`` tell its ``aux``.

    Parameters
    ----------
    %(X)s
    %(y)s
    %(aux)s
    %(subject)s

    Returns
    -------
    score : float
        The log-loss gain over chance, in nats a held-out sample. Higher is better.
    """
    if is_time(aux):
        return BaseICA.score(self, X, subject=subject)
    unmixing, recordings = self.unmixing_.of(subject), as_recordings(X)
    good = unmixing.usable(*recordings)
    parts = zip(for_each(aux, recordings), recordings, map(indices, good), strict=True)
    values = encode([read_aux(*part, unmixing.channels) for part in parts])
    with one_thread():
        model = Conditioned(unmixing.stretches(recordings, good=good), values)
        return float(model.gains(model.stretches.data).mean())


def plan(
    self: Any, data: TrainingData, bands: Bands
) -> tuple[SegmentScales, int, np.ndarray | None]:
    """Give the source model, its number of components and each sample's ``aux``.

    It sets the estimator's ``aux_kind_``, ``segment_length_``, ``bands_`` and ``n_cells_``.
    """
    model: SegmentScales
    stretches, n_components, values = data.stretches, data.n_components, None
    if is_time(data.aux):
        model, n_components = plan_bands(
            stretches, self.segment_length, bands, n_components, data.fixed, (Timed, TimedBands)
        )
        self.bands_ = edges_in_hertz(model)
        self.aux_kind_, self.segment_length_ = "time", model.length / (stretches.sfreq or 1)
    else:
        own = dict(zip(map(id, data.recordings), for_each(data.aux, data.recordings), strict=True))
        values = encode(
            [
                read_aux(own[id(recording)], recording, indices(bounds), data.group.channels)
                for found in data.group.surveys
                for recording, bounds in zip(found.recordings, found.good, strict=True)
            ]
        )
        spectra = plan_spectra(stretches, bands)
        model, self.bands_ = Conditioned(stretches, values, spectra), edges_in_hertz(spectra)
        self.aux_kind_ = "discrete" if values.ndim == 1 else "continuous"
        self.segment_length_ = None
    self.n_cells_ = len(model.segments)
    return model, n_components, values
