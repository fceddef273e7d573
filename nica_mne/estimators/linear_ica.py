"""The linear baselines, behind the same interface."""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import mne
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
from nica_mne.estimators.selection import Selection
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.imported import unmixing_of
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

    @property
    def _decimation(self) -> str:
        return "filter" if self.method == "sobi" else "subsample"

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
        limit = _MAX_ITERATIONS if self.max_iter == "auto" else int(self.max_iter)
        if self.method == "sobi":
            return _sobi(stretches.with_data(x), limit)
        unmixing, n_iterations = _SOLVERS[self.method](x, seed, limit)
        self.n_iter_ = max(1, int(n_iterations))
        if n_iterations >= max(1, limit - 1):
            warnings.warn(
                f"{self.method} did not converge in {limit} iterations, as happens when "
                "several components are Gaussian. Lower n_components, or raise max_iter.",
                ConvergenceWarning,
                stacklevel=6,
            )
        return unmixing


def from_mne(ica: Any) -> LinearICA:
    """Take over a decomposition that MNE fitted, for decoding, reliability and the report.

    The model has the ICA's sources and maps, in their order and at their scale, and cleans data
    as it does. An ICA does not record what it was fitted on, so `decode` takes all trials as seen.

    Parameters
    ----------
    ica : mne.preprocessing.ICA
        Fitted, or read by ``read_ica`` or ``read_ica_eeglab``.

    Returns
    -------
    model : LinearICA
        With copies of the ICA's ``exclude`` and ``labels_``. Its ``method``, which any refit
        uses, is the ICA's if `LinearICA` has it, and otherwise "picard".

    Examples
    --------
    >>> import mne
    >>> import nica_mne as nica
    >>> study = nica.datasets.simulate_meg_study(rest_duration=30, n_trials=5, random_state=0)
    >>> ica = mne.preprocessing.ICA(8, method="picard", rng=0).fit(study.rest, verbose=False)
    >>> nica.from_mne(ica).n_components_
    8
    """
    if not isinstance(ica, mne.preprocessing.ICA):
        raise TypeError(
            f"ica must be an mne.preprocessing.ICA, got {type(ica).__name__}. Open a file with "
            "mne.preprocessing.read_ica."
        )
    if ica.current_fit == "unfitted" or ica.info is None:
        raise ValueError("The ICA is not fitted, or has no info: call its fit first.")
    method: Any = ica.method if ica.method in _SOLVERS else "picard"
    model = LinearICA(int(ica.n_components_), picks=list(ica.ch_names), method=method)
    model._unmixing, rank = unmixing_of(ica, type(model).__name__)
    model._start_fit(rank, int(getattr(ica, "n_samples_", None) or 0), Selection())
    model._infos = {None: ica.info.copy()}
    model.n_iter_ = int(getattr(ica, "n_iter_", None) or 1)
    model.notes_.append(f"It was taken over from MNE's ICA ({ica.method}).")
    model.exclude, model.labels_ = ica.exclude, deepcopy(ica.labels_)
    return model


def _picard(x: np.ndarray, seed: int, limit: int) -> tuple[np.ndarray, int]:
    from picard import picard

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Picard did not converge")
        _, unmixing, _, n_iterations = picard(
            np.ascontiguousarray(x.T),
            whiten=False,
            max_iter=limit,
            tol=1e-5,
            random_state=seed,
            return_n_iter=True,
        )
    return unmixing, n_iterations


def _fastica(x: np.ndarray, seed: int, limit: int) -> tuple[np.ndarray, int]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        ica = FastICA(whiten=False, max_iter=limit, random_state=seed).fit(x)
    return ica.components_, ica.n_iter_


def _infomax(x: np.ndarray, seed: int, limit: int) -> tuple[np.ndarray, int]:
    from mne.preprocessing import infomax

    # It anneals its rate until the weights rest, and its count of iterations tells nothing.
    return infomax(x, max_iter=limit, rng=seed, verbose="error"), 0


def _sobi(stretches: Stretches, limit: int) -> np.ndarray:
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
    return uwedge(np.array(covariances), init=start, n_iter_max=limit)[0]


_SOLVERS = {"picard": _picard, "fastica": _fastica, "infomax": _infomax}
