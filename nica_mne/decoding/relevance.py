"""A table of features, and how much each has to do with the labels of some training trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nica_mne.decoding.features import tangent_vectors

# At this evidence a feature has half of the full weight. Without such a ceiling, the features of
# an easy class would drown those that part the others.
_HALF_WEIGHT = 50.0
# Features with less evidence, about p > 0.04, weigh next to nothing, unless there are few others.
_LEAST_EVIDENCE, _LEAST_FEATURES = 1.0, 64


@dataclass(frozen=True)
class Table:
    """Features of every trial, shape (n_trials, n_features), and how many are of each kind."""

    values: np.ndarray
    widths: dict[str, int]

    @classmethod
    def of(cls, kinds: Mapping[str, np.ndarray], people: Sequence[np.ndarray]) -> "Table":
        """Join the kinds, and standardise the trials of each of ``people`` without labels."""
        flat = {name: tangent_vectors(x) if x.ndim == 3 else x for name, x in kinds.items()}
        values = np.concatenate(list(flat.values()), axis=1, dtype=np.float32)
        for own in people:
            values[own] = standardised(values[own])[0]
        return cls(values, {name: x.shape[1] for name, x in flat.items()})


FoldFeatures = Callable[[np.ndarray, np.ndarray], Table]
"""Takes the training trials' numbers and all targets; gives every trial's features."""


def constant(table: Table) -> FoldFeatures:
    """Give features that are the same for every fold."""
    return lambda *_: table


class Relevance(NamedTuple):
    """Each feature's mean and inverse deviation, and its evidence under each row of targets."""

    mean: np.ndarray
    scale: np.ndarray
    evidence: np.ndarray


def standardised(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Standardise columns in place; also give their means and scales. Constant ones become 0."""
    first = x[0].copy()
    x -= first
    mean = x.mean(axis=0)
    x -= mean
    deviation = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    scale = 1 / np.where(deviation > 1e-6 * np.abs(first) + 1e-18, deviation, np.inf)
    x *= scale
    return x, first + mean, scale


def measure_relevance(
    values: np.ndarray, train: np.ndarray, targets: np.ndarray, n_classes: int
) -> Relevance:
    """Test each feature against each row of ``targets``, on the ``train`` trials alone.

    The test is a one-way analysis of variance, or a correlation if ``n_classes`` is 0. Its evidence
    lies a little under minus the log of the p-value, for any number of classes.
    """
    contrasts = _contrasts(targets[:, train], n_classes)
    width, parts = max(64, 2**18 // len(train)), []
    for start in range(0, values.shape[1], width):
        x, mean, scale = standardised(values[train, start : start + width])
        sums = (contrasts.reshape(-1, len(train)) @ x).reshape(*contrasts.shape[:2], -1)
        parts.append((mean, scale, np.einsum("bcp,bcp->bp", sums, sums) / len(train)))
    mean, scale, explained = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
    freedom = max(1, n_classes - 1)
    # Bartlett's chi-squared over its degrees of freedom, and Chernoff's bound on its tail.
    ratio = -np.log1p(-np.minimum(explained, 1 - 1e-5))
    ratio = np.maximum(ratio * (max(len(train) - 1.5 - freedom / 2, 0.5) / freedom), 1)
    return Relevance(mean, scale, freedom / 2 * (ratio - 1 - np.log(ratio)))


def weigh(evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the features worth keeping, and their weights."""
    kept = np.flatnonzero(evidence >= _LEAST_EVIDENCE)
    if len(kept) < _LEAST_FEATURES:
        kept = np.sort(
            np.argpartition(-evidence, min(_LEAST_FEATURES, len(evidence)) - 1)[:_LEAST_FEATURES]
        )
    own = evidence[kept] + np.float32(0.01)
    return kept, own / (own + np.float32(_HALF_WEIGHT))


def _contrasts(targets: np.ndarray, n_classes: int) -> np.ndarray:
    """Give unit vectors that span each row of targets, shape (n_rows, n_vectors, n_trials)."""
    if n_classes:
        vectors = (targets[:, None] == np.arange(n_classes)[:, None]).astype(np.float32)
    else:
        vectors = (targets - targets.mean(axis=1, keepdims=True))[:, None]
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True)
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)
