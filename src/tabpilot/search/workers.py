"""Long-lived worker processes that can be killed one at a time.

They are plain subprocesses: `multiprocessing` would run the user's script again in each, forking after LightGBM has
run can hang, and a `ProcessPoolExecutor` breaks as a whole when one worker dies.
"""

import itertools
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import PriorityQueue
from typing import Any, Self

import cloudpickle

from tabpilot.recipes.limits import OVERDUE
from tabpilot.search.worker import Shared

_ONE_THREAD = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
]
OUT_OF_TIME = "The run ended before this did."


class CallFailed(Exception):
    """A call raised, or its worker died. The first line says what happened, and any others give the traceback."""


class Workers:
    """Runs calls in `count` processes of one thread each, lowest `priority` first."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._calls: PriorityQueue = PriorityQueue()
        self._tickets = itertools.count()
        self._lock = threading.Lock()
        self._closed = False
        self._processes = [_start_worker() for _ in range(count)]
        self._threads = [threading.Thread(target=self._serve, args=(i,), daemon=True) for i in range(count)]
        for thread in self._threads:
            thread.start()

    def share(self, value: object, path: Path) -> Any:
        """A stand-in for `value` that becomes it in a worker. Its arrays are written once and memory-mapped."""
        return Shared.write(value, path)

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

    def _serve(self, index: int) -> None:
        while call := self._calls.get()[2]:
            future, request, timeout, deadline = call
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._exchange(index, request, timeout, deadline))
                except Exception as error:
                    future.set_exception(error if isinstance(error, CallFailed) else CallFailed(repr(error)))

    def _exchange(self, index: int, request: object, timeout: float, deadline: float) -> Any:
        seconds = min(timeout, deadline - time.time())
        with self._lock:
            if self._closed or seconds <= 0:
                raise CallFailed(OUT_OF_TIME)
            if self._processes[index].poll() is not None:
                _end_worker(self._processes[index])
                self._processes[index] = _start_worker()
        process, message, started = self._processes[index], cloudpickle.dumps(request), time.monotonic()
        assert process.stdin and process.stdout
        alarm = threading.Timer(seconds, process.kill)
        alarm.start()
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            succeeded, result = pickle.loads(pickle.load(process.stdout))
        except (EOFError, OSError, pickle.UnpicklingError):
            process.kill()
            status = process.wait()
            if self._closed or time.time() >= deadline - 0.01:
                raise CallFailed(OUT_OF_TIME) from None
            if (taken := time.monotonic() - started) >= timeout or status == OVERDUE:
                raise CallFailed(f"It seemed to hang, and was stopped after {taken:.0f} s.") from None
            raise CallFailed(f"Its process died with status {status}: a crash, or too little memory.") from None
        finally:
            alarm.cancel()
        if not succeeded:
            raise CallFailed(result)
        return result

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for process in self._processes:
            process.kill()
            self._calls.put((math.inf, next(self._tickets), None))
        for thread in self._threads:
            thread.join()
        for process in self._processes:
            _end_worker(process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _start_worker() -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", "from tabpilot.search.worker import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C is for the parent to handle.
    )


def _end_worker(process: subprocess.Popen) -> None:
    with suppress(OSError), process:
        process.kill()
