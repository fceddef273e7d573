"""The measurement info of a model, as far as a model file holds it."""

import mne
import numpy as np

from nica_mne.adapters.head import MEG_TYPES
from nica_mne.adapters.layout import HEAD_CENTRE
from nica_mne.adapters.sensors import Sensors

_HEAD_RADIUS = 0.095


def rebuilt_info(sensors: Sensors, positions: np.ndarray) -> mne.Info | None:
    """Describe the channels, rate, band, projectors and MEG coils; None after a fit on arrays.

    Other sensors lie on a standard sphere, in the directions of their flat ``positions``. That is
    enough to draw maps, and not to locate sources.
    """
    if (conditions := sensors.conditions) is None:
        return None
    entries = {
        **mne.create_info(sensors.names, conditions.sfreq, sensors.types),
        "highpass": conditions.highpass,
        "lowpass": conditions.lowpass,
        "custom_ref_applied": int(conditions.rereferenced),
        "projs": _projections(sensors),
    }
    tilt, azimuth = np.hypot(*positions.T) * np.pi / 2, np.arctan2(*positions.T[::-1])
    directions = [np.sin(tilt) * np.cos(azimuth), np.sin(tilt) * np.sin(azimuth), np.cos(tilt)]
    points = HEAD_CENTRE + _HEAD_RADIUS * np.transpose(directions)
    coils = iter(() if sensors.head is None else sensors.head.placement.coils)
    for channel, kind, point in zip(entries["chs"], sensors.types, points, strict=True):
        if kind in MEG_TYPES:
            channel["loc"][:] = next(coils, np.nan)
            # FIF keeps CTF's compensation grade in the upper half of the coil type.
            channel["coil_type"] += conditions.ctf_grade << 16
        else:
            channel["loc"][:3] = point
    if sensors.head is not None:
        transform = sensors.head.placement.dev_head_t
        entries["dev_head_t"] = mne.transforms.Transform("meg", "head", transform)
    return mne.Info(entries)


def _projections(sensors: Sensors) -> list[mne.Projection]:
    if (known := sensors.projectors) is None:
        return []
    layout = {"nrow": 1, "ncol": len(sensors.names), "row_names": None, "col_names": sensors.names}
    return [
        mne.Projection(data={**layout, "data": vector[None]}, desc=text, active=True)
        for text, vector in zip(known.descriptions, known.vectors.T, strict=True)
    ]
