"""The way from a fit's white space back to channels, for methods whose assumptions lie there."""

import numpy as np

from nica_mne.adapters.group import Group


def to_channels(group: Group) -> np.ndarray:
    """Give the matrix, shape (n_channels, n_dims), from white data to channels of unit variance.

    In a group they are the channels of a typical person.
    """
    loadings = (group.whitener @ group.colouring).T
    return loadings / (np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-30)
