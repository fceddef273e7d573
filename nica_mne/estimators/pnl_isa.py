"""Post-nonlinear independent subspace analysis."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from nica_mne.adapters.loadings import to_channels
from nica_mne.adapters.recordings import as_recordings
from nica_mne.core.arguments import check_count, check_option
from nica_mne.core.evidence import standard_error
from nica_mne.core.networks.demixers import Demixer
from nica_mne.core.stretches import Stretches
from nica_mne.core.structure.non_gaussianity import shape_gains
from nica_mne.core.structure.post_nonlinear import solve
from nica_mne.core.structure.subspaces import Subspaces
from nica_mne.core.threads import one_thread
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.base import BaseICA
from nica_mne.estimators.nonlinear import NothingFoundWarning
from nica_mne.unmixing.fitting import Solution
from nica_mne.unmixing.training_data import TrainingData


@fill_doc
@dataclass(kw_only=True, repr=False, eq=False)
class PNLISA(BaseICA):
    """Independent groups of sources, mixed linearly and seen by sensors that each distort.

    Szabó, Póczos, Szirtes & Lőrincz (2007), "Post nonlinear independent subspace analysis". A
    rising curve for each channel is fitted from its ranks; linear ICA follows, and components
    that stay dependent are grouped. Each subspace is found up to a rotation inside it. With
    ``n_components=None``, a cliff in the eigenvalues sets the number of sources.

    Parameters
    ----------
    subspace_size : int | list of int | "auto"
        One size for all subspaces, each one's size in any order, or sizes found from the data.
    n_layers : 1 | 2 | "auto"
        1 is linear, 2 fits the curves, and "auto" keeps them if the likelihood is clearly higher.
    %(base_parameters)s

    Attributes
    ----------
    subspaces_ : list of list of int
        The components of each subspace. They lie side by side, and subspaces are ordered by
        their strongest component.
    dependence_ : ndarray, shape (n_components, n_components)
        What the grouping used: about twice each pair's mutual information, where that is small.
    eigenvalues_ : ndarray, shape (n_channels,)
        Of the Gaussianised channels or, in a linear model, the standardised ones.
    n_layers_ : int
        1 if the model is linear, else 2.
    identified_ : bool
        Whether any source is clearly not Gaussian.
    %(base_attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> import nica_mne as nica
    >>> rng = np.random.default_rng(0)
    >>> angles = rng.uniform(0, 2 * np.pi, (5000, 2))  # two independent circles
    >>> X = np.hstack([np.cos(angles), np.sin(angles)]) @ rng.normal(size=(4, 4))
    >>> nica.PNLISA(subspace_size=2, random_state=0).fit(X).subspaces_
    [[0, 1], [2, 3]]
    """

    subspace_size: int | Sequence[int] | Literal["auto"] = "auto"
    n_layers: Literal[1, 2, "auto"] = "auto"

    def score(self, X: Any, y: Any = None, *, subject: Any = None) -> float:
        """Give the held-out log-loss gain of the sources' histograms over Gaussians.

        Parameters
        ----------
        %(X)s
        %(y)s
        %(subject)s

        Returns
        -------
        score : float
            In nats a sample. Higher is better.
        """
        with one_thread():
            sources = self.unmixing_.of(subject).stretches(as_recordings(X))
            return float(shape_gains(sources).mean(axis=1).sum())

    def check_params(self) -> None:
        super().check_params()
        check_option("n_layers", self.n_layers, (1, 2, "auto"))
        size: Any = self.subspace_size
        n = None if isinstance(self.n_components, float) else self.n_components
        if np.ndim(size) == 0:
            step = check_count("subspace_size", size, 1, "auto") or 1
            fits = (n or 0) % step == 0
        else:
            total = sum(check_count("subspace_size", item, 1) or 0 for item in size)
            fits = total > 0 and n in (None, total)
        if not fits:
            raise ValueError(
                f"subspace_size={size!r} does not make up n_components={self.n_components}: one "
                "size must divide it, and a list of sizes must sum to it."
            )

    def always_linear(self) -> bool:
        return self.n_layers == 1

    def _count(self, data: TrainingData, shown: int | None) -> tuple[int, list[int] | None]:
        """Settle the number of components and their groups' sizes, given what eigenvalues show."""
        size, n_dims = np.array(self.subspace_size), len(data.group.whitener)
        n = data.n_components if data.fixed else min(shown or data.n_components, n_dims)
        if size.dtype.kind == "U":
            return n, None
        sizes = size.tolist() if size.ndim else [int(size)] * max(1, n // int(size))
        if sum(sizes) > n_dims:
            raise ValueError(
                f"subspace_size={self.subspace_size!r} takes {sum(sizes)} components, but the data "
                f"support {n_dims} (rank {self.rank_}, {self.n_samples_} samples)."
            )
        return sum(sizes), sizes

    def _demix(self, data: TrainingData) -> Solution:
        channels = Demixer(to_channels(data.group))
        n_layers = None if self.n_layers == "auto" else self.n_layers
        found = solve(data.stretches, channels, partial(self._count, data), n_layers, data.rng)
        subspaces, self.eigenvalues_ = found.subspaces, found.eigenvalues
        self.n_layers_ = 1 if found.curves is None else 2
        if found.curves is None:
            demixer = Demixer(subspaces.filters @ channels.filters)
        else:
            demixer = Demixer(channels.filters, found.curves, np.eye(len(subspaces.groups)))
        describe = partial(self._describe, data.stretches)
        return Solution(demixer, describe, order=partial(self._order, subspaces))

    def _order(self, subspaces: Subspaces, by_strength: np.ndarray) -> np.ndarray:
        """Draw each subspace to its strongest member."""
        groups = subspaces.groups[by_strength]
        leaders = (groups[:, None] == groups).argmax(axis=1)
        order = by_strength[np.argsort(leaders, kind="stable")]
        self.subspaces_ = [
            np.flatnonzero(np.sort(leaders) == k).tolist() for k in np.unique(leaders)
        ]
        self.dependence_ = subspaces.dependence[np.ix_(order, order)]
        return order

    def _describe(self, stretches: Stretches, sources: np.ndarray) -> None:
        rows = shape_gains(stretches.with_data(sources))
        self.identified_ = any(x.mean() > 4 * standard_error(x) for x in rows)
        if not self.identified_:
            self.notes_.append(
                "PNLISA found nothing to identify: there is no sign of sources that are not "
                "Gaussian. Its components are arbitrary. Try more data or another method."
            )
            warnings.warn(self.notes_[-1], NothingFoundWarning, stacklevel=5)
