"""Where channels lie on a flat map of the head."""

from collections.abc import Sequence
from dataclasses import dataclass

import mne
import numpy as np

# The centre of the head in MNE's head frame, whose origin lies between the ears.
HEAD_CENTRE = np.array([0.0, 0.0, 0.04])
_IN_DEPTH = ("seeg", "dbs")


@dataclass(frozen=True)
class Layout:
    """Channels, with their `flat_positions`. An array's columns have the type ""."""

    names: list[str]
    types: list[str]
    positions: np.ndarray

    @property
    def kinds(self) -> list[str]:
        """The channel types, each once."""
        return list(dict.fromkeys(self.types))

    def rows(self, kind: str) -> np.ndarray:
        """Find the channels of a type."""
        return np.flatnonzero(np.array(self.types) == kind)

    def take(self, rows: np.ndarray) -> "Layout":
        """Keep some channels."""
        names, types = ([own[row] for row in rows] for own in (self.names, self.types))
        return Layout(names, types, self.positions[rows])


def flat_positions(info: mne.Info | None, names: Sequence[str]) -> np.ndarray:
    """Give each channel's direction from the centre of the head, or NaN where it is unknown.

    The top of the head is at 0 and its equator at radius 1. Distances from the centre are dropped
    and the rest is rounded, so the result tells neither the size nor the shape of a head.
    """
    points = np.full((len(names), 3), np.nan)
    if info is not None:
        known = dict(zip(info["ch_names"], info["chs"], strict=True))
        types = dict(zip(info["ch_names"], info.get_channel_types(), strict=True))
        for point, name in zip(points, names, strict=True):
            if name not in known or types[name] in _IN_DEPTH or not known[name]["loc"][:3].any():
                continue
            point[:] = known[name]["loc"][:3]
            if types[name] in ("mag", "grad") and info["dev_head_t"] is not None:
                point[:] = mne.transforms.apply_trans(info["dev_head_t"], point)
            elif types[name] in ("mag", "grad"):
                point += HEAD_CENTRE
    x, y, z = (points - HEAD_CENTRE).T
    radius, azimuth = np.arctan2(np.hypot(x, y), z) / (np.pi / 2), np.arctan2(y, x)
    return np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth)]).round(2)
