"""One person's channels: what a fit learns about them, and how later data are matched to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import mne
import numpy as np

from nica_mne.adapters.channels import channel_types, listed
from nica_mne.adapters.conditions import Conditions, refuse_evoked
from nica_mne.adapters.recordings import Recording

# In a shorter chunk, a live channel of a 16-bit file can be flat by chance.
_FLAT_EVIDENCE = 128


@dataclass(frozen=True)
class Sensors:
    """The channels that a model uses.

    Attributes
    ----------
    names, types : list of str
    columns : list of str
        The channels that a bare array must hold, in order.
    conditions : Conditions | None
        None after a fit on arrays.
    mean, scale : ndarray, shape (n_channels,)
        ``scale`` is shared by all channels of a type.
    """

    names: list[str]
    types: list[str]
    columns: list[str]
    conditions: Conditions | None
    mean: np.ndarray
    scale: np.ndarray

    def match(self, recording: Recording, linear: bool, owner: str) -> list[str]:
        """Name the recording's channels that correspond, or refuse it with the reason."""
        if not linear:
            refuse_evoked(recording)
        if recording.info is None or self.conditions is None:
            if len(recording.names) != len(self.columns):
                raise ValueError(
                    f"X has {len(recording.names)} features, but {owner} is expecting "
                    f"{len(self.columns)} features as input. With an array on either side, "
                    "channels are matched by position: (times, channels) or "
                    "(epochs, channels, times)."
                )
            position = dict(zip(self.columns, recording.names, strict=True))
            names = [position[name] for name in self.names]
        else:
            names, present = self.names, set(recording.names)
            if missing := [name for name in names if name not in present]:
                raise ValueError(
                    f"The model needs channels that are missing here: {listed(missing)}. "
                    "Fit on the channels that all recordings have, using picks."
                )
        if recording.info is not None:
            if bad := [name for name in names if name in recording.info["bads"]]:
                raise ValueError(
                    f"The model needs channels that are marked bad here: {listed(bad)}. "
                    "Mark them bad before fitting too, or interpolate them."
                )
            if self.conditions is not None:
                types = channel_types(recording, names)
                self.conditions.check(recording, types, linear, "the model was fitted on")
        return names

    def project(
        self, recording: Recording, names: Sequence[str], filters: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield chunks of the timeline and ``filters @ (x - mean)``, time first.

        Values inside BAD spans may be anything; what is not finite there comes out as zero.
        """
        rows, projector = recording.projection(names)
        matrix = filters if projector is None else filters @ projector
        offset, good = filters @ self.mean, recording.annotated[0]
        for start, stop in recording.spans(len(rows)):
            x = recording.read(rows, start, stop)
            with np.errstate(invalid="ignore", over="ignore"):
                y = x.T @ matrix.T - offset
                wrong = ~np.isfinite(y[:, 0])
            if wrong.any():
                recording.check_finite(x, rows, start, good[start:stop])
                y[wrong] = 0
            yield slice(start, stop), y

    def check_alive(self, recording: Recording, names: Sequence[str]) -> None:
        """Refuse an MNE recording in which a channel that the model needs has gone flat."""
        if not isinstance(recording.inst, mne.io.BaseRaw | mne.BaseEpochs):
            return
        rows, good = recording.rows(names), recording.annotated[0]
        if good.sum() < _FLAT_EVIDENCE:
            return
        for start in range(int(good.argmax()), recording.n_times, 1024):
            stop = min(start + 1024, recording.n_times)
            x = recording.read(rows, start, stop)[:, good[start:stop]]
            rows = rows[(x == x[:, :1]).all(axis=1)]
            if not len(rows):
                return
        if len(rows) < len(names):
            raise ValueError(
                f"The model needs channels that are flat here: "
                f"{listed([recording.names[row] for row in rows])}. If they are the reference, "
                "use the reference of the fit; if they are bad, interpolate them."
            )
