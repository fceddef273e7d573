"""Point joblib at this computer's cores, or at a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import mne
from joblib import parallel_config

from nica_mne.study.settings import Workers

_CONNECTION_SECONDS, _QUEUE_SECONDS = 10, 3600


@contextmanager
def use_workers(workers: Workers) -> Iterator[None]:
    """Run a command's jobs on ``workers``, and keep MNE to its warnings."""
    if not workers.n_jobs or (workers.scheduler and workers.n_jobs != 1):
        raise ValueError("--n-jobs must not be 0, and is not for use with --scheduler.")
    with mne.use_log_level("warning"):
        if workers.scheduler is None:
            with parallel_config(n_jobs=workers.n_jobs):
                yield
            return
        distributed = import_extra("distributed", "dask")
        try:
            client = distributed.Client(workers.scheduler, timeout=_CONNECTION_SECONDS)
        except (OSError, ValueError) as error:
            raise OSError(f"No Dask scheduler answers at {workers.scheduler}: {error}") from error
        with client, parallel_config("dask", n_jobs=-1, wait_for_workers_timeout=_QUEUE_SECONDS):
            if not client.nthreads():
                print("Waiting for the cluster's first worker...", flush=True)
            try:
                yield
            except distributed.KilledWorker as error:
                raise OSError("One job ended several workers: give them more memory.") from error


def import_extra(module: str, extra: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}: install nica-mne with its extra [{extra}]."
        ) from error
