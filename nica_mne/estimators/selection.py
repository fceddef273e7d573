"""The arguments of ``fit`` that choose channels and samples, as those of MNE's ICA do."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.channels import channel_types, listed, pick_channels
from nica_mne.adapters.recordings import MNE_TYPES, Recording
from nica_mne.components.selection import sample_span
from nica_mne.core.arguments import check_count, check_positive
from nica_mne.core.records import record
from nica_mne.core.stretches import from_mask, lengths, tile


@record
@dataclass(frozen=True)
class Selection:
    """What a fit learns from. `BaseICA.fit` describes the fields."""

    picks: Any = None
    start: float | None = None
    stop: float | None = None
    decim: int | None = None
    reject: Mapping[str, float] | None = None
    flat: Mapping[str, float] | None = None
    tstep: float = 2.0
    reject_by_annotation: bool = True

    def __post_init__(self) -> None:
        check_count("decim", self.decim, 1, None)
        check_positive("tstep", self.tstep)
        known = mne.io.get_channel_type_constants(include_defaults=False)
        for name, limits in (("reject", self.reject), ("flat", self.flat)):
            if limits is not None and not isinstance(limits, Mapping):
                raise TypeError(f"{name} must be a dict, as dict(eeg=200e-6); got {limits!r}.")
            for kind, limit in (limits or {}).items():
                if kind not in known or not (isinstance(limit, Real) and float(limit) >= 0):
                    raise ValueError(
                        f"{name} must give a peak-to-peak amplitude for channel types, as "
                        f"dict(eeg=200e-6); got {kind}={limit!r}."
                    )

    def views(
        self, recordings: Sequence[Recording], picks: Any, sfreq: float | None
    ) -> list[Recording]:
        """Give views in which all that is left out is a gap, like a BAD span."""
        views = [self._view(recording, picks, sfreq) for recording in recordings]
        culprits = sum((found for _, found in views), Counter[str]())
        if culprits:
            most = listed([name for name, _ in culprits.most_common(3)])
            if not any(view.annotated[0].any() for view, _ in views):
                raise ValueError(
                    f"reject and flat leave no data, mostly because of {most}. The limits are in "
                    "volts and tesla: loosen them, filter the data, or mark such channels as bad."
                )
            mne.utils.logger.info(f"Rejected {culprits.total()} span(s), mostly for {most}.")
        return [view for view, _ in views]

    def _view(
        self, recording: Recording, picks: Any, sfreq: float | None
    ) -> tuple[Recording, Counter[str]]:
        view, (good, cuts) = copy(recording), recording.annotated
        good = good.copy()
        if not self.reject_by_annotation:
            good, cuts = np.ones_like(good), recording.joins()
        rate = sfreq if recording.info is None else recording.info["sfreq"]
        if recording.n_epochs is None and (self.start, self.stop) != (None, None):
            span = sample_span(recording, rate, self.start, self.stop)
            good[: span.start] = good[span.stop :] = False
            cuts = np.r_[cuts, span.start, span.stop]
        elif (self.start, self.stop) != (None, None):
            warnings.warn("start and stop are ignored for epochs: crop them instead.", stacklevel=5)
        culprits: Counter[str] = Counter()
        if self.reject or self.flat:
            for start, stop, name in self._rejected(recording, from_mask(good, cuts), picks):
                good[start:stop], culprits[name] = False, culprits[name] + 1
        view.annotated = good, cuts
        return view, culprits

    def _rejected(
        self, recording: Recording, stretches: np.ndarray, picks: Any
    ) -> list[tuple[int, int, str]]:
        """Give the windows, or epochs, that break a limit, each with the channel that does."""
        if recording.info is None:
            raise ValueError("reject and flat go by channel type, which an array does not have.")
        with mne.use_log_level("error"):
            names = pick_channels([recording], picks)
        types, rows = channel_types(recording, names), recording.rows(names)
        most = np.array([(self.reject or {}).get(kind, np.inf) for kind in types])
        least = np.array([(self.flat or {}).get(kind, 0) for kind in types])
        windows, length = stretches, int(np.ceil(self.tstep * recording.info["sfreq"]))
        if recording.n_epochs is None:
            windows = np.vstack(
                [tile(stretches, length), stretches[lengths(stretches) < length / 2]]
            )
        found = []
        for start, stop in windows.tolist():
            size = np.ptp(recording.read(rows, start, stop), axis=1)
            if (wrong := (size > most) | (size < least)).any():
                found.append((start, stop, names[wrong.argmax()]))
        return found


def refuse_picks_as_y(X: Any, y: Any) -> None:
    """Refuse ``fit(raw, picks)``, which scikit-learn's order of arguments would ignore."""
    if y is None or not isinstance(X, MNE_TYPES[:2]):
        return
    if isinstance(y, str | slice) or np.shape(y)[:1] != (Recording(X).n_epochs or len(X),):
        raise TypeError(
            "The second argument of fit is scikit-learn's y, which is ignored. To choose "
            "channels, name the argument: fit(inst, picks=...)."
        )
