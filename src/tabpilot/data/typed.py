"""Reading a table that will be divided or rewritten, after which its text could no longer be read as a whole."""

from pathlib import Path

import polars as pl

from tabpilot.data.infer import typed_table
from tabpilot.data.paths import find_files
from tabpilot.data.sources import Source, load_table
from tabpilot.findings import Finding


def load_typed(source: Source, findings: list[Finding]) -> pl.DataFrame:
    """A frame keeps its types. Text from a file gets its own, but only where no value is lost by that."""
    table = load_table(source, findings)
    textual = source.is_named and any(_is_untyped(path) for path in find_files(source.location))
    return typed_table(table, findings, strays=False) if textual else table


def _is_untyped(path: Path) -> bool:
    return path.suffix.lower() not in (".parquet", ".pq", ".arrow", ".feather", ".ipc")
