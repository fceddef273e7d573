"""Cluster new data in the features of a network fitted to other data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nica_mne.adapters.recordings import as_recordings
from nica_mne.core.arguments import check_count, generator
from nica_mne.core.models.segments import plan_segments
from nica_mne.core.stretches import indices, lengths, spread
from nica_mne.core.structure.mixture import Mixture, fit_mixture
from nica_mne.core.threads import one_thread
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.base import BaseICA

MOST_CLUSTERS = 100
_MOST_SAMPLES, _MOST_SEGMENTS, _SAMPLES_PER_CLUSTER = 20_000, 32, 20


@fill_doc
@dataclass(frozen=True, eq=False)
class Clustering:
    """Clusters of samples, numbered from the largest.

    Attributes
    ----------
    labels : ndarray | list
        What `predict` gives for the data that were clustered.
    model : estimator
        The model whose sources were clustered.
    mixture : Mixture
        The fitted mixture of those sources.
    """

    labels: Any
    model: BaseICA
    mixture: Mixture

    def predict_proba(self, X: Any, *, subject: Any = None) -> Any:
        """Give each cluster's probability at each sample.

        Parameters
        ----------
        %(X)s
        %(subject)s

        Returns
        -------
        probabilities : ndarray, shape (n_times, n_clusters) or (n_epochs, n_clusters, n_times)
        """
        return _each(self._probabilities, self.model.transform(X, subject=subject))

    def predict(self, X: Any, *, subject: Any = None) -> Any:
        """Give each sample's likeliest cluster.

        Parameters
        ----------
        %(X)s
        %(subject)s

        Returns
        -------
        labels : ndarray of int, shape (n_times,) or (n_epochs, n_times)
        """
        return _each(lambda p: p.argmax(axis=1), self.predict_proba(X, subject=subject))

    def _probabilities(self, sources: np.ndarray) -> np.ndarray:
        last = np.moveaxis(np.asarray(sources), 1, -1)
        flat = self.mixture.probabilities(last.reshape(-1, last.shape[-1]))
        return np.moveaxis(flat.reshape(*last.shape[:-1], -1), -1, 1)


@fill_doc
def cluster(
    model: BaseICA,
    X: Any,
    n_clusters: int,
    *,
    reference: Any,
    subject: Any = None,
    random_state: Any = None,
) -> Clustering:
    """Cluster the samples of ``X``, each on its own, by how a fitted model's sources are spread.

    Matsuda & Hyvärinen (2019), "Estimation of non-normalized mixture models". The sources give
    the sufficient statistics of a mixture whose normalising constants are unknown. It is fitted
    by noise-contrastive estimation, with the segments of ``reference`` as noise. Clusters may
    differ in their sources' variances and means, and need not have occurred in training.

    Parameters
    ----------
    model : estimator
        Fitted, usually `TCL`. It is not changed.
    X, reference : Raw | Epochs | ndarray | list
        The data to cluster, and the data that ``model`` was fitted on. BAD spans are not learnt
        from.
    n_clusters : int
        From 2 to 100.
    subject : str | int | None
        Whose data both are, for a group model.
    %(random_state)s

    Returns
    -------
    result : Clustering
    """
    check_is_fitted(model)
    if (check_count("n_clusters", n_clusters, 2) or 0) > MOST_CLUSTERS:
        raise ValueError(f"The limit is n_clusters={MOST_CLUSTERS}, got {n_clusters}.")
    rng, unmixing = generator(random_state), model.unmixing_.of(subject)
    new = unmixing.stretches(as_recordings(X))
    if len(new.data) < (least := _SAMPLES_PER_CLUSTER * n_clusters):
        raise ValueError(
            f"The data are too short: {n_clusters} clusters take {new.describe(least)}, and there "
            f"are {new.describe(len(new.data))}. Lower n_clusters."
        )
    old = unmixing.stretches(as_recordings(reference))
    length = getattr(model, "segment_length_", None)
    segments = spread(plan_segments(old, length, 1, fixed=True)[0].segments, _MOST_SEGMENTS)
    noise = old.data[spread(indices(segments), _MOST_SAMPLES)]
    numbers = spread(np.repeat(np.arange(len(segments)), lengths(segments)), _MOST_SAMPLES)
    with one_thread():
        mixture = fit_mixture(spread(new.data, _MOST_SAMPLES), n_clusters, noise, numbers, rng)
    labels = Clustering(None, model, mixture).predict(X, subject=subject)
    return Clustering(labels, model, mixture)


def _each(function: Any, arrays: Any) -> Any:
    return [function(x) for x in arrays] if isinstance(arrays, list) else function(arrays)
