"""Compiling hot loops with numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call. The result is cached on disk unless nothing is writable."""
    compile_with = partial(numba.njit, nogil=True, error_model="numpy")
    try:
        return compile_with(cache=True)(function)
    except RuntimeError:
        return compile_with()(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel, which only kernels call."""
    unwrapped: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Less to compile.
    return numba.njit(function, error_model="numpy", forceinline=True, **unwrapped)
