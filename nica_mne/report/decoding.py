"""What the report says about decoding."""

from typing import Any

import pandas as pd

from nica_mne.decoding.patterns import plot_patterns
from nica_mne.decoding.results import Comparison, Decoding
from nica_mne.decoding.scoring import Scorer
from nica_mne.report.page import Section, series


def decoding_summary(comparison: Comparison) -> list[str]:
    """Give the verdict, for the top of the page."""
    name, result = next(iter(comparison.items()))
    counts = pd.Series(result.labels).value_counts().sort_index()
    best = max(comparison, key=lambda other: comparison[other].score)
    verdict = f" Another did better: {best}, with {comparison[best].score:.3f}."
    what = (
        f"A linear SVM classified trials from {name} "
        f"({', '.join(f'{count} {label}' for label, count in counts.items())})."
        if len(result.classes)
        else f"Ridge regression predicted the values of {len(result.labels)} trials from {name}."
    )
    return [
        f"{what} Its {Scorer(result.scoring).words} is {result.score:.3f}, where chance is "
        f"{result.chance:.3f}."
        + (verdict if best != name else " No baseline scored higher." * (len(comparison) > 1)),
        *_caution(result),
    ]


def add_decoding(section: Section, comparison: Comparison, model: Any) -> None:
    """Add the scores, their tests, and the components that they came from."""
    name, result = next(iter(comparison.items()))
    meaning = ": the mean recall of the classes" * (result.scoring == "balanced_accuracy")
    parts: list[Any] = [
        f"Every row uses the same {_split(result)}. A score is the {Scorer(result.scoring).words}"
        f"{meaning}. Chance is {result.chance:.3f}.",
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
    if len(result.classes):
        section.figure("Confusions", result.plot(show=False), f"Numbers of trials, for {name}.")
    else:
        section.figure("Predictions", result.plot(show=False), f"A dot is a trial, for {name}.")
    if (found := result.explanation) is not None:
        section.text(
            "Scores of components",
            *_caution(result),
            "Each component's score alone, the score without it, and the loss. Components that "
            "hold the same information lose little, since each stands in for the others.",
            result.component_scores,
        )
        section.figure(
            "Patterns",
            plot_patterns(found, found.model or model, None, None, None, False),
            "A pattern is a feature's correlation with the decoder's output (Haufe et al. 2014). "
            "Above, the strongest for any class. Below, the components that score best alone.",
        )


def decoding_methods(comparison: Comparison) -> str:
    """Say how the trials were decoded, as in the methods of a paper."""
    (name, result), *others = comparison.items()
    kinds = sorted({kind for names, _ in result.chosen for kind in names.split(" and ")})
    how = (
        f"of {len(result.classes)} classes were decoded by a class-balanced linear SVM"
        if len(result.classes)
        else "were decoded by ridge regression"
    )
    text = (
        f"From {name}, {len(result.labels)} trials {how} on standardised features (most weight on "
        f"{series(kinds)}), in {'a ' * (len(result.chosen) == 1)}{_split(result)}; "
        f"{Scorer(result.scoring).words} was {result.score:.3f} (chance {result.chance:.3f}"
    )
    if result.p_value is not None:
        text += f"; p = {result.p_value:.3f} over {len(result.null_scores)} permutations"
    text += "). The features were scaled and weighted on training trials alone."
    if others:
        scores = [f"{other} ({own.score:.3f})" for other, own in others]
        text += f" The same folds were used for {series(scores)}."
    if result.transductive:
        text += " The fit or an alignment saw the tested trials, though not their labels."
    return " ".join([text, *_caution(result)])


def _split(result: Decoding) -> str:
    return f"{len(result.chosen)} folds" if len(result.chosen) > 1 else "separate test set"


def _caution(result: Decoding) -> list[str]:
    if result.confound is None:
        return []
    return [f"The score may not come from the brain: {result.confound}."]
