"""The names of `h2oaicore.systemutils` and the other small modules."""

import atexit
import logging
import pickle
import platform
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import datatable as dt
import numpy as np

from tabpilot.errors import TabpilotError

physical_cores_count, ngpus_vis = 1, 0  # The search runs one thread in each worker.
arch_type = platform.machine()
orig_feat_prefix, extra_prefix, col_sep = ":", ".", ":"
context = SimpleNamespace(experiment_id="tabpilot")


class IgnoreError(Exception):
    """The recipe declines these rows."""


class IgnoreEntirelyError(IgnoreError):
    pass


class _Config(SimpleNamespace):
    @property
    def data_directory(self) -> str:
        return user_dir()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"tabpilot does not supply Driverless AI's setting config.{name}")


config = _Config(
    recipe_dict={},
    contrib_relative_directory="contrib",
    hard_asserts=False,
    num_folds=3,
    fixed_num_folds=-1,
    max_int_as_cat_uniques=50,
    global_disable_tensorflow=True,
    recipe="auto",
    enable_genetic_algorithm="auto",
    data_precision="float32",
    max_fit_cores_override=0,
    monotonicity_constraints_dict={},
    acceptance_test_timeout=2.0,
    seed=1234,
)


@cache
def user_dir() -> str:
    folder = tempfile.mkdtemp(prefix="tabpilot-recipe-")
    atexit.register(remove, folder)
    return folder


exp_dir = user_dir


def make_experiment_logger(*_: Any, **__: Any) -> logging.Logger:
    return logging.getLogger("tabpilot.driverless")


def loggerinfo(logger: logging.Logger | None, message: object, *_: Any, **__: Any) -> None:
    (logger or make_experiment_logger()).info("%s", message)


loggerwarning = loggerdebug = loggerdata = loggerinfo


def print_debug(message: object) -> None:
    loggerinfo(None, message)


def remove(path: str) -> None:
    if Path(path).is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        Path(path).unlink(missing_ok=True)


def download(url: str, *_: Any, **__: Any) -> str:
    raise TabpilotError(f"tabpilot downloads nothing for a recipe. Fetch {url} yourself, and give the recipe its path.")


def max_threads(*_: Any, **__: Any) -> int:
    return physical_cores_count


get_num_threads = optimal_nthreads_model = max_threads


def dtype_global() -> type:
    return np.float32


def update_precision(X: dt.Frame, data_type: type = np.float32, **_: Any) -> dt.Frame:
    copy, wanted = X.copy(), dt.float32 if data_type == np.float32 else dt.float64
    if numbers := [name for name, kind in zip(X.names, X.types, strict=True) if kind.is_numeric]:
        copy[:, numbers] = wanted
    return copy


def save_obj(value: object, path: str) -> None:
    Path(path).write_bytes(pickle.dumps(value))


def load_obj(path: str) -> Any:
    return pickle.loads(Path(path).read_bytes())


def import_lightgbm() -> Any:
    return import_module("lightgbm")


class small_job_pool:
    """Runs each job as it is submitted."""

    def __init__(self, processor: Callable[[Any, Any], Any], **_: Any) -> None:
        self.processor = processor

    def submit_tryget(self, _: Any, job: Callable, args: Any = (), kwargs: Any = None, out: Any = None) -> None:
        self.processor(out, job(*args, **(kwargs or {})))

    def finish(self) -> None:
        pass
