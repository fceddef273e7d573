"""From a BIDS data set to its derivatives, in stages that a later run does not repeat."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from nica_mne import __version__
from nica_mne.decoding.results import Comparison
from nica_mne.decoding.storage import from_json, to_json
from nica_mne.estimators.reading import read_nica
from nica_mne.files.atomic import read_json, write_json
from nica_mne.files.resume import Ledger, Provenance, file_hash
from nica_mne.study import bids, derivatives, models, outputs, tables
from nica_mne.study.arguments import argument_values, make_model
from nica_mne.study.artefacts import check_search
from nica_mne.study.cleaning import (
    check_cleaning,
    cleaned_steps,
    is_filtered,
    removal,
    write_cleaned,
)
from nica_mne.study.decoding import DecodingTask, check_scoring
from nica_mne.study.derivatives import DECODING, MODEL, OVER_TIME, RECORDINGS, REPORT, STATES, WORK
from nica_mne.study.inputs import InputFile, RecordingError
from nica_mne.study.recordings import StudyRecording, load_recordings
from nica_mne.study.review import Review
from nica_mne.study.settings import (
    Cleaning,
    Epoching,
    Method,
    OverTime,
    Preparation,
    Scoring,
    Selection,
    flag,
)

_OVER_TIME = "decoding over time"


@dataclass(kw_only=True)
class Pipeline:
    """One run. ``own`` holds the estimator's own arguments, and ``say`` takes lines of progress.

    Nothing is cleaned if ``cleaning`` is None.
    """

    root: Path
    out: Path
    selection: Selection
    preparation: Preparation
    method: Method
    own: Mapping[str, Any]
    cleaning: Cleaning | None
    epoching: Epoching
    scoring: Scoring
    over_time: OverTime
    skip_unreadable: bool
    overwrite: bool
    say: Callable[[str], None]

    def run(self) -> None:
        """Do whatever is not done yet."""
        model = make_model(self.method, self.own)
        check_scoring(self.scoring, self.epoching, has_fit_data=True)
        if self.over_time and not self.selection.decode_task:
            raise ValueError("Decoding over time needs a --decode-task.")
        if self.cleaning:
            check_cleaning(self.cleaning, model)
        inputs = bids.find_recordings(self.root, self.selection)
        with derivatives.own_folder(self.root, self.out):
            self._ledger = Ledger(self.out, self.overwrite)
            self._review = self.cleaning and Review(self.out, self._ledger, self.cleaning)
            self._settings = self._settings_by_stage(model)
            for stage, own in self._settings.items():
                self._ledger.check(stage, {"settings": own})
            self._prepare(model, *inputs)
            task = DecodingTask(self._decode, self.epoching, self.scoring) if self._decode else None
            if task is not None:
                self.say(f"To decode: {task}.")
            model = self._fitted(model)
            self._choose_components(model)
            self._write_sources(model)
            if self.cleaning:
                self._write_cleaned(model, self.cleaning)
            if models.has_states(model):
                self._table(STATES, lambda: tables.states(model, list(self._sources.values())))
            self._table(RECORDINGS, lambda: tables.recordings(self._items, self._skipped))
            comparison = None if task is None else self._comparison(model, task)
            if not (self.out / REPORT).exists():
                self.say("Writing the report...")
                outputs.write_report(self.out / REPORT, model, self._fit, comparison)
            if task is not None and self.over_time:
                self._decode_over_time(model, task)
            self.say(f"Report: {self.out / REPORT}")

    def _settings_by_stage(self, model: Any) -> dict[str, dict[str, Any]]:
        """Give the settings that each stage adds. Where a fit runs is not among them."""
        own = argument_values(model) | {"aux": self.method.aux}
        own = {name: value for name, value in own.items() if name not in ("verbose", "device")}
        fitting: dict[str, Any] = {"method": type(model).__name__, "version": __version__}
        fitting |= asdict(self.preparation) | own
        decoding = asdict(self.epoching) | asdict(self.scoring)
        for name in ("decode_task", "test_task", "test_sessions"):
            decoding[name] = getattr(self.selection, name)
        decoding["clean"] = self.cleaning and True
        cleaned = {"filtered": self.cleaning.filtered} if self.cleaning else {}
        stages = {"model": fitting, "results": decoding, "cleaned data": cleaned}
        stages[_OVER_TIME] = decoding | asdict(self.over_time) | {"over_time": bool(self.over_time)}
        return {stage: {flag(k): v for k, v in own.items()} for stage, own in stages.items()}

    def _prepare(self, model: Any, fit: list[InputFile], decode: list[InputFile]) -> None:
        self.say(f"Preparing {len(fit)} recording(s) to fit and {len(decode)} to decode...")
        try:
            items, skipped = load_recordings(
                [*fit, *decode],
                self.preparation,
                self.out / WORK,
                picks=model.picks,
                epoching=self.epoching,
                skip=self.skip_unreadable,
            )
        except RecordingError as error:
            remedy = "" if self.skip_unreadable else " To go on without, add --skip-unreadable."
            raise RecordingError(f"{error}{remedy}") from error
        for cause in skipped.values():
            warnings.warn(f"Skipped {cause}", stacklevel=1)
        for own, name in ((fit, "--fit-task"), (decode, "--decode-task")):
            if own and all(file in skipped for file in own):
                raise ValueError(f"No recording of {name} can be used. {skipped[own[0]]}")
        models.check_compatible(model, items)
        self._items, self._skipped = items, skipped
        self._fit = [item for item in items if item.file.events is None]
        self._decode = [item for item in items if item.file.events is not None]
        self._sources = {bids.derivative(item.file, self.out): item for item in items}
        self._cleaned = {}
        if self.cleaning:
            check_search(self.cleaning, items)
            self._cleaned = {bids.derivative(x.file, self.out, "clean"): x for x in items}

    def _fitted(self, model: Any) -> Any:
        """Give the model, fitting it if need be."""
        path, group = self.out / MODEL, len({item.file.subject for item in self._items}) > 1
        inputs = _inputs(self._fit) | {"having several people": group}
        made_from = {"settings": self._settings["model"], "inputs": inputs}
        done = self._ledger.is_done("model", made_from)
        self._ledger.check("model", made_from, [path])
        for stage in self._later_stages(model, file_hash(path) if done else "unfitted"):
            self._ledger.check(*stage)
        if self._review and not done:
            self._review.check(None)
        self.say("The model is up to date." if done else f"Fitting {type(model).__name__}...")
        if not done:
            models.fit_model(model, self.method.aux, self._fit, group, self.out / WORK)
            # A file that took the model's name during the fit is the user's, and stays.
            if self.overwrite or not path.exists():
                self._ledger.begin("model", made_from, [path])
            outputs.write_model(path, model, self.overwrite)
        model = read_nica(path)
        models.add_new_subjects(model, self._decode)
        return model

    def _choose_components(self, model: Any) -> None:
        """Follow the table of components, and only then remove the results that are out of date."""
        if self._review:
            table = self._review.settle(model, list(self._sources.values()), self.say)
            self.say(removal(model, table))
        removed = {"removed": model.exclude or None}
        choices = {
            "cleaned data": removed,
            _OVER_TIME: removed,
            "results": removed | {"notes": model.labels_ or None},
        }
        for stage, made_from, files in self._later_stages(model, file_hash(self.out / MODEL)):
            self._ledger.begin(stage, {**made_from, "choices": choices.get(stage, {})}, files)

    def _later_stages(
        self, model: Any, digest: str
    ) -> Iterator[tuple[str, Provenance, list[Path]]]:
        """Yield the name, provenance and files of the stages that use the model of this digest."""
        inputs = _inputs(self._items) | {MODEL: digest}
        files = derivatives.with_sidecars(self._sources)
        yield "sources", {"inputs": inputs}, files + [self.out / STATES] * models.has_states(model)
        made_from = {"settings": self._settings["cleaned data"], "inputs": inputs}
        yield "cleaned data", made_from, derivatives.with_sidecars(self._cleaned)
        inputs = inputs | {file.name: "skipped" for file in self._skipped}
        files = [self.out / x for x in (RECORDINGS, REPORT, *(DECODING if self._decode else ()))]
        yield "results", {"settings": self._settings["results"], "inputs": inputs}, files
        files = [self.out / name for name in OVER_TIME if self.over_time]
        yield _OVER_TIME, {"settings": self._settings[_OVER_TIME], "inputs": inputs}, files

    def _write_sources(self, model: Any) -> None:
        if missing := [(item, path) for path, item in self._sources.items() if not path.exists()]:
            self.say(f"Writing the sources of {len(missing)} recording(s)...")
            outputs.write_sources(model, missing, overwrite=True)
        description = f"Sources of {type(model).__name__}, each of unit variance"
        derivatives.write_sidecars(self._sources, description, self.preparation)

    def _write_cleaned(self, model: Any, cleaning: Cleaning) -> None:
        write_cleaned(model, self._cleaned, cleaning, self.say)
        derivatives.write_sidecars(
            self._cleaned,
            f"The recording without some components of {type(model).__name__}",
            cleaned_steps(self.preparation, is_filtered(model, cleaning)),
            RemovedComponents=model.exclude,
        )

    def _comparison(self, model: Any, task: DecodingTask) -> Comparison:
        stored, scores, participants, predictions, components = DECODING
        if not (self.out / stored).exists():
            self.say("Decoding...")
            write_json(self.out / stored, to_json(task.compare(model, self._fit)))
        comparison = from_json(read_json(self.out / stored))
        self._table(scores, lambda: tables.scores(comparison))
        self._table(participants, lambda: tables.participants(comparison))
        self._table(predictions, lambda: task.predictions(comparison))
        self._table(components, lambda: tables.component_scores(comparison))
        self.say(str(comparison))
        return comparison

    def _decode_over_time(self, model: Any, task: DecodingTask) -> None:
        table, figure = (self.out / name for name in OVER_TIME)
        if not (table.exists() and figure.exists()):
            self.say("Decoding over time...")
            result = task.over_time(model, self.over_time)
            outputs.write_table(table, tables.over_time(result), overwrite=True)
            outputs.write_figure(figure, result, overwrite=True)

    def _table(self, name: str, make: Callable[[], pd.DataFrame]) -> None:
        if not (self.out / name).exists():
            outputs.write_table(self.out / name, make())


def _inputs(items: Sequence[StudyRecording]) -> dict[str, str]:
    return {item.file.name: item.content for item in items}
