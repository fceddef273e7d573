"""Parcels and source estimates as Raw and Epochs, which every other function takes."""

from collections.abc import Iterator
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.estimates import ESTIMATES, SOURCE_SPACE, check_estimates, read_rows
from nica_mne.adapters.export import to_mne
from nica_mne.adapters.recordings import Recording
from nica_mne.core.arguments import check_positive


def source_recording(
    data: Any, labels: Any = None, *, like: Any = None, sfreq: float | None = None
) -> Any:
    """Wrap parcel time courses, or source estimates, as a Raw or as Epochs.

    A model takes its ``misc`` channels by default, and aligns their signs across people.

    Parameters
    ----------
    data : ndarray | SourceEstimate | list
        Parcels, shape (n_labels, n_times), as ``mne.extract_label_time_course`` gives them; or a
        source estimate. A list, or a generator, holds one for each trial.
    labels : list of Label | list of str | None
        The parcels, whose names become those of the channels. Not for source estimates.
    like : Raw | Epochs | None
        The sensor data that they were made from. It gives the sampling rate, the filter band,
        the annotations (so BAD spans stay out of a fit), the events and the metadata.
    sfreq : float | None
        The sampling rate of parcels in Hz, without ``like``.

    Returns
    -------
    recording : Raw | Epochs

    Examples
    --------
    >>> import numpy as np
    >>> import nica_mne as nica
    >>> nica.source_recording(np.ones((2, 500)), ["V1-lh", "V1-rh"], sfreq=100).ch_names
    ['V1-lh', 'V1-rh']
    """
    data = list(data) if isinstance(data, Iterator) else data
    first, tmin = data[0] if isinstance(data, list | tuple) and data else data, 0.0
    if isinstance(first, ESTIMATES):
        if labels is not None:
            raise ValueError("labels name parcels: get those with mne.extract_label_time_course.")
        check_estimates([first] if data is first else data)
        (rows, names), sfreq, tmin = read_rows(first), first.sfreq, first.tmin
        values = first.data[rows] if data is first else np.array([x.data[rows] for x in data])
    else:
        values = np.asarray(data)
        names = label_names(() if labels is None else labels)
        if values.ndim not in (2, 3) or values.shape[-2] != len(names):
            raise ValueError(
                f"data must have shape (labels, times) or (trials, labels, times), with a row for "
                f"each of the {len(names)} labels; got {values.shape}."
            )
    if like is not None:
        wrapped = _like(values, names, Recording(like))
    else:
        info = mne.create_info(names, check_positive("Without like, sfreq", sfreq), "misc")
        if values.ndim == 2:
            wrapped = mne.io.RawArray(values, info, verbose="error")
        else:
            wrapped = mne.EpochsArray(values, info, tmin=tmin, verbose="error")
    wrapped.info["description"] = SOURCE_SPACE
    return wrapped


def label_names(labels: Any) -> list[str]:
    """Give the names of Labels, or names as they are."""
    names = [getattr(label, "name", label) for label in labels]
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError("Every label needs a name of its own: set label.name.")
    return names


def _like(values: np.ndarray, names: list[str], like: Recording) -> Any:
    if like.inst is None:
        raise TypeError("like must be the Raw or Epochs that the data were made from.")
    trials = () if like.n_epochs is None else (like.n_epochs,)
    if values.shape != (shape := (*trials, len(names), like.epoch_length)):
        raise ValueError(
            f"To be on the time base of like, data need shape {shape}, not {values.shape}."
        )
    return to_mne(like, np.moveaxis(values, -2, -1).reshape(-1, len(names)), names)
