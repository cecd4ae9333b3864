"""Reading a table that will be divided or rewritten, after which its text could no longer be read as a whole."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from tabpilot.data.infer import typed_table
from tabpilot.data.paths import find_files
from tabpilot.data.sources import Source, load_table
from tabpilot.data.text import as_text
from tabpilot.findings import Finding


def load_typed(source: Source, findings: list[Finding], kinds: Mapping[str, str] | None = None) -> pl.DataFrame:
    """A frame keeps its types. Text from a file gets its own, but only where no value is lost by that.

    Given the `kinds` that the user corrected, the source is a stored copy of a file, and is text in any format.
    Columns that are said to be labels keep their spelling: version 1.10 is not 1.1.
    """
    table = load_table(source, findings)
    if kinds is None and not (source.is_named and any(map(_is_untyped, find_files(source.location)))):
        return table
    typed = typed_table(table, findings, strays=False)
    labels = [table[name] for name, kind in (kinds or {}).items() if kind not in ("number", "date")]
    return typed.with_columns(one for one in labels if not as_text(one).equals(as_text(typed[one.name])))


def _is_untyped(path: Path) -> bool:
    return path.suffix.lower() not in (".parquet", ".pq", ".arrow", ".feather", ".ipc")
