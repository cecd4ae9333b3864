"""A data recipe makes a table, or a dict of named tables, from a table or from nothing."""

import polars as pl

import tabpilot as tp


@tp.recipe("data")
def mostly_filled(table: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows in which at least half of the columns have a value."""
    return table.filter(pl.sum_horizontal(pl.all().is_not_null()) >= table.width / 2)
