"""One set of trials and folds, on which any features can be cross-validated."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nica_mne.core.arguments import generator
from nica_mne.core.stretches import spread
from nica_mne.decoding import permutations
from nica_mne.decoding.features import Features
from nica_mne.decoding.options import Options
from nica_mne.decoding.relevance import FoldFeatures, Table, constant
from nica_mne.decoding.results import Decoding
from nica_mne.decoding.scoring import Scorer
from nica_mne.decoding.sharing import join_shared
from nica_mne.decoding.splits import Fold, NoValidSplitError, Split, make_folds
from nica_mne.decoding.training import Learner, Trainer
from nica_mne.decoding.trials import Trials
from nica_mne.estimators.jobs import run_batched

MOST_VALUES = 2**31
_USUAL_PERMUTATIONS, _ALL_PERMUTATIONS = 199, 255
_LABELLINGS_A_JOB, _OUTPUTS_AT_ONCE = 50, 2**24


class Outcome(NamedTuple):
    """What one cross-validation gives, for each table that it was tested on.

    ``scores`` has shape (1 + n_permutations, n_tables), the true labels first. ``outputs``, of
    shape (n_tables, n_tested, n_outputs), and each fold's choice are those of the true labels.
    """

    scores: np.ndarray
    outputs: np.ndarray
    chosen: list[tuple[str, float]]


class Validation:
    """The folds are made once, so that all that is scored here compares."""

    def __init__(self, trials: Trials, options: Options, sfreq: float | None = None) -> None:
        self.scorer = Scorer(
            options.scoring or ("r2" if trials.continuous else "balanced_accuracy")
        )
        self.scorer.check(trials.targets(trials.labels), trials.n_classes)
        self.trials = trials = join_shared(trials)
        self.options = options
        C = None if options.C == "auto" else float(options.C)
        self.learner = Learner(trials.n_classes, C, options.weighting)
        self.folds = make_folds(trials, options.n_folds)
        self.tested = np.sort(np.concatenate([fold.test for fold in self.folds]))
        self.people = _people_to_standardise(trials)
        info = trials.recordings[0].info
        passband = (0.0, np.inf) if info is None else (info["highpass"], info["lowpass"])
        self.sfreq = sfreq if info is None else info["sfreq"]
        bands = None if options.bands is None else [(low, high) for low, high in options.bands]
        self.features = Features(options.features, bands, self.sfreq, passband)

    def check_size(self, n_signals: int, lengths: Sequence[int] = ()) -> None:
        """Refuse, before any are taken, more features than fit. ``lengths`` are of windows."""
        first = lengths[0] if lengths else self.trials.recordings[0].epoch_length
        width = len(self.features.describe(n_signals, first)) * max(1, len(lengths))
        if width * len(self.trials.labels) > MOST_VALUES:
            raise ValueError(
                f"{len(self.trials.labels)} trials of {width} features exceed the limit of "
                f"{MOST_VALUES} values. Use power features alone, "
                + ("or a longer step." if lengths else "or no sensors baseline.")
            )

    def fixed(self, kinds: dict[str, np.ndarray]) -> FoldFeatures:
        """Give features that are the same for every fold."""
        return constant(Table.of(kinds, self.people))

    def run(self, features: FoldFeatures, transductive: bool, permute: bool) -> Decoding:
        """Cross-validate. Only features that ignore the labels may be tested by ``permute``."""
        trials, tested = self.trials, self.tested
        outcome = self.cross_validate(features, self.permuted() if permute else [])
        fold_of = np.empty_like(trials.labels)
        for i, fold in enumerate(self.folds):
            fold_of[fold.test] = i
        outputs, whose = outcome.outputs[0], trials.subjects
        return Decoding(
            labels=trials.classes[trials.labels[tested]],
            predictions=outputs[:, 0] if trials.continuous else trials.classes[outputs.argmax(1)],
            folds=fold_of[tested],
            blocks=np.unique(trials.blocks[tested], return_inverse=True)[1],
            subjects=None if whose is None else np.array(whose, object)[trials.runs[tested]],
            chosen=outcome.chosen,
            null_scores=outcome.scores[1:, 0],
            transductive=transductive,
            scoring=self.scorer.name,
            decisions=None if trials.continuous else outputs,
        )

    def cross_validate(
        self,
        features: FoldFeatures,
        permuted: Sequence[np.ndarray] = (),
        tables: Sequence[Table] = (),
        folds: Sequence[Fold] | None = None,
    ) -> Outcome:
        """Train on ``features``, and test on them or else on each of ``tables``."""
        trials, tested = self.trials, self.tested
        labels = np.array([trials.labels, *permuted])
        if trials.tested is not None and len(permuted):
            # Nothing was learnt from a separate test set's labels, so one fit serves every order.
            once = self.cross_validate(features, (), tables, folds)
            scores = [self.scorer(own, once.outputs) for own in trials.targets(labels[:, tested])]
            return once._replace(scores=np.array(scores))
        distinct, same = _distinct(labels, self.scorer.is_symmetric)
        splits = self.splits(folds)
        shape = (max(1, len(tables)), len(trials.labels), max(1, trials.n_classes))
        size, scores = max(1, _OUTPUTS_AT_ONCE // int(np.prod(shape))), []
        for start in range(0, len(distinct), size):
            batch = labels[distinct[start : start + size]]
            targets, jobs = trials.targets(batch), self._jobs(batch, splits)
            work = partial(_run_fold, self.learner, features, tables, targets)
            done = run_batched(work, jobs, self.options.n_jobs)
            outputs = np.empty((len(batch), *shape))
            for (split, rows), (found, _) in zip(jobs, done, strict=True):
                for row, own in zip(rows, found, strict=True):
                    outputs[row][:, split.fold.test] = own
            pairs = zip(targets[:, tested], outputs[:, :, tested], strict=True)
            scores += [self.scorer(*pair) for pair in pairs]
            if not start:
                true = outputs[0][:, tested]
                chosen = [own[1] for job, own in zip(jobs, done, strict=True) if job[1][0] == 0]
        return Outcome(np.array(scores)[same], true, chosen)

    def splits(self, folds: Sequence[Fold] | None = None) -> list[Split]:
        """Give the folds, each with inner folds if the learner needs them."""
        scaled = self.trials.continuous and self.learner.C is None
        return [
            Split(own, _inner(self.trials, own) if scaled else ()) for own in folds or self.folds
        ]

    def thinned(self, per_class: int, offset: float) -> list[Fold]:
        """Give the folds with ``per_class`` training trials of each class, spread over time."""
        folds, strata = [], self.trials.strata
        for train, test in self.folds:
            own = [train[strata[train] == c] for c in range(strata.max() + 1)]
            kept = [
                spread(np.roll(rows, int(offset * len(rows))), per_class + 1)[:per_class]
                for rows in own
            ]
            folds.append(Fold(np.sort(np.concatenate(kept)), test))
        return folds

    def permuted(self, always: bool = False) -> list[np.ndarray]:
        """Give the labels of the permutation test; none where it is not wanted."""
        separate, rng = self.trials.tested is not None, generator(self.options.random_state)
        trials = self.trials.take(self.tested) if separate else self.trials
        if self.options.n_permutations != "auto":
            count = all_up_to = int(self.options.n_permutations)
        else:
            wanted = always or permutations.is_worth_testing(trials)
            count, all_up_to = wanted * _USUAL_PERMUTATIONS, _ALL_PERMUTATIONS
        if not count:
            return []
        if permutations.needs_shifts(trials):
            drawn = permutations.shift(trials, count, all_up_to, rng)
        elif separate or trials.continuous or permutations.needs_own_folds(trials):
            drawn = permutations.permute_freely(trials, count, all_up_to, rng)
        else:
            drawn = permutations.permute_blocks(trials, self.folds, count, rng)
        untested = self.trials.labels[: len(self.trials.labels) - len(self.tested)]
        return [np.r_[untested, own] for own in drawn]

    def _jobs(self, labels: np.ndarray, true: list[Split]) -> list[tuple[Split, list[int]]]:
        """List each split with a batch of the rows of ``labels`` that use it."""
        trials = self.trials
        anew = not trials.continuous and permutations.needs_own_folds(trials)
        users: dict[bytes, tuple[Split, list[int]]] = {}
        for row, own in enumerate(labels):
            moved = anew and (own != trials.labels).any()
            for split in (self._splits_for(own) or true) if moved else true:
                users.setdefault(split.fold.test.tobytes(), (split, []))[1].append(row)
        return [
            (split, rows[start : start + _LABELLINGS_A_JOB])
            for split, rows in users.values()
            for start in range(0, len(rows), _LABELLINGS_A_JOB)
        ]

    def _splits_for(self, labels: np.ndarray) -> list[Split]:
        """Split the trials as if these labels were the true ones; nothing if they allow none."""
        with suppress(NoValidSplitError):
            return self.splits(
                make_folds(replace(self.trials, labels=labels), self.options.n_folds)
            )
        return []


def _distinct(labels: np.ndarray, symmetric: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows to work on, and for each row its place among those.

    Labellings that differ only in the names of the classes have the same symmetric score.
    """
    patterns = [(pd.factorize(own)[0] if symmetric else own).tobytes() for own in labels]
    return np.unique(pd.factorize(np.array(patterns, object))[0], True, True)[1:]


def _inner(trials: Trials, fold: Fold) -> list[Fold]:
    """Split the training trials as the whole was split, else by blocks, else not at all."""
    for own in (trials, replace(trials, groups=None)):
        with suppress(NoValidSplitError):
            return make_folds(own, 4, among=fold.train)
    return []


def _people_to_standardise(trials: Trials) -> list[np.ndarray]:
    """List each person's trials, where there are several people and they are not the classes."""
    people = trials.people
    if not people.any() or permutations.is_constant(trials.labels, people):
        return []
    return np.split(np.argsort(people, kind="stable"), np.cumsum(np.bincount(people))[:-1])


def _run_fold(
    learner: Learner,
    features: FoldFeatures,
    tables: Sequence[Table],
    targets: np.ndarray,
    split: Split,
    rows: list[int],
) -> tuple[list[Any], tuple[str, float]]:
    """Give a fold's outputs under some rows of ``targets``, and the choice for the first."""
    trainer, test = Trainer(learner, features, split, targets[rows]), split.fold.test
    tested = [table.values[test] for table in tables or [trainer.table]]
    fits = [trainer.fit(row) for row in range(len(rows))]
    return [[fit.outputs(x) for x in tested] for fit in fits], fits[0].choice(trainer.table)
