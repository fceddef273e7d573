"""Open saved models."""

from os import PathLike
from typing import Any

import mne

from nica_mne.estimators.exports import ICA_ENDINGS
from nica_mne.estimators.linear_ica import from_mne
from nica_mne.estimators.registry import find_saved
from nica_mne.unmixing import model_file


def read_nica(fname: str | PathLike[str], estimator: type | None = None) -> Any:
    """Read a model that an estimator's ``save`` wrote. No code is run from the file.

    Parameters
    ----------
    fname : path-like
        The model file. One of MNE's, whose name ends in "-ica.fif", goes through `from_mne`.
    estimator : class | None
        Your own subclass, if the model is one. None finds it by its name among the classes that
        your program has defined.

    Returns
    -------
    model : estimator
        Fitted. It runs on the CPU, wherever it was trained.
    """
    if str(fname).endswith(ICA_ENDINGS):
        return from_mne(mne.preprocessing.read_ica(fname))
    kind, params, state = model_file.read(fname, lambda name: estimator or find_saved(name))
    try:
        model = kind(**params)
        vars(model).update(state, _infos={})
        model.summary()
        model.exclude = model.exclude
        model.unmixing_.check_shapes()
    except model_file.MALFORMED as error:
        raise model_file.malformed(fname, error) from error
    return model
