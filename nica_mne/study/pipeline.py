"""From a BIDS data set to its derivatives, in stages that a later run does not repeat."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from nica_mne import __version__
from nica_mne.decoding.results import Comparison
from nica_mne.estimators.reading import read_nica
from nica_mne.files.atomic import read_json, write_json, write_text
from nica_mne.files.resume import LEDGER, Ledger, Provenance, file_hash, fingerprint, locked
from nica_mne.study import bids, models, outputs, tables
from nica_mne.study.decoding import DecodingTask, check_scoring
from nica_mne.study.inputs import InputFile
from nica_mne.study.recordings import RecordingError, StudyRecording, load_recordings
from nica_mne.study.settings import Epoching, Method, Preparation, Scoring, Selection, flag

_MODEL, _REPORT, _WORK = "model.safetensors", "report.html", "work"
_DESCRIPTION, _RECORDINGS = "dataset_description.json", "recordings.tsv"
_DECODING = ("decoding.json", "scores.tsv", "participant_scores.tsv", "predictions.tsv")


@dataclass(kw_only=True)
class Pipeline:
    """One run. ``own`` holds the estimator's own arguments, and ``say`` takes lines of progress."""

    root: Path
    out: Path
    selection: Selection
    preparation: Preparation
    method: Method
    own: Mapping[str, Any]
    epoching: Epoching
    scoring: Scoring
    skip_unreadable: bool
    overwrite: bool
    say: Callable[[str], None]

    def run(self) -> None:
        """Do whatever is not done yet."""
        model = models.make_model(self.method, self.own)
        check_scoring(self.scoring, has_fit_data=True)
        inputs = bids.find_recordings(self.root, self.selection)
        with self._own_folder():
            self._ledger = Ledger(self.out, self.overwrite)
            self._settings = self._settings_by_stage(model)
            for stage, own in self._settings.items():
                self._ledger.check(stage, {"settings": own})
            self._prepare(model, *inputs)
            task = DecodingTask(self._decode, self.epoching, self.scoring) if self._decode else None
            if task is not None:
                self.say(f"To decode: {task}.")
            model = self._fitted(model)
            self._write_sources(model)
            self._table(_RECORDINGS, lambda: tables.recordings(self._items, self._skipped))
            comparison = None if task is None else self._comparison(model, task)
            if not (self.out / _REPORT).exists():
                self.say("Writing the report...")
                outputs.write_report(self.out / _REPORT, model, self._fit, comparison)
            self.say(f"Report: {self.out / _REPORT}")

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        """Take the output folder for this run alone, and clear up after one that was killed."""
        root, out = self.root.resolve(), self.out.resolve()
        inside = out.is_relative_to(root) and not out.is_relative_to(root / "derivatives")
        if inside or root.is_relative_to(out):
            raise ValueError(
                f"{self.out} would mix results with the data. Choose a folder elsewhere, or one "
                f"such as {self.root / 'derivatives' / 'nica-mne'}."
            )
        if not (out / LEDGER).exists():
            for name in (_DESCRIPTION, _WORK, ".bidsignore"):
                if (out / name).exists():
                    raise FileExistsError(
                        f"{self.out} holds {name} from something else: choose another folder."
                    )
        with locked(out):
            if not (out / LEDGER).exists():
                write_json(out / LEDGER, {})
            if not (out / _DESCRIPTION).exists():
                extra = (_WORK, LEDGER, _MODEL, _REPORT, _RECORDINGS, *_DECODING)
                write_text(out / ".bidsignore", "".join(f"/{name}\n" for name in extra))
                write_json(out / _DESCRIPTION, bids.description(root))
            yield

    def _settings_by_stage(self, model: Any) -> dict[str, dict[str, Any]]:
        """Give the settings that each stage adds. Where a fit runs is not among them."""
        arguments = {**model.get_params(), "aux": self.method.aux}
        own = {name: arguments[key] for name, key in models.argument_names(type(model)).items()}
        own = {name: value for name, value in own.items() if name not in ("verbose", "device")}
        fitting = {"method": type(model).__name__, "version": __version__}
        fitting |= asdict(self.preparation) | own
        decoding = asdict(self.epoching) | asdict(self.scoring)
        decoding["decode_task"] = self.selection.decode_task
        stages = {"model": fitting, "results": decoding}
        return {stage: {flag(k): v for k, v in own.items()} for stage, own in stages.items()}

    def _prepare(self, model: Any, fit: list[InputFile], decode: list[InputFile]) -> None:
        self.say(f"Preparing {len(fit)} recording(s) to fit and {len(decode)} to decode...")
        try:
            items, skipped = load_recordings(
                [*fit, *decode],
                self.preparation,
                self.out / _WORK,
                picks=model.picks,
                label_column=self.epoching.label_column,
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

    def _fitted(self, model: Any) -> Any:
        """Give the model, fitting it if need be; only then remove what is out of date."""
        path, group = self.out / _MODEL, len({item.file.subject for item in self._items}) > 1
        inputs = _inputs(self._fit) | {"having several people": group}
        made_from = {"settings": self._settings["model"], "inputs": inputs}
        done = self._ledger.is_done("model", made_from)
        self._ledger.check("model", made_from, [path])
        for stage in self._later_stages(file_hash(path) if done else "unfitted"):
            self._ledger.check(*stage)
        self.say("The model is up to date." if done else f"Fitting {type(model).__name__}...")
        if not done:
            models.fit_model(model, self.method.aux, self._fit, group, self.out / _WORK)
            # A file that took the model's name during the fit is the user's, and stays.
            if self.overwrite or not path.exists():
                self._ledger.begin("model", made_from, [path])
            outputs.write_model(path, model, self.overwrite)
        for stage in self._later_stages(file_hash(path)):
            self._ledger.begin(*stage)
        model = read_nica(path)
        models.add_new_subjects(model, self._decode)
        return model

    def _later_stages(self, model: str) -> Iterator[tuple[str, Provenance, list[Path]]]:
        """Yield the name, provenance and files of the stages that use the model of this digest."""
        inputs = _inputs(self._items) | {_MODEL: model}
        files = [file for path in self._sources for file in (path, path.with_suffix(".json"))]
        yield "sources", {"inputs": inputs}, files
        inputs = inputs | {file.name: "skipped" for file in self._skipped}
        files = [self.out / x for x in (_RECORDINGS, _REPORT, *(_DECODING if self._decode else ()))]
        yield "results", {"settings": self._settings["results"], "inputs": inputs}, files

    def _write_sources(self, model: Any) -> None:
        if missing := [(item, path) for path, item in self._sources.items() if not path.exists()]:
            self.say(f"Writing the sources of {len(missing)} recording(s)...")
            outputs.write_sources(model, missing, overwrite=True)
        for path, item in self._sources.items():
            if not path.with_suffix(".json").exists():
                sidecar = {
                    "Description": f"Sources of {type(model).__name__}, each of unit variance",
                    "Sources": [f"bids:raw:{item.file.name}", f"bids::{_MODEL}"],
                    "Preparation": asdict(self.preparation),
                }
                write_json(path.with_suffix(".json"), sidecar)

    def _comparison(self, model: Any, task: DecodingTask) -> Comparison:
        stored, scores, participants, predictions = _DECODING
        if not (self.out / stored).exists():
            self.say("Decoding...")
            write_json(self.out / stored, tables.to_json(task.compare(model, self._fit)))
        comparison = tables.from_json(read_json(self.out / stored))
        self._table(scores, lambda: tables.scores(comparison))
        self._table(participants, lambda: tables.participants(comparison))
        self._table(predictions, lambda: task.predictions(comparison))
        self.say(str(comparison))
        return comparison

    def _table(self, name: str, make: Callable[[], pd.DataFrame]) -> None:
        if not (self.out / name).exists():
            outputs.write_table(self.out / name, make())


def _inputs(items: Sequence[StudyRecording]) -> dict[str, str]:
    return {item.file.name: fingerprint([item.digest, item.bads]) for item in items}
