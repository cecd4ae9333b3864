"""Members that were trained, and those that run a user's time-series recipe."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabpilot.archive import require
from tabpilot.data.schema import CategoryColumn, Column
from tabpilot.errors import TabpilotError
from tabpilot.scoring.forecast.features import Cells, Features
from tabpilot.scoring.forecast.layout import Layout
from tabpilot.scoring.forecast.panel import Panel, at
from tabpilot.scoring.forecast.question import Member, Question
from tabpilot.scoring.steps import Step
from tabpilot.scoring.steps.base import checked_width
from tabpilot.scoring.steps.custom import Code, blame


def recipe_rows(layout: Layout, panel: Panel, series: np.ndarray, places: np.ndarray) -> pl.DataFrame:
    """Cells as a recipe sees them: the series, time and known columns, with times on the local clock."""
    table, name = layout.cells(panel, series, places), layout.clock.column.name
    if layout.clock.unit != "number":
        table = table.with_columns(pl.Series(name, layout.clock.wall(panel.first + places)).cast(pl.Datetime("us")))
    layers = zip(layout.known, panel.known, strict=True)
    return table.with_columns(_decoded(column, at(layer, series, places)) for column, layer in layers)


def _decoded(column: Column, values: np.ndarray) -> pl.Series:
    numbers = pl.Series(column.name, values.astype(float), nan_to_null=True)
    if isinstance(column, CategoryColumn):
        return pl.Series(column.name, [*column.levels, None], pl.String).gather(numbers.cast(pl.Int64))
    return numbers + getattr(column, "origin", 0)


@dataclass(frozen=True, eq=False)
class Regressor(Member):
    """An ordinary `step` on so many `inputs`: the `features`, and the outputs of any recipe's `transformer`.

    The step's output is in `unit`s of the features' scale.
    """

    features: Features
    step: Step
    inputs: int
    unit: float
    transformer: Step | None = None

    def check(self) -> None:
        require(checked_width(self.step, self.inputs) in (None, 1), "the step does not give one value")

    def apply(self, x: Question) -> np.ndarray:
        series, origins = np.repeat(x.series, x.layout.horizon), np.repeat(x.origins, x.layout.horizon)
        places = x.places.ravel()
        extra = self.transformer.apply(recipe_rows(x.layout, x.panel, series, places)) if self.transformer else None
        table = self.features.table(Cells(x.layout, x.panel, series, origins, places), extra)
        if len(table.names) != self.inputs:
            raise TabpilotError("This model is damaged: its features do not match what its members read.")
        rows = (
            pl.from_numpy(table.block, table.names, orient="row").fill_nan(None)
            if self.step.reads_table
            else table.block
        )
        return (table.base + table.scale * self.unit * self.step.apply(rows)[:, 0]).reshape(len(x.series), -1)


@dataclass(frozen=True, eq=False)
class Refitted(Member):
    """A recipe's own model of the series, fitted again at each origin, since it may count steps from its last row.

    `code` holds a function of the history's rows and values, and the future's rows.
    """

    code: Code

    @cached_property
    def _function(self) -> Any:
        return self.code.load()

    def apply(self, x: Question) -> np.ndarray:
        out, layout = np.empty((len(x.series), x.layout.horizon)), x.layout
        for origin in np.unique(x.origins):
            asked = x.series[x.origins == origin]
            whole = x.whole or x.panel
            series, places = np.nonzero(~np.isnan(whole.y[:, : origin + 1 + x.panel.first - whole.first]))
            history = recipe_rows(layout, whole, series, places)
            ahead = np.tile(origin + np.arange(1, layout.reach + 1), len(asked))
            future = recipe_rows(layout, x.panel, np.repeat(asked, layout.reach), ahead)
            with blame(self.code.name):
                values = self._function(history, whole.y[series, places], future)
                out[x.origins == origin] = values.reshape(len(asked), -1)[:, layout.gap :]
        return out
