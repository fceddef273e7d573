"""EDF, BDF and GDF files whose channels differ in sampling rate or in their filters.

MNE upsamples the slower channels. It does so rightly only when it reads a whole file at once.
"""

import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np

_N_PROBES = 4


class _Signal(NamedTuple):
    label: str
    prefilter: str
    samples_per_record: int


def slow_channels(raw: mne.io.BaseRaw) -> np.ndarray:
    """Give a mask of the channels that come out wrong when ``raw`` is read in pieces."""
    slow = np.zeros(len(raw.ch_names), bool)
    for path in () if raw.preload else raw.filenames:
        seconds, signals = _read_header(path)
        if len({signal.samples_per_record for signal in signals}) < 2:
            continue
        # Channels may have been renamed, so they are known by how they read: the last sample of a
        # record is the same alone as with the rest only if nothing is resampled.
        size = round(seconds * raw.info["sfreq"])
        stops = np.arange(size - raw.first_samp % size, raw.n_times + 1, size)[1:]
        for stop in stops[:: max(1, len(stops) // _N_PROBES)] if len(stops) else [raw.n_times]:
            record, last = (_read(raw, start, stop) for start in (max(0, stop - size), stop - 1))
            slow |= ~np.isclose(record[:, -1], last[:, 0], rtol=1e-9, atol=0)
    return slow


def read_whole(raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
    """Give a copy in memory of a Raw that has `slow_channels`, also if it was cropped."""
    sizes = [_reopen(path).n_times for path in raw.filenames]
    loaded = raw.copy().load_data(verbose="error")
    if raw.n_times == sum(sizes):
        return loaded
    whole, slow = _reopen(raw.filenames[0]), np.flatnonzero(slow_channels(raw))
    names = [raw.ch_names[row] for row in slow]
    same = set(names) <= set(whole.ch_names) and whole.info["sfreq"] == raw.info["sfreq"]
    if len(sizes) > 1 or not same or raw.proj:
        raise ValueError(
            f"The channels of {raw.filenames[0].name} have different sampling rates, and MNE "
            "misreads a part of such a file. Read it with preload=True, and crop it afterwards."
        )
    samples = whole.get_data(names, verbose="error")
    loaded[slow, :] = samples[:, raw.first_samp : raw.last_samp + 1]
    return loaded


def lazy_epochs(epochs: mne.BaseEpochs) -> mne.BaseEpochs:
    """Copy Epochs that are not loaded, so that they are cut from rightly read samples."""
    epochs = epochs.copy()
    # MNE gives no public way to the Raw that such Epochs read from.
    for key, raw in vars(epochs).items():
        if isinstance(raw, mne.io.BaseRaw) and slow_channels(raw)[epochs.picks].any():
            setattr(epochs, key, read_whole(raw))
    return epochs


def widen_band(raw: mne.io.BaseRaw, names: Sequence[str]) -> None:
    """Set the filter band of a newly opened file to the widest among the channels ``names``.

    MNE gives the narrowest of all channels, so an EMG's 10 Hz high-pass would stand for the EEG.
    """
    signals = _read_header(raw.filenames[0])[1]
    if signals := [signal for signal in signals if signal.label in names] or signals:
        nyquist = raw.info["sfreq"] / 2
        low = min(raw.info["highpass"], *(_edge("HP", x.prefilter) or 0.0 for x in signals))
        high = max(raw.info["lowpass"], *(_edge("LP", x.prefilter) or nyquist for x in signals))
        # The band has no public setter, but the constructor takes it.
        raw.info = mne.Info({**raw.info, "highpass": low, "lowpass": min(high, nyquist)})


def _edge(kind: str, prefilter: str) -> float | None:
    """Read a frequency from text such as "HP:0.1Hz LP:1kHz". A time constant is none."""
    found = re.search(rf"{kind}: *(\d+[.,]?\d*) *(k?)(Hz|$|[A-Z]+:)", prefilter, re.IGNORECASE)
    return found and float(found[1].replace(",", ".")) * (1000 if found[2] else 1)


def _read(raw: mne.io.BaseRaw, start: int, stop: int) -> np.ndarray:
    return raw.get_data(None, int(start), int(stop), verbose="error")


def _reopen(path: Path) -> mne.io.BaseRaw:
    return mne.io.read_raw(path, verbose="error")


def _read_header(path: Any) -> tuple[float, list[_Signal]]:
    """Give a record's length in seconds, and the signals. Other formats have none."""
    if not isinstance(path, Path) or path.suffix.lower() not in (".edf", ".bdf", ".gdf"):
        return 0.0, []
    with path.open("rb") as file:
        head = file.read(256)
        if is_gdf := head.startswith(b"GDF"):
            numerator, denominator, n = struct.unpack("<IIH", head[244:254])
            seconds = numerator / denominator
        else:
            seconds, n = float(_text(head[244:252])), int(_text(head[252:256]))
        body = file.read(256 * n)

    def column(offset: int, width: int) -> list[bytes]:
        return [body[offset * n + i * width :][:width] for i in range(n)]

    if is_gdf:
        counts = list(struct.unpack_from(f"<{n}i", body, 216 * n))
    else:
        counts = [int(_text(cell)) for cell in column(216, 8)]
    signals = map(_Signal, map(_text, column(0, 16)), map(_text, column(136, 80)), counts)
    return seconds or 1.0, [x for x in signals if not x.label.endswith("DF Annotations")]


def _text(cell: bytes) -> str:
    return cell.decode("latin-1").partition("\0")[0].strip()
