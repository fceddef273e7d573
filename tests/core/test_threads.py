"""Work in threads: its order, its errors, its limits, and results that do not depend on it."""

import threading
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from joblib import cpu_count
from threadpoolctl import threadpool_info, threadpool_limits

from nica_mne.adapters import recordings
from nica_mne.core.threads import allowed_threads, in_threads, one_thread, run_jobs, streamed
from tests.helpers import make, make_raw


@contextmanager
def threads(n):
    torch.set_num_threads(n)
    try:
        with threadpool_limits(n):
            yield
    finally:
        torch.set_num_threads(1)


@given(st.lists(st.integers()), st.integers(1, 4))
def test_results_keep_their_order_and_parts_start_no_others(values, n):
    with threads(n), one_thread():
        assert allowed_threads() == n
        found = list(streamed(lambda x: (x, allowed_threads()), zip(values)))
        assert found == [(x, 1) for x in values]
        assert in_threads(divmod, values, [7] * len(values)) == [divmod(x, 7) for x in values]
    assert allowed_threads() == 1


def test_parts_run_at_the_same_time_but_are_drawn_by_the_caller():
    meeting, drawers = threading.Barrier(2, timeout=20), set()
    parts = (drawers.add(threading.get_ident()) or () for _ in range(2))
    with threads(2), one_thread():
        assert sorted(streamed(meeting.wait, parts)) == [0, 1]
    assert drawers == {threading.get_ident()}


def test_the_libraries_keep_to_one_thread_in_every_part():
    meeting = threading.Barrier(2, timeout=20)

    def limits():
        meeting.wait()
        return {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}

    with threads(2), one_thread():
        assert list(streamed(limits, [()] * 2)) == [{1}, {1}]


def test_an_error_in_a_part_reaches_the_caller():
    with threads(3), one_thread(), pytest.raises(ZeroDivisionError):
        in_threads(divmod, range(9), range(-4, 5))


def test_jobs_share_the_cores():
    with threads(2), one_thread():
        assert list(run_jobs(allowed_threads, [()] * 2, 1)) == [2, 2]
        assert sum(run_jobs(allowed_threads, [()] * 2, 2)) <= max(2, cpu_count())


@pytest.mark.parametrize(
    ("name", "params"),
    [("TCL", {}), ("TCL", {"n_layers": 1}), ("PCL", {}), ("HMMNICA", {}), ("DeltaSNICA", {})],
)
def test_the_number_of_threads_changes_no_bit(name, params, monkeypatch):
    monkeypatch.setattr(recordings, "_CHUNK_VALUES", 2**14)
    raw, found = make_raw(n_times=17_000), []
    for n in (1, 3):
        with threads(n):
            found.append(make(name, **params).fit(raw).transform(raw))
    np.testing.assert_array_equal(*found)
