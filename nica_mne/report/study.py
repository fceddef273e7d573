"""One page, readable offline, on a model: its data, fit, components, controls and decoding."""

import platform
from importlib.metadata import version
from typing import Any

import mne
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nica_mne import __version__
from nica_mne.adapters.group import by_subject
from nica_mne.adapters.recordings import is_several
from nica_mne.analysis.surrogates import SurrogateTest
from nica_mne.decoding.results import Comparison, Decoding
from nica_mne.decoding.signals import unwrap
from nica_mne.report.cleaning import add_cleaning
from nica_mne.report.components import add_components
from nica_mne.report.data import add_data, duration
from nica_mne.report.decoding import add_decoding, decoding_summary
from nica_mne.report.methods import methods
from nica_mne.report.page import Section, facts
from nica_mne.report.states import add_states

_LIBRARIES = ("mne", "numpy", "scipy", "scikit-learn", "torch")
_RELIABLE = 0.8


def make_report(
    model: Any,
    fit_on: Any = None,
    *,
    subjects: Any = None,
    comparison: Comparison | Decoding | None = None,
    title: str | None = None,
    description: str | None = None,
    epochs: Any = None,
    picks: Any = None,
    surrogates: SurrogateTest | None = None,
    stability: pd.DataFrame | None = None,
) -> mne.Report:
    """Describe a fitted model on one page. Write it with ``report.save("report.html")``.

    The page shows the results that you pass. Given ``fit_on``, it also measures how far to trust
    each component, for which the method is fitted again on each half of one person's data.

    Parameters
    ----------
    model : estimator
        The fitted model.
    fit_on : Raw | Epochs | ndarray | list | None
        What it was fitted on. Each recording is listed with what it lost, and the first is read
        for the time courses.
    subjects : list | None
        For a group model, one label for each of ``fit_on``.
    comparison : Comparison | Decoding | None
        From `compare`, with this model first, or from `decode`.
    title, description : str | None
        The page's heading, and a first paragraph on the data.
    epochs : Epochs | None
        Trials on which to show the components' properties, instead of on ``fit_on``. In a group,
        they are of the first of ``subjects``.
    picks : list of int | None
        The components shown in detail. None takes the first four and those in ``exclude``.
    surrogates : SurrogateTest | None
        From `surrogate_test`.
    stability : DataFrame | None
        From `component_stability`.

    Returns
    -------
    report : mne.Report
    """
    model = unwrap(model)
    check_is_fitted(model)
    name, runs = type(model).__name__, _runs(model, fit_on, subjects)
    if isinstance(comparison, Decoding):
        comparison = Comparison({name: comparison})
    example, subject = runs[0] if runs else (None, None)
    report = mne.Report(title=title or f"{name} components", verbose="warning")
    with mne.use_log_level("warning"):
        summary = [description] if description else []
        Section(report, "Summary").text("Summary", *summary, *_summary(model, comparison))
        add_data(Section(report, "Data"), model, runs)
        _add_fit(Section(report, "Fit"), model)
        own = [recording for recording, whose in runs if whose == subject]
        shown = example if epochs is None else epochs
        add_components(Section(report, "Components"), model, own, shown, subject, picks)
        if model.exclude:
            add_cleaning(Section(report, "Cleaning"), model, runs)
        if hasattr(model, "plot_states"):
            add_states(Section(report, "States"), model, runs)
        Section(report, "Controls").text("Controls", *_controls(model, surrogates, stability))
        if comparison is not None:
            add_decoding(Section(report, "Decoding"), comparison, model)
        paragraph, references = methods(model, comparison)
        Section(report, "Methods").text("Methods", paragraph, *references)
        versions = {"nica_mne": __version__, "Python": platform.python_version()}
        versions |= {library: version(library) for library in _LIBRARIES}
        Section(report, "Versions").text("Versions", "This page was made with:", facts(versions))
    return report


def _runs(model: Any, fit_on: Any, subjects: Any) -> list[tuple[Any, Any]]:
    """Pair each recording with its subject."""
    if fit_on is None:
        return []
    recordings = list(fit_on) if is_several(fit_on) else [fit_on]
    if subjects is None:
        if len(model.subjects_ or ()) > 1:
            raise ValueError("The report of a group model needs subjects, one for each of fit_on.")
        return [(recording, None) for recording in recordings]
    return [(x, label) for label, own in by_subject(recordings, subjects).items() for x in own]


def _summary(model: Any, comparison: Comparison | None) -> list[str]:
    n_layers = getattr(model, "n_layers_", 1 if model.unmixing_.network is None else None)
    form = {1: "linear", None: "nonlinear"}.get(n_layers, f"a network of {n_layers} layers")
    lines = [
        f"{type(model).__name__} learnt {model.n_components_} components from {duration(model)} of "
        f"{len(model.ch_names_)} channels. The model is {form}."
    ]
    if not getattr(model, "identified_", True):
        lines.append("It found nothing to identify: its components are arbitrary.")
    if model.interrupted_:
        lines.append("The fit was interrupted before it had finished.")
    if comparison is not None:
        lines += decoding_summary(comparison)
    return lines


def _add_fit(section: Section, model: Any) -> None:
    params = model.get_params(deep=False)
    settings = facts(params, "argument").rename(columns={"value": "given"})
    settings["as fitted"] = [_brief(getattr(model, f"{name}_", "")) for name in params]
    prepared = model.preparation_
    section.text(
        "Settings",
        settings,
        *(["The recordings were prepared with:", facts(prepared)] if prepared else []),
    )
    if getattr(model, "candidates_", None):
        section.figure(
            "Training",
            model.plot_training(show=False),
            "Each network's loss is on its own scale. The scores compare, and 0 is nothing found.",
        )
    if getattr(model, "notes_", None):
        section.text("Notes", *model.notes_)


def _brief(value: Any) -> str:
    if isinstance(value, float | np.floating | np.ndarray):
        return ", ".join(f"{x:.4g}" for x in np.ravel(value)[:32])
    return str(value)


def _controls(model: Any, surrogates: SurrogateTest | None, stability: Any) -> list[Any]:
    parts: list[Any] = []
    if (null := getattr(model, "null_score_", None)) is not None:
        verdict = "clearly" if model.identified_ else "not clearly"
        parts.append(
            f"The fit's own check: its held-out score, {model.score_:.3f}, is {verdict} above that "
            f"of surrogate data with the demixer frozen, {null:.3f}."
        )
    if surrogates is not None:
        nulls = surrogates.null_scores
        parts.append(
            f"Whole fits repeated: {surrogates.score:.3f} on the data, against {nulls.min():.3f} "
            f"to {nulls.max():.3f} on {len(nulls)} sets of {surrogates.null}; "
            f"p = {surrogates.p_value:.3f}."
        )
    if stability is not None:
        count = int((stability["between halves"] >= _RELIABLE).sum())
        parts += [
            f"Stability: {count} of {len(stability)} components correlate {_RELIABLE} or more "
            "between fits to the two halves of the data. Interpret only those.",
            stability,
        ]
    absent = {"surrogate_test": surrogates, "component_stability": stability}
    if missing := [name for name, result in absent.items() if result is None]:
        parts.append(f"Not included: {', '.join(missing)}.")
    return parts
