"""Long-lived worker processes that can be killed one at a time.

They are plain subprocesses: `multiprocessing` would run the user's script again in each, forking after LightGBM has
run can hang, and a `ProcessPoolExecutor` breaks as a whole when one worker dies.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from tabpilot.recipes.limits import OVERDUE
from tabpilot.search.pool import CallFailed, Pool

_ONE_THREAD = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
]
_ENVIRONMENT = dict.fromkeys(_ONE_THREAD, "1") | {"OMP_WAIT_POLICY": "passive"}
"""A fit that is given more threads would crawl on a busy machine if they spun while they waited."""
_spares: ContextVar[list[subprocess.Popen] | None] = ContextVar("spares", default=None)


@contextmanager
def reusing_workers() -> Iterator[None]:
    """Meanwhile, a pool leaves its idle processes to the next, so that many short runs make their imports once."""
    token = _spares.set(spares := list[subprocess.Popen]())
    try:
        yield
    finally:
        _spares.reset(token)
        for process in spares:
            _end_worker(process)


class Workers(Pool):
    """`count` processes of one thread each on this machine, which work in `folder`.

    `threaded` ones read and score on all the cores.
    """

    is_local = True

    def __init__(self, count: int, folder: Path | None = None, threaded: bool = False) -> None:
        self._start = partial(_start_worker, folder, threaded)
        self._spares, self._busy = None if folder or threaded else _spares.get(), set[int]()
        self._processes = [self._spares.pop() if self._spares else self._start() for _ in range(count)]
        super().__init__(count)

    def close(self) -> None:
        super().close()
        while self._processes:
            if self._spares is None:
                _end_worker(self._processes.pop())
            else:
                self._spares.append(self._processes.pop())

    def _exchange(self, slot: int, request: tuple[Callable, tuple], timeout: float, deadline: float) -> Any:
        with self._lock:
            self._check_time(deadline)
            if self._processes[slot].poll() is not None:
                _end_worker(self._processes[slot])
                self._processes[slot] = self._start()
            self._busy.add(slot)
        process, message, started = self._processes[slot], cloudpickle.dumps(request), time.monotonic()
        assert process.stdin and process.stdout
        alarm = threading.Timer(min(timeout, deadline - time.time()), process.kill)
        alarm.start()
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            succeeded, result = pickle.loads(pickle.load(process.stdout))
        except (EOFError, OSError, pickle.UnpicklingError):
            process.kill()
            status = process.wait()
            self._check_time(deadline)
            if (taken := time.monotonic() - started) >= timeout or status == OVERDUE:
                raise CallFailed(f"It seemed to hang, and was stopped after {taken:.0f} s.") from None
            raise CallFailed(f"Its process died with status {status}: a crash, or too little memory.") from None
        finally:
            alarm.cancel()
            self._busy.discard(slot)
        if not succeeded:
            raise CallFailed(result)
        return result

    def _interrupt(self) -> None:
        for slot in self._busy.copy():
            self._processes[slot].kill()
            self._processes[slot].wait()


def _start_worker(folder: Path | None, threaded: bool) -> subprocess.Popen:
    limits = _ENVIRONMENT if threaded else _ENVIRONMENT | {"POLARS_MAX_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", "from tabpilot.search.worker import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=folder,
        env=os.environ | limits | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C is for the parent to handle.
    )


def _end_worker(process: subprocess.Popen) -> None:
    with suppress(OSError), process:
        process.kill()
