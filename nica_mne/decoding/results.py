"""What decoding returns: predictions, and the statistics that follow from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import confusion_matrix

from nica_mne.docstrings import fill_doc
from nica_mne.viz import decoding as viz


def balanced_accuracy(labels: np.ndarray, predictions: np.ndarray) -> float:
    """Give the mean recall of the classes that occur in ``labels``."""
    codes = np.unique(labels, return_inverse=True)[1]
    return float(np.mean(np.bincount(codes, labels == predictions) / np.bincount(codes)))


def _weights(labels: np.ndarray) -> np.ndarray:
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return 1 / (len(counts) * counts[codes])


def _interval(values: np.ndarray) -> tuple[float, float]:
    """Give the 95% t interval of the mean."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return float(values.mean() - half), float(values.mean() + half)


@fill_doc
@dataclass(frozen=True, repr=False, eq=False)
class Decoding:
    """Out-of-fold predictions. Arrays have one entry a trial, in the order given.

    Attributes
    ----------
    labels, predictions : ndarray, shape (n_trials,)
        Each trial's true class, and the class that the SVM gave it.
    folds, blocks : ndarray of int, shape (n_trials,)
        The fold that tested each trial, and its series of trials with one label.
    subjects : ndarray, shape (n_trials,) | None
        Whose each trial is, if ``subjects`` was given.
    chosen : list of (str, float)
        The features and the C of each fold.
    null_scores : ndarray, shape (n_permutations,)
        The scores with the blocks' labels permuted; empty if no test ran.
    transductive : bool
        Whether the model was fitted on samples of these trials, though without their labels. It
        is also true where that cannot be ruled out.
    """

    labels: np.ndarray
    predictions: np.ndarray
    folds: np.ndarray
    blocks: np.ndarray
    subjects: np.ndarray | None
    chosen: list[tuple[str, float]]
    null_scores: np.ndarray
    transductive: bool

    @property
    def score(self) -> float:
        """The balanced accuracy of all out-of-fold predictions together."""
        return balanced_accuracy(self.labels, self.predictions)

    @property
    def classes(self) -> np.ndarray:
        """The sorted classes."""
        return np.unique(self.labels)

    @property
    def chance(self) -> float:
        """The score of guessing."""
        return 1 / len(self.classes)

    @property
    def fold_scores(self) -> np.ndarray:
        """Each fold's balanced accuracy."""
        return self.scores_by(self.folds).sort_index().to_numpy()

    @property
    def subject_scores(self) -> "pd.Series[float] | None":
        """Each person's balanced accuracy, where there are several."""
        if self.subjects is None or len(set(self.subjects)) < 2:
            return None
        return self.scores_by(self.subjects)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the mean score over people, where there are several."""
        scores = self.subject_scores
        return None if scores is None else _interval(scores.to_numpy())

    @property
    def p_value(self) -> float | None:
        """The share of permutations, the true labels included, that scored as well."""
        if not len(self.null_scores):
            return None
        return float(1 + (self.null_scores >= self.score - 1e-12).sum()) / (
            1 + len(self.null_scores)
        )

    @property
    def confusion(self) -> np.ndarray:
        """Counts of trials: rows are the true `classes`, columns the predicted ones."""
        pair = (np.searchsorted(self.classes, x) for x in (self.labels, self.predictions))
        return confusion_matrix(*pair, labels=np.arange(len(self.classes)))

    def to_data_frame(self) -> pd.DataFrame:
        """Tabulate the folds.

        Returns
        -------
        table : DataFrame
            A row for each fold: its "score", "n_trials", "features" and "C".
        """
        table = pd.DataFrame(self.chosen, columns=["features", "C"]).rename_axis("fold")
        table.insert(0, "score", self.fold_scores)
        table.insert(1, "n_trials", np.bincount(self.folds))
        return table

    def plot(self, axes: Any = None, show: bool = True) -> Any:
        """Draw the confusion matrix, and the permutation null if there is one.

        Parameters
        ----------
        %(axes_show)s

        %(figure)s
        """
        return viz.plot_decoding(
            self.confusion, self.classes, self.score, self.null_scores, axes, show
        )

    def __repr__(self) -> str:
        parts = [f"balanced accuracy {self.score:.3f} (chance {self.chance:.3f})"]
        if self.interval is not None:
            parts.append("95% interval over people {:.3f}-{:.3f}".format(*self.interval))
        if self.p_value is not None:
            null = "{:.3f}-{:.3f}".format(*np.quantile(self.null_scores, [0.025, 0.975]))
            parts.append(f"permutation null {null}, p = {self.p_value:.3f}")
        parts.append(f"{len(self.labels)} trials in {len(self.chosen)} folds")
        return f"<Decoding | {', '.join(parts)}{', transductive' if self.transductive else ''}>"

    def scores_by(self, keys: Any) -> "pd.Series[float]":
        """Give the balanced accuracy within each value of ``keys``.

        Parameters
        ----------
        keys : array, shape (n_trials,)
            A value for each trial, such as its run.

        Returns
        -------
        scores : Series
            The score of each distinct value.
        """
        keys = np.asarray(keys)
        masks = {key: keys == key for key in pd.unique(keys)}
        return pd.Series(
            {k: balanced_accuracy(self.labels[m], self.predictions[m]) for k, m in masks.items()}
        )


@fill_doc
class Comparison(Mapping[str, Decoding]):
    """Results on the same folds, by name. The first is the one that `paired_tests` is about.

    Parameters
    ----------
    results : dict
        A `Decoding` for each name. ``comparison[name]`` gives it back.
    """

    def __init__(self, results: Mapping[str, Decoding]) -> None:
        self._results = dict(results)

    @classmethod
    def over_people(cls, comparisons: Mapping[Any, "Comparison"]) -> "Comparison":
        """Join the comparisons of people who were each decoded alone, for intervals over them.

        Parameters
        ----------
        comparisons : dict
            A `Comparison` for each person's label, all with the same names in the same order.

        Returns
        -------
        comparison : Comparison
            All their trials together, without the permutation tests.
        """
        names = {tuple(comparison) for comparison in comparisons.values()}
        if len(names) != 1:
            raise ValueError(
                "Every person's comparison must hold the same names, in the same order."
            )
        return cls({n: _joined({p: c[n] for p, c in comparisons.items()}) for n in names.pop()})

    def __getitem__(self, name: str) -> Decoding:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        table = self.to_data_frame().rename_axis(None)
        text = table.to_string(float_format="{:.3f}".format, na_rep="")
        return f"{text}\nBalanced accuracy; chance is {next(iter(self.values())).chance:.3f}."

    def to_data_frame(self) -> pd.DataFrame:
        """Tabulate the scores.

        Returns
        -------
        table : DataFrame
            A row for each name: the "score", and the 95% interval over people ("low", "high") or
            else the "worst fold" and "best fold". "null mean", "p" and "transductive" follow where
            they apply.
        """
        rows: dict[str, dict[str, Any]] = {}
        for name, result in self.items():
            row = rows[name] = {"score": result.score}
            if result.interval is not None:
                row["low"], row["high"] = result.interval
            else:
                row["worst fold"], row["best fold"] = np.quantile(result.fold_scores, [0, 1])
            if result.p_value is not None:
                row["null mean"], row["p"] = result.null_scores.mean(), result.p_value
            if any(other.transductive for other in self.values()):
                row["transductive"] = result.transductive
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    def paired_tests(self, name: str | None = None) -> pd.DataFrame:
        """Test one result, by default the first, against each of the others.

        The two-sided test flips the sign of each person's difference or, for one person, each
        block's. Blocks share training trials, so their p-values are approximate.

        Parameters
        ----------
        name : str | None
            The result to test. None is the first.

        Returns
        -------
        table : DataFrame
            A row for each other result: the "difference" in score, its 95% interval over people
            ("low", "high"), "p", and "p_holm", which corrects for the number of comparisons.
        """
        name = next(iter(self)) if name is None else name
        rows = {other: _paired(self[name], self[other]) for other in self if other != name}
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("against")
        if rows:
            ranked = table["p"].sort_values()
            table["p_holm"] = (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)
        return table

    def plot(self, axes: Any = None, show: bool = True) -> Any:
        """Draw each score with those of its people, or else its folds.

        Parameters
        ----------
        %(axes_show)s

        %(figure)s
        """
        first = next(iter(self.values()))
        by_fold = first.subject_scores is None
        points = [r.fold_scores if by_fold else np.asarray(r.subject_scores) for r in self.values()]
        names = [name + " (transductive)" * r.transductive for name, r in self.items()]
        scores = [result.score for result in self.values()]
        unit = "folds" if by_fold else "people"
        return viz.plot_scores(names, scores, points, unit, first.chance, axes, show)


@fill_doc
@dataclass(frozen=True, eq=False)
class Curve:
    """Decoding as a function of one quantity.

    Attributes
    ----------
    name : str
        The quantity, with its unit.
    x, scores : ndarray, shape (n_points,)
        Its values, and the balanced accuracy at each.
    chance : float
        The score of guessing.
    transductive : bool
        Whether the model was fitted on samples of these trials, as in `Decoding`.
    """

    name: str
    x: np.ndarray
    scores: np.ndarray
    chance: float
    transductive: bool

    def to_data_frame(self) -> pd.DataFrame:
        """Tabulate the curve.

        Returns
        -------
        table : DataFrame
            The "score" at each value of ``x``.
        """
        return pd.DataFrame({"score": self.scores}, index=pd.Index(self.x, name=self.name))

    def plot(self, axes: Any = None, show: bool = True) -> Any:
        """Draw the curve.

        Parameters
        ----------
        %(axes_show)s

        %(figure)s
        """
        label = "transductive" if self.transductive else None
        return viz.plot_curve(self.name, self.x, self.scores, self.chance, label, axes, show)


def _joined(results: Mapping[Any, Decoding]) -> Decoding:
    def renumbered(arrays: Sequence[np.ndarray]) -> np.ndarray:
        offsets = np.cumsum([0, *(x.max() + 1 for x in arrays)])
        return np.concatenate([x + offset for x, offset in zip(arrays, offsets, strict=False)])

    each = list(results.values())
    return Decoding(
        labels=np.concatenate([r.labels for r in each]),
        predictions=np.concatenate([r.predictions for r in each]),
        folds=renumbered([r.folds for r in each]),
        blocks=renumbered([r.blocks for r in each]),
        subjects=np.repeat(np.array(list(results), object), [len(r.labels) for r in each]),
        chosen=[choice for r in each for choice in r.chosen],
        null_scores=np.empty(0),
        transductive=any(r.transductive for r in each),
    )


def _paired(first: Decoding, second: Decoding) -> dict[str, float]:
    row = {"difference": first.score - second.score}
    if first.subject_scores is not None:
        gains = np.asarray(first.subject_scores - second.subject_scores)
        row["difference"] = gains.mean()
        row["low"], row["high"] = _interval(gains)
    else:
        wins = (first.predictions == first.labels) * 1.0 - (second.predictions == first.labels)
        gains = np.bincount(first.blocks, wins * _weights(first.labels))
    test = stats.permutation_test(
        (gains,), np.sum, permutation_type="samples", vectorized=True, batch=500, rng=0
    )
    return {**row, "p": float(test.pvalue)}
