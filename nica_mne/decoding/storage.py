"""Results as plain values, for a JSON file, and back."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from nica_mne.decoding.explanation import Confound, Explanation, Findings
from nica_mne.decoding.results import Comparison, Decoding


def to_json(comparison: Comparison) -> dict[str, Any]:
    """Give all of a comparison as plain values. Only the first result is explained."""
    document = {}
    for i, (name, result) in enumerate(comparison.items()):
        members = {field.name: getattr(result, field.name) for field in fields(result)}
        members["explanation"] = None if i else _findings(result.explanation)
        document[name] = {
            key: x.tolist() if isinstance(x, np.ndarray) else x for key, x in members.items()
        }
    return document


def from_json(document: Mapping[str, Any]) -> Comparison:
    """Undo `to_json`. The results have no model, so their patterns are drawn without maps."""

    def result(chosen: list[Any], explanation: Any, **members: Any) -> Decoding:
        own: dict[str, Any] = {
            key: np.array(x) if isinstance(x, list) else x for key, x in members.items()
        }
        found = explanation and _read_findings(**explanation)
        return Decoding(chosen=[(kind, C) for kind, C in chosen], explanation=found, **own)

    return Comparison({name: result(**members) for name, members in document.items()})


def _findings(found: Explanation | Findings | None) -> dict[str, Any] | None:
    if found is None:
        return None
    confound, places = found.confound, found.patterns.index.to_frame().astype(object)
    return {
        "scores": found.scores.reset_index().to_dict("list"),
        "features": places.where(places.notna(), None).to_dict("list"),
        "outputs": found.patterns.columns.tolist(),
        "patterns": found.patterns.round(4).to_numpy().tolist(),
        "confound": confound and [list(confound.components.items()), confound.score_without],
        "time_unit": found.time_unit,
    }


def _read_findings(
    scores: Any, features: Any, outputs: Any, patterns: Any, confound: Any, time_unit: str
) -> Findings:
    index = pd.MultiIndex.from_frame(pd.DataFrame(features).astype({"position": float}))
    return Findings(
        pd.DataFrame(scores).set_index("component"),
        pd.DataFrame(patterns, index, outputs),
        confound and Confound(dict(confound[0]), confound[1]),
        time_unit,
    )
