"""Open saved models."""

from os import PathLike
from typing import Any

from nica_mne.estimators import model_file
from nica_mne.estimators.hmm_nica import HMMNICA
from nica_mne.estimators.linear_ica import LinearICA
from nica_mne.estimators.pcl import PCL
from nica_mne.estimators.tcl import TCL

ESTIMATORS: dict[str, Any] = {cls.__name__: cls for cls in (TCL, PCL, HMMNICA, LinearICA)}


def read_nica(fname: str | PathLike[str]) -> Any:
    """Read a model written by an estimator's ``save``. It runs on the CPU, wherever it trained."""
    name, params, state = model_file.read(fname)
    if name not in ESTIMATORS:
        raise ValueError(
            f"{fname} holds a {name!r} model, unknown to this release. Upgrade nica_mne."
        )
    model = ESTIMATORS[name](**params)
    vars(model).update(state)
    return model
