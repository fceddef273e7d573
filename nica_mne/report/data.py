"""The report's account of the data: what was kept, and what was dropped."""

from collections.abc import Sequence
from typing import Any

import mne
import pandas as pd

from nica_mne.adapters.channels import listed
from nica_mne.adapters.recordings import Recording
from nica_mne.components.maps import component_maps
from nica_mne.estimators.base import BaseICA
from nica_mne.report.page import Section, facts


def duration(model: BaseICA) -> str:
    """Word how much data the model learnt from."""
    if model.sfreq_ is None:
        return f"{model.n_samples_} samples"
    return f"{_samples_spanned(model) / model.sfreq_:.0f} s"


def add_data(section: Section, model: BaseICA, runs: Sequence[tuple[Any, Any]]) -> None:
    """Describe the training data. ``runs`` pairs each recording with its subject, and may be empty.

    The samples of a Raw are not read.
    """
    counts = pd.Series(component_maps(model.unmixing_).layout.types).value_counts(sort=False)
    rows: dict[str, Any] = {
        "Channels used": ", ".join(f"{n} {kind or 'columns'}" for kind, n in counts.items()),
        "Rank": model.rank_,
        "Samples learnt from": f"{model.n_samples_}" + f" ({duration(model)})" * bool(model.sfreq_),
    }
    if model.subjects_ is not None:
        rows["People"] = len(model.subjects_)
    if (conditions := model.unmixing_.people[0].sensors.conditions) is not None:
        rows["Sampling rate"] = f"{conditions.sfreq:g} Hz"
        rows["Filter band"] = f"{conditions.highpass:g}-{conditions.lowpass:g} Hz"
        if conditions.eeg:
            rows["EEG reference"] = conditions.describe_reference()
    if not runs:
        section.text("Kept", facts(rows), "Pass fit_on to list what each recording lost.")
        return
    table = pd.DataFrame([_describe(model, *run) for run in runs], range(1, len(runs) + 1))
    unit = "s" if model.sfreq_ else "samples"
    outside = table["length"].sum() - table["marked BAD"].sum()
    constant = outside - _samples_spanned(model) / (model.sfreq_ or 1)
    if constant * (model.sfreq_ or 1) > 0.5:
        rows["Not learnt from, though not BAD"] = (
            f"{constant:.4g} {unit}, constant on every channel, rejected or beyond max_samples"
        )
    section.text("Kept", facts(rows))
    for name in ("length", "marked BAD"):
        table[name] = table[name].map(lambda x: f"{x:.{1 if model.sfreq_ else 0}f} {unit}")
    section.text(
        "Dropped",
        "A channel that is bad, flat or missing in one of a person's recordings is left out of "
        "all of them. Channels of other types are not listed.",
        table.dropna(axis=1, how="all").fillna("").rename_axis("recording"),
    )


def _samples_spanned(model: BaseICA) -> int:
    return model.n_samples_ * (model.selection_.decim or 1)


def _describe(model: BaseICA, inst: Any, subject: Any) -> dict[str, Any]:
    recording, sensors = Recording(inst), model.unmixing_.of(subject).person.sensors
    rate, used, info = model.sfreq_ or 1, set(sensors.names), recording.info
    if info is None or sensors.conditions is None:
        unused = [name for name in sensors.columns if name not in used]
    else:
        types = zip(recording.names, info.get_channel_types(), strict=True)
        unused = [name for name, kind in types if kind in sensors.types and name not in used]
    bads = set() if info is None else set(info["bads"])
    epochs = None
    if isinstance(recording.inst, mne.BaseEpochs):
        dropped = sum(bool(why) and "IGNORED" not in why for why in recording.inst.drop_log)
        epochs = f"{recording.n_epochs} kept, {dropped} dropped"
    return {
        "subject": None if subject is None else str(subject),
        "length": recording.n_times / rate,
        "marked BAD": (~recording.annotated[0]).sum() / rate,
        "epochs": epochs,
        "channels used": len(used),
        "bad channels": listed([name for name in unused if name in bads], 30) or "none",
        "others left out": listed([name for name in unused if name not in bads], 30) or "none",
    }
