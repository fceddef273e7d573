"""All that is learnt from one fold's training trials: scales, relevance and the linear model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nica_mne.decoding import svm
from nica_mne.decoding.relevance import FoldFeatures, Table, measure_relevance, weigh
from nica_mne.decoding.splits import Split

_MOST_STRETCH, _LEAST_SHARE = 1.5, 0.2


@dataclass(frozen=True)
class Learner:
    """How to learn. ``n_classes`` is 0 for regression, and ``C`` is None for "auto"."""

    n_classes: int
    C: float | None
    weighting: bool


class Fit(NamedTuple):
    """A linear model of some ``columns`` of a table, and the ``relevance`` that each was given."""

    columns: np.ndarray
    relevance: np.ndarray
    mean: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray
    C: float
    limits: tuple[float, float]

    def outputs(self, values: np.ndarray) -> np.ndarray:
        """Give each class's decision value, or the predicted value; shape (n_rows, n_outputs)."""
        x = values.take(self.columns, axis=1) - self.mean
        return (x @ self.weights + self.intercept).clip(*self.limits)

    def choice(self, table: Table) -> tuple[str, float]:
        """Name the kinds of features that hold a fifth of the weight or more; give C too."""
        kind = np.searchsorted(np.cumsum(list(table.widths.values())), self.columns, side="right")
        shares = np.bincount(kind, self.relevance**2, len(table.widths))
        main = shares >= min(_LEAST_SHARE * shares.sum(), shares.max())
        return " and ".join(np.array(list(table.widths))[main]), self.C


class Trainer:
    """One split, ready to be fitted to each row of ``targets``, shape (n_rows, n_trials)."""

    def __init__(
        self, learner: Learner, features: FoldFeatures, split: Split, targets: np.ndarray
    ) -> None:
        self.fold, self._learner, self._targets = split.fold, learner, targets
        self.table = features(self.fold.train, targets[0])
        self.relevance = measure_relevance(
            self.table.values, self.fold.train, targets, learner.n_classes
        )
        self._inner = [Trainer(learner, features, Split(own), targets) for own in split.inner]

    def fit(self, row: int = 0, among: np.ndarray | None = None) -> Fit:
        """Fit one row of the targets, with all features or those ``among`` them."""
        learner, (means, scales, evidence) = self._learner, self.relevance
        columns = np.arange(len(means)) if among is None else among
        width, relevance = len(columns), np.ones(len(columns), np.float32)
        if learner.weighting:
            kept, relevance = weigh(evidence[row, columns])
            columns = columns[kept]
        # Trials get unit length. C is given for standardised features, so it grows by their number.
        scale = scales[columns] * relevance / np.linalg.norm(relevance)
        x = self.table.values.take(columns, axis=1)[self.fold.train]
        x -= means[columns]
        x *= scale
        y, C = self._targets[row, self.fold.train], learner.C or 0.5 / width
        if learner.n_classes:
            found = svm.classify(x, y, learner.n_classes, C * width)
            weights, intercept, limits = found[:-1], found[-1], (-np.inf, np.inf)
        else:
            weights = svm.regress(x, y - y.mean(), C * width)[:, None] * self._stretch(row, among)
            # One trial with a large artefact must not ruin the squared error of all.
            limits = (y.min() - np.ptp(y) / 2, y.max() + np.ptp(y) / 2)
            intercept = y.mean(keepdims=True)
        return Fit(
            columns, relevance, means[columns], scale[:, None] * weights, intercept, C, limits
        )

    def _stretch(self, row: int, among: np.ndarray | None) -> float:
        """Find the factor on a regression's weights that does best on the inner folds.

        It is near 0 where nothing can be predicted, so the model then predicts the mean.
        """
        agreement = energy = 0.0
        for inner in self._inner:
            fit, test = inner.fit(row, among), inner.fold.test
            guesses = fit.outputs(inner.table.values)[test, 0] - fit.intercept
            agreement += guesses @ (self._targets[row, test] - fit.intercept)
            energy += guesses @ guesses
        return float(np.clip(agreement / energy, 0, _MOST_STRETCH)) if energy else 1.0
