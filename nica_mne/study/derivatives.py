"""The output folder of a study, as a BIDS derivative: its names, its lock and its sidecars."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from nica_mne.files.atomic import write_json, write_text
from nica_mne.files.resume import LEDGER, locked
from nica_mne.study import bids
from nica_mne.study.recordings import StudyRecording
from nica_mne.study.review import TABLE
from nica_mne.study.settings import Preparation

MODEL, REPORT, WORK = "model.safetensors", "report.html", "work"
RECORDINGS, STATES = "recordings.tsv", "states.tsv"
DECODING = (
    "decoding.json",
    "scores.tsv",
    "participant_scores.tsv",
    "predictions.tsv",
    "component_scores.tsv",
)
OVER_TIME = ("over_time.tsv", "over_time.png")
_DESCRIPTION = "dataset_description.json"


@contextmanager
def own_folder(root: Path, folder: Path) -> Iterator[None]:
    """Take the output folder for this run alone, and clear up after one that was killed."""
    data, out = root.resolve(), folder.resolve()
    inside = out.is_relative_to(data) and not out.is_relative_to(data / "derivatives")
    if inside or data.is_relative_to(out):
        raise ValueError(
            f"{folder} would mix results with the data. Choose a folder elsewhere, or one "
            f"such as {root / 'derivatives' / 'nica-mne'}."
        )
    if not (out / LEDGER).exists():
        for name in (_DESCRIPTION, WORK, ".bidsignore"):
            if (out / name).exists():
                raise FileExistsError(
                    f"{folder} holds {name} from something else: choose another folder."
                )
    with locked(out):
        if not (out / LEDGER).exists():
            write_json(out / LEDGER, {})
        if not (out / _DESCRIPTION).exists():
            extra = (WORK, LEDGER, MODEL, REPORT, RECORDINGS, STATES, TABLE, *DECODING, *OVER_TIME)
            write_text(out / ".bidsignore", "".join(f"/{name}\n" for name in extra))
            write_json(out / _DESCRIPTION, bids.description(data))
        yield


def with_sidecars(targets: Mapping[Path, StudyRecording]) -> list[Path]:
    """List derived recordings, each followed by its sidecar."""
    return [file for path in targets for file in (path, path.with_suffix(".json"))]


def write_sidecars(
    targets: Mapping[Path, StudyRecording], description: str, steps: Preparation, **more: object
) -> None:
    """Say beside each derived recording what it holds and where it came from."""
    for path, item in targets.items():
        if not (sidecar := path.with_suffix(".json")).exists():
            origin = [f"bids:raw:{item.file.name}", f"bids::{MODEL}"]
            facts = {"Description": description, "Sources": origin, "Preparation": asdict(steps)}
            write_json(sidecar, facts | more)
