"""Many independent jobs that share a model or features, and may use MNE or whole fits."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import mne
from joblib import effective_n_jobs, parallel_config

from nica_mne.core.threads import run_jobs

Result = TypeVar("Result")
_BATCHES_A_WORKER = 4


def run_batched(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None = None
) -> list[Result]:
    """Give ``function(*job)`` for each job. Each keeps MNE's log level, and starts no others.

    What all jobs share should be bound to ``function``, which is sent once with each batch.
    """
    size = max(1, -(-len(jobs) // (_BATCHES_A_WORKER * effective_n_jobs(n_jobs))))
    level = mne.utils.logger.level
    batches = [(function, jobs[start : start + size], level) for start in range(0, len(jobs), size)]
    done = run_jobs(_run_batch, batches, n_jobs if len(batches) > 1 else 1)
    return [result for batch in done for result in batch]


def _run_batch(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], level: int
) -> list[Result]:
    with parallel_config("sequential", n_jobs=1), mne.use_log_level(level):
        return [function(*job) for job in jobs]
