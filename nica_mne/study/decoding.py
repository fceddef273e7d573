"""Decode a study's trials."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.export import event_rate
from nica_mne.decoding.api import compare
from nica_mne.decoding.baselines import FITTED, FROM_SENSORS
from nica_mne.decoding.results import Comparison
from nica_mne.decoding.trials import gather
from nica_mne.decoding.validation import Options, Validation
from nica_mne.study.duplicates import name_copies
from nica_mne.study.events import count_names
from nica_mne.study.models import fit_data
from nica_mne.study.recordings import StudyRecording
from nica_mne.study.settings import Epoching, Scoring, read_band
from nica_mne.study.trials import cut_trials


def check_scoring(scoring: Scoring, has_fit_data: bool) -> tuple[list[str], dict[str, Any]]:
    """Give the baselines, and the other options of `compare`."""
    available = (*(FITTED if has_fit_data else ()), *FROM_SENSORS)
    known = {_key(name): [name] for name in available} | {"all": list(available), "none": []}
    for name in scoring.baselines:
        if _key(name) in map(_key, FITTED) and not has_fit_data:
            raise ValueError(f"--baselines {name} needs --fit-on, the recordings of the fit.")
        if _key(name) not in known:
            raise ValueError(f"--baselines must be among {', '.join(known)}; got {name!r}.")
    options = {name: getattr(scoring, name) for name in ("features", "n_folds", "n_permutations")}
    options["C"] = scoring.svm_c
    options["bands"] = [read_band("--bands", text) for text in scoring.bands or ()] or None
    Options(**options)
    return list(dict.fromkeys(x for name in scoring.baselines for x in known[_key(name)])), options


class DecodingTask:
    """Trials that are known to split into folds, which `run` checks before it trains."""

    def __init__(
        self, items: Sequence[StudyRecording], epoching: Epoching, scoring: Scoring
    ) -> None:
        self.items, self.epochs = map(list, zip(*cut_trials(items, epoching), strict=True))
        self._scoring = scoring
        people = [item.file.subject for item in self.items]
        self._subjects = None if None in people else people
        self._trials = gather(self.epochs, None, scoring.groups, self._subjects)
        baselines, options = check_scoring(scoring, True)
        with name_copies(self.items):
            validation = Validation(self._trials, Options(**options))
        if "sensors" in baselines:
            validation.check_size(len(self.epochs[0].ch_names))

    def __str__(self) -> str:
        trials, first = self._trials, self.epochs[0]
        names = trials.classes[trials.labels].tolist()
        return f"{len(names)} trials from {first.tmin:g} to {first.tmax:g} s: {count_names(names)}"

    def compare(self, model: Any, fit_on: Sequence[StudyRecording]) -> Comparison:
        """Decode from the model's sources, beside the baselines."""
        baselines, options = check_scoring(self._scoring, bool(fit_on))
        if set(baselines) & set(FITTED):
            options["fit_on"], options["fit_subjects"] = fit_data(model, fit_on)
            options["fit_aux"] = (model.preparation_ or {}).get("aux")
        groups, subjects = self._scoring.groups, self._subjects
        return compare(
            model, self.epochs, groups=groups, subjects=subjects, baselines=baselines, **options
        )

    def predictions(self, comparison: Comparison) -> pd.DataFrame:
        """Tabulate each trial, with what every model and baseline took it for."""
        first, runs = next(iter(comparison.values())), self._trials.runs
        onsets = [
            epochs.events[:, 0] / event_rate(epochs) - getattr(item.open(), "first_time", 0)
            for item, epochs in zip(self.items, self.epochs, strict=True)
        ]
        columns = {
            "recording": np.array([item.file.name for item in self.items])[runs],
            "onset": np.concatenate(onsets).round(6),
            "fold": first.folds,
            "class": first.labels,
        }
        return pd.DataFrame(columns | {name: x.predictions for name, x in comparison.items()})


def _key(name: str) -> str:
    return re.sub(r"[ _]", "-", name.lower())
