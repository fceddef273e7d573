"""Independent jobs, on whatever joblib is set to use: this process, its cores or a cluster."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import mne
from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from nica_mne.estimators.arguments import one_thread

Result = TypeVar("Result")
_BATCHES_A_WORKER = 4


def run_jobs(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None = None
) -> list[Result]:
    """Give ``function(*job)`` for each job. Each runs on one thread, and starts no jobs itself.

    What all jobs share should be bound to ``function``, which is sent once with each batch.
    """
    n_workers = effective_n_jobs(n_jobs) if len(jobs) > 1 else 1
    level = mne.utils.logger.level
    if n_workers == 1:
        return _run_batch(function, jobs, level)
    size = -(-len(jobs) // (_BATCHES_A_WORKER * n_workers))
    # Dask would hold arguments on one worker, and lose them with it. Bound, they can be sent again.
    batches = [
        delayed(partial(_run_batch, function, jobs[start : start + size], level))()
        for start in range(0, len(jobs), size)
    ]
    return [result for batch in Parallel(n_jobs, batch_size=1)(batches) for result in batch]


def _run_batch(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], level: int
) -> list[Result]:
    with parallel_config("sequential", n_jobs=1), mne.use_log_level(level), one_thread():
        return [function(*job) for job in jobs]
