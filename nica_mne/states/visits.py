"""Visits to states, and the statistics made from them. No visit or interval crosses a gap."""

import numpy as np
import pandas as pd

from nica_mne.core.stretches import from_mask, lengths

GAP = -1
"""What a sequence of states holds at the samples that are left out."""
MEASURES = ("occupancy", "lifetime", "interval", "switching_rate", "corrected_lifetime")


def find_visits(sequence: np.ndarray, good: np.ndarray) -> np.ndarray:
    """Give the bounds of the runs of one state inside the stretches ``good``."""
    changes = np.flatnonzero(np.diff(sequence)) + 1
    return from_mask(sequence != GAP, np.r_[changes, good[:, 0]])


def count_visits(sequence: np.ndarray, good: np.ndarray, n_states: int) -> pd.DataFrame:
    """Give, for each state, counts that add up over recordings. Times are in samples."""
    visits = find_visits(sequence, good)
    state = sequence[visits[:, 0]]
    stretch = np.searchsorted(good[:, 1], visits[:, 0], side="right")
    entered, left = (visits != good[stretch]).T
    # Sorted by state, each visit is followed by the next one to the same state.
    order = np.argsort(state, kind="stable")
    before, after = order[:-1], order[1:]
    returns = (state[before] == state[after]) & (stretch[before] == stretch[after])
    before, after = before[returns], after[returns]
    return pd.DataFrame(
        {
            "state": np.arange(n_states),
            "total": lengths(good).sum(),
            "inside": np.bincount(state, lengths(visits), n_states),
            "visits": np.bincount(state, minlength=n_states),
            "entries": np.bincount(state, entered, n_states),
            "exits": np.bincount(state, left, n_states),
            "returns": np.bincount(state[before], minlength=n_states),
            "away": np.bincount(state[before], visits[after, 0] - visits[before, 1], n_states),
        }
    )


def tabulate(counts: pd.DataFrame, by: list[str], sfreq: float | None) -> pd.DataFrame:
    """Pool the rows of `count_visits` that agree in the columns ``by``; give their statistics."""
    sums = counts.groupby([*by, "state"], sort=False).sum(numeric_only=True)
    rate = sfreq or 1
    # A visit that a gap cuts at one end shows half of its switches, and half its length on average.
    whole_visits = (sums["entries"] + sums["exits"]) / 2
    columns = {
        "occupancy": sums["inside"] / sums["total"],
        "lifetime": sums["inside"] / sums["visits"] / rate,
        "interval": sums["away"] / sums["returns"] / rate,
        "switching_rate": sums["entries"] / sums["total"] * rate,
        "corrected_lifetime": sums["inside"] / whole_visits.where(whole_visits > 0) / rate,
        "n_visits": sums["visits"],
        "duration": sums["total"] / rate,
    }
    return pd.DataFrame(columns).reset_index()
