"""The report's section on hidden states."""

from typing import Any

from nica_mne.report.page import Section


def add_states(section: Section, model: Any, runs: list[tuple[Any, Any]]) -> None:
    """Add the figures of a model with hidden states; ``runs`` pairs recordings with subjects."""
    inst, subject = runs[0] if runs else (None, None)
    if inst is not None:
        sequence = model.plot_states(inst, subject=subject, show=False)
        section.figure("Sequence", sequence, "The start of the first recording.")
    section.figure(
        "Transitions",
        model.plot_transitions(show=False),
        "Colours show where a state leads when it is left.",
    )
    if hasattr(model, "plot_state_maps"):
        section.figure(
            "State maps",
            model.plot_state_maps(inst=inst, show=False),
            "Each state against the average over states. Under each map is its peak change, where "
            "1 is the variance (for a mean, the standard deviation) of an average channel.",
        )
