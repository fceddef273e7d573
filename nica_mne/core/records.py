"""The dataclasses that a model file may hold."""

from typing import TypeVar

RECORDS: dict[str, type] = {}
"""By name. A file can build these and nothing else."""

Class = TypeVar("Class", bound=type)


def record(cls: Class) -> Class:
    """Let a dataclass be saved, field by field."""
    RECORDS[cls.__name__] = cls
    return cls
