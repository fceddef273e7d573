"""Nonlinear ICA from a sparse mixing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.loadings import to_channels
from nica_mne.core.models.sparse_mixing import SparseMixing
from nica_mne.core.stretches import Stretches, spread
from nica_mne.core.structure.sparse_networks import SparseRecipe, search_sparse
from nica_mne.core.structure.sparsity import SUPPORT
from nica_mne.core.training.search import Outcome
from nica_mne.estimators.arguments import check_option, check_positive
from nica_mne.estimators.nonlinear import NonlinearICA


@dataclass(kw_only=True, repr=False, eq=False)
class SparseNICA(NonlinearICA):
    """Nonlinear ICA for mixings in which each channel sees only a few sources.

    Zheng, Ng & Zhang (2022), "On the identifiability of nonlinear ICA: sparsity and beyond". It
    needs neither time structure nor labels. An invertible network takes the leading principal
    components to Gaussian sources, so each is found up to a monotone distortion. The shared
    arguments and attributes are in `BaseICA` and `NonlinearICA`.

    Parameters
    ----------
    sparsity : float
        The weight of the penalty on the mixing's Jacobian, against the log-likelihood. 0 gives a
        control that identifies nothing.
    volume_preserving : bool
        Whether to use a network whose Jacobian has a constant determinant, as the paper's theory
        for Gaussian sources assumes. It cannot undo saturating channels.

    Attributes
    ----------
    shares_ : ndarray, shape (n_channels, n_components)
        Each source's root-mean-square share of each channel's gradient. A row's squares sum to 1.
    support_ : ndarray of bool, shape (n_channels, n_components)
        Which source drives which channel: where the share exceeds 0.1.
    loadings_ : ndarray, shape (n_channels, n_components)
        From the network's inputs, or a linear model's sources, to the standardised channels.
    """

    sparsity: float = 0.2
    volume_preserving: bool = False

    @property
    def support_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.shares_ > SUPPORT

    def source_model(self, stretches: Stretches) -> SparseMixing:
        mix: Any = self._mix
        return SparseMixing(stretches, self.loadings_, self.sparsity, mix)

    def check_params(self) -> None:
        super().check_params()
        check_option("volume_preserving", self.volume_preserving, (True, False))
        if self.sparsity != 0:
            check_positive("sparsity", self.sparsity)

    def _plan(self, stretches: Stretches, most: int) -> tuple[SparseMixing, int]:
        return SparseMixing(stretches, to_channels(self._group)[:, :most], self.sparsity), most

    def _search(self, model: Any, n_components: int, rng: np.random.Generator) -> Outcome:
        settings = self._settings()
        recipe = SparseRecipe(model, settings.n_layers, self.volume_preserving)
        return search_sparse(recipe, settings, rng)

    def _judge(self, model: Any, outcome: Outcome) -> None:
        super()._judge(model, outcome)
        if model.lead is not None:
            self.notes_.append(
                "Another support is about as sparse. Over all samples, the likelier one leads by "
                f"{model.lead:.1f} nats; under about 20, check that it comes back in other data."
            )

    def _describe(self, model: Any, sources: np.ndarray, rng: np.random.Generator) -> None:
        self.loadings_ = model.loadings
        if self._network is None:
            white = spread(model.stretches.data, 10_000)[:, : self.n_components_]
            self.loadings_ = model.loadings @ np.linalg.lstsq(spread(sources, 10_000), white)[0].T
        self.shares_ = self.source_model(model.stretches).shares(sources)
