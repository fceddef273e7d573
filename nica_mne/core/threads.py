"""How work is spread over cores: fixed parts in threads, and whole jobs through joblib.

The numerical libraries themselves are kept to one thread. Most matrices of a fit are too small
for them to share out, and how they round would depend on the number of cores.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar

import sklearn
import torch
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_MOST_THREADS = 8
_allowed: ContextVar[int] = ContextVar("allowed threads")


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the libraries to one thread and their usual settings; then restore the caller's.

    `in_threads` may use as many threads as the libraries were allowed before. So it obeys
    ``OMP_NUM_THREADS``, threadpoolctl and the limits that joblib sets for its workers.
    """
    n_threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    pools = (pool.num_threads for pool in _thread_pools().lib_controllers)
    allowed = _allowed.set(_allowed.get(0) or min(_MOST_THREADS, n_threads, *pools))
    with (
        _thread_pools().limit(limits=1),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        sklearn.config_context(transform_output="default"),
    ):
        torch.set_num_threads(1)
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            _allowed.reset(allowed)
            torch.set_num_threads(n_threads)
            torch.set_default_dtype(dtype)


def allowed_threads() -> int:
    """Give the number of threads that may work at once; 1 outside `one_thread` or in a part."""
    return _allowed.get(1)


def in_threads(function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """Give ``list(map(function, *arguments))``, with the calls side by side if cores allow.

    Cut the work into parts by its size alone, and the result is the same on any number of cores.
    A part gains only while it is in NumPy, torch or a kernel, and should last a millisecond.
    """
    parts = list(zip(*arguments, strict=True))
    if len(parts) < 2 or allowed_threads() == 1:
        return [function(*part) for part in parts]
    futures = [in_background(function, *part) for part in parts[1:]]
    alone = _allowed.set(1)
    try:
        # This thread takes the first part, and then any that no other has begun.
        results = {0: function(*parts[0])}
        for i, future in enumerate(futures, 1):
            if future.cancel():
                results[i] = function(*parts[i])
        return [results[i] if i in results else futures[i - 1].result() for i in range(len(parts))]
    finally:
        _allowed.reset(alone)
        for future in futures:
            future.cancel()


def in_background(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Start a call in another thread if cores allow, and otherwise make it now."""
    if allowed_threads() == 1:
        done: Future[T] = Future()
        done.set_result(function(*arguments))
        return done
    context = copy_context()
    context.run(_allowed.set, 1)
    return _workers(allowed_threads() - 1, os.getpid()).submit(context.run, function, *arguments)


def run_jobs(function: Callable[..., T], jobs: Iterable[tuple], n_jobs: int | None) -> Iterator[T]:
    """Call ``function`` with each tuple of arguments through joblib, and yield results in order."""
    # Dask would hold arguments on one worker, and lose them with it. Bound, they can be sent again.
    calls = (delayed(partial(_on_one_thread, function, *arguments))() for arguments in jobs)
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:
        # The "multiprocessing" backend can neither yield results nor send closures.
        parallel = Parallel(effective_n_jobs(n_jobs), "loky", return_as="generator")
    return parallel(calls)


def _on_one_thread(function: Callable[..., T], *arguments: Any) -> T:
    with one_thread():
        return function(*arguments)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _workers(n_threads: int, process: int) -> ThreadPoolExecutor:
    """Keep threads for each process, as a forked one inherits none."""
    return ThreadPoolExecutor(n_threads, "nica_mne", torch.set_num_threads, (1,))
