"""How large should the network be for the data at hand?"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.core.arguments import check_count, generator
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.jobs import run_batched
from nica_mne.estimators.nonlinear import NonlinearICA

MOST_SIZES = 100
_DEPTHS = (1, 2, 4, 8, 16)


@dataclass(frozen=True, eq=False)
class CapacitySelection:
    """Fits of several sizes, and the one to use.

    Attributes
    ----------
    table : DataFrame
        A row for each size: "n_layers", "width" if that varied, and the held-out "score".
    models : list
        The fitted model of each row.
    best : int
        The row with the highest score.
    """

    table: pd.DataFrame
    models: list[Any]
    best: int

    @property
    def model(self) -> Any:
        """The fitted model of the chosen size."""
        return self.models[self.best]


@fill_doc
def select_capacity(
    model: NonlinearICA,
    X: Any,
    *,
    n_layers: Sequence[int] | None = None,
    widths: Sequence[int] | None = None,
    n_jobs: int | None = None,
    **fit_params: Any,
) -> CapacitySelection:
    """Fit a copy of ``model`` at each size, and choose by the score on held-out data.

    A small network cannot undo the mixing, and a large one needs more data than there are (Lyu &
    Fu 2022, "On finite-sample identifiability of contrastive learning-based nonlinear independent
    component analysis"). All sizes share one seed, and are scored on the same samples.

    Parameters
    ----------
    model : estimator
        One with a trained network, fitted or not. It is not changed.
    %(X)s
    n_layers : list of int | None
        The depths to try. None tries 1, 2, 4, 8 and 16 or, with ``widths``, the model's own.
    widths : list of int | None
        The numbers of hidden units a layer to try, at each depth. Only the contrastive network
        has a free width, so ``model`` must have ``refine=False``.
    %(n_jobs)s
    **fit_params
        Passed to ``fit``, as ``subjects`` or ``aux``.

    Returns
    -------
    result : CapacitySelection
    """
    if not isinstance(model, NonlinearICA):
        raise TypeError(
            "select_capacity takes an estimator that trains a network, such as TCL; got "
            f"{type(model).__name__}."
        )
    params = model.get_params(deep=False)
    if widths is not None and params.get("refine") is not False:
        raise ValueError(
            "widths needs a model with refine=False: only the contrastive network has a free "
            "width. For any other, vary n_layers."
        )
    usual = _DEPTHS if widths is None else [5 if model.n_layers == "auto" else model.n_layers]
    depths = _sizes("n_layers", usual if n_layers is None else n_layers, 1 + (widths is not None))
    grid = {"n_layers": depths} | ({} if widths is None else {"width": _sizes("widths", widths, 1)})
    sizes = [dict(zip(grid, size, strict=True)) for size in product(*grid.values())]
    if len(sizes) > MOST_SIZES:
        raise ValueError(f"n_layers and widths give {len(sizes)} sizes; the limit is {MOST_SIZES}.")
    if not isinstance(model.random_state, int | np.integer):
        params["random_state"] = int(generator(model.random_state).integers(2**31))
    # The largest size is checked before any training.
    type(model)(**params | sizes[-1]).check_params()
    jobs = [(params | size,) for size in sizes]
    fits = run_batched(partial(_fit, type(model), X, fit_params), jobs, n_jobs)
    models = [fitted for fitted, _ in fits]
    table = pd.DataFrame(sizes).assign(score=[fitted.score_ for fitted in models])
    best = int(table["score"].argmax())
    for message, category in fits[best][1]:
        warnings.warn(message, category, stacklevel=2)
    return CapacitySelection(table, models, best)


def _sizes(name: str, values: Any, least: int) -> list[int]:
    if not np.size(values):
        raise ValueError(f"{name} must hold at least one size.")
    return sorted({check_count(name, value, least) or 0 for value in np.ravel(values).tolist()})


def _fit(
    kind: Any, X: Any, fit_params: dict[str, Any], params: dict[str, Any]
) -> tuple[Any, list[tuple[str, type[Warning]]]]:
    """Give one size's fit and its warnings, which matter only if it is chosen."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = kind(**params).fit(X, **fit_params)
    if fitted.interrupted_:
        raise KeyboardInterrupt
    return fitted, [(str(warning.message), warning.category) for warning in caught]
