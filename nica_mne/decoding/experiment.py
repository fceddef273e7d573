"""The classic experiment: does depth, learnt at rest, help to decode a task?"""

from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from nica_mne.decoding.api import compare
from nica_mne.decoding.results import Comparison
from nica_mne.estimators.tcl import TCL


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

    ``model`` is an unfitted `TCL` or `PCL` whose other arguments are kept; the default is
    ``TCL(n_components=20, random_state=0)``. The other arguments are those of `compare`.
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
