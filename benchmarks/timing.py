"""CPU time on one thread, and wall time on all."""

import time
import warnings

import mne
import torch
from threadpoolctl import threadpool_limits


def prepare():
    """Keep this process to one thread, and quiet."""
    torch.set_num_threads(1)
    threadpool_limits(1)
    quiet()


def quiet():
    """Keep logs and warnings out of the tables."""
    mne.set_log_level("error")
    warnings.simplefilter("ignore")


def timed(function, *args, repeats=1, clock=time.process_time, **kwargs):
    """Give a call's result and its least CPU seconds."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = function(*args, **kwargs)
        times.append(clock() - start)
    return result, min(times)


def wall(function, *args, **kwargs):
    """Give a call's result and its least wall seconds."""
    return timed(function, *args, clock=time.perf_counter, **kwargs)


def markdown(table, digits=3):
    """Format a DataFrame as the docs hold it."""
    table = table.reset_index()
    rows = [
        list(table.columns),
        ["---"] * table.shape[1],
        *table.round(digits).fillna("").to_numpy(object),
    ]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
