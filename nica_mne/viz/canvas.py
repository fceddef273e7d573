"""What every figure begins and ends with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

KEPT, EXCLUDED = "0.15", "#c0392b"
"""The colours of components."""


@dataclass(frozen=True)
class Timeline:
    """The ``span`` of a recording that a figure shows, with its good samples and its breaks."""

    span: slice
    times: np.ndarray
    good: np.ndarray
    breaks: np.ndarray
    sfreq: float | None

    def mark(self, ax: Any) -> None:
        """Label the axis, shade BAD spans, and rule the places where time is broken."""
        across = {"transform": ax.get_xaxis_transform()}
        ax.fill_between(self.times, 0, 1, where=~self.good, color="C1", alpha=0.2, lw=0, **across)
        ax.vlines(self.times[self.breaks], 0, 1, color="0.6", linestyle=":", lw=0.8, **across)
        ax.set_xlabel(time_label(self.sfreq))
        ax.margins(x=0)


def new_figure(size: tuple[float, float]) -> Any:
    """Give an empty figure of about this size, in inches."""
    import matplotlib.pyplot as plt

    # mne.Report shears an image whose width in pixels is a hair under a whole number.
    return plt.figure(figsize=tuple(np.ceil(4 * np.array(size)) / 4), layout="constrained")


def begin(axes: Any, size: tuple[float, float], n_columns: int = 1, n_rows: int = 1) -> list[Any]:
    """Give the caller's axes as a list, or those of a new figure."""
    return list(np.ravel(new_figure(size).subplots(n_rows, n_columns) if axes is None else axes))


def exactly(axes: Any, count: int, what: str) -> list[Any]:
    """Give the caller's axes as a list, refusing too few of them."""
    panels = list(np.ravel(axes))
    if len(panels) < count:
        raise ValueError(f"axes must hold {count} axes ({what}), got {len(panels)}.")
    return panels[:count]


def end(axes: Any, show: bool) -> Any:
    """Show the figure if asked to and if there is a screen, and give it."""
    if show and axes.figure.canvas.required_interactive_framework:
        import matplotlib.pyplot as plt

        plt.show()
    return axes.figure.figure  # The same, unless the axes lie in a subfigure.


def plain(text: Any) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")


def time_label(sfreq: float | None) -> str:
    """Name the time axis; without a rate it counts samples."""
    return "Time (s)" if sfreq else "Time (samples)"
