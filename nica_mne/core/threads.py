"""How work is spread over cores: fixed parts in threads, and whole jobs through joblib.

The numerical libraries themselves are kept to one thread. Most matrices of a fit are too small
for them to share out, and how they round would depend on the number of cores.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache, partial
from itertools import starmap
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
    return list(streamed(function, parts, len(parts)) if parts[1:] else starmap(function, parts))


def streamed(function: Callable[..., T], parts: Iterable[tuple], ahead: int = 0) -> Iterator[T]:
    """Yield ``function(*part)`` in order, while other threads work on a few later parts.

    ``parts`` are drawn in the caller's thread, so they may be read through MNE.
    """
    if allowed_threads() == 1:
        yield from starmap(function, parts)
        return
    pending: deque[tuple[Future[T], tuple]] = deque()

    def oldest() -> T:
        # Instead of waiting, this thread takes over the latest parts that no other has begun.
        for i in reversed(range(len(pending))):
            if not pending[0][0].done() and pending[i][0].cancel():
                pending[i] = _done(_alone().run(function, *pending[i][1])), ()
        return pending.popleft()[0].result()

    try:
        for part in parts:
            pending.append((in_background(function, *part), part))
            if len(pending) > max(ahead, allowed_threads()):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        wait([future for future, _ in pending if not future.cancel()])


def in_background(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Start a call in another thread if cores allow, and otherwise make it now."""
    if allowed_threads() == 1:
        return _done(function(*arguments))
    return _workers(allowed_threads() - 1, os.getpid()).submit(_alone().run, function, *arguments)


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


def _done(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future


def _alone() -> Context:
    """Give the present context, for a part that must start no others."""
    context = copy_context()
    context.run(_allowed.set, 1)
    return context


def _on_one_thread(function: Callable[..., T], *arguments: Any) -> T:
    with one_thread():
        return function(*arguments)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _workers(n_threads: int, process: int) -> ThreadPoolExecutor:
    """Keep threads for each process, as a forked one inherits none."""
    # OpenMP's limit is each thread's own.
    alone = partial(_thread_pools().select(user_api="openmp").limit, limits=1)
    return ThreadPoolExecutor(n_threads, "nica_mne", alone)
