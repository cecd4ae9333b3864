"""A user's recipe as a step: the only kind that runs code from the file."""

import hashlib
import linecache
import pickle
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tabpilot.archive import Stored, require_indices
from tabpilot.errors import TabpilotError
from tabpilot.scoring.steps.base import Block, Step

_PACKAGE = str(Path(__file__).parents[2])
_ONE_AT_A_TIME = threading.RLock()  # A server scores from many threads, and recipes are not written for that.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "cv2": "opencv-python", "PIL": "pillow", "yaml": "pyyaml"}


class RecipeError(TabpilotError):
    """A custom recipe failed. The message is one line, and points at the author's own line where there is one."""


@dataclass(frozen=True)
class Source(Stored):
    """A recipe file. `host` names a module whose `execute` runs a file that was written for another program."""

    filename: str
    text: str
    host: str | None = None

    def module(self) -> ModuleType:
        """Run the file, once in a process. The module is named by its text, so that pickles find it anywhere."""
        name = f"tabpilot_recipe_{hashlib.sha256(self.text.encode()).hexdigest()[:16]}"
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = self.filename
            linecache.cache[self.filename] = (len(self.text), None, self.text.splitlines(True), self.filename)
            try:
                if self.host:
                    import_module(self.host).execute(self, vars(module))
                else:
                    exec(compile(self.text, self.filename, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


@dataclass(frozen=True, eq=False)
class Code(Stored):
    """A pickled object and the file that defines it. It is inert until `load`, so any process may hold one."""

    name: str
    pickled: np.ndarray
    source: Source | None = None
    python: str | None = None
    """The version that wrote it. Bytecode from another would crash the process, or compute something else."""
    runs_code = True

    @classmethod
    def of(cls, name: str, value: object, source: Source | None = None) -> "Code":
        import cloudpickle

        try:
            return cls(name, np.frombuffer(cloudpickle.dumps(value), np.uint8), source, sysconfig.get_python_version())
        except Exception as error:
            raise RecipeError(f"{name} cannot be saved: {error}. Keep only what pickle can write.") from error

    def load(self) -> Any:
        # Files that do not say were written before 3.14.
        foreign = self.python != sysconfig.get_python_version() if self.python else sys.version_info >= (3, 14)
        if foreign and b"_make_function" in self.pickled.tobytes():  # cloudpickle's name for a function by value.
            raise RecipeError(
                f"{self.name} is stored as bytecode of Python {self.python or '3.13 or older'}. "
                "Use the version that trained it, or train it again."
            )
        with blame(self.name):
            if self.source:
                self.source.module()
            return pickle.loads(self.pickled.data)


@dataclass(frozen=True, eq=False)
class Custom(Step):
    """`code` holds a function from the inputs at `columns`, as a table or a block, to a block."""

    code: Code
    columns: np.ndarray
    table: bool

    def width(self, inputs: int) -> None:
        require_indices(self.columns, "columns", inputs)

    @property
    def reads_table(self) -> bool:  # type: ignore[override]
        return self.table

    @cached_property
    def _function(self) -> Any:
        return self.code.load()

    def apply(self, x: Any) -> Block:
        with _ONE_AT_A_TIME, blame(self.code.name):
            return self._function(x[:, self.columns])  # Indexing copies, so the recipe may write to its input.

    def reads(self) -> np.ndarray:
        return self.columns


@contextmanager
def blame(name: str) -> Iterator[None]:
    """Turn whatever a recipe raises into a `RecipeError`."""
    try:
        yield
    except RecipeError:
        raise
    except (Exception, SystemExit) as error:
        raise RecipeError(f"{name} failed{_place(error)}: {_reason(error)}") from error


def is_library(filename: str) -> bool:
    """Whether a file is Python's, tabpilot's or an installed package's, and so not the user's own."""
    homes = (_PACKAGE, sysconfig.get_path("stdlib"), "<frozen")
    return filename.startswith(homes) or "-packages" in filename or filename.endswith((".pyx", ".pxi"))


def _place(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f" at {error.filename}, line {error.lineno}"
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_library(frame.filename)]
    if not own:
        return ""
    last = own[-1]
    if not last.line:  # A function from a notebook travels without its text.
        return f" in {last.name}, line {last.lineno}"
    return f" at {last.filename}, line {last.lineno} (`{last.line}`)"


def _reason(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        package = _DISTRIBUTIONS.get(error.name, error.name)
        return f"it needs {error.name!r}, which is not installed. Run: pip install {package}"
    if isinstance(error, MemoryError):
        return "it asked for more memory than its share."
    text = " ".join(str(error).split())[:400]
    return text if isinstance(error, TabpilotError) else f"{type(error).__name__}: {text}".removesuffix(": ")
