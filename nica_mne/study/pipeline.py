"""From a BIDS data set to its derivatives, in stages that a later run does not repeat."""

import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from nica_mne import __version__
from nica_mne.decoding.results import Comparison, Decoding
from nica_mne.estimators.reading import read_nica
from nica_mne.study import bids, ledger, models, outputs, results
from nica_mne.study.entries import Entry
from nica_mne.study.prepared import Prepared, RecordingError, prepare_all
from nica_mne.study.scoring import Task, check_scoring, scores_table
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
        entries = bids.find_recordings(self.root, self.selection)
        with self._own_folder():
            self._ledger = ledger.Ledger(self.out, self.overwrite)
            settings = self._settings(model)
            for stage, own in settings.items():
                self._ledger.check(stage, {"settings": own})
            fit, decode, skipped = self._prepare(model, *entries)
            task = Task(decode, self.epoching, self.scoring) if decode else None
            if task is not None:
                self.say(f"To decode: {task}.")
            sources = {bids.derivative(item.entry, self.out): item for item in (*fit, *decode)}
            names = [_RECORDINGS, _REPORT, *(_DECODING if task else ())]
            files = {
                "model": [self.out / _MODEL],
                "sources": [x for path in sources for x in (path, path.with_suffix(".json"))],
                "results": [self.out / name for name in names],
            }
            fitting = {"settings": settings["model"], "inputs": _inputs(fit)}
            fitted = self._ledger.is_done("model", fitting)

            def recipes() -> dict[str, ledger.Recipe]:
                used = _inputs([*fit, *decode])
                used[_MODEL] = ledger.digest(self.out / _MODEL) if fitted else "unfitted"
                listed = used | {entry.name: "skipped" for entry in skipped}
                return {
                    "model": fitting,
                    "sources": {"settings": settings["sources"], "inputs": used},
                    "results": {"settings": settings["results"], "inputs": listed},
                }

            for stage, recipe in recipes().items():
                self._ledger.check(stage, recipe, files[stage])
            if fitted:
                self.say("The model is up to date.")
            else:
                self.say(f"Fitting {type(model).__name__}...")
                group = len({item.entry.subject for item in (*fit, *decode)}) > 1
                models.fit_model(model, self.method.aux, fit, group, self.out / _WORK)
                self._ledger.begin("model", fitting, files["model"])
                results.write_model(self.out / _MODEL, model)
                fitted = True
            for stage, recipe in recipes().items():
                self._ledger.begin(stage, recipe, files[stage])

            model = read_nica(self.out / _MODEL)
            models.add_newcomers(model, decode)
            self._write_sources(model, sources)
            self._table(_RECORDINGS, lambda: _recordings(fit, decode, skipped))
            comparison = None if task is None else self._decode(model, task, fit)
            if not (self.out / _REPORT).exists():
                self.say("Writing the report...")
                results.write_report(self.out / _REPORT, model, fit, comparison)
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
        if not (out / ledger.NAME).exists():
            for name in (_DESCRIPTION, _WORK, ".bidsignore"):
                if (out / name).exists():
                    raise FileExistsError(
                        f"{self.out} holds {name} from something else: choose another folder."
                    )
            outputs.write_json(out / ledger.NAME, {})
        try:
            lock = FileLock(out / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise OSError(f"Another run is writing to {self.out}.") from error
        with lock:
            for partial in list(out.rglob(f"{outputs.PARTIAL}*")):
                shutil.rmtree(partial, ignore_errors=True)
            if not (out / _DESCRIPTION).exists():
                extra = (_WORK, ledger.NAME, _MODEL, _REPORT, _RECORDINGS, *_DECODING)
                outputs.write_text(out / ".bidsignore", "".join(f"/{name}\n" for name in extra))
                outputs.write_json(out / _DESCRIPTION, bids.description(root))
            yield

    def _settings(self, model: Any) -> dict[str, dict[str, Any]]:
        """Give what each stage depends on. Where a fit runs is not among it."""
        arguments = {**model.get_params(), "aux": self.method.aux}
        own = {name: arguments[key] for name, key in models.argument_names(type(model)).items()}
        own = {name: value for name, value in own.items() if name not in ("verbose", "device")}
        fitting = {"method": type(model).__name__, "version": __version__}
        fitting |= asdict(self.preparation) | own
        decoding = asdict(self.epoching) | asdict(self.scoring)
        stages = {"model": fitting, "sources": {}, "results": decoding}
        return {stage: {flag(k): v for k, v in own.items()} for stage, own in stages.items()}

    def _prepare(
        self, model: Any, fit: list[Entry], decode: list[Entry]
    ) -> tuple[list[Prepared], list[Prepared], dict[Entry, str]]:
        self.say(f"Preparing {len(fit)} recording(s) to fit and {len(decode)} to decode...")
        try:
            items, skipped = prepare_all(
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
            if own and all(entry in skipped for entry in own):
                raise ValueError(f"No recording of {name} can be used. {skipped[own[0]]}")
        models.check_alike(model, items)
        labelled = [item for item in items if item.entry.events is not None]
        return [item for item in items if item.entry.events is None], labelled, skipped

    def _write_sources(self, model: Any, sources: Mapping[Path, Prepared]) -> None:
        if missing := [(item, path) for path, item in sources.items() if not path.exists()]:
            self.say(f"Writing the sources of {len(missing)} recording(s)...")
            results.write_sources(model, missing)
        for path, item in sources.items():
            if not path.with_suffix(".json").exists():
                sidecar = {
                    "Description": f"Sources of {type(model).__name__}, each of unit variance",
                    "Sources": [f"bids:raw:{item.entry.name}", f"bids::{_MODEL}"],
                    "Preparation": asdict(self.preparation),
                }
                outputs.write_json(path.with_suffix(".json"), sidecar)

    def _decode(self, model: Any, task: Task, fit: Sequence[Prepared]) -> Comparison:
        stored, scores, participants, predictions = _DECODING
        if not (self.out / stored).exists():
            self.say("Decoding...")
            outputs.write_json(self.out / stored, _to_json(task.compare(model, fit)))
        comparison = _from_json(outputs.read_json(self.out / stored))
        self._table(scores, lambda: scores_table(comparison))
        self._table(participants, lambda: _participants(comparison))
        self._table(predictions, lambda: task.predictions(comparison))
        self.say(str(comparison))
        return comparison

    def _table(self, name: str, make: Callable[[], pd.DataFrame]) -> None:
        if not (self.out / name).exists():
            outputs.write_table(self.out / name, make())


def _inputs(items: Sequence[Prepared]) -> dict[str, str]:
    return {item.entry.name: ledger.fingerprint([item.digest, item.bads]) for item in items}


def _recordings(
    fit: Sequence[Prepared], decode: Sequence[Prepared], skipped: Mapping[Entry, str]
) -> pd.DataFrame:
    rows = [(x.entry, "fit", ", ".join(x.bads), None) for x in fit]
    rows += [(x.entry, "decode", ", ".join(x.bads), None) for x in decode]
    return pd.DataFrame(
        [
            (f"sub-{entry.subject}", entry.name, use, bads or None, cause)
            for entry, use, bads, cause in (
                *rows,
                *((entry, "skipped", None, cause) for entry, cause in skipped.items()),
            )
        ],
        columns=["participant_id", "recording", "use", "bad_channels", "cause"],
    )


def _participants(comparison: Comparison) -> pd.DataFrame:
    table = pd.DataFrame({name: x.scores_by(x.subjects) for name, x in comparison.items()})
    return table.rename(index="sub-{}".format).rename_axis("participant_id").reset_index()


def _to_json(comparison: Comparison) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray) else value

    return {
        name: {field.name: plain(getattr(result, field.name)) for field in fields(result)}
        for name, result in comparison.items()
    }


def _from_json(document: Mapping[str, Any]) -> Comparison:
    def result(chosen: list[Any], transductive: bool, **arrays: list[Any]) -> Decoding:
        own = {name: np.array(values) for name, values in arrays.items()}
        return Decoding(chosen=[(kind, C) for kind, C in chosen], transductive=transductive, **own)

    return Comparison({name: result(**members) for name, members in document.items()})
