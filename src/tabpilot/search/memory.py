"""Giving freed memory back to the system."""

import ctypes
import sys


def release_freed() -> None:
    """glibc and Arrow keep what has been freed, often as much again as is in use. This takes a few milliseconds."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
