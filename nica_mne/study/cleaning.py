"""Write recordings again, without the components that a model excludes."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np

from nica_mne.adapters.channels import listed
from nica_mne.adapters.events import stim_events
from nica_mne.estimators.jobs import run_batched
from nica_mne.files.resume import Ledger, Provenance, fingerprint
from nica_mne.report.cleaning import cleaning_report
from nica_mne.study.artefacts import to_remove
from nica_mne.study.component_table import model_code
from nica_mne.study.inputs import name_in_errors
from nica_mne.study.models import subject_for
from nica_mne.study.outputs import save_report
from nica_mne.study.preprocessing import set_reference
from nica_mne.study.recordings import StudyRecording, save_fif, warn_once
from nica_mne.study.settings import Cleaning, Preparation, flag

REPORT, WORK = "cleaning.html", "cleaning.work"


def check_cleaning(cleaning: Cleaning, model: Any) -> None:
    """Refuse a wrong ``--remove``, and a model that cannot clean. It need not be fitted yet."""
    to_remove(cleaning)
    if getattr(model, "embedding", None) is not None:
        raise ValueError(
            "A model with an embedding cannot clean, as there is no way back from its components "
            "to the channels. Clean with another model first, and fit this one to its output."
        )


def is_filtered(model: Any, cleaning: Cleaning) -> bool:
    """Tell whether the cleaned files are filtered and resampled as the data of the fit were."""
    return cleaning.filtered or not model.unmixing_.any_band


def cleaned_steps(steps: Preparation, filtered: bool) -> Preparation:
    """Give the steps that a cleaned file has been through."""
    return (
        steps if filtered else replace(steps, l_freq=None, h_freq=None, notch=None, resample=None)
    )


def removal(model: Any, table: Path) -> str:
    """Word what a table removes."""
    notes = {k: f" ({note})" for note, own in model.labels_.items() for k in own}
    removed = ", ".join(f"{k}{notes.get(k, '')}" for k in model.exclude)
    return f"Marked bad in {table}: {removed or 'none'}."


def write_cleaned(
    model: Any,
    targets: Mapping[Path, StudyRecording],
    cleaning: Cleaning,
    say: Callable[[str], None],
) -> None:
    """Write those of the cleaned recordings that do not exist yet."""
    missing = [(item, path.absolute()) for path, item in targets.items() if not path.exists()]
    if not missing:
        say("The cleaned files are up to date.")
        return
    filtered, steps = is_filtered(model, cleaning), missing[0][0].steps
    if filtered and not cleaning.filtered and steps != cleaned_steps(steps, False):
        warnings.warn(
            "This model is not linear, so the cleaned files are filtered and resampled as for its "
            "fit. To clean unfiltered data, fit with --n-layers 1.",
            stacklevel=1,
        )
    say(f"Cleaning {len(missing)} recording(s)...")
    notes = run_batched(partial(_write, model, filtered), missing)
    warn_once({item.file.name: own for (item, _), own in zip(missing, notes, strict=True)})


def clean_into(
    folder: Path,
    ledger: Ledger,
    model: Any,
    targets: Mapping[Path, StudyRecording],
    cleaning: Cleaning,
    say: Callable[[str], None],
) -> None:
    """Bring a folder's cleaned files and their report up to date. Files of other calls stay."""
    removed = {"removed": model.exclude}
    stages: dict[str, tuple[Provenance, list[Path]]] = {}
    for path, item in targets.items():
        steps = asdict(cleaned_steps(item.steps, is_filtered(model, cleaning)))
        settings = {flag(name): value for name, value in steps.items()}
        inputs = {"the recording": item.content, "the model": model_code(model)}
        person = model.unmixing_.of(subject_for(model, item)).person
        inputs["the person's alignment"] = fingerprint(None, person.filters)
        made_from: Provenance = {"settings": settings, "inputs": inputs, "choices": removed}
        stages[f"file {path.name}"] = made_from, [path]
    shown = {"files": fingerprint(stages), "notes": model.labels_}
    stages["report on cleaning"] = {"choices": shown}, [folder / REPORT]
    for stage, (made_from, paths) in stages.items():
        ledger.check(stage, made_from, paths)
    for stage, (made_from, paths) in stages.items():
        ledger.begin(stage, made_from, paths)
    write_cleaned(model, targets, cleaning, say)
    others = (
        s for s, own in ledger.recorded("choices").items() if s not in stages and own != removed
    )
    if stale := [x.name for stage in others for x in ledger.files(stage) if x.exists()]:
        warnings.warn(
            f"Other components were removed from {listed(stale)}. Clean their recordings again.",
            stacklevel=1,
        )
    if not (folder / REPORT).exists():
        say("Writing the report...")
        runs = [(item.open(), subject_for(model, item)) for item in targets.values()]
        report = cleaning_report(model, runs, [item.file.name for item in targets.values()])
        save_report(folder / REPORT, report, overwrite=False)


def _write(model: Any, filtered: bool, item: StudyRecording, path: Path) -> list[str]:
    """Clean and save one recording, and give the warnings about it."""
    with name_in_errors(item.file), mne.use_log_level("error"):
        # The warnings of opening it were given when it was inspected.
        with warnings.catch_warnings(action="ignore"):
            inst = original = item.original()
        with warnings.catch_warnings(record=True, action="always") as caught:
            if filtered:
                inst = item.open().load_data()
                inst.info["subject_info"] = original.info["subject_info"]
                _keep_events(original, inst)
            else:
                set_reference(inst.load_data(), item.steps)
            model.apply(inst, subject=subject_for(model, item))
            _warn_of_uncleaned(inst, model.unmixing_.of(subject_for(model, item)).person.sensors)
        save_fif(inst, path)
    return [str(note.message) for note in caught if issubclass(note.category, UserWarning)]


def _keep_events(original: Any, resampled: Any) -> None:
    """Keep as annotations the triggers of a stim channel that resampling has merged."""
    if isinstance(original, mne.BaseEpochs) or original.n_times == resampled.n_times:
        return
    events = stim_events(original, None)
    if not np.array_equal(events[:, 2], stim_events(resampled, None)[:, 2]):
        onsets = (events[:, 0] - original.first_samp) / original.info["sfreq"]
        resampled.annotations.append(onsets + resampled.first_time, 0, events[:, 2].astype(str))
        warnings.warn(
            "Resampling has merged triggers on the stim channel. Take the events from the "
            "annotations, which hold them all.",
            stacklevel=1,
        )


def _warn_of_uncleaned(inst: Any, sensors: Any) -> None:
    """Name good channels of the model's types that it does not use: they keep their artefacts."""
    known = {*sensors.names, *inst.info["bads"]}
    types = zip(inst.ch_names, inst.get_channel_types(), strict=True)
    if others := [name for name, kind in types if kind in sensors.types and name not in known]:
        warnings.warn(f"Not in the model, and so not cleaned: {listed(others)}.", stacklevel=1)
