"""One person's channels: what a fit learns about them, and how later data are matched to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.carrier import Carrier
from nica_mne.adapters.channels import channel_types, listed
from nica_mne.adapters.conditions import Conditions, check_sss, refuse_evoked
from nica_mne.adapters.head import Head
from nica_mne.adapters.projectors import Projectors
from nica_mne.adapters.recordings import Recording
from nica_mne.adapters.units import LAGS, at_rate, check_units
from nica_mne.core.records import record
from nica_mne.core.threads import streamed

# In a shorter chunk, a live channel of a 16-bit file can be flat by chance.
_FLAT_EVIDENCE = 128
# Drift and artefacts inflate a standard deviation, so it tells only of the grossest errors.
_SCALE_LEEWAY = 300
_FIT = "the model was fitted on"


@record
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
    named : bool | None
        Whether the fit's data named their channels, as MNE objects and DataFrames do.
    sizes : ndarray, shape (n_lags, n_channels) | None
        The channels' typical changes over a few lags, by which other units are recognised.
    sss : str | None
        The Maxwell filtering of the fit's data; "" for none.
    projectors : Projectors | None
    head : Head | None
        The head position to which all MEG is carried.
    as_stored : bool
        Whether pending projectors stay unapplied, as they do for an ICA that MNE fitted.
    signs : ndarray, shape (n_channels,) | None
        In a group whose signs were aligned, the 1 or -1 that takes each channel to the group's.

    Notes
    -----
    None means unknown, and what is unknown is not checked.
    """

    names: list[str]
    types: list[str]
    columns: list[str]
    conditions: Conditions | None
    mean: np.ndarray
    scale: np.ndarray
    named: bool | None = None
    sizes: np.ndarray | None = None
    sss: str | None = None
    projectors: Projectors | None = None
    head: Head | None = None
    as_stored: bool = False
    signs: np.ndarray | None = None

    def match(self, recording: Recording, owner: str, why: str | None) -> list[str]:
        """Name the recording's channels that correspond, or refuse it with the reason.

        ``why`` words why it must be filtered as at the fit, and is None if it need not be.
        """
        if why is not None:
            refuse_evoked(recording, why)
        names, ratio = self.good_names(recording, owner), 1.0
        if (info := recording.info) is not None:
            if self.conditions is not None:
                self.conditions.check_spatial(recording, channel_types(recording, names), _FIT)
                if why is not None:
                    self.conditions.check_filter(recording, _FIT, why)
                ratio = info["sfreq"] / self.conditions.sfreq
            if self.sss is not None:
                check_sss(info, self.types, self.sss, _FIT)
            self.projection(recording, names)
            self._carrier.placement(recording)
        if self.sizes is None:
            sizes, leeway = np.tile(self.scale, (len(LAGS), 1)), _SCALE_LEEWAY
        else:
            sizes, leeway = at_rate(self.sizes, ratio), 1
        check_units(recording, names, self.types, sizes, f"that {_FIT}", leeway)
        return names

    def good_names(self, recording: Recording, owner: str) -> list[str]:
        """Name the recording's channels that correspond, refusing any that is missing or bad."""
        names, bads = self._names_in(recording, owner), (recording.info or {}).get("bads", ())
        if bads and (bad := [name for name in names if name in bads]):
            raise ValueError(
                f"The model needs channels that are marked bad here: {listed(bad)}. "
                "Mark them bad before fitting too, or interpolate them."
            )
        return names

    def as_in_group(self, values: np.ndarray) -> np.ndarray:
        """Give fields, one a column, the signs that the channels have in the group."""
        return values if self.signs is None else values * self.signs[:, None]

    def as_recorded(self, recording: Recording, loadings: np.ndarray) -> np.ndarray:
        """Take fields at the fit's head position, one a column, to that of the recording."""
        return self._carrier.from_fit(recording, loadings)

    @cached_property
    def _carrier(self) -> Carrier:
        return Carrier.of(self.head, self.names, self.types, self.projectors)

    @cached_property
    def _latest(self) -> list[Any]:
        return [None]

    def projection(
        self, recording: Recording, names: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Check the recording's projectors and give its `projection`, once for a whole stream."""
        info = recording.info
        key: list[Any] = [list(names), list(recording.names), info and list(info["bads"])]
        for proj in info["projs"] if info else ():
            key += [proj["active"], list(proj["data"]["col_names"]), proj["data"]["data"].tobytes()]
        if (latest := self._latest[0]) is None or latest[0] != key:
            if info is not None and self.projectors is not None:
                self.projectors.check(info, names)
            found = (recording.rows(names), None) if self.as_stored else recording.projection(names)
            self._latest[0] = latest = key, found
        return latest[1]

    def _names_in(self, recording: Recording, owner: str) -> list[str]:
        """Match channels by name where both sides have names, and else by position."""
        if recording.is_named and (self.named or self.conditions is not None):
            present = set(recording.names)
            if not (missing := [name for name in self.names if name not in present]):
                return self.names
            raise ValueError(
                f"The model needs channels that are missing here: {listed(missing)}. They are "
                "matched by name. Fit on the channels that all recordings have, using picks."
            )
        if len(recording.names) != len(self.columns):
            raise ValueError(
                f"X has {len(recording.names)} features, but {owner} is expecting "
                f"{len(self.columns)} features as input. With an array on either side, "
                "channels are matched by position: (times, channels) or "
                "(epochs, channels, times)."
            )
        if self.names == self.columns:
            return recording.names
        position = dict(zip(self.columns, recording.names, strict=True))
        return [position[name] for name in self.names]

    def filters_for(
        self, recording: Recording, projector: np.ndarray | None, filters: np.ndarray
    ) -> np.ndarray:
        """Give filters that do the same to the rows of `projection`, as they were recorded."""
        matrix = self._carrier.to_fit(recording, filters)
        return matrix if projector is None else matrix @ projector

    def project(
        self, recording: Recording, names: Sequence[str], filters: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield chunks of the timeline and ``filters @ (x - mean)``, time first.

        Here ``x`` has its projectors applied, and is carried to the fit's head position.
        Values inside BAD spans may be anything; what is not finite there comes out as zero.
        """
        rows, projector = self.projection(recording, names)
        matrix = self.filters_for(recording, projector, filters)
        offset, good = filters @ self.mean, recording.annotated[0]

        def project(x: np.ndarray, start: int, stop: int) -> tuple[slice, np.ndarray]:
            with np.errstate(invalid="ignore", over="ignore"):
                y = x.T @ matrix.T
                y -= offset
                wrong = ~np.isfinite(y[:, 0])
            if wrong.any():
                recording.check_finite(x, rows, start, good[start:stop])
                y[wrong] = 0
            return slice(start, stop), y

        chunks = ((recording.read(rows, *span), *span) for span in recording.spans(len(rows)))
        yield from streamed(project, chunks)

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
