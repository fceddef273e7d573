"""The one way in which loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def kernel(*, fastmath: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function on first use, and keep the result on disk where that is possible."""

    def compile_(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(fastmath=fastmath, error_model="numpy", nogil=True)(function)
        # numba refuses when no folder can be written. Each process then compiles for itself.
        with suppress(RuntimeError):
            compiled.enable_caching()
        return compiled

    return compile_
