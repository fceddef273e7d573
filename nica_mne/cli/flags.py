"""The flags that commands share, each set under its own heading of the help."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from nica_mne.study import settings


def _heading(title: str, place: int) -> Parameter:
    return Parameter(name="*", group=Group(title, sort_key=place), show_choices=False)


Selection = Annotated[settings.Selection, _heading("Recordings", 1)]
InputOptions = Annotated[settings.InputOptions, _heading("Recordings", 1)]
Preparation = Annotated[settings.Preparation, _heading("Preparation", 2)]
Method = Annotated[settings.Method, _heading("Model", 3)]
Cleaning = Annotated[settings.Cleaning, _heading("Cleaning", 4)]
Epoching = Annotated[settings.Epoching, _heading("Trials", 5)]
Scoring = Annotated[settings.Scoring, _heading("Decoding", 6)]
OverTime = Annotated[settings.OverTime, _heading("Decoding over time", 7)]
Workers = Annotated[settings.Workers, _heading("Computing", 8)]
FallbackPreparation = Annotated[
    settings.Preparation, _heading("Preparation, if the model stores none", 9)
]

# Each set as it is when none of its flags is given.
INPUT_OPTIONS, PREPARATION, METHOD = (
    settings.InputOptions(),
    settings.Preparation(),
    settings.Method(),
)
EPOCHING, SCORING, WORKERS = settings.Epoching(), settings.Scoring(), settings.Workers()
CLEANING, OVER_TIME = settings.Cleaning(), settings.OverTime()

Model = Annotated[Path, Parameter(help="A saved model.")]
Subjects = Annotated[
    list[str] | None,
    Parameter(help="Whose each recording is. By default, what names such as sub-01_... say."),
]
Events = Annotated[
    list[str] | None,
    Parameter(
        help='"annotations", "stim", a channel\'s name, or a table for each recording. By default, '
        "whichever of the first two holds events."
    ),
]
Components = Annotated[
    Path | None,
    Parameter(help="A table of components from `nica-mne clean`. Those marked bad are removed."),
]
Config = Annotated[Path | None, Parameter(help="A TOML file of these flags; those typed win.")]
Overwrite = Annotated[bool, Parameter(help="Replace earlier results.")]
EstimatorArguments = Annotated[
    list[str],
    Parameter(help="Any other argument of the estimator. `nica-mne info METHOD` lists them."),
]


def arguments(own: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Read an estimator's own flags as numbers, true, false, none or text; several make a list."""
    values = {name.replace("-", "_"): list(map(_value, words)) for name, words in own.items()}
    return {name: items[0] if len(items) == 1 else items for name, items in values.items()}


def _value(word: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(word)
    return {"true": True, "false": False, "none": None}.get(word.lower(), word)
