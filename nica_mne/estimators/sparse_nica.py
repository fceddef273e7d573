"""Nonlinear ICA from a sparse mixing."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.loadings import to_channels
from nica_mne.core.arguments import check_option, check_positive
from nica_mne.core.models.sparse_mixing import SparseMixing
from nica_mne.core.stretches import Stretches, spread
from nica_mne.core.structure.sparse_networks import SparseRecipe, search_sparse
from nica_mne.core.structure.sparsity import SUPPORT
from nica_mne.core.training.candidates import Settings
from nica_mne.core.training.search import Outcome
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class SparseNICA(NonlinearICA):
    """Nonlinear ICA for mixings in which each channel sees only a few sources.

    Zheng, Ng & Zhang (2022), "On the identifiability of nonlinear ICA: sparsity and beyond". It
    needs neither time structure nor labels. An invertible network takes the leading principal
    components to Gaussian sources, so each is found up to a monotone distortion.

    Parameters
    ----------
    sparsity : float
        The weight of the penalty on the mixing's Jacobian, against the log-likelihood. 0 gives a
        control that identifies nothing.
    volume_preserving : bool
        Whether to use a network whose Jacobian has a constant determinant, as the paper's theory
        for Gaussian sources assumes. It cannot undo saturating channels.
    %(base_parameters)s
    %(network_parameters)s

    Attributes
    ----------
    shares_ : ndarray, shape (n_channels, n_components)
        Each source's root-mean-square share of each channel's gradient. A row's squares sum to 1.
    loadings_ : ndarray, shape (n_channels, n_components)
        From the network's inputs, or a linear model's sources, to the standardised channels.
    %(base_attributes)s
    %(network_attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> import nica_mne as nica
    >>> sources = np.random.default_rng(0).normal(size=(5000, 3))
    >>> X = sources @ np.array([[1, 0, 0, 1, 0], [0, 1, 0, 1, 1], [0, 0, 1, 0, 1]])
    >>> model = nica.SparseNICA(n_layers=1, random_state=0).fit(X)
    >>> model.support_.sum(axis=1).tolist()  # how many sources drive each channel
    [1, 1, 1, 2, 2]
    """

    sparsity: float = 0.2
    volume_preserving: bool = False

    @property
    def support_(self) -> np.ndarray:
        """Where ``shares_`` exceeds 0.1: which source (column) drives which channel (row)."""
        check_is_fitted(self)
        return self.shares_ > SUPPORT

    def source_model(self, stretches: Stretches) -> SparseMixing:
        mix: Any = self.unmixing_.mix
        return SparseMixing(stretches, self.loadings_, self.sparsity, mix)

    def check_params(self) -> None:
        super().check_params()
        check_option("volume_preserving", self.volume_preserving, (True, False))
        if self.sparsity != 0:
            check_positive("sparsity", self.sparsity)

    def _demix(self, data: TrainingData) -> Solution:
        def search(model: Any, _: int, settings: Settings, rng: np.random.Generator) -> Outcome:
            recipe = SparseRecipe(model, settings.n_layers, self.volume_preserving)
            return search_sparse(recipe, settings, rng)

        n = data.n_components
        model = SparseMixing(data.stretches, to_channels(data.group)[:, :n], self.sparsity)
        return Solution(self._search(data, model, n, search), partial(self._describe, model))

    def _judge(self, model: Any, outcome: Outcome) -> None:
        super()._judge(model, outcome)
        if model.lead is not None:
            self.notes_.append(
                "Another support is about as sparse. Over all samples, the likelier one leads by "
                f"{model.lead:.1f} nats; under about 20, check that it comes back in other data."
            )

    def _describe(self, model: SparseMixing, sources: np.ndarray) -> None:
        self.loadings_ = model.loadings
        if self.unmixing_.network is None:
            white = spread(model.stretches.data, 10_000)[:, : self.n_components_]
            self.loadings_ = model.loadings @ np.linalg.lstsq(spread(sources, 10_000), white)[0].T
        self.shares_ = self.source_model(model.stretches).shares(sources)
