"""Bounds on the time and memory that one fit of a custom recipe may take. For use in a worker only."""

import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

OVERDUE = 124
"""The exit status of a worker that ended itself because a recipe took too long."""


@dataclass(frozen=True)
class Leash:
    """After `seconds` the process ends. On Linux, asking for over `memory` more bytes raises MemoryError."""

    seconds: float = math.inf
    memory: float = math.inf

    @contextmanager
    def held(self) -> Iterator[None]:
        with ExitStack() as stack:
            if math.isfinite(self.seconds):
                alarm = threading.Timer(self.seconds, os._exit, [OVERDUE])
                alarm.start()
                stack.callback(alarm.cancel)
            if math.isfinite(self.memory) and sys.platform == "linux":
                import resource

                import psutil

                before = resource.getrlimit(resource.RLIMIT_DATA)
                wanted = psutil.Process().memory_info().data + int(self.memory)
                if before[0] == resource.RLIM_INFINITY or wanted < before[0]:
                    resource.setrlimit(resource.RLIMIT_DATA, (wanted, before[1]))
                    stack.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
            yield
