"""An auxiliary variable, from wherever it is kept, as one value for each sample."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
import pandas as pd

from nica_mne.adapters.channels import listed
from nica_mne.adapters.marks import is_mark
from nica_mne.adapters.recordings import Recording

MOST_COLUMNS = 256
_MOST_LEVELS = 256
_SHAPES = (
    "Give (times,) or (times, values) for continuous data; (epochs,), (epochs, values), "
    "(epochs, times) or (epochs, values, times) for epochs; and a list for several recordings."
)


def is_time(aux: Any) -> bool:
    """Tell whether ``aux`` asks for segments of time."""
    return aux is None or (isinstance(aux, str) and aux == "time")


def for_each(aux: Any, recordings: Sequence[Recording]) -> list[Any]:
    """Give each recording its own part of ``aux``."""
    if _names(aux) is not None:
        return [aux] * len(recordings)
    several = isinstance(aux, list | tuple) and len(aux) == len(recordings)
    if several and (_is_notes(aux[0]) or np.ndim(aux[0])):
        return list(aux)
    if len(recordings) == 1:
        return [aux]
    # Cross-validation hands over Epochs as a list of single trials, and aux as one array.
    sizes = [recording.n_epochs or recording.n_times for recording in recordings]
    if _is_notes(aux) or np.shape(aux)[:1] != (sum(sizes),):
        raise ValueError(f"aux does not match the {len(recordings)} recordings. {_SHAPES}")
    return np.split(np.asarray(aux), np.cumsum(sizes)[:-1])


def read_aux(
    aux: Any, recording: Recording, samples: np.ndarray, fitted: Sequence[str]
) -> pd.DataFrame:
    """Give one recording's values at ``samples``. The channels ``fitted`` cannot serve."""
    if _is_notes(aux):
        if not isinstance(recording.inst, mne.io.BaseRaw):
            raise TypeError('Annotations as aux need a Raw. For Epochs, use aux="annotations".')
        # A recording of one channel lets MNE place them, and leaves the caller's as it is.
        info = mne.create_info(1, recording.info["sfreq"])
        blank = mne.io.RawArray(
            np.zeros((1, recording.n_times)), info, recording.inst.first_samp, verbose="error"
        )
        blank.set_meas_date(recording.info["meas_date"]).set_annotations(aux, emit_warning=False)
        columns = [_described(Recording(blank))]
    elif (names := _names(aux)) is not None:
        columns = [_named(name, recording, fitted) for name in names]
    else:
        columns = list(_on_timeline(aux, recording))
    if len(columns) > MOST_COLUMNS:
        raise ValueError(f"aux has {len(columns)} values a sample; the limit is {MOST_COLUMNS}.")
    table = pd.DataFrame({i: column[samples] for i, column in enumerate(columns)}).infer_objects()
    if (wrong := (table.isna() | table.isin([np.inf, -np.inf])).any(axis=1)).any():
        raise ValueError(
            f"aux is missing or infinite at {recording.where(samples[wrong.argmax()])}. "
            "Fill it in, or leave those samples out."
        )
    return table


def encode(tables: Sequence[pd.DataFrame]) -> np.ndarray:
    """Join the tables as classes, shape (n_samples,), or else as numbers, (n_samples, n_values).

    Text is always classes. Numbers are, if they take few values or are whole and recur often.
    """
    if len({table.shape[1] for table in tables}) > 1:
        raise ValueError("aux must have the same number of values a sample in every recording.")
    table = pd.concat(tables, ignore_index=True)
    numbers = table.select_dtypes("number")
    classes = table.groupby(list(table.columns), sort=False).ngroup().to_numpy()
    most = _MOST_LEVELS if (numbers % 1 == 0).all(axis=None) else _MOST_LEVELS // 8
    if numbers.empty or classes.max() < min(most, max(2, len(table) // 100)):
        return classes
    codes = table.drop(columns=numbers.columns).apply(lambda column: column.factorize()[0])
    return pd.concat([numbers, codes], axis=1).to_numpy(float)


def _is_notes(aux: Any) -> bool:
    return isinstance(aux, mne.Annotations)


def _names(aux: Any) -> list[str] | None:
    """Give ``aux`` as names. A list of distinct strings is names; labels would repeat."""
    if isinstance(aux, str):
        return [aux]
    if isinstance(aux, list | tuple) and aux and all(isinstance(item, str) for item in aux):
        return list(aux) if len(set(aux)) == len(aux) else None
    return None


def _named(name: str, recording: Recording, fitted: Sequence[str]) -> np.ndarray:
    inst = recording.inst
    if inst is None:
        raise ValueError(f"aux={name!r} needs Raw or Epochs. With an array, pass the values.")
    metadata = getattr(inst, "metadata", None)
    if metadata is not None and name in metadata:
        return np.repeat(metadata[name].to_numpy(), recording.epoch_length)
    if name in recording.names:
        if name in fitted:
            raise ValueError(f"aux={name!r} is among the channels to unmix: leave it out of picks.")
        return recording.read(recording.rows([name]), 0, recording.n_times)[0]
    if name == "annotations":
        return _described(recording)
    if name == "events" and recording.n_epochs:
        return np.repeat(np.array(recording.event_names, object), recording.epoch_length)
    columns = "" if metadata is None else f", a metadata column ({listed(list(metadata))})"
    raise ValueError(
        f"aux={name!r} is unknown. It can be 'time', 'annotations', 'events' (for Epochs), "
        f"a channel's name{columns}, or an array."
    )


def _described(recording: Recording) -> np.ndarray:
    """Name each sample after the annotations that cover it, if any."""
    names, instants = np.full(recording.n_times, "", object), False
    for start, stop, text in sorted(recording.notes(), key=lambda note: note[2]):
        if not is_mark(text):
            instants |= start == stop
            fresh = ~np.char.endswith(names[start:stop].astype(str), f"\n{text}")
            names[start:stop][fresh] += f"\n{text}"
    if instants and not (names != "").any():
        raise ValueError(
            "The annotations given as aux have no duration, so they cover no sample. Give them "
            "one with annotations.set_durations."
        )
    return names


def _on_timeline(aux: Any, recording: Recording) -> np.ndarray:
    """Give an array's values with shape (n_values, n_times)."""
    values, n, length = np.asarray(aux), recording.n_epochs, recording.epoch_length
    if np.iscomplexobj(values):
        raise ValueError("aux must be real: pass an angle as its sine and cosine.")
    if n is None and values.ndim in (1, 2) and len(values) == length:
        return values.reshape(length, -1).T
    if n is not None and values.shape[:1] == (n,):
        if values.ndim in (2, 3) and values.shape[-1] == length:
            return np.concatenate(values.reshape(n, -1, length), axis=1)
        if values.ndim < 3:
            return np.repeat(values.reshape(n, -1), length, axis=0).T
    size = f"{length} times" if n is None else f"{n} epochs of {length} times"
    raise ValueError(f"aux has shape {values.shape}, but the data have {size}. {_SHAPES}")
