"""The figure of a fit's candidates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nica_mne.viz.canvas import begin, end, exactly


def plot_training(
    candidates: Sequence[Mapping[str, Any]], null_score: float | None, axes: Any, show: bool
) -> Any:
    """Draw each network's held-out loss, and every candidate's score beside the surrogates'."""
    curves, scores = exactly(begin(axes, (8.5, 3), 2), 2, "the curves and the scores")
    names = [
        (
            "linear"
            if tried["n_layers"] == 1
            else f"{tried['objective']}, {tried['n_layers']} layers"
        )
        + " (kept)" * tried["kept"]
        for tried in candidates
    ]
    for i, (tried, name) in enumerate(zip(candidates, names, strict=True)):
        if tried["history"]:
            steps, losses = np.transpose(tried["history"])
            curves.plot(steps, losses - losses[0], ".-", color=f"C{i}", label=name)
        scores.bar_label(scores.barh(i, tried["score"], color=f"C{i}"), fmt="%.3f", padding=3)
    curves.set(title="Held-out loss", xlabel="Step", ylabel="Change from the first check")
    scores.set(title="Held-out score", xlabel="Gain over chance (nats a sample)")
    if curves.lines:
        curves.legend(fontsize="small")
    else:
        _say(curves, "No network was trained.")
    if candidates:
        scores.set_yticks(range(len(names)), [name.replace(", ", ",\n") for name in names])
        scores.set_ylim(len(names), -0.6)
        scores.margins(x=0.2)
    else:
        _say(scores, "This method compares no candidates.")
    if null_score is not None:
        scores.axvline(null_score, color="0.2", linestyle="--", label="surrogates")
        scores.legend(fontsize="small", loc="lower right")
    return end(curves, show)


def _say(ax: Any, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
