"""What decoding over time, or against the number of trials, returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.decoding.scoring import Scorer
from nica_mne.docstrings import fill_doc
from nica_mne.viz import decoding as viz

_LEVEL = 0.05


@fill_doc
@dataclass(frozen=True, eq=False)
class Curve:
    """Decoding as a function of one quantity.

    Attributes
    ----------
    name : str
        The quantity, with its unit.
    x, scores : ndarray, shape (n_points,)
        Its values, and the score at each.
    chance : float
        The score of guessing.
    transductive : bool
        Whether the model was fitted on samples of these trials, as in `Decoding`.
    scoring : str
        The score's name.
    p_values : ndarray, shape (n_points,) | None
        Corrected for the number of points; None if no test ran.
    correction : "cluster" | "max" | None
        How they were corrected.
    """

    name: str
    x: np.ndarray
    scores: np.ndarray
    chance: float
    transductive: bool
    scoring: str = "balanced_accuracy"
    p_values: np.ndarray | None = None
    correction: str | None = None

    def to_data_frame(self) -> pd.DataFrame:
        """Tabulate the curve.

        Returns
        -------
        table : DataFrame
            The "score" at each value of ``x`` and, if a test ran, its "p".
        """
        return _tabulate(self, pd.Index(self.x, name=self.name))

    def plot(self, axes: Any = None, show: bool = True) -> Any:
        """Draw the curve, with a mark where the corrected p-value is 0.05 or less.

        Parameters
        ----------
        %(axes_show)s

        %(figure)s
        """
        return viz.plot_curve(_sweep(self), axes, show)


@fill_doc
@dataclass(frozen=True, eq=False)
class Generalization:
    """The score of each window's classifier on every window.

    Attributes
    ----------
    name : str
        Time, with its unit.
    x : ndarray, shape (n_windows,)
        The windows' centres.
    scores : ndarray, shape (n_windows, n_windows)
        A row for each training window, and a column for each test window.
    chance : float
        The score of guessing.
    transductive : bool
        Whether the model was fitted on samples of these trials, as in `Decoding`.
    scoring : str
        The score's name.
    p_values : ndarray, shape (n_windows, n_windows) | None
        Corrected for the number of pairs; None if no test ran.
    correction : "cluster" | "max" | None
        How they were corrected.
    """

    name: str
    x: np.ndarray
    scores: np.ndarray
    chance: float
    transductive: bool
    scoring: str
    p_values: np.ndarray | None
    correction: str | None

    def to_data_frame(self) -> pd.DataFrame:
        """Tabulate the matrix.

        Returns
        -------
        table : DataFrame
            The "score" for each training and test time and, if a test ran, its "p".
        """
        names = [f"training {self.name}", f"test {self.name}"]
        return _tabulate(self, pd.MultiIndex.from_product([list(self.x)] * 2, names=names))

    def plot(self, axes: Any = None, show: bool = True) -> Any:
        """Draw the matrix, with a mark where the corrected p-value is 0.05 or less.

        Parameters
        ----------
        %(axes_show)s

        %(figure)s
        """
        return viz.plot_generalization(_sweep(self), axes, show)


def _tabulate(result: Curve | Generalization, index: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame({"score": result.scores.ravel()}, index)
    return table if result.p_values is None else table.assign(p=result.p_values.ravel())


def _sweep(result: Curve | Generalization) -> viz.Sweep:
    heading = Scorer(result.scoring).heading + " (transductive)" * result.transductive
    marked = None if result.p_values is None else result.p_values <= _LEVEL
    mark = f"p ≤ {_LEVEL}, {result.correction} correction"
    return viz.Sweep(result.name, result.x, result.scores, heading, result.chance, marked, mark)
