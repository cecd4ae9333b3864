"""Writing tables for the user."""

import sys
from pathlib import Path

import polars as pl

from tabpilot.files import replacing


def write_table(table: pl.DataFrame, path: Path | None) -> None:
    """Parquet or CSV, by the file's name. With no path, CSV on standard output."""
    if path is not None and path.suffix.lower() in (".parquet", ".pq"):
        with replacing(path) as scratch:
            table.write_parquet(scratch)
        return
    table = table.with_columns(pl.col(pl.List(pl.String)).list.join(", "))
    if path is None:
        sys.stdout.write(table.write_csv())
        return
    with replacing(path) as scratch:
        table.write_csv(scratch)
