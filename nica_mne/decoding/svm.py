"""A scaled, class-balanced linear SVM for one fold, tuned on its training trials alone."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from nica_mne.decoding.splits import Fold

# C times the number of features: the scale on which standardised features compare.
_STRENGTHS = np.array([0.03, 0.3, 3.0, 30.0])
_UNTUNED = 2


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
        self._widths = {name: x.shape[1] for name, x in scaled.items()}
        self._features = {name: _compress(x, fold.train) for name, x in scaled.items()}
        self._inner = inner if C is None or len(scaled) > 1 else []
        self._spectra = {
            name: [_spectrum(x, split) for split in self._inner]
            for name, x in self._features.items()
        }

    def predict(self, labels: np.ndarray) -> tuple[np.ndarray, str, float]:
        """Train on the fold's training labels; give the test predictions, features and C."""
        train, test = self._fold
        name, C = self._tune(labels)
        x = self._features[name]
        if np.ptp(labels[train]) == 0:
            return np.full(len(test), labels[train[0]]), name, C
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm = LinearSVC(C=C, class_weight="balanced", dual=False, tol=1e-3).fit(
                x[train], labels[train]
            )
        return svm.predict(x[test]), name, C

    def _tune(self, labels: np.ndarray) -> tuple[str, float]:
        first = next(iter(self._widths))
        if not self._inner:
            return first, self._C or float(_STRENGTHS[_UNTUNED] / self._widths[first])
        targets = np.zeros((len(labels), labels.max() + 1))
        targets[self._fold.train, labels[self._fold.train]] = 1
        targets /= np.maximum(targets.sum(axis=0), 1)
        truth = np.concatenate([_centred(targets, split.test) for split in self._inner])
        best = (-np.inf, first, 1.0)
        for name, width in self._widths.items():
            options = _STRENGTHS / width if self._C is None else np.array([self._C])
            guesses = []
            for split, (left, values, right) in zip(self._inner, self._spectra[name], strict=True):
                weights = right @ _centred(targets, split.train)
                guesses.append(left @ (weights / (values[:, None] + 0.5 / options[:, None, None])))
            guess = np.concatenate(guesses, axis=1)
            # A correlation is steadier than an accuracy over a few dozen trials.
            fit = (guess * truth).sum(axis=(1, 2)) / (np.linalg.norm(guess, axis=(1, 2)) + 1e-300)
            if fit.max() > best[0]:
                best = (fit.max(), name, float(options[fit.argmax()]))
        return best[1:]


def standardise(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Scale columns to zero mean and unit variance over ``rows``; constant ones become zero."""
    mean, spread = x[rows].mean(axis=0), x[rows].std(axis=0)
    return (x - mean) / np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)


def _centred(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return x[rows] - x[rows].mean(axis=0)


def _compress(x: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Rotate to the span of the training trials, which leaves a linear SVM as it is."""
    if x.shape[1] <= len(train):
        return x
    products = x @ x[train].T
    values, vectors = np.linalg.eigh(products[train])
    keep = values >= min(values[-1], 1e-10 * values[-1] + 1e-30)
    return products @ (vectors[:, keep] / np.sqrt(np.maximum(values[keep], 1e-30)))


def _spectrum(x: np.ndarray, split: Fold) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Factor ridge regression: it predicts ``left @ (right @ y / (values + a))``."""
    train = _centred(x, split.train)
    test = x[split.test] - x[split.train].mean(axis=0)
    values, vectors = np.linalg.eigh(train.T @ train)
    return test @ vectors, values, (train @ vectors).T
