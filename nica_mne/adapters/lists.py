"""One recording, or a list of them."""

from typing import Any

import numpy as np

from nica_mne.adapters.recordings import Recording, as_recordings, is_several


def one_recording(inst: Any) -> Recording:
    """Wrap a Raw, Epochs, Evoked or array, refusing a list of them."""
    if is_several(inst):
        raise TypeError("This takes one recording at a time, not a list.")
    return as_recordings(inst)[0]


def join_outputs(arrays: list[np.ndarray], several: bool, epoch_ndim: int = 3) -> Any:
    """Give one recording's output, the trials of several Epochs, or a list for several runs."""
    if not several:
        return arrays[0]
    if all(x.ndim == epoch_ndim and x.shape[1:] == arrays[0].shape[1:] for x in arrays):
        return np.concatenate(arrays)
    return arrays
