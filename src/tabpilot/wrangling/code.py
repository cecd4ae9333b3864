"""Running the user's Python on tables. It is their own code, and runs with their rights."""

import ast
import inspect
import textwrap
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from tabpilot.errors import TabpilotError

Code = str | Callable[[Any], Any]
_FILE = "<wrangle>"


def run_code(code: Code, table: pl.DataFrame | None, tables: Mapping[str, pl.DataFrame]) -> Any:
    """A function is given `table`. Lines of code see it as `df`, and each of `tables` under its name.

    The lines' result is what they return, or their last expression, or else `df` as they leave it.
    """
    copies = {name: one.clone() for name, one in tables.items()}
    function = _as_function(code, {"pl": pl, "np": np, "tables": copies, **copies}) if isinstance(code, str) else code
    try:
        return function(None if table is None else table.clone())
    except TabpilotError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE]
        where = f" in line {lines[-1]}" if lines else ""
        reason = str(error).partition("\n\n")[0]
        raise TabpilotError(f"The wrangling code failed{where}: {type(error).__name__}: {reason}") from error


def describe_code(code: Code) -> str:
    if isinstance(code, str):
        return code
    try:
        return textwrap.dedent(inspect.getsource(code))
    except (OSError, TypeError):
        return getattr(code, "__qualname__", type(code).__qualname__)


def _as_function(code: str, names: dict[str, Any]) -> Callable[[Any], Any]:
    module = ast.parse("def wrangle(df): return df")
    function = module.body[0]
    assert isinstance(function, ast.FunctionDef)
    try:
        body = ast.parse(textwrap.dedent(code), _FILE).body
        if body and isinstance(last := body[-1], ast.Expr):
            body[-1] = ast.copy_location(ast.Assign([ast.Name("_last", ast.Store())], last.value), last)
            function.body = ast.parse("return df if _last is None else _last").body
        function.body[:0] = body
        exec(compile(ast.fix_missing_locations(module), _FILE, "exec"), names)
    except SyntaxError as error:
        raise TabpilotError(f"The wrangling code has a mistake in line {error.lineno}: {error.msg}.") from error
    return names["wrangle"]
