"""Checks of users' arguments."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch


def check_count(name: str, value: Any, least: int, *words: str | None) -> int | None:
    """Give ``value`` as an integer, or None if it is one of ``words``."""
    if isinstance(value, str | None) and value in words:
        return None
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        others = "".join(f" or {word!r}" for word in words)
        raise ValueError(f"{name} must be an integer of at least {least}{others}, got {value!r}.")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    """Give ``value`` as a positive, finite number."""
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, got {value!r}.")
    return float(value)


def check_durations(name: str, value: Any, most: int = 32) -> list[float] | None:
    """Give one duration or several as a list; None stays None."""
    if value is None:
        return None
    values = np.atleast_1d(value).tolist()
    if not 0 < len(values) <= most:
        raise ValueError(f"{name} must hold between 1 and {most} values, got {len(values)}.")
    return [check_positive(name, item) for item in values]


def check_option(name: str, value: Any, options: Sequence[Any]) -> None:
    """Refuse a value that is none of ``options``."""
    if not np.isscalar(value) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def generator(random_state: Any) -> np.random.Generator:
    """Make a private generator; no global one is read or advanced."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "random_state must be None, a non-negative integer or a NumPy generator, "
            f"got {random_state!r}."
        ) from error


def find_device(name: Any) -> torch.device:
    """Resolve ``device``. "auto" is the CPU, as the CUDA path has not been run on a GPU."""
    if name == "auto":
        return torch.device("cpu")
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', got {name!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={name!r}, but torch finds no such GPU. Use device='cpu'.")
    return device
