"""What decoding returns: predictions, and the statistics that follow from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from nica_mne.decoding.explanation import Confound, Explanation, Findings
from nica_mne.decoding.patterns import plot_patterns
from nica_mne.decoding.scoring import Scorer, is_regression
from nica_mne.decoding.statistics import gains_by_block, mean_interval, sign_flip_test
from nica_mne.docstrings import fill_doc
from nica_mne.viz import decoding as viz


@fill_doc
@dataclass(frozen=True, repr=False, eq=False)
class Decoding:
    """Out-of-fold predictions. Arrays have one entry a tested trial, in the order given.

    Attributes
    ----------
    labels, predictions : ndarray, shape (n_trials,)
        Each trial's true class or value, and the one that was predicted.
    folds, blocks : ndarray of int, shape (n_trials,)
        The fold that tested each trial, and its series of trials with one label.
    subjects : ndarray, shape (n_trials,) | None
        Whose each trial is, if ``subjects`` was given.
    chosen : list of (str, float)
        For each fold, the kinds of features that got most weight, and C.
    null_scores : ndarray, shape (n_permutations,)
        The scores with the blocks' labels permuted; empty if no test ran.
    transductive : bool
        Whether the model was fitted on samples of these trials, though without their labels. It
        is also true where that cannot be ruled out.
    scoring : str
        The score's name.
    decisions : ndarray, shape (n_trials, n_classes) | None
        The SVM's decision value for each of `classes`; None for a continuous target.
    explanation : object | None
        What `component_scores`, `patterns` and `confound` are worked out from, when first asked
        for. Baselines have none.
    """

    labels: np.ndarray
    predictions: np.ndarray
    folds: np.ndarray
    blocks: np.ndarray
    subjects: np.ndarray | None
    chosen: list[tuple[str, float]]
    null_scores: np.ndarray
    transductive: bool
    scoring: str
    decisions: np.ndarray | None
    explanation: Explanation | Findings | None = None

    @cached_property
    def score(self) -> float:
        """The score of all out-of-fold predictions together."""
        return float(Scorer(self.scoring)(*_scored(self)))

    @property
    def classes(self) -> np.ndarray:
        """The sorted classes; empty for a continuous target."""
        return self.labels[:0] if is_regression(self.scoring) else np.unique(self.labels)

    @cached_property
    def chance(self) -> float:
        """The score of guessing or, for a continuous target, of predicting its mean."""
        return Scorer(self.scoring).chance(*_scored(self))

    @property
    def fold_scores(self) -> np.ndarray:
        """Each fold's score; NaN where its trials define none, as an AUC of one class."""
        return self.scores_by(self.folds).sort_index().to_numpy()

    @property
    def component_scores(self) -> pd.DataFrame:
        """A row for each component, the best first.

        "alone" is its score by itself, "without" the score of all features that do not involve it,
        and "loss" what that falls short of `score`. "artefact" is "eye", "heart", "muscle" or "".
        """
        return self._explained().scores.copy()

    @property
    def patterns(self) -> pd.DataFrame:
        """The activation patterns (Haufe et al. 2014): a row a feature, and a column a class.

        Each is the feature's correlation with that class's decision value. Rows are named by their
        "kind", "component", its "partner" in a covariance, and their "position" in Hz or seconds.
        """
        return self._explained().patterns.copy()

    @property
    def confound(self) -> Confound | None:
        """The eye, heart or muscle components that lead, and the score without them; or None."""
        return None if self.explanation is None else self.explanation.confound

    @property
    def subject_scores(self) -> "pd.Series[float] | None":
        """Each person's score, where it is defined for several."""
        scores = None if self.subjects is None else self.scores_by(self.subjects)
        return scores if scores is not None and scores.count() > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the mean score over people, where there are several."""
        scores = self.subject_scores
        return None if scores is None else mean_interval(scores.to_numpy())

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
        if not len(self.classes):
            raise ValueError("A continuous target has no confusion matrix: see predictions.")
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
        """Draw the confusion matrix or the predicted values, and any permutation null.

        Parameters
        ----------
        %(axes_show)s

        %(figure)s
        """
        score = viz.Score(Scorer(self.scoring).heading, self.score, self.null_scores)
        if not len(self.classes):
            return viz.plot_regression(self.labels, self.predictions, score, axes, show)
        return viz.plot_confusion(self.confusion, self.classes, score, axes, show)

    def plot_patterns(
        self,
        picks: Any = None,
        ch_type: str | None = None,
        *,
        subject: Any = None,
        show: bool = True,
    ) -> Any:
        """Draw the `patterns` of all components, and those of the leading ones beside their maps.

        A pattern shows where the signal is. The SVM's weights do not, as they also cancel noise.

        Parameters
        ----------
        picks : int | list of int | None
            The components to draw beside their maps. None takes the six that score best alone.
        %(ch_type)s
        %(subject_maps)s
        show : bool
            Whether to show the figure.

        %(figure)s
        """
        found = self._explained()
        return plot_patterns(found, found.model, picks, ch_type, subject, show)

    def _explained(self) -> Explanation | Findings:
        if self.explanation is None:
            raise ValueError(
                "Only a model's own result is explained by components: not a baseline's, nor one "
                "that joins several people's models."
            )
        return self.explanation

    def __repr__(self) -> str:
        parts = [f"{Scorer(self.scoring).words} {self.score:.3f} (chance {self.chance:.3f})"]
        if self.interval is not None:
            parts.append("95% interval over people {:.3f}-{:.3f}".format(*self.interval))
        if self.p_value is not None:
            null = "{:.3f}-{:.3f}".format(*np.quantile(self.null_scores, [0.025, 0.975]))
            parts.append(f"permutation null {null}, p = {self.p_value:.3f}")
        split = f"in {len(self.chosen)} folds" if len(self.chosen) > 1 else "in a separate test set"
        parts += [f"{len(self.labels)} trials {split}", *["transductive"] * self.transductive]
        return f"<Decoding | {', '.join(parts)}{f' | {self.confound}' if self.confound else ''}>"

    def scores_by(self, keys: Any) -> "pd.Series[float]":
        """Give the score within each value of ``keys``.

        Parameters
        ----------
        keys : array, shape (n_trials,)
            A value for each trial, such as its run.

        Returns
        -------
        scores : Series
            The score of each distinct value.
        """
        keys, scorer, (truth, outputs) = np.asarray(keys), Scorer(self.scoring), _scored(self)
        masks = {key: keys == key for key in pd.unique(keys)}
        return pd.Series({k: float(scorer(truth[m], outputs[m])) for k, m in masks.items()})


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
        first = next(iter(self.values()))
        lines = [text, f"{Scorer(first.scoring).heading}; chance is {first.chance:.3f}."]
        lines += [f"In {name}, {own.confound}." for name, own in self.items() if own.confound]
        return "\n".join(lines)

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
            elif len(result.chosen) > 1:
                folds = pd.Series(result.fold_scores)
                row["worst fold"], row["best fold"] = folds.min(), folds.max()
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
        heading = Scorer(first.scoring).heading
        return viz.plot_scores(names, scores, points, unit, heading, first.chance, axes, show)


def _scored(result: Decoding) -> tuple[np.ndarray, np.ndarray]:
    """Give the truth and the outputs, as a `Scorer` takes them."""
    if result.decisions is None:
        return result.labels.astype(float), result.predictions[:, None]
    return np.searchsorted(result.classes, result.labels), result.decisions


def _joined(results: Mapping[Any, Decoding]) -> Decoding:
    def renumbered(arrays: Sequence[np.ndarray]) -> np.ndarray:
        offsets = np.cumsum([0, *(x.max() + 1 for x in arrays)])
        return np.concatenate([x + offset for x, offset in zip(arrays, offsets, strict=False)])

    each = list(results.values())
    if len({r.scoring for r in each}) > 1:
        raise ValueError("Every person's comparison must have the same scoring.")
    # A person may lack a class, which their classifier then never predicts.
    tables = [pd.DataFrame(r.decisions, columns=r.classes) for r in each if len(r.classes)]
    decisions = pd.concat(tables).sort_index(axis=1).fillna(-1e6).to_numpy() if tables else None
    return Decoding(
        labels=np.concatenate([r.labels for r in each]),
        predictions=np.concatenate([r.predictions for r in each]),
        folds=renumbered([r.folds for r in each]),
        blocks=renumbered([r.blocks for r in each]),
        subjects=np.repeat(np.array(list(results), object), [len(r.labels) for r in each]),
        chosen=[choice for r in each for choice in r.chosen],
        null_scores=np.empty(0),
        transductive=any(r.transductive for r in each),
        scoring=each[0].scoring,
        decisions=decisions,
    )


def _paired(first: Decoding, second: Decoding) -> dict[str, float]:
    row = {"difference": first.score - second.score}
    if first.subject_scores is not None:
        gains = np.asarray(first.subject_scores - second.subject_scores)
        row["difference"] = np.nanmean(gains)
        row["low"], row["high"] = mean_interval(gains)
    else:
        truth, ours = _scored(first)
        gains = gains_by_block(Scorer(first.scoring), truth, ours, _scored(second)[1], first.blocks)
    return {**row, "p": sign_flip_test(gains)}
