"""A recording in a few lines of text. It imports no estimator, as torch takes seconds to load."""

from pathlib import Path
from typing import Any

import mne

from nica_mne.adapters.channels import listed
from nica_mne.study.events import count_names, stored_events
from nica_mne.study.inputs import InputFile, name_in_errors


def recording(path: Path) -> str:
    """Describe a recording's length, band, channels and events."""
    with name_in_errors(file := InputFile(str(path), path)):
        return _describe(file.open())


def aligned(rows: dict[str, Any]) -> str:
    """Lay out named values in two columns."""
    width = max(map(len, rows))
    return "\n".join(f"{name:<{width}}  {value}" for name, value in rows.items())


def _describe(inst: Any) -> str:
    info = inst.info
    is_raw = isinstance(inst, mne.io.BaseRaw)
    rows = {
        "Length": f"{inst.duration:g} s"
        if is_raw
        else f"{len(inst)} epochs from {inst.tmin:g} to {inst.tmax:g} s",
        "Rate": f"{info['sfreq']:g} Hz",
        "Band": f"{info['highpass']:g}-{info['lowpass']:g} Hz",
        "Channels": count_names(inst.get_channel_types()),
        "Bad channels": listed(info["bads"], 50) or "none",
    }
    for source, events in stored_events(inst).items():
        rows[f"Events in {source}"] = count_names(events.description, 200) or "none"
    return aligned(rows)
