"""The model file: safetensors, with one JSON document in its metadata. Never pickle.

docs/model-file.md describes the format. A change to it, or to the fitted attributes of any
estimator, raises `VERSION` and adds a step to `MIGRATIONS`.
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

from nica_mne.core.networks.demixers import NETWORKS, Network
from nica_mne.core.records import RECORDS
from nica_mne.core.threads import one_thread
from nica_mne.files.atomic import atomic
from nica_mne.unmixing.migrations import MIGRATIONS

VERSION = 3
_KEY = "nica_mne"

MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RuntimeError, AssertionError)
"""What building a model from a document of the wrong shape can raise."""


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
    if not isinstance(params.get("random_state", 0), int | np.integer):
        params["random_state"] = None
    if "device" in params:
        params["device"] = str(params["device"])
    arrays: dict[str, np.ndarray] = {}
    body = {"estimator": estimator, "params": params, "state": state}
    document = json.dumps({key: _encode(value, key, arrays) for key, value in body.items()})
    metadata = {"format_version": str(VERSION), _KEY: document, "sha256": _digest(document, arrays)}
    with atomic(path, overwrite) as temporary:
        temporary.write_bytes(save(arrays, metadata))


def read(
    fname: str | os.PathLike[str], find: Callable[[str], Any]
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Give the class that ``find`` knows by the saved name, its arguments and its attributes."""
    path = Path(fname).expanduser()
    version, document, arrays = _open(path)
    try:
        body = json.loads(document, object_hook=lambda value: _with_array(value, arrays))
        name = str(body["estimator"])
        if arrays:
            raise ValueError(f"nothing refers to its array {next(iter(arrays))!r}")
    except MALFORMED as error:
        raise malformed(path, error) from error
    # Importing an estimator also makes its networks known.
    if (estimator := find(name)) is None:
        raise ValueError(
            f"{path} holds a {name!r} model, unknown to this release. Upgrade nica_mne."
        )
    try:
        with one_thread():
            for old in range(version, VERSION):
                MIGRATIONS[old](body)
            return estimator, _build(body["params"]), _build(body["state"])
    except MALFORMED as error:
        raise malformed(path, error) from error


def malformed(path: Any, error: Exception) -> ValueError:
    """Word what is wrong with a file whose checksum is right."""
    cause = f"it lacks or misnames {error}" if isinstance(error, KeyError) else str(error)
    return ValueError(f"{path} is damaged or malformed: {cause}. Restore a copy, or fit again.")


def _open(path: Path) -> tuple[int, str, dict[str, np.ndarray]]:
    """Give a file's version, document and arrays, once their checksum is seen to be right."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if _KEY not in metadata:
                raise ValueError(f"{path} is a safetensors file, but not a nica_mne model.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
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
    return int(version), metadata[_KEY], arrays


def _encode(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """Turn a value into JSON, moving its numeric arrays to ``arrays``."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[path] = np.array(value, order="C", copy=None)
        return {"$type": "array", "name": path}
    if isinstance(value, Network):
        return {"$type": value.kind, **_encode(value.arrays(), path, arrays)}
    if isinstance(value, slice):
        return {"$type": "slice", "bounds": _encode([value.start, value.stop, value.step], "", {})}
    if type(value) in RECORDS.values():
        members = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"$type": type(value).__name__, **_encode(members, path, arrays)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _encode(item, f"{path}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if np.iterable(value) and not hasattr(value, "keys"):
        return [_encode(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]
    raise TypeError(
        f"{path.partition('.')[2]} is a {type(value).__name__}, which a model file cannot hold. "
        "It takes numbers, text, arrays, lists, and dicts with text keys."
    )


def _with_array(value: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    return arrays.pop(value["name"]) if value.get("$type") == "array" else value


def _build(value: Any) -> Any:
    """Turn the objects that have a ``$type`` into what they stand for."""
    if isinstance(value, list):
        return [_build(item) for item in value]
    if not isinstance(value, dict):
        return value
    members = {key: _build(item) for key, item in value.items()}
    match kind := members.pop("$type", None):
        case None:
            return members
        case "slice":
            return slice(*members["bounds"])
    if untyped := [key for key, item in members.items() if isinstance(item, dict)]:
        raise TypeError(f"its {untyped[0]!r} has no type")
    return NETWORKS[kind](members) if kind in NETWORKS else RECORDS[kind](**members)


def _digest(document: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(document.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {list(array.shape)}".encode() + array.tobytes())
    return digest.hexdigest()
