"""Permutation-contrastive learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nica_mne.core.models.autoregressive import Autoregression, plan_lags
from nica_mne.core.stretches import Stretches
from nica_mne.estimators.arguments import check_durations
from nica_mne.estimators.nonlinear import NonlinearICA


@dataclass(kw_only=True, repr=False, eq=False)
class PCL(NonlinearICA):
    """Nonlinear ICA from each source's dependence on its own past.

    Hyvärinen & Morioka (2017), "Nonlinear ICA of temporally dependent stationary sources". The
    shared arguments and attributes are in `BaseICA` and `NonlinearICA`.

    Parameters
    ----------
    lags : float | list of float | None
        In seconds, or in samples for arrays with no ``sfreq``. None takes four even lags that
        follow from the data's autocorrelation.
    refine : "auto" | bool
        False learns to tell true pasts from permuted ones, as published. True fits the same
        source model by exact likelihood, and "auto" keeps the better.

    Attributes
    ----------
    lags_ : ndarray
    gaussian_ : ndarray of bool, shape (n_components,)
        The components that look Gaussian. The theory identifies those only up to a linear
        mixing, so it is their autocorrelations that separated them.
    """

    lags: float | Sequence[float] | None = None
    refine: bool | Literal["auto"] = "auto"

    def check_params(self) -> None:
        super().check_params()
        check_durations("lags", self.lags)

    def _plan(self, stretches: Stretches, most: int) -> tuple[Autoregression, int]:
        model = Autoregression(stretches, plan_lags(stretches, check_durations("lags", self.lags)))
        self.lags_ = model.lags / (stretches.sfreq or 1)
        return model, most

    def source_model(self, stretches: Stretches) -> Autoregression:
        return Autoregression(stretches, plan_lags(stretches, list(self.lags_)))

    def _describe(
        self, model: Autoregression, sources: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.gaussian_ = model.looks_gaussian(sources)
        if self.identified_ and self.gaussian_.sum() > 1:
            self.notes_.append(
                f"Components {np.flatnonzero(self.gaussian_).tolist()} look Gaussian, so they "
                "are identified only up to a linear mixing. They were separated by their "
                "autocorrelations, which fails for any that share one."
            )
