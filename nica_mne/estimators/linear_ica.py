"""The linear baselines, behind the same interface."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from nica_mne.core.arguments import check_option
from nica_mne.core.models.autoregressive import Autoregression, plan_lags
from nica_mne.core.models.base import SourceModel
from nica_mne.core.models.segments import plan_segments
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import Stretches, autocorrelation, inside, spread
from nica_mne.core.training.search import search_subspaces
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.base import BaseICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData

METHODS = ("picard", "fastica", "infomax", "nonstationary", "sobi", "pca")
_MAX_ITERATIONS = 500


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class LinearICA(BaseICA):
    """Linear ICA and PCA.

    As in MNE, the methods unmix the ``n_components`` leading principal components, except
    "nonstationary", which searches all of them. `score` is that of `PCL` for "sobi" and that
    of `TCL` for the others.

    Parameters
    ----------
    method : "picard" | "fastica" | "infomax" | "nonstationary" | "sobi" | "pca"
        The first three use non-Gaussianity ("infomax" is the extended form), "nonstationary"
        uses variance that changes between segments, and "sobi" uses autocorrelations.
    %(base_parameters)s

    Attributes
    ----------
    %(base_attributes)s

    Examples
    --------
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=5, random_state=0)
    >>> model = nica.LinearICA(n_components=8, method="sobi").fit(study.rest)
    >>> model.filters_.shape
    (8, 306)
    """

    method: Literal["picard", "fastica", "infomax", "nonstationary", "sobi", "pca"] = "picard"

    def check_params(self) -> None:
        super().check_params()
        check_option("method", self.method, METHODS)

    def always_linear(self) -> bool:
        return True

    def source_model(self, stretches: Stretches) -> SourceModel:
        if self.method == "sobi":
            return Autoregression(stretches, plan_lags(stretches, None))
        return plan_segments(stretches, None, 1, fixed=True)[0]

    def _demix(self, data: TrainingData) -> Solution:
        return Solution(Demixer(self._filters(data.stretches, data.n_components, data.rng)))

    def _filters(self, stretches: Stretches, most: int, rng: np.random.Generator) -> np.ndarray:
        if self.method == "nonstationary":
            model, most = plan_segments(stretches, None, most, self.n_components is not None)
            filters = search_subspaces(model, most)
            signal = stretches.data[:, : filters.shape[1]]
            return model.fit_filters(signal, filters, rng, final=True)
        if self.method == "pca" or most == 1:
            return np.eye(most)
        x, seed = stretches.data[:, :most].astype(np.float64), int(rng.integers(2**31))
        if self.method == "sobi":
            return _sobi(stretches.with_data(x))
        unmixing, n_iterations = _SOLVERS[self.method](x, seed)
        if n_iterations >= _MAX_ITERATIONS - 1:
            warnings.warn(
                f"{self.method} did not converge in {_MAX_ITERATIONS} iterations, as happens when "
                "several components are Gaussian. Lower n_components.",
                ConvergenceWarning,
                stacklevel=6,
            )
        return unmixing


def _picard(x: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    from picard import picard

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Picard did not converge")
        _, unmixing, _, n_iterations = picard(
            np.ascontiguousarray(x.T),
            whiten=False,
            max_iter=_MAX_ITERATIONS,
            tol=1e-5,
            random_state=seed,
            return_n_iter=True,
        )
    return unmixing, n_iterations


def _fastica(x: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        ica = FastICA(whiten=False, max_iter=_MAX_ITERATIONS, random_state=seed).fit(x)
    return ica.components_, ica.n_iter_


def _infomax(x: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    from mne.preprocessing import infomax

    # It anneals its rate until the weights rest, and its count of iterations tells nothing.
    return infomax(x, max_iter=_MAX_ITERATIONS, rng=seed, verbose="error"), 0


def _sobi(stretches: Stretches) -> np.ndarray:
    """Jointly diagonalise the covariances at lags up to a few times the signals' memory."""
    from pyriemann.geometry.ajd import uwedge

    x, longest = stretches.data, len(autocorrelation(stretches)) // 4
    step = int(plan_lags(stretches, None)[0])
    covariances = [np.eye(x.shape[1])]
    for lag in range(step, max(step, min(16 * step, longest)) + 1, step):
        index = spread(inside(stretches.bounds, lag), 200_000)
        product = x[index].T @ x[index - lag] / len(index)
        covariances.append((product + product.T) / 2)
    start = np.linalg.eigh(np.sum(covariances, axis=0))[1].T
    return uwedge(np.array(covariances), init=start, n_iter_max=_MAX_ITERATIONS)[0]


_SOLVERS = {"picard": _picard, "fastica": _fastica, "infomax": _infomax}
