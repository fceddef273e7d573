"""Keep the numerical libraries to one thread, here and in parallel jobs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import sklearn
import torch
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread, with the libraries' usual settings; then restore the caller's.

    The matrices of a fit are too small to share out, and its result then does not depend on the
    number of cores.
    """
    n_threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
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
            torch.set_num_threads(n_threads)
            torch.set_default_dtype(dtype)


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
