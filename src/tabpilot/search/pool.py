"""The queue of calls that stands in front of the workers, on this machine or on a cluster."""

import itertools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from queue import PriorityQueue
from typing import Any, Self

from tabpilot.search.worker import Shared

OUT_OF_TIME = "The run ended before this did."


class CallFailed(Exception):
    """A call raised, or its worker died. The first line says what happened, and any others give the traceback."""


class Pool:
    """Runs `count` calls at a time, lowest `priority` first. A subclass says where."""

    is_local = False

    def __init__(self, count: int) -> None:
        self.count = count
        self._calls: PriorityQueue = PriorityQueue()
        self._tickets = itertools.count()
        self._lock = threading.Lock()
        self._closed = False
        self._threads = [threading.Thread(target=self._serve, args=(i,), daemon=True) for i in range(count)]
        for thread in self._threads:
            thread.start()

    def share(self, value: object, path: Path) -> Any:
        """A stand-in for `value` that becomes it in a worker. Its arrays are written once and memory-mapped."""
        return Shared.write(value, path)

    def their_path(self, path: Path) -> Path:
        """Where the workers keep what would be at this path in the run's scratch folder."""
        return path

    def submit(
        self, function: Callable, *args: Any, priority: int = 0, timeout: float = 1e6, deadline: float = math.inf
    ) -> Future:
        """The worker is killed once the call has run for `timeout` seconds, or at the Unix time `deadline`."""
        future: Future = Future()
        with self._lock:
            if self._closed:
                raise CallFailed(OUT_OF_TIME)
            self._calls.put((priority, next(self._tickets), (future, (function, args), timeout, deadline)))
        return future

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        self._interrupt()
        for _ in self._threads:
            self._calls.put((math.inf, next(self._tickets), None))
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self, slot: int) -> None:
        while call := self._calls.get()[2]:
            future, request, timeout, deadline = call
            if future.set_running_or_notify_cancel():
                try:
                    self._check_time(deadline)
                    future.set_result(self._exchange(slot, request, timeout, deadline))
                except Exception as error:
                    future.set_exception(error if isinstance(error, CallFailed) else CallFailed(repr(error)))

    def _check_time(self, deadline: float) -> None:
        if self._closed or time.time() >= deadline - 0.01:
            raise CallFailed(OUT_OF_TIME) from None

    def _exchange(self, slot: int, request: tuple[Callable, tuple], timeout: float, deadline: float) -> Any:
        """Have the function called with its arguments, and wait for the result."""
        raise NotImplementedError

    def _interrupt(self) -> None:
        """Make every exchange that is under way end now."""
        raise NotImplementedError
