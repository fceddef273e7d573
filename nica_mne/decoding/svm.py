"""A scaled, class-balanced linear SVM for one fold, tuned on its training trials alone.

It has the solution of scikit-learn's ``LinearSVC``. It is solved here because the trials' inner
products then serve every class, value of C and permutation; benchmarks/svm.py measures the gain.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dposv

from nica_mne.decoding.splits import Fold

# C times the number of features: the scale on which standardised features compare.
_STRENGTHS = np.array([0.03, 0.3, 3.0, 30.0])
_UNTUNED = 2
_MOST_STEPS = 100


class FoldSVM:
    """Everything about a fold that does not depend on the labels, prepared once.

    C, and the kind of features where there are several, are chosen on ``inner`` folds with the
    SVM's least-squares form. That form has the same solution while all trials lie inside the
    margin, and is linear in the labels, so a permutation test can repeat the tuning cheaply.
    """

    def __init__(
        self, kinds: dict[str, np.ndarray], fold: Fold, inner: Sequence[Fold], C: float | None
    ) -> None:
        self._fold, self._C = fold, C
        scaled = {name: standardise(x, fold.train) for name, x in kinds.items()}
        if len(scaled) > 1:
            # Each kind gets the same weight, however many features it has.
            width = np.mean([x.shape[1] for x in scaled.values()])
            both = np.hstack([x * np.sqrt(width / x.shape[1]) for x in scaled.values()])
            scaled = {" and ".join(scaled): both, **scaled}
        self._designs = {name: Design(x, fold) for name, x in scaled.items()}
        # From here on, trials are numbered by their place among the training trials.
        inner = inner if C is None or len(scaled) > 1 else []
        self._inner = [Fold(*(np.searchsorted(fold.train, x) for x in split)) for split in inner]

    def predict(self, labels: np.ndarray) -> tuple[np.ndarray, list[tuple[str, float]]]:
        """Train on each row of ``labels``; give its test predictions, and its features and C."""
        labels = labels[:, self._fold.train]
        chosen = self._tune(labels)
        guesses = [
            self._designs[name].classify(own, C)
            for own, (name, C) in zip(labels, chosen, strict=True)
        ]
        return np.array(guesses), chosen

    def _tune(self, labels: np.ndarray) -> list[tuple[str, float]]:
        if not self._inner:
            name, design = next(iter(self._designs.items()))
            return [(name, self._C or float(_STRENGTHS[_UNTUNED] / design.width))] * len(labels)
        targets = labels.T[:, :, None] == np.arange(labels.max() + 1)
        targets = targets / np.maximum(targets.sum(axis=0), 1)
        options, fits = [], []
        for name, design in self._designs.items():
            values = _STRENGTHS / design.width if self._C is None else np.array([self._C])
            agreement, energy = np.zeros((2, len(values), len(labels)))
            for split in self._inner:
                guess = design.regress(split, _centred(targets[split.train]), 0.5 / values)
                agreement += (guess * _centred(targets[split.test])).sum(axis=(1, 3))
                energy += (guess**2).sum(axis=(1, 3))
            options += [(name, float(C)) for C in values]
            # A correlation is steadier than an accuracy over a few dozen trials.
            fits.append(agreement / (np.sqrt(energy) + 1e-300))
        return [options[best] for best in np.concatenate(fits).argmax(axis=0)]


class Design:
    """A fold's features, with a column of ones for the intercept.

    With few trials for their number, the weights are kept as a mixture of the training trials,
    and each trial as its inner products with those.
    """

    def __init__(self, x: np.ndarray, fold: Fold) -> None:
        self.width = x.shape[1]
        self._dual = len(fold.train) <= 2 * self.width
        self._train, self._test = (np.column_stack([x[rows], np.ones(len(rows))]) for rows in fold)
        if self._dual:
            self._train, self._test = self._train @ self._train.T, self._test @ self._train.T

    def regress(self, split: Fold, targets: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """Predict the split's test trials from centred targets, with each of the ridges."""
        y = targets.reshape(len(targets), -1)
        x = self._train[:, split.train] if self._dual else self._train
        train, test = x[split.train], x[split.test]
        mean = train.mean(axis=0)
        train -= mean
        if self._dual:
            train -= train.mean(axis=1, keepdims=True)
        else:
            train, y = train.T @ train, train.T @ y
        guesses = (test - mean) @ np.array([_solve(train.copy(), ridge, y) for ridge in ridges])
        return guesses.reshape(len(ridges), len(test), *targets.shape[1:])

    def classify(self, labels: np.ndarray, C: float) -> np.ndarray:
        """Set each class against the rest, and give the class of each test trial."""
        classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        costs = C * len(labels) / (len(classes) * counts[codes])
        if len(classes) <= 2:
            second = self._test @ self._separate(2.0 * codes - 1, costs) > 0
            return np.where(second, classes[-1], classes[0])
        weights = [
            self._separate(np.where(labels == c, 1.0, -1.0), np.where(labels == c, costs, C))
            for c in classes
        ]
        return classes[(self._test @ np.transpose(weights)).argmax(axis=1)]

    def _separate(self, signs: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Minimise half the weights' squared norm plus the squared hinge loss, by Newton's method.

        Each step is ridge regression on the trials inside the margin, so it is exact once those
        stay the same.
        """

        def loss(weights: np.ndarray, outputs: np.ndarray) -> float:
            norm = weights @ (outputs if self._dual else weights)
            return norm / 2 + costs @ np.maximum(1 - signs * outputs, 0) ** 2

        weights, outputs = np.zeros(self._train.shape[1]), np.zeros(len(signs))
        for _ in range(_MOST_STEPS):
            inside = signs * outputs < 1
            aim = self._ridge(np.flatnonzero(inside), signs[inside], costs[inside])
            reached = self._train @ aim
            if np.array_equal(signs * reached < 1, inside):
                return aim
            before = loss(weights, outputs)
            for _ in range(30):
                if loss(aim, reached) < before:
                    break
                aim, reached = (aim + weights) / 2, (reached + outputs) / 2
            else:
                break
            weights, outputs = aim, reached
        return weights

    def _ridge(self, rows: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> np.ndarray:
        weights = np.zeros(self._train.shape[1])
        if not self._dual:
            x = self._train[rows] * np.sqrt(costs)[:, None]
            weights = _solve(x.T @ x, 0.5, x.T @ (signs * np.sqrt(costs)))
        elif len(rows):
            weights[rows] = _solve(self._train[rows].take(rows, axis=1), 0.5 / costs, signs)
        return weights


def standardise(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Scale columns to zero mean and unit variance over ``rows``; constant ones become zero."""
    mean, spread = x[rows].mean(axis=0), x[rows].std(axis=0)
    return (x - mean) / np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)


def _centred(x: np.ndarray) -> np.ndarray:
    return x - x.mean(axis=0)


def _solve(products: np.ndarray, ridge: np.ndarray | float, y: np.ndarray) -> np.ndarray:
    """Solve ``(products + diag(ridge)) @ x = y``, using up ``products``."""
    # A ridge under the rounding of the products would not keep them positive definite.
    products.flat[:: len(products) + 1] += np.maximum(ridge, 1e-12 * products.trace())
    return dposv(products.T, y, lower=True, overwrite_a=True)[1]
