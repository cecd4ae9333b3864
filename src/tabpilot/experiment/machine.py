"""The cores and memory that this process may really use. In a container, its limits are what count."""

import math
import os
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")
PROCESS_BYTES = 250e6
"""What a process holds before it is given any data."""


def _numbers(*names: str) -> list[int]:
    """The numbers in the first of these control files that sets a limit."""
    for name in names:
        with suppress(OSError, ValueError):
            return [int(word) for word in (CGROUP / name).read_text().split()]
    return []


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us") + _numbers("cpu/cpu.cfs_period_us")
    return min(allowed, math.ceil(quota[0] / quota[1])) if quota and quota[0] > 0 else allowed


def memory() -> int:
    """The limit and not what is free just now, so that a run is planned the same on a busy machine."""
    return min([psutil.virtual_memory().total, *_numbers("memory.max", "memory/memory.limit_in_bytes")])


def worker_count(n_jobs: int | None) -> int:
    wanted = n_jobs if n_jobs and n_jobs > 0 else min(cores(), 16)
    return max(1, min(wanted, int(memory() / PROCESS_BYTES / 3)))
