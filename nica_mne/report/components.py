"""The report's section on components."""

from typing import Any

import numpy as np
import pandas as pd

from nica_mne.components.selection import component_numbers
from nica_mne.report.page import Section

_MOST_MAPS, _MOST_DETAILS, _USUAL_DETAILS, _MOST_LAYERS = 64, 12, 4, 3


def add_components(
    section: Section, model: Any, fitted_on: list[Any], inst: Any, subject: Any, picks: Any
) -> None:
    """Add the table and maps of all components and, given a recording, some in detail.

    The table is measured on ``fitted_on``, the training data of ``subject``.
    """
    group = len(model.subjects_ or ()) > 1
    if group and subject is None:
        if inst is not None:
            raise ValueError("To show epochs of a group model, pass fit_on and subjects too.")
        subject = model.subjects_[0]
    table = model.describe_components(
        inst=fitted_on or inst, subject=None if inst is None else subject
    )
    if model.unmixing_.network is None:
        table = table.drop(columns=["linearity", "map"])
    for number, members in enumerate(getattr(model, "subspaces_", [])):
        table.loc[table.index[members], "subspace"] = str(number)
    table["found as"] = [
        ", ".join(label for label, found in model.labels_.items() if k in found) or None
        for k in range(len(table))
    ]
    table["excluded"] = ["yes" if k in model.exclude else None for k in range(len(table))]
    table = table.dropna(axis=1, how="all").fillna({"found as": "", "excluded": ""})
    section.text("Overview", *_notes(model, table, subject if group else None), table)
    n_maps = min(model.n_components_, _MOST_MAPS)
    section.figure(
        "Maps",
        model.plot_components(range(n_maps), inst=inst, show=False),
        f"The first {n_maps} components. " * (n_maps < model.n_components_)
        + "The mean over people. " * group
        + "Under each map is the share of that channel type's variance that it explains.",
    )
    usual = [*range(min(_USUAL_DETAILS, model.n_components_)), *model.exclude][:_MOST_DETAILS]
    picks = component_numbers(model.n_components_, "picks", picks, usual)
    whose = f"Subject {subject}. " * group
    if (linearity := table.get("linearity")) is not None:
        for k in np.argsort(linearity.to_numpy())[: min(_MOST_LAYERS, (linearity < 0.999).sum())]:
            section.figure(
                f"First layer of {table.index[k]}",
                model.plot_first_layer(k, inst=inst, subject=subject, show=False),
                f"{whose}One of the least linear components. A weight is how far it moves when "
                "that unit is silenced.",
            )
    if inst is None:
        return
    section.figure(
        "Time courses",
        model.plot_sources(inst, subject=subject, show=False),
        f"{whose}The start of the data; each row has its own scale.",
    )
    figures = model.plot_properties(inst, picks, subject=subject, show=False) if picks else []
    for k, figure in zip(picks, figures, strict=True):
        section.figure(table.index[k], figure, f"{whose}Amplitudes are in standard deviations.")


def _notes(model: Any, table: pd.DataFrame, subject: Any) -> list[str]:
    notes = ["Variance is the share of a channel type's variance that a component's map explains."]
    if "reliability" in table:
        notes.append(
            "Reliability is the correlation between a component's matches in two more fits, one "
            f"on each half of the data. {(table['reliability'] > 0.9).sum()} of {len(table)} "
            "components exceed 0.9. Trust those; the others may be mixtures or noise."
        )
    if "dipole fit" in table:
        notes.append(
            "Dipole fit is the share of a map that one dipole in a sphere explains. A compact "
            "source in the brain usually exceeds 0.9."
        )
    if "peak frequency" in table:
        unit = "Hz" if model.sfreq_ else "cycles a sample"
        whose = f" The table is that of subject {subject}." * (subject is not None)
        notes.append(f"Peak frequency is the clearest peak of the spectrum, in {unit}.{whose}")
    if model.unmixing_.network is not None and model.unmixing_.embedding is None:
        notes.append(
            "Linearity is the held-out R² of the best linear map from the present sample to the "
            "component. A power map stands in where a component follows the magnitude of a signal."
        )
        notes.append(
            "The way back from components to the network's inputs, which cleaning uses, misses "
            f"{model.decoder_error_:.1%} of their variance."
        )
    return notes
