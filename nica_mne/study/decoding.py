"""Decode a study's trials."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.adapters.export import event_rate
from nica_mne.decoding.api import compare
from nica_mne.decoding.baselines import FITTED, FROM_SENSORS
from nica_mne.decoding.curve_results import Curve, Generalization
from nica_mne.decoding.curves import decode_over_time
from nica_mne.decoding.options import Options
from nica_mne.decoding.results import Comparison
from nica_mne.decoding.scoring import is_regression
from nica_mne.decoding.validation import Validation
from nica_mne.study.duplicates import name_copies
from nica_mne.study.events import count_names
from nica_mne.study.models import fit_data
from nica_mne.study.recordings import StudyRecording
from nica_mne.study.settings import Epoching, OverTime, Scoring, read_band
from nica_mne.study.trials import TARGET, cut_trials


def check_scoring(
    scoring: Scoring, epoching: Epoching, has_fit_data: bool
) -> tuple[list[str], dict[str, Any]]:
    """Give the baselines, and the other options of `compare`."""
    available = (*(FITTED if has_fit_data else ()), *FROM_SENSORS)
    known = {_key(name): [name] for name in available} | {"all": list(available), "none": []}
    for name in scoring.baselines:
        if _key(name) in map(_key, FITTED) and not has_fit_data:
            raise ValueError(f"--baselines {name} needs --fit-on, the recordings of the fit.")
        if _key(name) not in known:
            raise ValueError(f"--baselines must be among {', '.join(known)}; got {name!r}.")
    options = {name: getattr(scoring, name) for name in ("n_folds", "n_permutations")}
    options["scoring"] = scoring.scoring or (epoching.target and "r2")
    options["features"] = "auto" if "auto" in scoring.features else list(scoring.features)
    options["C"], options["weighting"] = scoring.svm_c, not scoring.unweighted
    options["bands"] = [read_band("--bands", text) for text in scoring.bands or ()] or None
    Options(**options)
    if is_regression(options["scoring"] or "") != bool(epoching.target):
        use = "classes: leave out --target" if epoching.target else "numbers: name a --target"
        raise ValueError(f"--scoring {scoring.scoring} is for {use}.")
    if epoching.target and epoching.add_rest:
        raise ValueError("--add-rest adds a class, and a --target has none.")
    return list(dict.fromkeys(x for name in scoring.baselines for x in known[_key(name)])), options


class DecodingTask:
    """Trials that are known to split into folds, which `run` checks before it trains."""

    def __init__(
        self, items: Sequence[StudyRecording], epoching: Epoching, scoring: Scoring
    ) -> None:
        cut = sorted(cut_trials(items, epoching), key=lambda pair: pair[0].file.tested)
        self.items, self.epochs = map(list, zip(*cut, strict=True))
        self._scoring, self._epoching = scoring, epoching
        n = sum(not item.file.tested for item in self.items)
        if not n or (n == len(cut) and any(item.file.tested for item in items)):
            raise ValueError(f"No trials are left to {'test' if n else 'train on'}.")
        people = [item.file.subject for item in self.items]
        training, test = (None, None) if None in people else (people[:n], people[n:])
        self._data = self.epochs[:n], epoching.target and TARGET, scoring.groups
        self._subjects = training
        baselines, self._options = check_scoring(scoring, epoching, True)
        if self.epochs[n:]:
            self._options |= {"test": self.epochs[n:], "test_subjects": test}
        options = Options(**self._options)
        self._trials = options.trials(*self._data, training)
        with name_copies(self.items):
            validation = Validation(self._trials, options)
        self._tested = validation.tested
        if "sensors" in baselines:
            validation.check_size(len(self.epochs[0].ch_names))

    def __str__(self) -> str:
        trials, first = self._trials, self.epochs[0]
        values = trials.classes[trials.labels]
        if trials.continuous:
            what = f"{self._epoching.target!r} from {values.min():g} to {values.max():g}"
        else:
            what = count_names(values.tolist())
        test = f", of which {len(self._tested)} are tested" * (trials.tested is not None)
        return f"{len(values)} trials from {first.tmin:g} to {first.tmax:g} s{test}: {what}"

    def compare(self, model: Any, fit_on: Sequence[StudyRecording]) -> Comparison:
        """Decode from the model's sources, beside the baselines."""
        baselines, _ = check_scoring(self._scoring, self._epoching, bool(fit_on))
        options: dict[str, Any] = self._options | {"subjects": self._subjects}
        if set(baselines) & set(FITTED):
            options["fit_on"], options["fit_subjects"] = fit_data(model, fit_on)
            options["fit_aux"] = (model.preparation_ or {}).get("aux")
        return compare(model, *self._data, baselines=baselines, **options)

    def over_time(self, model: Any, settings: OverTime) -> Curve | Generalization:
        """Decode from the model's sources in each of a series of windows."""
        return decode_over_time(
            model,
            *self._data,
            subjects=self._subjects,
            window=settings.time_window,
            step=settings.time_step,
            generalize=settings.generalize,
            correction=settings.correction,
            **self._options,
        )

    def predictions(self, comparison: Comparison) -> pd.DataFrame:
        """Tabulate each tested trial, with what every model and baseline took it for."""
        first, runs = next(iter(comparison.values())), self._trials.runs[self._tested]
        onsets = [
            epochs.events[:, 0] / event_rate(epochs) - getattr(item.open(), "first_time", 0)
            for item, epochs in zip(self.items, self.epochs, strict=True)
        ]
        columns = {
            "recording": np.array([item.file.name for item in self.items])[runs],
            "onset": np.concatenate(onsets)[self._tested].round(6),
            "fold": first.folds,
            "target" if self._trials.continuous else "class": first.labels,
        }
        return pd.DataFrame(columns | {name: x.predictions for name, x in comparison.items()})


def _key(name: str) -> str:
    return re.sub(r"[ _]", "-", name.lower())
