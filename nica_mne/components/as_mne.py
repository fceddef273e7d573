"""One person's components as MNE's objects: an ICA, and maps as an Evoked."""

from typing import Any

import mne
import numpy as np

from nica_mne.adapters.mne_ica import Decomposition, make_ica, projection_matrix
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.subtract import before_projection
from nica_mne.components.maps import component_maps
from nica_mne.unmixing.unmixing import Unmixing


def check_linear(unmixing: Unmixing) -> None:
    """Refuse a model that is more than one matrix of the present sample."""
    if unmixing.embedding is not None:
        cause = "has an embedding. Fit one without"
    elif unmixing.network is not None and unmixing.network.uses_time:
        cause = "also uses other samples than the present one. Fit TCL or PCL, with n_layers=1"
    elif unmixing.network is not None:
        cause = "kept a network. Fit with n_layers=1 for the linear model"
    elif unmixing.correlated:
        cause = "has components that were moved towards single sensors. Fit it again"
    else:
        return
    raise ValueError(f"MNE's ICA is a matrix, but this {unmixing.method} {cause}.")


def to_ica(unmixing: Unmixing, info: mne.Info) -> Any:
    """Give the ICA that treats recordings with this info as a linear model does."""
    person, sensors, blank = unmixing.person, unmixing.person.sensors, _blank(info)
    names = sensors.good_names(blank, unmixing.method)
    rows, projector = sensors.projection(blank, names)
    filters, maps = sensors.filters_for(blank, projector, person.filters), person.mixing
    maps, mean, scale = sensors.as_recorded(blank, maps), sensors.mean, sensors.scale
    if projector is not None:
        # A pending projector can take in channels that the model does not use. They join the ICA.
        maps = projector.T @ before_projection(projector, maps)
        mean = np.pad(mean, (0, len(rows) - len(names)))
        scale = np.r_[scale, scale[np.abs(projector[:, len(names) :]).argmax(axis=0)]]
    # MNE's apply takes channels in the order of the recording.
    order = np.argsort(rows)
    filters, maps, mean, scale = filters[:, order], maps[order], mean[order], scale[order]
    own = mne.pick_info(info, rows[order], verbose="error")
    projected = projection_matrix(own, own["projs"])
    if np.abs((projected @ maps - maps) / scale[:, None]).max() < 1e-6:
        # Projectors that the fit's data had applied may be pending in other data.
        filters = filters @ projected
    mean = mean + maps @ (person.filters @ sensors.mean - filters @ mean)
    return make_ica(Decomposition(filters, maps, mean), scale, own)


def to_evoked(unmixing: Unmixing, info: mne.Info) -> mne.Evoked:
    """Give the maps at the head position of ``info``, with component k at time k."""
    sensors, blank = unmixing.person.sensors, _blank(info)
    rows = blank.rows(sensors.good_names(blank, unmixing.method))
    maps = sensors.as_recorded(blank, component_maps(unmixing).maps)
    own = mne.pick_info(info, np.sort(rows), verbose="error")
    own = mne.Info({**own, "sfreq": 1.0, "highpass": 0.0, "lowpass": 0.5})
    comment = f"{unmixing.method} components"
    return mne.EvokedArray(maps[np.argsort(rows)], own, comment=comment, verbose="error")


def _blank(info: mne.Info) -> Recording:
    return Recording(mne.io.RawArray(np.zeros((info["nchan"], 1)), info, verbose="error"))
