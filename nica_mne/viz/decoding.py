"""Figures of decoding results."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nica_mne.viz.canvas import begin, end, plain


class Score(NamedTuple):
    """A score, its name, and its values under permuted labels."""

    heading: str
    value: float
    null: np.ndarray


class Sweep(NamedTuple):
    """Scores at each value of ``x``, or each pair. ``mark`` words what ``marked`` means."""

    name: str
    x: np.ndarray
    scores: np.ndarray
    heading: str
    chance: float
    marked: np.ndarray | None
    mark: str


def plot_confusion(
    confusion: np.ndarray, classes: np.ndarray, score: Score, axes: Any, show: bool
) -> Any:
    """Draw a confusion matrix and, given two axes or none, the score among its permutations."""
    matrix = _beside_null(score, axes)
    shares = confusion / confusion.sum(axis=1, keepdims=True)
    matrix.imshow(shares, vmin=0, vmax=1, cmap="Blues")
    if len(classes) <= 15:
        for (row, column), count in np.ndenumerate(confusion):
            colour = "white" if shares[row, column] > 0.6 else "black"
            matrix.text(column, row, count, ha="center", va="center", color=colour)
    names = [plain(name) for name in classes]
    matrix.set_xticks(range(len(names)), names, rotation=30, ha="right")
    matrix.set_yticks(range(len(names)), names)
    matrix.set(xlabel="Predicted", ylabel="True")
    return end(matrix, show)


def plot_regression(
    truth: np.ndarray, predictions: np.ndarray, score: Score, axes: Any, show: bool
) -> Any:
    """Draw predicted against true values and, given two axes or none, the permutations."""
    ax = _beside_null(score, axes)
    ax.plot(truth, predictions, ".", alpha=0.6)
    ax.axline((truth.mean(), truth.mean()), slope=1, color="0.3", linestyle="--", linewidth=1)
    ax.set(xlabel="True", ylabel="Predicted")
    return end(ax, show)


def plot_scores(
    names: Sequence[str],
    scores: Sequence[float],
    points: Sequence[np.ndarray],
    unit: str,
    heading: str,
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
        ax.text(1.01, row, f"{score:.3f}", va="center", transform=ax.get_yaxis_transform())
    ax.set_yticks(rows, [plain(name) for name in names])
    ax.set(
        xlabel=heading,
        xlim=_limits(chance, np.concatenate([scores, *points])),
        ylim=(len(names) - 0.4, -0.6),
    )
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return end(ax, show)


def plot_curve(sweep: Sweep, axes: Any, show: bool) -> Any:
    """Draw the score against one quantity."""
    (ax, *_) = begin(axes, (6, 3.5))
    ax.plot(sweep.x, sweep.scores, "o-", markerfacecolor="C0" if sweep.marked is None else "white")
    if sweep.marked is not None:
        ax.plot(sweep.x[sweep.marked], sweep.scores[sweep.marked], "o", c="C0", label=sweep.mark)
    ax.axhline(sweep.chance, color="0.3", linestyle="--", label="chance")
    ax.set(xlabel=sweep.name.capitalize(), ylabel=sweep.heading)
    ax.set_ylim(_limits(sweep.chance, sweep.scores))
    ax.legend()
    return end(ax, show)


def plot_generalization(sweep: Sweep, axes: Any, show: bool) -> Any:
    """Draw the scores of each training and test time, in colours centred on chance."""
    (ax, *_) = begin(axes, (5.5, 4.75))
    x, reach = sweep.x, np.abs(sweep.scores - sweep.chance).max() or 1
    limits = {"vmin": sweep.chance - reach, "vmax": sweep.chance + reach}
    image = ax.pcolormesh(x, x, sweep.scores, cmap="RdBu_r", **limits)
    ax.figure.colorbar(image, ax=ax, label=sweep.heading)
    if sweep.marked is not None:
        rows, columns = np.nonzero(sweep.marked)
        style = {"color": "black", "markeredgecolor": "white", "markeredgewidth": 0.3}
        ax.plot(x[columns], x[rows], "o", ms=min(5, 100 / len(x)), label=sweep.mark, **style)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xlabel=f"Test {sweep.name}", ylabel=f"Training {sweep.name}", aspect="equal")
    return end(ax, show)


def _beside_null(score: Score, axes: Any) -> Any:
    """Give the first axes, titled with the score; draw the permutations in any second."""
    n_panels = 2 if len(score.null) else 1
    first, *others = begin(axes, (4.5 * n_panels, 4.25), n_panels)
    first.set_title(f"{score.heading} {score.value:.3f}")
    if others and len(score.null):
        others[0].hist(score.null, bins=20, color="0.7", label="labels permuted")
        others[0].axvline(score.value, color="C0", label="true labels")
        others[0].set(xlabel=score.heading, ylabel="Permutations")
        others[0].legend()
    return first


def _limits(chance: float, scores: np.ndarray) -> tuple[float | None, float | None]:
    """Show a share from 0 to 1, and any other score as Matplotlib chooses."""
    is_share = 0 < chance < 1 and np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1
    return (0, 1.02) if is_share else (None, None)
