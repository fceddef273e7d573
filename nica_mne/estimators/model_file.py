"""The model file: safetensors, with one JSON document in its metadata. Never pickle.

docs/model-file.md describes the format. A change to it, or to the fitted attributes of any
estimator, raises `VERSION` and adds a step to `_MIGRATIONS`.
"""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from nica_mne.adapters.conditions import Conditions
from nica_mne.adapters.sensors import Sensors
from nica_mne.core.networks.demixers import NETWORKS, Network
from nica_mne.core.portrait import Decoder, Portrait
from nica_mne.estimators.person import Person, way_back
from nica_mne.files.atomic import atomic

VERSION = 2
_KEY = "nica_mne"
_PRIVATE_STATE = (
    "_channels",
    "_people",
    "_shared",
    "_network",
    "_closing",
    "_offset",
    "_marks",
    "_exclude",
)
_RECORDS: dict[str, Any] = {
    record.__name__: record for record in (Person, Sensors, Conditions, Portrait, Decoder)
}


def _to_version_2(body: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    body["state"].update(preparation_=None, interrupted_=False, _exclude=[], labels_={})
    for i, person in enumerate(body["state"]["_people"]):
        filters, patterns = (arrays[person[name]["name"]] for name in ("filters", "patterns"))
        linear = body["state"]["_network"] is None
        added = {
            "mixing": way_back(filters, patterns),
            "variances": np.diag(filters @ patterns) if linear else np.ones(patterns.shape[1]),
            "positions": np.full((len(patterns), 2), np.nan),
        }
        person.update(_encode(added, f"state._people.{i}", arrays))


_MIGRATIONS: dict[int, Callable[[dict[str, Any], dict[str, np.ndarray]], None]] = {1: _to_version_2}
"""For each old version, what turns its document and arrays into those of the next."""


def is_fitted_name(name: str) -> bool:
    """Tell whether an attribute of an estimator is part of its fit."""
    return name in _PRIVATE_STATE or (name.endswith("_") and not name.startswith("_"))


def write(
    fname: str | os.PathLike[str],
    estimator: str,
    params: dict[str, Any],
    state: dict[str, Any],
    overwrite: bool,
) -> None:
    """Write atomically: a failure leaves any earlier file as it was."""
    path = Path(fname).expanduser()
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Pass overwrite=True to replace it.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist.")
    # A generator's state and a device say nothing about the fitted model.
    if not isinstance(params["random_state"], int | np.integer):
        params["random_state"] = None
    if "device" in params:
        params["device"] = str(params["device"])
    arrays: dict[str, np.ndarray] = {}
    body = {"estimator": estimator, "params": params, "state": state}
    document = json.dumps({key: _encode(value, key, arrays) for key, value in body.items()})
    metadata = {"format_version": str(VERSION), _KEY: document, "sha256": _digest(document, arrays)}
    with atomic(path) as temporary:
        temporary.write_bytes(save(arrays, metadata))


def read(
    fname: str | os.PathLike[str], find: Callable[[str], Any]
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Give the class that ``find`` knows by the saved name, its arguments and its attributes."""
    path = Path(fname).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if _KEY not in metadata:
                raise ValueError(f"{path} is a safetensors file, but not a nica_mne model.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a nica_mne model ({error}).") from error
    version = metadata.get("format_version", "")
    if version.isdecimal() and int(version) > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade nica_mne."
        )
    known = version in map(str, range(1, VERSION + 1))
    if not known or metadata.get("sha256") != _digest(metadata[_KEY], arrays):
        raise ValueError(f"{path} is damaged: its version or checksum is wrong. Restore a copy.")
    body = json.loads(metadata[_KEY])
    # Importing an estimator also makes its networks known.
    if (estimator := find(body["estimator"])) is None:
        raise ValueError(
            f"{path} holds a {body['estimator']!r} model, unknown to this release. "
            "Upgrade nica_mne."
        )
    for old in range(int(version), VERSION):
        _MIGRATIONS[old](body, arrays)
    return estimator, _decode(body["params"], arrays), _decode(body["state"], arrays)


def _encode(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """Turn a value into JSON, moving its numeric arrays to ``arrays``."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[path] = np.ascontiguousarray(value)
        return {"$type": "array", "name": path}
    if isinstance(value, Network):
        return {"$type": value.kind, **_encode(value.arrays(), path, arrays)}
    if isinstance(value, slice):
        return {"$type": "slice", "bounds": _encode([value.start, value.stop, value.step], "", {})}
    if type(value).__name__ in _RECORDS:
        members = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"$type": type(value).__name__, **_encode(members, path, arrays)}
    if isinstance(value, dict):
        return {key: _encode(item, f"{path}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str) or not np.iterable(value):
        return value
    return [_encode(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]


def _decode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    members = {key: _decode(item, arrays) for key, item in value.items()}
    match kind := members.pop("$type", None):
        case None:
            return members
        case "array":
            return arrays[members["name"]]
        case "slice":
            return slice(*members["bounds"])
    return NETWORKS[kind](members) if kind in NETWORKS else _RECORDS[kind](**members)


def _digest(document: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(document.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {list(array.shape)}".encode() + array.tobytes())
    return digest.hexdigest()
