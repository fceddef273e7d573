"""One set of trials and folds, on which any signals can be cross-validated."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from nica_mne.core.arguments import (
    check_count,
    check_option,
    check_positive,
    generator,
)
from nica_mne.core.stretches import spread
from nica_mne.decoding.baselines import FoldFeatures, covariance_features
from nica_mne.decoding.features import KINDS, Features
from nica_mne.decoding.permutations import (
    has_few_blocks,
    is_constant,
    permute_blocks,
    permute_freely,
)
from nica_mne.decoding.results import Decoding, balanced_accuracy
from nica_mne.decoding.sharing import join_shared
from nica_mne.decoding.signals import Signals
from nica_mne.decoding.splits import Fold, NoValidSplitError, make_folds
from nica_mne.decoding.svm import FoldSVM, standardise
from nica_mne.decoding.trials import Trials
from nica_mne.estimators.jobs import run_batched

MOST_VALUES = 2**31
_BLOCK_DESIGN, _USUAL_PERMUTATIONS, _ALL_PERMUTATIONS = 3, 199, 255
_LABELLINGS_A_JOB = 50
Split = tuple[Fold, list[Fold]]
"""A fold, and the inner folds of its training trials."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments that all decoding functions share, as `decode` describes them."""

    features: Literal["auto", "power", "waveform"] = "auto"
    bands: Sequence[tuple[float, float]] | None = None
    C: float | Literal["auto"] = "auto"
    n_folds: int | None = None
    n_permutations: int | Literal["auto"] = "auto"
    random_state: Any = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        check_option("features", self.features, KINDS)
        check_count("n_folds", self.n_folds, 2, None)
        check_count("n_permutations", self.n_permutations, 0, "auto")
        if self.C != "auto":
            check_positive("C", self.C)
        if self.bands is not None and np.shape(self.bands)[1:] != (2,):
            raise ValueError(f"bands must be a list of (low, high) pairs, got {self.bands!r}.")


