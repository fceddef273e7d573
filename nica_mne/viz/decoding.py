"""Figures of decoding results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nica_mne.viz.canvas import begin, end, plain

_ACCURACY = "Balanced accuracy"


def plot_decoding(
    confusion: np.ndarray,
    classes: np.ndarray,
    score: float,
    null: np.ndarray,
    axes: Any,
    show: bool,
) -> Any:
    """Draw a confusion matrix and, given two axes or none, the score among its permutations."""
    n_panels = 2 if len(null) else 1
    matrix, *others = begin(axes, (4.5 * n_panels, 4.25), n_panels)
    shares = confusion / confusion.sum(axis=1, keepdims=True)
    matrix.imshow(shares, vmin=0, vmax=1, cmap="Blues")
    if len(classes) <= 15:
        for (row, column), count in np.ndenumerate(confusion):
            colour = "white" if shares[row, column] > 0.6 else "black"
            matrix.text(column, row, count, ha="center", va="center", color=colour)
    names = [plain(name) for name in classes]
    matrix.set_xticks(range(len(names)), names, rotation=30, ha="right")
    matrix.set_yticks(range(len(names)), names)
    matrix.set(xlabel="Predicted", ylabel="True", title=f"{_ACCURACY} {score:.3f}")
    if others and len(null):
        others[0].hist(null, bins=20, color="0.7", label="labels permuted by block")
        others[0].axvline(score, color="C0", label="true labels")
        others[0].set(xlabel=_ACCURACY, ylabel="Permutations")
        others[0].legend()
    return end(matrix, show)


def plot_scores(
    names: Sequence[str],
    scores: Sequence[float],
    points: Sequence[np.ndarray],
    unit: str,
    chance: float,
    axes: Any,
    show: bool,
) -> Any:
    """Draw a bar for each score, with the scores of its ``unit`` (folds or people) as dots."""
    (ax, *_) = begin(axes, (7, 1.5 + 0.42 * len(names)))
    rows = np.arange(len(names))
    ax.barh(rows, scores, color="#8fb8de")
    ax.plot(
        np.concatenate(points),
        np.repeat(rows, list(map(len, points))),
        ".",
        color="0.2",
        label=unit,
    )
    ax.axvline(chance, color="0.3", linestyle="--", label="chance")
    for row, score in zip(rows, scores, strict=True):
        ax.text(0.01, row, f"{score:.3f}", va="center")
    ax.set_yticks(rows, [plain(name) for name in names])
    ax.set(xlabel=_ACCURACY, xlim=(0, 1.02), ylim=(len(names) - 0.4, -0.6))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return end(ax, show)


def plot_curve(
    name: str,
    x: np.ndarray,
    scores: np.ndarray,
    chance: float,
    label: str | None,
    axes: Any,
    show: bool,
) -> Any:
    """Draw accuracy against one quantity."""
    (ax, *_) = begin(axes, (6, 3.5))
    ax.plot(x, scores, "o-", label=label)
    ax.axhline(chance, color="0.3", linestyle="--", label="chance")
    ax.set(xlabel=name.capitalize(), ylabel=_ACCURACY, ylim=(0, 1.02))
    ax.legend()
    return end(ax, show)
