"""The inside of a worker process."""

import mmap
import os
import pickle
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO, Self

import cloudpickle

from tabpilot.errors import TabpilotError
from tabpilot.search.memory import release_freed

_LONG_CALL_SECONDS = 0.25


@dataclass(frozen=True)
class Shared:
    """A pickle in a file, with its arrays laid out apart so that every worker maps the same pages.

    A worker holds on to the latest one that is to be `kept`, with whatever that has cached.
    """

    path: Path
    spans: tuple[tuple[int, int], ...]
    kept: bool = True

    @classmethod
    def write(cls, value: object, path: Path) -> Self:
        buffers: list[pickle.PickleBuffer] = []
        head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        spans = []
        with path.open("wb") as file:
            for part in [head, *(buffer.raw() for buffer in buffers)]:
                start = file.seek(-file.tell() % 64, os.SEEK_CUR)
                spans.append((start, start + file.write(part)))
        return cls(path, tuple(spans))

    def __reduce__(self) -> tuple[Any, ...]:
        return _open_kept if self.kept else _open_shared, (self.path, self.spans)


@lru_cache(maxsize=1)
def _open_kept(path: Path, spans: tuple[tuple[int, int], ...]) -> Any:
    return _open_shared(path, spans)


def _open_shared(path: Path, spans: tuple[tuple[int, int], ...]) -> Any:
    with path.open("rb") as file:
        pages = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    head, *buffers = (pages[start:end] for start, end in spans)
    return pickle.loads(head, buffers=buffers)


def serve() -> None:
    """Answer pickled calls from standard input until it closes."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a recipe prints must not land among the replies.
    sys.stdout = sys.stderr
    warnings.simplefilter("ignore")
    with suppress(OSError):  # When memory runs out, Linux should end a worker and not the run.
        Path("/proc/self/oom_score_adj").write_text("1000")
    waiting: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
    import_module("tabpilot.search.trials")  # While the parent is still reading the data.
    while True:
        began = time.process_time()
        pickle.dump(_answer(waiting.get()), replies)
        replies.flush()
        if time.process_time() - began > _LONG_CALL_SECONDS:  # Short calls gain from reusing the same pages.
            release_freed()


def _answer(request: bytes) -> bytes:
    """Whether the call succeeded, with its result or what went wrong."""
    try:
        function, args = pickle.loads(request)
        return cloudpickle.dumps((True, function(*args)))
    except BaseException as error:
        kind = "" if isinstance(error, TabpilotError) else f"{type(error).__name__}: "
        return pickle.dumps((False, f"{kind}{error}\n{traceback.format_exc()}"))


def answer_sealed(request: bytes) -> bytes:
    """For a call that passes through other processes, which need not load what it imports."""
    function, args = pickle.loads(request)
    return cloudpickle.dumps(function(*args))


def _listen(requests: BinaryIO, waiting: SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent dies, however it dies, and then so does this process."""
    try:
        while True:
            waiting.put(pickle.load(requests))
    finally:
        os._exit(0)
