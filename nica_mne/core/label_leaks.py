"""Whether what a fit was told about some samples gives their trials' labels away."""

import numpy as np
from scipy.special import entr


def as_marks(values: np.ndarray) -> np.ndarray:
    """Give classes as one column, and columns of continuous values as their quartiles."""
    if values.ndim == 1:
        return values[:, None]
    edges = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    return (values[:, None] > edges).sum(axis=1, dtype="u1")


def reveals_labels(trials: np.ndarray, marks: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether rows of marks, each found in one of the trials, depend on those trials' labels.

    It is a permutation test of the greatest mutual information of any column. Marks that settle
    all or most of the labels need less evidence, so that a handful of trials is enough.
    """
    if not len(trials):
        return False
    found, trials = np.unique(trials, return_inverse=True)
    values, codes = np.unique(marks, return_inverse=True)
    counts = np.zeros((len(found), marks.shape[1], len(values)))
    np.add.at(counts, (trials[:, None], np.arange(marks.shape[1]), codes), 1)
    classes = (np.unique(labels[found])[:, None] == labels[found]).astype(float)

    def information(members: np.ndarray) -> float:
        table = np.tensordot(members, counts, 1)
        margins = entr(table.sum(axis=0)).sum(axis=1) + entr(table.sum(axis=2)).sum(axis=0)
        return float((margins - entr(table).sum(axis=(0, 2))).max())

    rng, least = np.random.default_rng(0), information(classes) - 1e-6
    share = np.mean([information(rng.permutation(classes, axis=1)) >= least for _ in range(2000)])
    table = np.tensordot(classes, counts, 1)
    errors = len(trials) - table.max(axis=0).sum(axis=1).max()
    errors_without = len(trials) - table[:, 0].sum(axis=1).max()
    return bool(share <= (0.1 if not errors else 0.02 if errors <= errors_without / 2 else 0.002))
