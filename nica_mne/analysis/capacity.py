"""How large should the network be for the data at hand?"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.core.arguments import check_count, generator
from nica_mne.core.models.base import Head
from nica_mne.core.networks.demixers import Network, Residual
from nica_mne.core.training.candidates import train
from nica_mne.core.training.recipes import Contrastive
from nica_mne.core.training.search import Outcome, search
from nica_mne.docstrings import fill_doc
from nica_mne.estimators.jobs import run_batched
from nica_mne.estimators.nonlinear import NonlinearICA

MOST_WIDTH, MOST_SIZES = 1024, 100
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
    """Fit a copy of ``model`` at each size, and choose by the score on held-out blocks of time.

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
    sizes = list(product(depths, [0] if widths is None else _sizes("widths", widths, 1)))
    if len(sizes) > MOST_SIZES or max(width for _, width in sizes) > MOST_WIDTH:
        raise ValueError(f"The limits are {MOST_SIZES} sizes, and widths of {MOST_WIDTH}.")
    if not isinstance(model.random_state, int | np.integer):
        params["random_state"] = int(generator(model.random_state).integers(2**31))
    # A wrong depth is refused before any training.
    type(model)(**{**params, "n_layers": max(depths)}).check_params()
    jobs = [({**params, "n_layers": depth}, width) for depth, width in sizes]
    fits = run_batched(partial(_fit, type(model), X, fit_params), jobs, n_jobs)
    models = [fitted for fitted, _ in fits]
    table = pd.DataFrame(sizes, columns=["n_layers", "width"])
    table = table.assign(score=[fitted.score_ for fitted in models])
    best = int(table["score"].argmax())
    for message, category in fits[best][1]:
        warnings.warn(message, category, stacklevel=2)
    return CapacitySelection(table.drop(columns=["width"] * (widths is None)), models, best)


def _sizes(name: str, values: Any, least: int) -> list[int]:
    if not np.size(values):
        raise ValueError(f"{name} must hold at least one size.")
    return sorted({check_count(name, value, least) or 0 for value in np.ravel(values).tolist()})


def _fit(
    kind: Any, X: Any, fit_params: dict[str, Any], params: dict[str, Any], width: int
) -> tuple[Any, list[tuple[str, type[Warning]]]]:
    """Give one size's fit and its warnings, which matter only if it is chosen."""

    class Wide(kind):
        def _search(self, data: Any, model: Any, n_components: int) -> Any:
            return super()._search(data, model, n_components, self.wide)

        def wide(self, model: Any, n_components: int, settings: Any, rng: Any) -> Outcome:
            linear = search(model, n_components, replace(settings, n_layers=1), rng)
            # Those filters have seen the held-out samples, which the network must not start from.
            filters = linear.kept.demixer.filters
            data = np.ascontiguousarray(model.stretches.data[:, : filters.shape[1]])
            recipe = _OfWidth(model, settings.n_layers, width)
            kept = train(recipe, model.fit_filters(data, filters, rng), None, settings, rng)
            return replace(
                linear, kept=kept, tried=[linear.kept, kept], interrupted=kept.interrupted
            )

    Wide.__name__ = kind.__name__
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = (Wide if width else kind)(**params).fit(X, **fit_params)
    if fitted.interrupted_:
        raise KeyboardInterrupt
    fitted.__class__ = kind
    return fitted, [(str(warning.message), warning.category) for warning in caught]


@dataclass(frozen=True)
class _OfWidth(Contrastive):
    width: int

    def begin(
        self, inputs: np.ndarray, start: np.ndarray, n_restarts: int, rng: np.random.Generator
    ) -> tuple[Network, Head]:
        network, head = super().begin(inputs, start, n_restarts, rng)
        arrays = {name: x.detach().numpy() for name, x in network.weights.items()}
        *stack, n, _ = arrays["down"].shape
        arrays["up"] = rng.normal(size=(*stack, self.width, n + 1)) / np.sqrt(n)
        arrays["down"] = np.zeros((*stack, n, self.width))
        return Residual(arrays), head
