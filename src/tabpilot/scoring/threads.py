"""Sharing a batch among the cores."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import polars as pl


def thread_count() -> int:
    """polars' own, which heeds a container's limit and POLARS_MAX_THREADS. That is 1 in a training worker."""
    return pl.thread_pool_size()


def share_out[T](work: Callable[[T], None], items: Sequence[T], threads: int) -> None:
    """Do `work` on each item. The caller takes part, so it never waits for a pool that other calls keep busy."""
    if threads == 1 or len(items) == 1:
        for item in items:
            work(item)
        return
    waiting = deque(items)

    def drain() -> None:
        try:
            while (item := _take(waiting)) is not None:
                work(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the other threads stop too.

    helpers = []
    with suppress(RuntimeError):  # A pool takes no work once Python has begun to exit.
        helpers += [_pool().submit(drain) for _ in range(min(threads, len(items)) - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def _take[T](waiting: deque[T]) -> T | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), "tabpilot")
