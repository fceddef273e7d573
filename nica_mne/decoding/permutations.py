"""Labels for the permutation test, in which whole blocks have traded classes."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import gammaln

from nica_mne.decoding.splits import Fold
from nica_mne.decoding.trials import Trials

_FEW_BLOCKS, _MANY_BLOCKS, _SERIAL = 20, 200, 0.3


def is_worth_testing(trials: Trials) -> bool:
    """Tell whether neighbouring trials have like targets, so that drift can pass for an effect."""
    if trials.is_block_design or not trials.continuous:
        return trials.is_block_design
    ranks = trials.labels[trials.order] - trials.labels.mean()
    return bool(ranks[1:] @ ranks[:-1] > _SERIAL * (ranks @ ranks))


def needs_shifts(trials: Trials) -> bool:
    """Tell whether the target is a quantity that changes from trial to trial, not by design."""
    if not trials.continuous or is_constant(trials.labels, trials.people):
        return False
    if trials.groups is not None and is_constant(trials.labels, trials.groups):
        return False
    return bool(np.gcd.reduce(np.bincount(trials.blocks)) == 1)


def shift(trials: Trials, count: int, all_up_to: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Rotate each person's targets in time, ``count`` times, or in every way if there are few.

    A shuffle would destroy the slow changes by which a target can resemble drift in the data.
    """
    order = trials.order
    series = [order[trials.people[order] == person] for person in np.unique(trials.people)]
    if len(series) == 1:
        steps = np.arange(1, len(order))[:, None]
        steps = steps if len(steps) <= all_up_to else rng.permutation(steps)[:count]
    else:
        steps = rng.integers([len(own) for own in series], size=(count, len(series)))
    shifted = np.empty((len(steps), len(order)), int)
    for labels, sizes in zip(shifted, steps, strict=True):
        for own, size in zip(series, sizes, strict=True):
            labels[own] = np.roll(trials.labels[own], size)
    return list(shifted)


def needs_own_folds(trials: Trials) -> bool:
    """Tell whether blocks must be permuted freely, each order with folds of its own.

    Few blocks have too few orders within single folds. And the folds of a block design end where
    its labels happen to change, which other orders on those folds would not quite imitate.
    """
    follows_labels = trials.groups is None and trials.is_block_design
    return len(np.unique(_units(trials)[0])) < (_MANY_BLOCKS if follows_labels else _FEW_BLOCKS)


def permute_freely(
    trials: Trials, count: int, all_up_to: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Give ``count`` orders of each person's blocks, or all others if ``all_up_to`` or fewer.

    The true labels' folds were chosen to suit them, so each of these needs folds of its own.
    """
    units, people = _units(trials)
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    true, owners = trials.labels[first], people[first]
    places = [np.flatnonzero(owners == person) for person in np.unique(owners)]
    ways = [gammaln(len(own) + 1) - gammaln(np.bincount(true[own]) + 1).sum() for own in places]
    if complete := sum(ways) < np.log(all_up_to + 1.5):
        orders: list = list(product(*(_orders(true[own].tolist()) for own in places)))
    else:
        orders = [[rng.permutation(true[own]) for own in places] for _ in range(count)]
    back = np.argsort(np.concatenate(places))
    drawn = [np.concatenate(order)[back] for order in orders]
    return [labels[unit] for labels in drawn if not complete or (labels != true).any()]


def permute_blocks(
    trials: Trials, folds: list[Fold], count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Give ``count`` sets of labels in which blocks have traded classes within fold and person.

    The folds were chosen for the true labels, so what guided that choice is kept: each fold's mix
    of classes and, between contiguous folds, a change of class.
    """
    labels, (units, people) = np.tile(trials.labels, (count, 1)), _units(trials)
    rows, last = np.arange(count), np.full(count, -1)
    for fold in folds:
        for person in np.unique(people[fold.test]):
            own = fold.test[people[fold.test] == person]
            _, first, unit = np.unique(units[own], return_index=True, return_inverse=True)
            drawn = rng.permuted(labels[:, own[first]], axis=1)
            if trials.groups is None:
                swap = (drawn != last[:, None]).argmax(axis=1)
                drawn[rows, 0], drawn[rows, swap] = drawn[rows, swap], drawn[rows, 0]
                drawn[:, 1:] = rng.permuted(drawn[:, 1:], axis=1)
                last = drawn[:, -1]
            labels[:, own] = drawn[:, unit]
    return list(labels)


def is_constant(labels: np.ndarray, within: np.ndarray) -> bool:
    """Tell whether each value of ``within`` has just one label."""
    return len(np.unique(within * (labels.max() + 1) + labels)) == len(np.unique(within))


def _units(trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Number what trades classes as a whole, and the sets within which it may."""
    people = trials.people
    if is_constant(trials.labels, people):
        return people, np.zeros_like(people)
    if trials.groups is not None and is_constant(trials.labels, trials.groups):
        return trials.groups, people
    return _design_blocks(trials), people


def _design_blocks(trials: Trials) -> np.ndarray:
    """Number the blocks as they were planned: two of one class in a row look like a single one.

    Series are cut to the length that divides them all. They are cut to single trials only if many
    are single, as in a random order; otherwise their lengths just vary.
    """
    sizes = np.bincount(trials.blocks)
    size = np.gcd.reduce(sizes)
    if size == 1 and (sizes == 1).mean() < 1 / 3:
        return trials.blocks
    return np.argsort(trials.order) // size


def _orders(labels: list[int]) -> Iterator[tuple[int, ...]]:
    """Yield each distinct order of ``labels`` once."""
    if not labels:
        yield ()
    for label in sorted(set(labels)):
        rest = list(labels)
        rest.remove(label)
        yield from ((label, *order) for order in _orders(rest))
