"""A data recipe that makes two tables."""

import polars as pl

import tabpilot as tp


@tp.recipe("data")
def by_year(table):
    year = pl.col("applied").cast(pl.Date).dt.year()
    return {"earlier": table.filter(year < year.max()), "latest": table.filter(year == year.max())}