class Validation:
    """The folds are made once, so that all that is scored here compares."""

    def __init__(self, trials: Trials, options: Options, sfreq: float | None = None) -> None:
        trials = join_shared(trials)
        self.trials, self.options = trials, options
        self.folds = make_folds(trials, options.n_folds)
        info = trials.recordings[0].info
        passband = (0.0, np.inf) if info is None else (info["highpass"], info["lowpass"])
        self.sfreq = sfreq if info is None else info["sfreq"]
        self._features = Features(options.features, options.bands, self.sfreq, passband)
        self._people = _people_to_standardise(trials)

    def check_size(self, n_signals: int) -> None:
        """Refuse, before any are taken, more features than a fold could work on."""
        trial = np.zeros((1, 1, self.trials.recordings[0].epoch_length))
        width = n_signals * sum(x.size for x in self._features(trial).values())
        if width * len(self.trials.labels) > MOST_VALUES:
            raise ValueError(
                f"{len(self.trials.labels)} trials of {width} features exceed the limit of "
                f"{MOST_VALUES} values. Use power features alone, or no sensors baseline."
            )

    def features(self, signals: Signals) -> FoldFeatures:
        """Give the usual features, the same for every fold."""
        return next(self.windowed(signals, [slice(None)]))

    def windowed(self, signals: Signals, windows: Sequence[slice]) -> Iterator[FoldFeatures]:
        """Give the usual features of each window of the trials."""
        take = self._features
        found = signals.each(lambda x: [take(x[..., window]) for window in windows])
        for parts in zip(*found, strict=True):
            kinds = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            yield partial(_fixed, _by_person(kinds, self._people))

    def covariances(self, name: str, sensors: Signals) -> FoldFeatures:
        """Give the features of a covariance baseline, which each fold fits for itself."""
        fit, people = covariance_features(name, sensors), self._people
        return lambda train, labels: _by_person(fit(train, labels), people)

    def run(
        self,
        features: FoldFeatures,
        *,
        transductive: bool = False,
        permute: bool = False,
        folds: Sequence[Fold] | None = None,
    ) -> Decoding:
        """Cross-validate. Only features that ignore the labels may be tested by ``permute``."""
        trials, folds = self.trials, folds or self.folds
        labels = np.array([trials.labels, *(self._permuted() if permute else ())])
        # Labellings that differ only in the names of the classes have the same score.
        patterns = [pd.factorize(own)[0].tobytes() for own in labels]
        distinct, same = np.unique(pd.factorize(np.array(patterns, object))[0], True, True)[1:]
        labels = labels[distinct]
        jobs = self._jobs(labels, folds)
        work = partial(_run_fold, features, labels, self.options.C)
        outcomes = run_batched(work, jobs, self.options.n_jobs)
        predicted, fold_of = np.empty_like(labels), np.empty_like(trials.labels)
        for (fold, _, rows), (guesses, _) in zip(jobs, outcomes, strict=True):
            predicted[np.array(rows)[:, None], fold.test] = guesses
        scores = np.array(list(map(balanced_accuracy, labels, predicted)))
        for i, fold in enumerate(folds):
            fold_of[fold.test] = i
        subjects = (
            None if trials.subjects is None else np.array(trials.subjects, object)[trials.runs]
        )
        return Decoding(
            labels=trials.classes[trials.labels],
            predictions=trials.classes[predicted[0]],
            folds=fold_of,
            blocks=trials.blocks,
            subjects=subjects,
            chosen=[out[1][0] for job, out in zip(jobs, outcomes, strict=True) if job[2][0] == 0],
            null_scores=scores[same[1:]],
            transductive=transductive,
        )

    def thinned(self, per_class: int, offset: float) -> list[Fold]:
        """Give the folds with ``per_class`` training trials of each class, spread over time."""
        folds = []
        for train, test in self.folds:
            own = [train[self.trials.labels[train] == c] for c in range(len(self.trials.classes))]
            kept = [
                spread(np.roll(rows, int(offset * len(rows))), per_class + 1)[:per_class]
                for rows in own
            ]
            folds.append(Fold(np.sort(np.concatenate(kept)), test))
        return folds

    def _permuted(self) -> list[np.ndarray]:
        """Give the labels of the permutation test; none where it is not wanted."""
        trials, rng = self.trials, generator(self.options.random_state)
        if self.options.n_permutations != "auto":
            count = all_up_to = int(self.options.n_permutations)
        elif len(trials.labels) >= _BLOCK_DESIGN * (trials.blocks.max() + 1):
            count, all_up_to = _USUAL_PERMUTATIONS, _ALL_PERMUTATIONS
        else:
            return []
        if has_few_blocks(trials):
            return permute_freely(trials, count, all_up_to, rng)
        return [permute_blocks(trials, self.folds, rng) for _ in range(count)]

    def _jobs(
        self, labels: np.ndarray, folds: Sequence[Fold]
    ) -> list[tuple[Fold, list[Fold], list[int]]]:
        """List each split with a batch of the rows of ``labels`` that use it."""
        true = [(fold, _inner(self.trials, fold)) for fold in folds]
        anew = len(labels) > 1 and has_few_blocks(self.trials)
        users: dict[Any, tuple[Split, list[int]]] = {}
        for row, own in enumerate(labels):
            for split in (self._splits(own) or true) if row and anew else true:
                key = tuple(x.test.tobytes() for x in (split[0], *split[1])) if anew else id(split)
                users.setdefault(key, (split, []))[1].append(row)
        return [
            (*split, rows[start : start + _LABELLINGS_A_JOB])
            for split, rows in users.values()
            for start in range(0, len(rows), _LABELLINGS_A_JOB)
        ]

    def _splits(self, labels: np.ndarray) -> list[Split]:
        """Split the trials as if these labels were the true ones; nothing if they allow none."""
        trials = replace(self.trials, labels=labels)
        with suppress(NoValidSplitError):
            folds = make_folds(trials, self.options.n_folds)
            return [(fold, _inner(trials, fold)) for fold in folds]
        return []


def _inner(trials: Trials, fold: Fold) -> list[Fold]:
    """Split the training trials as the whole was split, else by blocks, else not at all."""
    for own in (trials, replace(trials, groups=None)):
        with suppress(NoValidSplitError):
            return make_folds(own, 4, among=fold.train)
    return []


def _people_to_standardise(trials: Trials) -> list[np.ndarray]:
    """List each person's trials, where there are several people and they are not the classes."""
    people = trials.people
    if not people.any() or is_constant(trials.labels, people):
        return []
    return np.split(np.argsort(people, kind="stable"), np.cumsum(np.bincount(people))[:-1])


def _by_person(kinds: dict[str, np.ndarray], people: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Standardise within each person, in place and without labels."""
    for x in kinds.values():
        for own in people:
            x[own] = standardise(x[own], np.arange(len(own)))
    return kinds


def _fixed(kinds: dict[str, np.ndarray], *_: np.ndarray) -> dict[str, np.ndarray]:
    return kinds


def _run_fold(
    features: FoldFeatures,
    labels: np.ndarray,
    C: Any,
    fold: Fold,
    inner: list[Fold],
    rows: list[int],
) -> tuple[np.ndarray, list[tuple[str, float]]]:
    """Predict a fold under some rows of ``labels``, whose first row is the true one."""
    svm = FoldSVM(features(fold.train, labels[0]), fold, inner, None if C == "auto" else float(C))
    return svm.predict(labels[rows])
