"""One view of MNE's objects and of arrays: channels on a timeline, read in chunks."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from types import GeneratorType
from typing import Any

import mne
import numpy as np
from sklearn.utils import check_array

from nica_mne.adapters import edf
from nica_mne.adapters.estimates import ESTIMATES, as_raw
from nica_mne.adapters.marks import is_bad, is_join
from nica_mne.core.stretches import from_mask, indices

MNE_TYPES = (mne.io.BaseRaw, mne.BaseEpochs, mne.Evoked)
_CHUNK_VALUES = 2**20


class Recording:
    """Samples of named channels. Epochs lie end to end on the timeline.

    Attributes
    ----------
    inst : Raw | Epochs | Evoked | None
        None for an array or a DataFrame.
    names : list of str
        The channels' names. Those of a bare array are its column numbers.
    is_named : bool
        True for MNE objects, and for a DataFrame whose column names are distinct strings.
    n_epochs : int | None
        None for continuous data.
    estimate : SourceEstimate | None
        What ``inst`` was made from.
    align_signs : bool | "auto"
        As the estimator's argument, in the views that a fit reads.
    in_group : bool
        False in the views of a fit without subjects, which has nobody to align.
    """

    wanted: np.ndarray | None = None
    estimate: Any = None
    align_signs: bool | str = "auto"
    in_group = True

    def __init__(self, source: Any) -> None:
        if isinstance(source, ESTIMATES):
            self.estimate, source = source, as_raw(source)
        if isinstance(source, mne.BaseEpochs) and not source.preload:
            # Reading drops bad epochs, which must not happen to the caller's object.
            source = edf.lazy_epochs(source).drop_bad(verbose="error")
        self.inst: Any = source if isinstance(source, MNE_TYPES) else None
        self.n_epochs: int | None = None
        if self.inst is None:
            self._array = _as_array(source)
            columns, n = list(getattr(source, "columns", ())), self._array.shape[1]
            self.is_named = len({name for name in columns if isinstance(name, str)}) == n
            self.names = list(map(str, columns if self.is_named else range(n)))
            self.n_epochs = len(self._array) if self._array.ndim == 3 else None
            self.epoch_length = self._array.shape[2 if self.n_epochs else 0]
        else:
            self.names, self.is_named = source.ch_names, True
            if isinstance(source, mne.BaseEpochs):
                self.n_epochs = len(source)
            is_raw = isinstance(source, mne.io.BaseRaw)
            self.epoch_length = int(source.n_times) if is_raw else len(source.times)
        if self.n_epochs == 0:
            raise ValueError("The Epochs are empty: see epochs.drop_log for why all were dropped.")
        self.n_times = self.epoch_length * (self.n_epochs or 1)

    @property
    def info(self) -> Any:
        """The measurement info; None for an array."""
        return None if self.inst is None else self.inst.info

    @property
    def on_disk(self) -> bool:
        """Whether the samples have yet to be read from a file."""
        return not getattr(self.inst, "preload", True)

    @property
    def event_names(self) -> list[str]:
        """The name of each epoch's event."""
        known = {code: name for name, code in self.inst.event_id.items()}
        return [known[code] for code in self.inst.events[:, 2]]

    def rows(self, names: Sequence[str]) -> np.ndarray:
        """Find channels by name."""
        position = {name: i for i, name in enumerate(self.names)}
        return np.array([position[name] for name in names], dtype=int)

    def read(self, rows: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Give a float64 copy of shape (n_rows, n_times), with no pending projector applied."""
        if self.n_epochs is not None:
            first, last = start // self.epoch_length, -(-stop // self.epoch_length)
            if self.inst is None:
                epochs = self._array[first:last, rows]
            else:
                epochs = self.inst.get_data(rows, item=slice(first, last), verbose="error")
            offset = first * self.epoch_length
            x = epochs.transpose(1, 0, 2).reshape(len(rows), -1)[:, start - offset : stop - offset]
        elif self.inst is None:
            x = self._array[start:stop, rows].T
        elif isinstance(self.inst, mne.Evoked):
            x = self.inst.data[rows, start:stop]
        else:
            raw = self._whole if self.on_disk and self._slow[rows].any() else self.inst
            x = raw.get_data(rows, start, stop, verbose="error")
        if np.iscomplexobj(x):
            raise ValueError("Complex data not supported: pass the real signal, or its envelope.")
        return x.astype(np.float64, copy=False)

    def spans(self, n_rows: int) -> Iterator[tuple[int, int]]:
        """Cut the timeline into chunks of a bounded number of values."""
        size = max(1024, _CHUNK_VALUES // n_rows)
        if self.n_epochs is not None:
            size = max(1, size // self.epoch_length) * self.epoch_length
        for start in range(0, self.n_times, size):
            stop = min(start + size, self.n_times)
            if self.wanted is None:
                yield start, stop
            elif len(some := np.flatnonzero(self.wanted[start:stop])):
                yield start + int(some[0]), start + int(some[-1]) + 1

    def only(self, bounds: np.ndarray) -> "Recording":
        """Give a view whose `spans` pass over most of what lies outside ``bounds``."""
        view = copy(self)
        view.wanted = np.zeros(self.n_times, bool)
        view.wanted[indices(bounds)] = True
        return view

    def where(self, time: int) -> str:
        """Word a place on the timeline."""
        epoch, sample = divmod(time, self.epoch_length)
        place = f"sample {sample}" if self.inst is None else f"{self.inst.times[sample]:.3f} s"
        return place if self.n_epochs is None else f"{place} of epoch {epoch}"

    def check_finite(self, x: np.ndarray, rows: np.ndarray, start: int, used: np.ndarray) -> None:
        """Refuse NaN or infinity among the ``used`` samples of a chunk."""
        wrong = used & ~np.isfinite(x.sum(axis=0))
        if not wrong.any():
            return
        time = int(wrong.argmax())
        row = int((~np.isfinite(x[:, time])).argmax())
        remedy = "Remove" if self.inst is None else "Annotate the span as BAD, or remove"
        raise ValueError(
            f"Channel {self.names[rows[row]]!r} holds "
            f"{'NaN' if np.isnan(x[row, time]) else 'infinity'} at {self.where(start + time)}. "
            f"{remedy} the channel or those samples."
        )

    @cached_property
    def annotated(self) -> tuple[np.ndarray, np.ndarray]:
        """Which samples lie outside BAD annotations, and before which ones time is broken."""
        good = np.ones(self.n_times, bool)
        cuts = list(range(0, self.n_times, self.epoch_length))
        for start, stop, description in self.notes():
            if is_bad(description) or is_join(description):
                cuts += [start, stop]
                good[start:stop] &= not is_bad(description)
        return good, np.array(cuts)

    def joins(self) -> np.ndarray:
        """Give the samples before which time is broken, whatever BAD annotations say."""
        marks = [start for start, _, description in self.notes() if is_join(description)]
        return np.array([*range(0, self.n_times, self.epoch_length), *marks])

    def notes(self) -> Iterator[tuple[int, int, str]]:
        """Yield each annotation's start and stop on the timeline, and its text."""
        for offset, onset, end, description in self._annotations():
            samples = np.array([onset, end]) * self.info["sfreq"]
            if is_join(description) and not description.upper().startswith("EDGE"):
                # EEGLAB puts it halfway between two samples, with the length of what was cut out.
                samples[:] = samples[0] + 0.25
            start, stop = offset + np.clip(np.round(samples).astype(int), 0, self.epoch_length)
            yield start, stop, description

    def unbroken(self) -> np.ndarray:
        """Cover the whole timeline with stretches, broken at joins and around BAD spans."""
        return from_mask(np.ones(self.n_times, bool), self.annotated[1])

    def projection(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray | None]:
        """Give the rows to read and the matrix that takes them to ``names``, projectors applied.

        Epochs apply projectors by default and Raw does not; this way both give the same. The
        matrix is None where no projector is pending.
        """
        rows = self.rows(names)
        if self.info is None or all(proj["active"] for proj in self.info["projs"]):
            return rows, None
        probe = mne.EvokedArray(np.eye(len(self.names)), self.info, verbose="error")
        matrix = probe.apply_proj(verbose="error").data[rows]
        needed = np.flatnonzero((np.abs(matrix) > 1e-12).any(axis=0))
        needed = np.concatenate([rows, np.setdiff1d(needed, rows)])
        return needed, matrix[:, needed]

    @cached_property
    def _slow(self) -> np.ndarray:
        return edf.slow_channels(self.inst)

    @cached_property
    def _whole(self) -> mne.io.BaseRaw:
        return edf.read_whole(self.inst)

    def _annotations(self) -> Iterator[tuple[int, float, float, str]]:
        """Yield each annotation's epoch offset, its onset and end from there, and its text."""
        if isinstance(self.inst, mne.io.BaseRaw):
            for note in self.inst.annotations:
                onset = note["onset"] - self.inst.first_time
                yield 0, onset, onset + note["duration"], note["description"]
        elif isinstance(self.inst, mne.BaseEpochs) and self.inst.annotations:
            for epoch, notes in enumerate(self.inst.get_annotations_per_epoch()):
                for onset, duration, description, *_ in notes:
                    start = onset - self.inst.tmin
                    yield epoch * self.epoch_length, start, start + duration, description


def as_recordings(X: Any) -> list[Recording]:
    """Wrap whatever ``fit`` accepts."""
    if isinstance(X, str) or hasattr(X, "__fspath__"):
        raise TypeError(f"Got the path {str(X)!r}: read it first, as with mne.io.read_raw.")
    if isinstance(X, list | tuple) and not X:
        raise ValueError("The list of recordings is empty.")
    if isinstance(X, GeneratorType):
        raise TypeError("Got a generator, which can be read only once: pass list(X).")
    items = X if is_several(X) else [X]
    recordings = [item if isinstance(item, Recording) else Recording(item) for item in items]
    if len({recording.inst is None for recording in recordings}) > 1:
        raise TypeError("A list must hold MNE objects or arrays, not both.")
    # Bare arrays among DataFrames are matched by position.
    names = next((recording.names for recording in recordings if recording.is_named), [])
    for recording in recordings:
        if not recording.is_named and len(recording.names) == len(names):
            recording.names = names
    return recordings


def is_several(X: Any) -> bool:
    """Tell a list of recordings from one array written as nested lists."""
    return isinstance(X, list | tuple) and any(
        isinstance(item, (Recording, *MNE_TYPES, *ESTIMATES)) or getattr(item, "ndim", 0) > 1
        for item in X
    )


def _as_array(source: Any) -> np.ndarray:
    array = check_array(
        source, dtype=(np.float64, np.float32), allow_nd=True, ensure_all_finite=False
    )
    if array.ndim > 3 or not array.size:
        raise ValueError(
            "An array must have shape (times, channels) or (epochs, channels, times), "
            f"got {array.shape}."
        )
    return array
