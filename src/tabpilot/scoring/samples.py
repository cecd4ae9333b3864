"""Made-up rows that a model can score, drawn from its sketches: for examples, warming up and checking an export."""

import numpy as np
import polars as pl

from tabpilot.data.dates import DAY
from tabpilot.data.schema import CategoryColumn, Column, DateColumn, NumberColumn
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.scoring.model import Model

_UNSEEN = "a level that training never saw"


def made_up_rows(model: Model, rows: int, odd: float = 0.0) -> pl.DataFrame:
    """The same rows on every call. A share `odd` of the values are missing, and as many categories are unseen."""
    if isinstance(model, Forecaster):
        return model.example_rows(rows)
    rng = np.random.default_rng(0)
    edges = {sketch.name: sketch.edges for sketch in model.sketches.columns} if model.sketches else {}
    columns = []
    for column in model.schema.columns:
        values = _values(column, rng.choice(edges.get(column.name) or (0.0,), rows), odd, rng)
        columns.append(values.alias(column.name).scatter(np.flatnonzero(rng.random(rows) < odd), None))
    return pl.DataFrame(columns or {"row": range(rows)})


def _values(column: Column, edges: np.ndarray, odd: float, rng: np.random.Generator) -> pl.Series:
    if isinstance(column, NumberColumn):
        return pl.Series([float(f"{edge:.7g}") + column.origin for edge in edges])
    if isinstance(column, DateColumn):
        return pl.Series(edges.round().astype(np.int64) * DAY + rng.integers(24, size=len(edges)) * (DAY // 24)).cast(
            pl.Datetime("us")
        )
    if isinstance(column, CategoryColumn):
        levels = pl.Series([*column.levels, _UNSEEN])
        codes = (len(column.levels) ** rng.random(len(edges)) - rng.random(len(edges))).astype(int)  # Mostly common.
        return levels.gather(np.where(rng.random(len(edges)) < odd, len(column.levels), codes))
    return pl.Series([("some text " * 50)[: max(int(edge), 4)].strip() for edge in edges])
