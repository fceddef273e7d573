"""Scores by scikit-learn's names, from a linear model's outputs."""

import re
import warnings
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

_AREAS = ("roc_auc", "roc_auc_ovr")
_WORDS = {"r2": "R²", "roc_auc": "ROC AUC", "f1": "F1"}


def is_regression(name: str) -> bool:
    """Tell whether a score is one for continuous targets."""
    return bool(re.search("^r2$|variance|error|deviance", name))


def check_scoring(name: Any) -> None:
    """Refuse anything but None and the names of scores that need no probabilities."""
    if name is None:
        return
    if not isinstance(name, str) or name not in get_scorer_names():
        close = get_close_matches(str(name).lower(), get_scorer_names(), 1, 0.4)
        raise ValueError(
            f"scoring must be one of sklearn.metrics.get_scorer_names(), got {name!r}."
            + "".join(f" Did you mean {own!r}?" for own in close)
        )
    if re.search("log_loss|brier", name):
        raise ValueError(
            f"scoring={name!r} needs probabilities, which an SVM does not give. 'roc_auc' uses "
            "its decision values."
        )


@dataclass(frozen=True)
class Scorer:
    """A score, where more is better.

    It takes the truth, as class numbers or values, and outputs of shape (..., n_trials, n_outputs):
    a decision value for each class, or one predicted value. The usual scores are computed here for
    many outputs at once, as a permutation test over pairs of times needs thousands.
    """

    name: str

    @property
    def words(self) -> str:
        """The name as a sentence has it."""
        return _WORDS.get(self.name, self.name.replace("_", " "))

    @property
    def heading(self) -> str:
        """The name as an axis has it."""
        return self.words[0].upper() + self.words[1:]

    @property
    def is_symmetric(self) -> bool:
        """Whether classes can trade names without changing the score."""
        return self.name in ("balanced_accuracy", "accuracy", *_AREAS)

    def __call__(self, truth: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Give a score for each set of outputs; NaN where these trials define none."""
        counts = np.zeros(0) if is_regression(self.name) else np.bincount(truth)
        if self.name == "balanced_accuracy":
            right = outputs.argmax(axis=-1) == truth
            return np.mean([right[..., truth == c].mean(axis=-1) for c in counts.nonzero()[0]], 0)
        if self.name == "accuracy":
            return (outputs.argmax(axis=-1) == truth).mean(axis=-1)
        if self.name in _AREAS:
            return np.mean([_area(truth == c, outputs[..., c]) for c in counts.nonzero()[0]], 0)
        if self.name == "r2":
            return 1 - ((outputs[..., 0] - truth) ** 2).mean(axis=-1) / (
                truth.var() if np.ptp(truth) else np.nan
            )
        scores = np.full(outputs.shape[:-2], np.nan)
        for place in np.ndindex(scores.shape):
            try:
                scores[place] = self._by_name(truth, outputs[place])
            except ValueError:
                continue
        return scores

    def check(self, truth: np.ndarray, n_classes: int) -> None:
        """Refuse a score that does not suit these targets, before anything is fitted."""
        if not n_classes and not is_regression(self.name):
            raise ValueError(
                f"scoring={self.name!r} is for classes, but y has {len(np.unique(truth))} distinct "
                "numbers and counts as continuous. Use a score such as 'r2', or bin y."
            )
        if self.name not in _AREAS:
            try:
                self._by_name(truth, np.eye(n_classes)[truth] if n_classes else truth[:, None])
            except ValueError as error:
                what = f"{n_classes} classes" if n_classes else "these values of y"
                raise ValueError(f"scoring={self.name!r} does not suit {what}: {error}") from error

    def chance(self, truth: np.ndarray, outputs: np.ndarray) -> float:
        """Give the score of knowing nothing: of the mean value, or of outputs in a random order."""
        if self.name in ("balanced_accuracy", "r2", *_AREAS):
            return {"balanced_accuracy": 1 / outputs.shape[-1], "r2": 0.0}.get(self.name, 0.5)
        if is_regression(self.name):
            return float(self(truth, np.full((len(truth), 1), truth.mean())))
        rng = np.random.default_rng(0)
        return float(np.mean([self(rng.permutation(truth), outputs) for _ in range(50)]))

    def _by_name(self, truth: np.ndarray, outputs: np.ndarray) -> float:
        given = _Values() if is_regression(self.name) else _Decisions(outputs.shape[1])
        with warnings.catch_warnings():
            # A single fold may lack a class, or never predict it.
            warnings.simplefilter("ignore")
            return float(get_scorer(self.name)(given, outputs.astype(float), truth))


def _area(positive: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give the area under the ROC curve, from the ranks of the positive trials."""
    n = positive.sum()
    pairs = n * (len(positive) - n) or np.nan
    return (rankdata(values.astype(float), axis=-1) @ positive - n * (n + 1) / 2) / pairs


class _Values(RegressorMixin, BaseEstimator):
    """Hands predictions to a scorer, which wants an estimator."""

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0]


class _Decisions(ClassifierMixin, BaseEstimator):
    """Hands decision values to a scorer. Its probabilities serve only to rank the trials."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes, self.classes_ = n_classes, np.arange(n_classes)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def decision_function(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 1] if self.n_classes == 2 else outputs

    def predict_proba(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=1)
