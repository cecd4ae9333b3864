"""Ways of making a member of a forecast. Their `fit` runs in a worker."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.metrics.catalogue import Metric
from tabpilot.metrics.forecast import MASE
from tabpilot.recipes.contracts import Control, Feature, Learner, Rows
from tabpilot.scoring.forecast.features import FARTHEST, Cells, Features, Table, level_periods
from tabpilot.scoring.forecast.layout import Layout
from tabpilot.scoring.forecast.learnt import Regressor
from tabpilot.scoring.forecast.panel import Panel
from tabpilot.scoring.forecast.question import SeasonalNaive
from tabpilot.scoring.steps import Step
from tabpilot.search.problem import describe
from tabpilot.splits.folds import spaced
from tabpilot.tasks.regression import Regression

MOST_FOR_EACH_VALUE = 8
"""Rows that share a target value differ only in their origin, so more of them add little."""


@dataclass(frozen=True)
class Problem:
    layout: Layout
    panel: Panel
    metric: Metric


@dataclass(frozen=True)
class Method:
    """One entry of the leaderboard. `name` is what the `models` setting calls it."""

    label: str
    name: str

    @property
    def options(self) -> dict[str, Any]:
        """What tells it from another of the same label, for the journal."""
        return {}

    def fit(self, problem: Problem, cut: int, control: Control) -> Step:
        """A member that has learnt from nothing after the place `cut`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Fixed(Method):
    """A member that needs no training."""

    member: Step

    def fit(self, problem: Problem, cut: int, control: Control) -> Step:
        return self.member


@dataclass(frozen=True)
class Learning(Method):
    """An ordinary learner, on at most `rows` (series, origin, step) rows of all the series together."""

    learner: Learner
    features: Features
    rows: int

    @property
    def options(self) -> dict[str, Any]:
        shape = {"anchor": self.features.anchor, "relative": self.features.relative, "most_rows": self.rows}
        return shape | self.learner.options

    def fit(self, problem: Problem, cut: int, control: Control) -> Step:
        cells = sample_cells(problem, cut, self.rows, control.seed)
        if not len(cells.series):
            return SeasonalNaive(1)  # No series has a second value yet.
        transformer, extra = self.extra_features(problem, cut, cells)
        table = self.features.table(cells, extra)
        if not (table.scale > 0).any():
            return SeasonalNaive(1)  # Every series has been zero so far.
        rows = _rows(problem, cells, table)
        unit = float(np.abs(rows.y) @ rows.weight / len(rows)) or 1.0
        rows = replace(rows, y=rows.y / unit)
        if self.learner.reads_table:
            names = [feature.name for feature in rows.features]
            rows = replace(rows, x=pl.from_numpy(rows.x, names, orient="row").fill_nan(None))
        return Regressor(self.features, self.learner.fit(rows, control).step, len(rows.features), unit, transformer)

    def extra_features(self, problem: Problem, cut: int, cells: Cells) -> tuple[Step | None, np.ndarray | None]:
        """A step that makes further features, and their values for the training `cells`."""
        return None, None


def sample_cells(problem: Problem, cut: int, most: int, seed: int) -> Cells:
    """Values up to `cut`, the later ones likelier, each with the origin of a step drawn at random."""
    layout, panel, rng = problem.layout, problem.panel, np.random.default_rng(seed)
    present = ~np.isnan(panel.y[:, : cut + 1])
    starts = present.argmax(axis=1)
    series, places = np.nonzero(present & (np.arange(cut + 1) > starts[:, None] + layout.gap))
    # Where enough values have a whole season behind them, as those to be forecast do, the others would mislead.
    if (seasoned := places - starts[series] >= level_periods(layout) + layout.reach).sum() > len(series) / 4:
        series, places = series[seasoned], places[seasoned]
    copies = min(layout.horizon, MOST_FOR_EACH_VALUE, -(-most // max(len(series), 1)))
    chances = 0.3 + places / cut
    chosen = np.sort(np.argsort(rng.exponential(size=copies * len(series)) / np.tile(chances, copies))[:most])
    copy, value = np.divmod(chosen, len(series))
    spread = (rng.random(len(series))[value] + copy) / copies
    series, places = series[value], places[value]
    longest = np.minimum(layout.horizon, places - starts[series] - layout.gap)
    return Cells(layout, panel, series, places - layout.gap - 1 - (spread * longest).astype(np.intp), places)


def _rows(problem: Problem, cells: Cells, table: Table) -> Rows:
    """Weights undo the scaling, so that the loss counts each series as the metric does."""
    layout, metric = problem.layout, problem.metric
    usable = np.flatnonzero(table.scale > 0)
    scale = table.scale[usable]
    y = ((problem.panel.y[cells.series, cells.places] - table.base)[usable] / scale).clip(-FARTHEST, FARTHEST)
    unitless = metric.name in (MASE.name, "smape") or metric.loss in ("relative", "log")
    weight = np.minimum(scale / np.quantile(scale, 0.99), 1) ** (
        0 if unitless else 1 if metric.loss == "absolute" else 2
    )
    columns = (*layout.static, *layout.known, *layout.past)
    categories = {f"[{column.name}]" for column in columns if column.kind == "category"} | {"weekday", "month", "phase"}
    features: list[Feature] = []
    for name, values in zip(table.names, table.block.T, strict=True):
        kind = "category" if name in categories else "number"
        feature = describe(name, values[spaced(len(values), 5000)], kind=kind, sources=(name,))
        features.append(
            replace(feature, distinct=int(np.fmax.reduce(values, initial=0)) + 1) if name in categories else feature
        )
    block = table.block.T.take(usable, axis=1).T
    return Rows(block, y, weight / weight.mean(), tuple(features), Regression(layout.target.name))
