"""From counts of visits and a user's design to a table of tests, with people as the unit."""

import warnings
from collections import Counter
from typing import Any

import mne
import numpy as np
import pandas as pd

from nica_mne.adapters.channels import listed
from nica_mne.core.arguments import check_option
from nica_mne.states import labels, permutation
from nica_mne.states.visits import MEASURES, tabulate

_MOST_CUT = 0.1


def compare_states(
    counts: pd.DataFrame, sfreq: float | None, design: dict[str, Any], measure: Any, **options: Any
) -> pd.DataFrame:
    """Test each measure of each state. ``design`` holds the groups, covariate and conditions."""
    given = [name for name, value in design.items() if value is not None]
    if len(given) != 1:
        raise ValueError("Give exactly one of groups, covariate and conditions.")
    measures = list(dict.fromkeys(np.atleast_1d(measure).tolist()))
    for name in measures or [measure]:
        check_option("measure", name, MEASURES)
    runs = counts.drop_duplicates("recording")
    people, states = runs["subject"].unique().tolist(), counts["state"].unique()
    if len(people) < 2:
        raise ValueError(
            "A test needs several people, as each counts once however many recordings they "
            "have. Pass subjects to describe_states."
        )

    def values(part: pd.DataFrame) -> np.ndarray:
        table = tabulate(part, ["subject"], sfreq).set_index(["state", "subject"])
        table = table.reindex(pd.MultiIndex.from_product([states, people]))
        return table[measures].to_numpy(float).T.reshape(-1, len(people))

    (kind,) = given
    if kind == "conditions":
        own = labels.of_recordings(kind, design[kind], runs["recording"].tolist())
        pair = labels.levels(kind, own)
        parts = [counts[np.repeat([x == level for x in own], len(states))] for level in pair]
        _check_pairs(pair, parts, people)
        columns = permutation.within_people(values(parts[0]), values(parts[1]), pair, **options)
    else:
        own = labels.of_people(kind, design[kind], runs["subject"].tolist())
        _log_left_out([p for p, x in zip(people, own, strict=True) if x is None], f"no {kind}")
        test = _groups if kind == "groups" else _covariate
        columns = test(values(counts), own, **options)
    _warn_of_gaps(counts, measures)
    index = pd.MultiIndex.from_product([measures, states], names=["measure", "state"])
    return pd.DataFrame(columns, index).reset_index()


def _groups(values: np.ndarray, own: list[Any], **options: Any) -> permutation.Columns:
    groups, sizes = labels.levels("groups", own), Counter(own)
    if len(groups) < 2 or min(sizes[group] for group in groups) < 2:
        found = listed([f"{group}: {sizes[group]}" for group in groups]) or "none"
        raise ValueError(
            f"groups must hold two or more groups of at least two people each, got {found}. "
            "For a number such as age, use covariate."
        )
    return permutation.between_groups(values, own, groups, **options)


def _covariate(values: np.ndarray, own: list[Any], **options: Any) -> permutation.Columns:
    covariate = labels.numbers("covariate", own)
    known = np.isfinite(covariate)
    if known.sum() < 3 or not np.ptp(covariate[known]):
        raise ValueError("covariate needs values for three people or more, and not all the same.")
    return permutation.against_covariate(values[:, known], covariate[known], **options)


def _check_pairs(pair: list[Any], parts: list[pd.DataFrame], people: list[Any]) -> None:
    if len(pair) != 2:
        raise ValueError(
            f"conditions must hold two labels, got {listed(pair)}. Give None for the recordings "
            "that are not compared."
        )
    both = set(parts[0]["subject"]) & set(parts[1]["subject"])
    if len(both) < 2:
        raise ValueError(
            f"conditions are compared within people, but {len(both)} have a recording of each. "
            "To compare different people, use groups."
        )
    _log_left_out([person for person in people if person not in both], "not both conditions")


def _log_left_out(people: list[Any], reason: str) -> None:
    if people:
        mne.utils.logger.info(f"Leaving out subjects who have {reason}: {listed(people, 50)}")


def _warn_of_gaps(counts: pd.DataFrame, measures: list[str]) -> None:
    """Gaps shorten visits and intervals, so people with more gaps would seem to differ."""
    sums = counts.groupby("subject", sort=False)[["visits", "exits"]].sum()
    cut = 1 - sums["exits"] / sums["visits"]
    if {"lifetime", "interval"} & set(measures) and cut.max() > _MOST_CUT:
        warnings.warn(
            f"Gaps and edges cut short {cut.min():.0%} to {cut.max():.0%} of a person's visits, "
            "which lowers lifetime and interval. Test 'corrected_lifetime' or 'switching_rate', "
            "which gaps do not bias.",
            stacklevel=4,
        )
