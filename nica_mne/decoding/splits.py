"""Folds that do not leak."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from nica_mne.decoding.trials import Trials

_USUAL_FOLDS, _MOST_FOLDS = 5, 20


class NoValidSplitError(ValueError):
    """The trials cannot be cross-validated without a leak."""


class Fold(NamedTuple):
    """The numbers of the trials to train on and to test."""

    train: np.ndarray
    test: np.ndarray


class Split(NamedTuple):
    """A fold, and the folds of its training trials on which a regression is scaled."""

    fold: Fold
    inner: Sequence[Fold] = ()


def make_folds(
    trials: Trials, n_folds: int | None = None, among: np.ndarray | None = None
) -> list[Fold]:
    """Split all trials, or those ``among`` them, so that each is tested once.

    Folds are whole groups or, without groups, runs of whole blocks that are contiguous in time.
    Training trials that overlap a test trial are left out. A separate test set is the only fold.
    """
    if among is None and trials.tested is not None:
        return [_held_out(trials, trials.tested)]
    among = np.arange(len(trials.labels)) if among is None else among
    labels = trials.strata[among]
    units = np.unique(
        (trials.blocks if trials.groups is None else trials.groups)[among], return_inverse=True
    )[1]
    counts = _counts(trials, units, labels)
    if trials.groups is None:
        options = _contiguous(counts, n_folds or _USUAL_FOLDS)
    else:
        options = [_grouped(counts, units, labels, n_folds)]
    for fold_of in options:
        own = fold_of[units]
        folds = [_purged(trials, among[own != i], among[own == i]) for i in np.unique(own)]
        if all(_can_train(trials, fold) for fold in folds):
            return folds
    raise NoValidSplitError(
        "No valid split exists: once trials that share samples with the test trials are left out, "
        "some fold has no training trial of a class. Use trials that overlap less, or more trials."
    )


def _counts(trials: Trials, units: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Count each unit's trials of each class, and refuse a class that lies in a single unit."""
    counts = np.zeros((units.max() + 1, max(1, trials.n_classes)), int)
    np.add.at(counts, (units, labels), 1)
    if not (alone := (counts > 0).sum(axis=0) < 2).any():
        return counts
    word = "block of consecutive trials" if trials.groups is None else "group"
    if trials.continuous:
        raise NoValidSplitError(f"No valid split exists: all trials lie in one {word}.")
    raise NoValidSplitError(
        f"No valid split exists: all trials of class {trials.classes[alone][0].item()!r} lie "
        f"in one {word}, so a classifier could not tell the class from slow drift. Each class "
        "must occur in at least two. If the trials were sorted by class, restore their order."
        + " If y is a quantity, pass scoring='r2'."
        * (trials.classes.dtype.kind in "iuf")
    )


def _can_train(trials: Trials, fold: Fold) -> bool:
    return len(np.unique(trials.labels[fold.train])) >= (trials.n_classes or 2)


def _held_out(trials: Trials, tested: np.ndarray) -> Fold:
    """Train on trials that share no samples with the test set nor, in a block design, a block."""
    blocks, train = trials.blocks, ~tested
    if trials.is_block_design:
        train &= ~np.isin(blocks, blocks[tested])
    fold = _purged(trials, np.flatnonzero(train), np.flatnonzero(tested))
    if not _can_train(trials, fold):
        raise NoValidSplitError(
            "No valid split exists: the test trials share samples, or blocks of consecutive trials "
            "with one label, with all training trials of some class. Test on other blocks or runs."
        )
    _counts(trials, blocks[fold.train], trials.strata[fold.train])
    return fold


def _contiguous(counts: np.ndarray, n_folds: int) -> list[np.ndarray]:
    """List ways to give each block a fold, best first: even folds that hold every class."""
    n_blocks = len(counts)
    total = np.vstack([np.zeros_like(counts[0]), counts.cumsum(axis=0)])
    sizes = total.sum(axis=1)
    # latest[j] is the last block from which j complete folds can still be made.
    latest = [n_blocks]
    while len(latest) <= n_folds and (found := (total[latest[-1]] > total).all(axis=1)).any():
        latest.append(int(np.flatnonzero(found)[-1]))
    options = []
    if (n := len(latest) - 1) > 1:
        cuts = [0]
        for left in range(n - 1, 0, -1):
            earliest = int((total > total[cuts[-1]]).all(axis=1).argmax())
            target = sizes[cuts[-1]] + (sizes[-1] - sizes[cuts[-1]]) / (left + 1)
            cuts.append(int(np.clip(np.abs(sizes - target).argmin(), earliest, latest[left])))
        options.append(np.searchsorted(cuts, np.arange(n_blocks), side="right"))
    # Where folds cannot hold every class, their training trials at least must.
    return options + [np.arange(n_blocks) * n // n_blocks for n in (n_folds, 2 * n_folds, n_blocks)]


def _grouped(
    counts: np.ndarray, units: np.ndarray, labels: np.ndarray, n_folds: int | None
) -> np.ndarray:
    """Give each group a fold: its own where it holds every class, else with others that help."""
    if (counts > 0).all():
        n = min(n_folds or _MOST_FOLDS, len(counts))
        return np.arange(len(counts)) * n // len(counts)
    n = min(n_folds or _USUAL_FOLDS, int((counts > 0).sum(axis=0).min()))
    fold_of = np.empty(len(counts), int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for i, (_, test) in enumerate(StratifiedGroupKFold(n).split(labels, labels, units)):
            fold_of[units[test]] = i
    return fold_of


def _purged(trials: Trials, train: np.ndarray, test: np.ndarray) -> Fold:
    """Leave out the training trials that share samples with a test trial."""
    copied = trials.copies[::-1][np.isin(trials.copies, test)]
    train, when = train[~np.isin(train, copied)], trials.times
    tested = np.sort(when[test])
    after = np.searchsorted(tested, when[train])
    neighbours = tested[np.clip([after - 1, after], 0, len(tested) - 1)]
    return Fold(train[np.abs(neighbours - when[train]).min(axis=0) >= 1 - 1e-9], test)
