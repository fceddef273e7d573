"""One page, readable offline, on a model and how well its sources decode."""

from html import escape
from os import PathLike

import matplotlib.pyplot as plt
import mne
import pandas as pd

from nica_mne.adapters.export import source_names
from nica_mne.datasets.public import Study
from nica_mne.decoding.results import Comparison
from nica_mne.estimators.nonlinear import NonlinearICA
from nica_mne.viz.patterns import plot_patterns

_MOST_MAPS = 24


def write_report(
    fname: str | PathLike[str], study: Study, model: NonlinearICA, comparison: Comparison
) -> None:
    """Write the report. The comparison's first result is the model's."""
    name, result = next(iter(comparison.items()))
    report = mne.Report(title=f"{name} sources, validated by decoding", verbose="warning")
    counts = pd.Series(result.labels).value_counts().sort_index()
    band = study.task.info["highpass"], study.task.info["lowpass"]
    best = max(comparison, key=lambda other: comparison[other].score)
    seconds = model.n_samples_ / (model.sfreq_ or 1)
    report.add_html(
        _paragraphs(
            f"{study.description}, filtered to {band[0]:g}-{band[1]:g} Hz.",
            f"{name} learnt {model.n_components_} sources from {seconds:.0f} s "
            "of rest, without labels. A linear SVM then classified the task's trials from them: "
            + ", ".join(f"{count} {label}" for label, count in counts.items())
            + ".",
            f"Its balanced accuracy is {result.score:.3f}, where chance is {result.chance:.3f}. "
            + (
                "No baseline scored higher."
                if best == name
                else f"A baseline did better: {best}, with {comparison[best].score:.3f}."
            ),
        ),
        "Summary",
        tags=("summary",),
    )
    split = "contiguous in time" if study.groups is None else "of whole runs"
    report.add_html(
        _paragraphs(
            f"Every row uses the same {len(result.chosen)} folds, {split}. The features and the "
            "SVM's penalty are chosen inside each fold. A score is the mean recall of the classes."
        )
        + _table(comparison.to_data_frame())
        + _paragraphs(
            f"Below, {name} minus each baseline. With one person these p-values are approximate; "
            "p_holm is corrected for the number of baselines."
        )
        + _table(comparison.paired_tests()),
        "Scores",
        section="Decoding",
        tags=("decoding",),
    )
    figures = [
        (comparison.plot(show=False), "Beside the baselines", "Decoding", "Bars pool all trials."),
        (result.plot(show=False), f"Confusions of {name}", "Decoding", "Numbers of trials."),
    ]
    report_fit = f"<pre style='white-space: pre-wrap'>{escape(model.summary())}</pre>"
    info = mne.pick_info(study.task.info, mne.pick_channels(study.task.ch_names, model.ch_names_))
    titles = source_names(model.n_components_)[:_MOST_MAPS]
    for kind, rows in mne.channel_indices_by_type(info).items():
        if len(rows):
            figure = plot_patterns(
                model.patterns_[rows, :_MOST_MAPS], mne.pick_info(info, rows), titles, None, False
            )
            caption = "Each source's covariance with the sensors, strongest first."
            figures.append((figure, f"Maps ({kind})", "Sources", caption))
    for figure, title, section, caption in figures:
        report.add_figure(
            figure,
            title,
            section=section,
            caption=caption,
            tags=(section.lower(),),
            image_format="png",
        )
        plt.close(figure)
    report.add_html(
        _paragraphs(
            "The linear form is fitted first, and a network is kept only if it is clearly better. "
            "The held-out score is a gain in log-loss over chance, in nats a sample; 0 is nothing."
        )
        + report_fit,
        "What was fitted",
        section="Sources",
        tags=("sources",),
    )
    report.save(fname, open_browser=False, verbose="warning")


def _paragraphs(*texts: str) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def _table(table: pd.DataFrame) -> str:
    return table.reset_index().to_html(
        index=False,
        float_format=lambda value: "<0.001" if 0 < value < 0.0005 else f"{value:.3f}",
        na_rep="",
        border=0,
        justify="left",
        classes="table w-auto",
    )
