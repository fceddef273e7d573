"""A study's results as tables."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

import nica_mne
from nica_mne.decoding.curve_results import Curve, Generalization
from nica_mne.decoding.results import Comparison
from nica_mne.study.inputs import InputFile
from nica_mne.study.recordings import StudyRecording


def recordings(items: Sequence[StudyRecording], skipped: Mapping[InputFile, str]) -> pd.DataFrame:
    """Tabulate what became of each recording."""
    bads = {item.file: ", ".join(item.bads) or None for item in items}
    rows = [
        {
            "participant_id": f"sub-{file.subject}",
            "recording": file.name,
            "use": "skipped" if file in skipped else _use(file),
            "bad_channels": bads.get(file),
            "cause": skipped.get(file),
        }
        for file in (*bads, *skipped)
    ]
    return pd.DataFrame(rows)


def states(model: Any, items: Sequence[StudyRecording]) -> pd.DataFrame:
    """Tabulate each state in each recording and, where each source has its own, for each source."""
    describe = partial(
        nica_mne.describe_states,
        model,
        [item.open() for item in items],
        subjects=None if model.subjects_ is None else [item.file.subject for item in items],
        names=[item.file.name for item in items],
    )
    if model.transmat_.ndim == 2:
        table = describe().table
    else:
        # Its warnings name a state, but not the source.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            own = {k: describe(component=k).table for k in range(model.n_components_)}
        table = pd.concat(own, names=["component"]).reset_index("component")
    people = {item.file.name: f"sub-{item.file.subject}" for item in items}
    table.insert(0, "participant_id", [people[name] for name in table["recording"]])
    return table.drop(columns="subject")


def scores(comparison: Comparison) -> pd.DataFrame:
    """Tabulate the scores, and the paired tests of the model against each baseline."""
    tests = comparison.paired_tests().add_prefix("paired ")
    table = comparison.to_data_frame().join(tests).rename_axis("model").reset_index()
    table.insert(2, "chance", next(iter(comparison.values())).chance)
    return table.rename(columns=lambda name: name.replace(" ", "_"))


def participants(comparison: Comparison) -> pd.DataFrame:
    """Tabulate each person's scores."""
    table = pd.DataFrame({name: x.scores_by(x.subjects) for name, x in comparison.items()})
    return table.rename(index="sub-{}".format).rename_axis("participant_id").reset_index()


def component_scores(comparison: Comparison) -> pd.DataFrame:
    """Tabulate how well each of the model's components decodes alone, and the rest without it."""
    table = next(iter(comparison.values())).component_scores.reset_index()
    return table.replace({"artefact": {"": None}})


def over_time(result: Curve | Generalization) -> pd.DataFrame:
    """Tabulate the score of each window or pair of windows, by their centres in seconds."""
    table = result.to_data_frame().reset_index().round(6)
    table.insert(table.columns.get_loc("score") + 1, "chance", result.chance)
    return table.rename(columns=lambda name: name.removesuffix(" (s)").replace(" ", "_"))


def _use(file: InputFile) -> str:
    return "test" if file.tested else "decode" if file.events else "fit"
