"""Flags from a TOML file. One file can serve every command."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from cyclopts import App, ArgumentCollection
from cyclopts.config import Dict

from nica_mne.study.settings import flag

_HINT = (
    "Write name = value, with text in straight quotes, paths with / or in single quotes, decimals "
    "with a point, and true or false in lower case."
)


def apply_config(root: App, app: App, commands: Any, arguments: ArgumentCollection) -> None:
    """Fill in what was not typed from the file that ``--config`` names."""
    named = [token.value for x in arguments if x.name == "--config" for token in x.tokens]
    if not named:
        return
    path = Path(named[0]).expanduser()
    settings = _read(path)
    flags = {name: _flags(root[name]) for name in root if not name.startswith("-")}
    tables = {name: settings.pop(name) for name in flags if isinstance(settings.get(name), dict)}
    others = set().union(*flags.values()) - flags[commands[0]]
    if unknown := settings.keys() - others - flags[commands[0]]:
        own = _estimator_arguments()
        for name in sorted(unknown - own):
            close = get_close_matches(name, others | own | flags[commands[0]], 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            if isinstance(settings[name], dict):
                hint = f" A table must be named for a command: {', '.join(flags)}."
            raise ValueError(f"{path} has the unknown setting {name!r}.{hint}")
        if not any(x.field_info.kind is x.field_info.VAR_KEYWORD for x in arguments):
            others |= own
    chosen = {name: value for name, value in settings.items() if name not in others}
    chosen |= _by_name(path, tables.get(commands[0], {}))
    words = {flag(name)[2:]: _as_typed(value) for name, value in chosen.items()}
    Dict(words, use_commands_as_keys=False, source=str(path))(app, commands, arguments)


def _read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return _by_name(path, tomllib.loads(text))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: save it with that encoding.") from error
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().split("\n")[-1]
        raise ValueError(f"{path} is not valid TOML in {line!r}: {error}. {_HINT}") from error


def _by_name(path: Path, table: dict[str, Any]) -> dict[str, Any]:
    settings = {name.lower().replace("-", "_"): value for name, value in table.items()}
    if len(settings) < len(table):
        raise ValueError(f"{path} has one setting twice, in two spellings: keep one.")
    for name, value in settings.items():
        # In double quotes, C:\temp is read as "C:", a tab and "emp".
        texts = [x for x in (value if isinstance(value, list) else [value]) if isinstance(x, str)]
        if re.search("[\b\t\n\f\r]", "".join(texts)):
            raise ValueError(f"{path} has a backslash in {name}. {_HINT}")
    return settings


def _flags(command: App) -> set[str]:
    names = (name for x in command.assemble_argument_collection() for name in x.names)
    return {name[2:].replace("-", "_") for name in names if name.startswith("--")}


def _estimator_arguments() -> set[str]:
    from nica_mne.estimators.registry import estimator_class, estimator_names
    from nica_mne.study.arguments import argument_names

    return {x for name in estimator_names() for x in argument_names(estimator_class(name))}


def _as_typed(value: Any) -> Any:
    """Spell a table of classes as CLASS=A,B and a pair of frequencies as LOW-HIGH."""

    def joined(item: Any, between: str) -> str:
        return between.join(map(str, item)) if isinstance(item, list) else str(item)

    if isinstance(value, dict):
        return [f"{name}={joined(members, ',')}" for name, members in value.items()]
    return [joined(item, "-") for item in value] if isinstance(value, list) else value
