"""Supplying `h2oaicore`, and the surroundings that its recipes take for granted."""

import ast
import os
import shlex
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

import datatable as dt
import numpy as np
import pandas as pd

from tabpilot.driverless import is_live_code
from tabpilot.errors import TabpilotError
from tabpilot.scoring.steps.custom import Source

LIVE_CODE = "live_code"
_HOMES = {
    "h2oaicore.application_context": "helpers",
    "h2oaicore.data": "bases",
    "h2oaicore.lightgbm_dynamic": "helpers",
    "h2oaicore.metrics": "metrics",
    "h2oaicore.models": "models",
    "h2oaicore.models_main": "models",
    "h2oaicore.separators": "helpers",
    "h2oaicore.systemutils": "helpers",
    "h2oaicore.systemutils_more": "helpers",
    "h2oaicore.transformer_utils": "transformers",
    "h2oaicore.transformers": "transformers",
    "h2oaicore.utils": "helpers",
    "h2o4gpu.util.metrics": "metrics",
}
_EXPORT_MODULES = ("h2oaicore.mojo", "h2oaicore.mojo_transformers", "h2oaicore.mojo_transformers_utils")
_TURN = threading.RLock()


@contextmanager
def hosting(requirements: tuple[str, ...] = ()) -> Iterator[None]:
    """Around every call of a recipe. pandas' options and standard output are global, so calls take turns."""
    with _TURN, _older_strings(), redirect_stdout(sys.stderr):
        try:
            yield
        except ImportError as error:
            if (error.name or "").startswith(("h2oaicore", "h2o4gpu")):
                wanted = error.name if isinstance(error, ModuleNotFoundError) else str(error).split(" (")[0]
                message = (
                    f"it needs a part of Driverless AI that tabpilot does not supply ({wanted}). "
                    "docs/driverless.md lists what is supported."
                )
            elif requirements:
                message = f"{error}. It asks for these packages: pip install {shlex.join(requirements)}"
            else:
                raise
            raise TabpilotError(message).with_traceback(error.__traceback__) from error


@contextmanager
def _older_strings() -> Iterator[None]:
    """Recipes expect text to have the type `object`, as it did before pandas 3. They warn of much that is old."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", FutureWarning)
        with pd.option_context("future.infer_string", False):
            yield


def run_file(source: Source, namespace: dict[str, Any]) -> None:
    _install()
    tree = ast.parse(source.text, source.filename)
    if is_live_code(tree):
        namespace.update(dt=dt, np=np, pd=pd)
        function: Any = ast.parse(f"def {LIVE_CODE}(X=None): pass").body[0]
        stars = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"]
        function.body = [node for node in tree.body if node not in stars]
        tree.body = [*stars, function]
    # Some recipes reach these through a bare `import sklearn`.
    if any(isinstance(node, ast.Import) and node.names[0].name == "sklearn" for node in ast.walk(tree)):
        import_module("sklearn.cluster"), import_module("sklearn.metrics")
    with hosting(requirements(tree)):
        exec(compile(tree, source.filename, "exec"), namespace)


def requirements(tree: ast.AST) -> tuple[str, ...]:
    """The packages that a file asks for, read without running it, since its imports may need them."""
    lists = [
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "").endswith("_modules_needed_by_name")
    ]
    parts = [part for value in lists for part in getattr(value, "elts", ())]
    return tuple(dict.fromkeys(str(part.value) for part in parts if isinstance(part, ast.Constant)))


@cache
def _install() -> None:
    dt.options.progress.enabled = False
    dt.options.nthreads = 1 if os.environ.get("OMP_NUM_THREADS") == "1" else dt.options.nthreads
    for name, home in _HOMES.items():
        supplied = vars(import_module(f"tabpilot.driverless.{home}"))
        vars(_module(name)).update({key: value for key, value in supplied.items() if not key.startswith("_")})
    for name in _EXPORT_MODULES:
        _module(name).__getattr__ = _placeholder


def _module(name: str) -> Any:
    if name not in sys.modules:
        sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
        parent, _, last = name.rpartition(".")
        if parent:
            setattr(_module(parent), last, sys.modules[name])
    return sys.modules[name]


def _placeholder(name: str) -> type:
    """Recipes import the names of the MOJO export at load, but use them only in methods that are never called."""
    if name.startswith("__"):
        raise AttributeError(name)
    return type(name, (), {})
