"""Compiling hot loops with numba."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba

_cached: list[Any] = []


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call. The result is cached on disk unless nothing is writable."""
    compile_with = partial(numba.njit, nogil=True, error_model="numpy")
    try:
        _cached.append(compile_with(cache=True)(function))
    except RuntimeError:
        return compile_with()(function)
    return _cached[-1]


def never_compiled() -> bool:
    """Whether the disk holds no compiled kernel, but for those of `lookup`, which reading a table compiles."""
    files = (file for folder in {one.stats.cache_path for one in _cached} for file in Path(folder).glob("*.nbi"))
    return all(file.name.startswith("lookup.") for file in files)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel, which only kernels call."""
    unwrapped: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Less to compile.
    return numba.njit(function, error_model="numpy", forceinline=True, **unwrapped)
