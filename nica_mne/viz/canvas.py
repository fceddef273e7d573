"""What every figure begins and ends with."""

from typing import Any

import numpy as np


def begin(axes: Any, size: tuple[float, float], n_columns: int = 1, n_rows: int = 1) -> list[Any]:
    """Give the caller's axes as a list, or those of a new figure."""
    if axes is None:
        import matplotlib.pyplot as plt

        # mne.Report shears an image whose width in pixels is a hair under a whole number.
        figsize = tuple(np.ceil(4 * np.array(size)) / 4)
        axes = plt.subplots(n_rows, n_columns, figsize=figsize, layout="constrained")[1]
    return list(np.ravel(axes))


def end(axes: Any, show: bool) -> Any:
    """Show the figure if asked to and if there is a screen, and give it."""
    if show and axes.figure.canvas.required_interactive_framework:
        import matplotlib.pyplot as plt

        plt.show()
    return axes.figure


def plain(text: Any) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")
