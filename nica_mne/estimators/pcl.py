"""Permutation-contrastive learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from nica_mne.core.arguments import check_durations
from nica_mne.core.models.autoregressive import Autoregression, plan_lags
from nica_mne.core.stretches import Stretches
from nica_mne.docstrings import fill_doc
from nica_mne.embeddings.band_power import BandPower
from nica_mne.embeddings.base import Embedding
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class PCL(NonlinearICA):
    """Nonlinear ICA from each source's dependence on its own past.

    Hyvärinen & Morioka (2017), "Nonlinear ICA of temporally dependent stationary sources".

    With six people or more, or six long recordings, a quarter of them are left out to stop the
    training and to choose the model.

    Parameters
    ----------
    %(lags)s
    %(refine)s
    %(width)s
    %(embedding)s
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    lags_ : ndarray, shape (n_lags,)
        In seconds, or samples without a rate.
    gaussian_ : ndarray of bool, shape (n_components,)
        The components that look Gaussian. The theory identifies those only up to a linear
        mixing, so it is their autocorrelations that separated them.
    %(embedding_)s
    %(base_attributes)s
    %(network_attributes)s

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=5, random_state=0)
    >>> model = nica.PCL(n_components=8, lags=[0.01, 0.02], n_layers=1).fit(study.rest)
    >>> model.get_components().shape
    (306, 8)
    """

    lags: float | Sequence[float] | None = None
    refine: bool | Literal["auto"] = "auto"
    width: int | None = None
    embedding: Embedding | None = None

    _decimation = "filter"

    def _demix(self, data: TrainingData) -> Solution:
        data, durations = data.through(self.embedding), check_durations("lags", self.lags)
        self.embedding_ = data.settled
        if data.embedded is not None and durations is None:
            # Windows that overlap depend on each other whatever the signals are.
            durations = [data.embedded.window / (data.stretches.sfreq or 1)]
        lags = plan_lags(data.stretches, durations)
        waveforms = data.conditions is not None and not isinstance(self.embedding, BandPower)
        model = Autoregression(data.stretches, lags, whole=True, waveforms=waveforms)
        self.lags_ = lags / (data.stretches.sfreq or 1)
        demixer = self._search(data, model, data.n_components)
        return Solution(demixer, describe=partial(self._describe, model), embedded=data.embedded)

    def source_model(self, stretches: Stretches) -> Autoregression:
        return Autoregression(stretches, plan_lags(stretches, list(self.lags_)))

    def _describe(self, model: Autoregression, sources: np.ndarray) -> None:
        self.gaussian_ = model.looks_gaussian(sources)
        if self.identified_ and self.gaussian_.sum() > 1:
            self.notes_.append(
                f"Components {np.flatnonzero(self.gaussian_).tolist()} look Gaussian, so they "
                "are identified only up to a linear mixing. They were separated by their "
                "autocorrelations, which fails for any that share one."
            )
