"""The classic experiment: does depth, learnt at rest, help to decode a task?"""

from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from nica_mne.decoding.api import compare
from nica_mne.decoding.docstrings import fill_doc
from nica_mne.decoding.results import Comparison
from nica_mne.estimators.tcl import TCL


@fill_doc
def layer_experiment(
    rest: Any,
    epochs: Any,
    y: Any = None,
    groups: Any = None,
    *,
    model: Any = None,
    n_layers: Sequence[int] = (1, 2, 3, 4),
    baselines: Any = ("sensors", "PCA", "linear ICA", "untrained network"),
    **options: Any,
) -> Comparison:
    """Fit the published contrastive estimator to ``rest`` at several depths, and decode ``epochs``.

    Parameters
    ----------
    rest : Raw | Epochs | ndarray | list
        The unlabelled data to fit on.
    %(trials)s
    model : TCL | PCL | None
        An unfitted model, whose other arguments are kept. None is
        ``TCL(n_components=20, random_state=0)``.
    n_layers : list of int
        The depths to try.
    %(baselines)s
    **options
        ``subjects`` and ``fit_subjects``, as in `compare`, and any under Other Parameters.

    Returns
    -------
    comparison : Comparison
        A `Decoding` for each depth and baseline, by name.

    %(other_parameters)s
    """
    model = TCL(n_components=20, random_state=0) if model is None else model
    models = {
        f"{type(model).__name__}, {n} layer{'s' * (n != 1)}": (
            clone(model)
            .set_params(n_layers=n, refine=False)
            .fit(rest, subjects=options.get("fit_subjects"))
        )
        for n in n_layers
    }
    return compare(models, epochs, y, groups, baselines=baselines, fit_on=rest, **options)
