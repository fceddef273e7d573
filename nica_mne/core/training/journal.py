"""A record of training, from which a fit that was killed takes up exactly where it was."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Journal:
    """Arrays and plain values by name, and what to call when they change.

    A fit with the same data and seed asks for the same runs and stages in the same order. So it
    simply starts again, and each stage on record is recalled instead of trained.
    """

    entries: dict[str, Any]
    changed: Callable[[], None]
    n_runs: int = field(default=0, init=False)

    def new_run(self) -> str:
        """Name the next run of training."""
        self.n_runs += 1
        return f"run {self.n_runs}"
