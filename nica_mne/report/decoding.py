"""What the report says about decoding."""

from typing import Any

import pandas as pd

from nica_mne.decoding.results import Comparison
from nica_mne.report.page import Section, series


def decoding_summary(comparison: Comparison) -> list[str]:
    """Give the verdict, for the top of the page."""
    name, result = next(iter(comparison.items()))
    counts = pd.Series(result.labels).value_counts().sort_index()
    best = max(comparison, key=lambda other: comparison[other].score)
    verdict = f" Another did better: {best}, with {comparison[best].score:.3f}."
    return [
        f"A linear SVM classified trials from {name} "
        f"({', '.join(f'{count} {label}' for label, count in counts.items())}). Its balanced "
        f"accuracy is {result.score:.3f}, where chance is {result.chance:.3f}."
        + (verdict if best != name else " No baseline scored higher." * (len(comparison) > 1))
    ]


def add_decoding(section: Section, comparison: Comparison) -> None:
    """Add the scores, their tests and their figures."""
    name, result = next(iter(comparison.items()))
    parts: list[Any] = [
        f"Every row uses the same {len(result.chosen)} folds. A score is the balanced accuracy: "
        f"the mean recall of the classes. Chance is {result.chance:.3f}.",
        comparison.to_data_frame(),
    ]
    if len(comparison) > 1:
        approximate = "With one person these p-values are approximate. "
        parts += [
            f"Below, {name} minus each of the others. "
            + approximate * (result.subject_scores is None)
            + "p_holm is corrected for their number.",
            comparison.paired_tests(),
        ]
    section.text("Scores", *parts)
    section.figure("Beside the baselines", comparison.plot(show=False), "Bars pool all trials.")
    section.figure("Confusions", result.plot(show=False), f"Numbers of trials, for {name}.")


def decoding_methods(comparison: Comparison) -> str:
    """Say how the trials were decoded, as in the methods of a paper."""
    (name, result), *others = comparison.items()
    kinds = sorted({kind for kind, _ in result.chosen})
    features = ", or ".join(kinds) + ", chosen within each fold" * (len(kinds) > 1)
    text = (
        f"From {name}, {len(result.labels)} trials of {len(result.classes)} classes were decoded "
        f"by a class-balanced linear SVM on standardised features ({features}), in "
        f"{len(result.chosen)} folds; balanced accuracy was {result.score:.3f} (chance "
        f"{result.chance:.3f}"
    )
    if result.p_value is not None:
        text += f"; p = {result.p_value:.3f} over {len(result.null_scores)} permutations of blocks"
    text += ")."
    if others:
        scores = [f"{other} ({own.score:.3f})" for other, own in others]
        text += f" The same folds were used for {series(scores)}."
    if result.transductive:
        text += " The fit or an alignment saw the tested trials, though not their labels."
    return text
