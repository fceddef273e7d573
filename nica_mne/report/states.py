"""The report's section on hidden states."""

import warnings
from typing import Any

import pandas as pd

from nica_mne.report.page import Section
from nica_mne.states.describe import describe_states
from nica_mne.states.description import States

_ROWS_IN_FIGURE, _GOOD_AGREEMENT = 12, 0.9


def add_states(section: Section, model: Any, runs: list[tuple[Any, Any]]) -> None:
    """Add the tables and figures of hidden states. ``runs`` pairs recordings with subjects."""
    inst, subject = runs[0] if runs else (None, None)
    one_chain = model.transmat_.ndim == 2
    if one_chain and runs:
        _add_description(section, _describe(model, runs), _agreement(model))
    elif one_chain:
        section.text("Overview", *_agreement(model), "Pass fit_on for spectra and statistics.")
    plain = model.unmixing_.embedding is None
    # The rows show power alone, which misses states that differ in the signals' means.
    if one_chain and (not runs or (plain and model.emissions_ != "variance")):
        peaks = (
            " Under each map is its peak change, where 1 is the variance (for a mean, the "
            "standard deviation) of an average channel."
        )
        section.figure(
            "State maps",
            model.plot_state_maps(inst=inst, show=False),
            "Each state against the average over states." + peaks * plain,
        )
    if inst is not None:
        sequence = model.plot_states(inst, subject=subject, show=False)
        section.figure("Sequence", sequence, "The start of the first recording.")
    section.figure(
        "Transitions",
        model.plot_transitions(show=False),
        "Colours show where a state leads when it is left.",
    )


def _describe(model: Any, runs: list[tuple[Any, Any]]) -> States:
    recordings, subjects = map(list, zip(*runs, strict=True))
    with warnings.catch_warnings():
        # The page shows the flags.
        warnings.filterwarnings("ignore", "Check before interpreting")
        return describe_states(
            model,
            recordings,
            subjects=None if subjects[0] is None else subjects,
            names=range(1, len(runs) + 1),
        )


def _agreement(model: Any) -> list[str]:
    if (share := model.agreement_) is None:
        return []
    doubt = " Another seed may give other states: try fewer states or more data."
    return [
        f"Fits from different starts agree on the state of {share:.0%} of the samples."
        + doubt * bool(share < _GOOD_AGREEMENT)
    ]


def _add_description(section: Section, states: States, notes: list[str]) -> None:
    time, frequency = ("s", "Hz") if states.sfreq else ("samples", "cycles a sample")
    headings = {
        "occupancy": "occupancy",
        "lifetime": f"lifetime ({time})",
        "interval": f"interval ({time})",
        "switching_rate": f"switches in a {'second' if states.sfreq else 'sample'}",
        "peak_frequency": f"peak ({frequency})",
        "flags": "flags",
    }

    def shown(table: pd.DataFrame) -> pd.DataFrame:
        return table.filter(list(headings)).rename(columns=headings)

    group, flagged = len(states.subjects) > 1, int((states.summary["flags"] != "").sum())
    doubts = f"{flagged} of {states.n_states} states are flagged. Check them before interpreting."
    section.text(
        "Overview",
        *notes,
        *([doubts] if flagged else []),
        "Occupancy is a state's share of the time. Lifetime is the mean length of a visit, and "
        "interval the mean time between visits. Neither is counted across a gap. The peak is where "
        "the state adds most to the spectrum." + " Each number is a mean over people." * group,
        shown(states.summary),
    )
    for first in range(0, states.n_states, _ROWS_IN_FIGURE):
        picks = range(states.n_states)[first : first + _ROWS_IN_FIGURE]
        section.figure(
            f"States {picks[0]} to {picks[-1]}",
            states.plot(picks, show=False),
            "A map shows where power is above (red) or below (blue) its average over time, with "
            "the largest change beside it. A spectrum is that of the channels where the state "
            "differs most, with their average in grey. "
            f"A dot is a {'person' if group else 'recording'}.",
        )
    if len(states.sequences) > 1:
        index = ["subject", "recording"] if group else ["recording"]
        shares = states.table.pivot_table("occupancy", index, "state", sort=False)
        section.text(
            "Occupancy in each recording", shares.rename_axis(columns=None).add_prefix("state ")
        )
