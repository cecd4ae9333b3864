import os
import time

import numpy as np
import psutil
import pytest

from tabpilot.search.pool import OUT_OF_TIME, CallFailed
from tabpilot.search.workers import Workers, reusing_workers


@pytest.fixture(scope="module")
def workers():
    with Workers(1) as pool:
        yield pool


def test_a_shared_value_arrives_whole(workers, tmp_path):
    shared = workers.share({"a": np.arange(5.0), "b": np.ones((3, 2), order="F")}, tmp_path / "value")
    assert workers.submit(lambda value: value["a"].sum() + value["b"].sum(), shared).result() == 16


@pytest.mark.parametrize(
    ("call", "limits", "message"),
    [
        (lambda: 1 / 0, {}, "ZeroDivisionError"),
        (lambda: os._exit(3), {}, "died with status 3"),
        (lambda: time.sleep(60), {"timeout": 1}, "hang"),
        (lambda: None, {"deadline": 1}, OUT_OF_TIME),
    ],
)
def test_a_call_that_goes_wrong_costs_only_itself(workers, call, limits, message):
    workers.submit(int).result()
    with pytest.raises(CallFailed, match=message):
        workers.submit(call, **limits).result()
    assert workers.submit(lambda: print("noise") or 7).result() == 7


def test_an_idle_process_is_reused_and_a_busy_one_is_not(tmp_path):
    with reusing_workers():
        with Workers(1) as pool:
            first = pool.submit(os.getpid).result()
        with Workers(1) as pool:
            assert pool.submit(os.getpid).result() == first
            pool.submit(lambda: (tmp_path / "begun").touch() or time.sleep(60))
            while not (tmp_path / "begun").exists():
                time.sleep(0.01)
        with Workers(1) as pool:
            last = pool.submit(os.getpid).result()
    assert last != first and not psutil.pid_exists(first) and not psutil.pid_exists(last)
