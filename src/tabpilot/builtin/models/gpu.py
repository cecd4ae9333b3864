"""Fitting a booster on a CUDA GPU. Its trees become a `Forest` wherever they were grown, so scoring needs none."""

import ctypes
import math
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from tabpilot.recipes.contracts import Control, Fitted, Rows

_FEWEST_ROWS = 100_000
_failed: set[type[Exception]] = set()


@cache
def has_gpu() -> bool:
    """The driver is asked, since it heeds CUDA_VISIBLE_DEVICES."""
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def fit_where_fastest(fit: Callable[[bool], Fitted], rows: Rows, control: Control, failure: type[Exception]) -> Fitted:
    """Call `fit(on_gpu)`. The CPU is used while another worker has the card, and after the library's `failure`.

    A GPU gives other trees than a CPU, so a run with no time limit, which must repeat exactly, never uses one.
    """
    if len(rows) >= _FEWEST_ROWS and math.isfinite(control.deadline) and failure not in _failed and has_gpu():
        from filelock import FileLock

        turn = Path(tempfile.gettempdir(), f"tabpilot-gpu-{os.getppid()}.lock")
        try:
            with FileLock(turn, timeout=0):
                return fit(True)
        except TimeoutError:
            pass
        except failure as error:
            _failed.add(failure)  # CatBoost cannot start again in a process where it has failed to.
            print(f"A fit failed on the GPU, so the CPU is used: {str(error).splitlines()[0]}", file=sys.stderr)
    return fit(False)
