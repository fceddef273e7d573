"""What cleaning removes: a section of the report, and a page of its own."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
import pandas as pd

from nica_mne.adapters.lists import one_recording
from nica_mne.core.stretches import indices, spread
from nica_mne.report.page import Section

_MOST_MAPS, _MOST_DETAILS, _MOST_RECORDINGS = 64, 6, 24
_SECONDS = 10


def add_cleaning(
    section: Section, model: Any, runs: Sequence[tuple[Any, Any]], names: Sequence[str] = ()
) -> None:
    """Show the components in ``model.exclude``, and the data with and without them.

    ``runs`` pairs recordings with their subjects, and may be empty. ``names`` are theirs.
    """
    # With an embedding, components can be left out of decoding, but not taken out of the data.
    runs = runs if model.unmixing_.embedding is None else []
    removed, (inst, subject) = sorted(model.exclude), runs[0] if runs else (None, None)
    parts: list[Any] = [
        f"{len(removed)} of {model.n_components_} components are removed.",
        _reasons(model, removed),
    ]
    if runs:
        names = names or [f"recording {i + 1}" for i in range(len(runs))]
        chosen = spread(np.arange(len(runs)), _MOST_RECORDINGS)
        shares = _shares(model, [runs[i] for i in chosen], [names[i] for i in chosen])
        some = f", in {len(chosen)} of the {len(runs)} recordings" * (len(chosen) < len(runs))
        parts += [f"The share of the variance that goes with them{some}:", shares]
    section.text("Removed components", *parts)
    section.figure(
        "Their maps",
        model.plot_components(removed[:_MOST_MAPS], inst=inst, show=False),
        "An eye's map is frontal, the heart's is broad, and a muscle's is small and at the edge.",
    )
    if inst is not None:
        section.figure(
            "Before and after",
            model.plot_overlay(inst, subject=subject, show=False, **_loudest(model, inst, subject)),
            f"Where the removed components are largest in {names[0]}, as prepared for the model.",
        )


def cleaning_report(
    model: Any, runs: Sequence[tuple[Any, Any]], names: Sequence[str]
) -> mne.Report:
    """Give a page on what is removed from these recordings, and on the components that stay."""
    report, (inst, subject) = mne.Report(title="Cleaning", verbose="warning"), runs[0]
    removed, others = Section(report, "Cleaning"), Section(report, "Components")
    if model.exclude:
        add_cleaning(removed, model, runs, names)
    else:
        removed.text("Removed components", "No component is removed.")
    if picks := model.exclude[:_MOST_DETAILS]:
        figures = model.plot_properties(inst, picks, subject=subject, show=False)
        for name, figure in zip(model.get_feature_names_out()[picks], figures, strict=True):
            removed.figure(name, figure, f"In {names[0]}. Amplitudes are in standard deviations.")
    if noted := sorted({k for own in model.labels_.values() for k in own} - set(model.exclude)):
        others.text("Kept, with a note", _reasons(model, noted))
    others.figure(
        "All maps",
        model.plot_components(inst=inst, show=False),
        "Removed components are named in red. ICA003 is component 3 of the table.",
    )
    others.figure(
        "Time courses",
        model.plot_sources(inst, subject=subject, show=False),
        f"The first components, at the start of {names[0]}.",
    )
    return report


def _reasons(model: Any, components: list[int]) -> pd.DataFrame:
    notes = [", ".join(x for x, own in model.labels_.items() if k in own) for k in components]
    index = pd.Index(model.get_feature_names_out()[components], name="component")
    return pd.DataFrame({"note": notes}, index)


def _shares(model: Any, runs: Sequence[tuple[Any, Any]], names: Sequence[str]) -> pd.DataFrame:
    shares = [
        model.get_explained_variance_ratio(inst, components=model.exclude, subject=subject)
        for inst, subject in runs
    ]
    table = pd.DataFrame(shares, pd.Index(names, name="recording")).map("{:.1%}".format, "ignore")
    if len(model.subjects_ or ()) > 1:
        table.insert(0, "subject", [subject for _, subject in runs])
    return table


def _loudest(model: Any, inst: Any, subject: Any) -> dict[str, float]:
    """Give the ``start`` and ``stop`` around the largest good sample of the removed components."""
    unmixing, recording = model.unmixing_.of(subject), one_recording(inst)
    if not (sfreq := unmixing.rate(recording)):
        return {}
    good = indices(unmixing.usable(recording)[0])
    power = (unmixing.sources(recording)[:, model.exclude][good] ** 2).sum(axis=1)
    start = max(
        0.0, min(good[power.argmax()] / sfreq + _SECONDS / 2, recording.n_times / sfreq) - _SECONDS
    )
    return {"start": start, "stop": start + _SECONDS}
