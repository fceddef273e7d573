"""Keep the numerical libraries to one thread, here and in parallel jobs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import torch
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread, then restore the caller's settings.

    The matrices of a fit are too small to share out, and its result then does not depend on the
    number of cores.
    """
    before = torch.get_num_threads()
    with _thread_pools().limit(limits=1), torch.enable_grad():
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def run_jobs(function: Callable[..., T], jobs: Iterable[tuple], n_jobs: int | None) -> Iterator[T]:
    """Call ``function`` with each tuple of arguments through joblib, and yield results in order."""
    # Dask would hold arguments on one worker, and lose them with it. Bound, they can be sent again.
    calls = (delayed(partial(_on_one_thread, function, *arguments))() for arguments in jobs)
    return Parallel(n_jobs, return_as="generator")(calls)


def _on_one_thread(function: Callable[..., T], *arguments: Any) -> T:
    with one_thread():
        return function(*arguments)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
