"""Everything about a forecast that follows from its tables and settings alone."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from tabpilot.data.schema import Schema
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.experiment import checks
from tabpilot.experiment.keeper import Keeper
from tabpilot.experiment.recipes import Added
from tabpilot.findings import Finding
from tabpilot.forecasting.backtest import Backtest, plan_origins
from tabpilot.forecasting.floor import infer_floor
from tabpilot.forecasting.hosted import check_cards
from tabpilot.forecasting.plan import Plan
from tabpilot.forecasting.portfolio import BUILT_IN
from tabpilot.forecasting.pretrained import CHRONOS, find_weights
from tabpilot.forecasting.run import Run
from tabpilot.forecasting.seasons import infer_seasons
from tabpilot.forecasting.series import Series
from tabpilot.forecasting.verdict import Judge
from tabpilot.metrics.forecast import find_forecast_metric
from tabpilot.recipes.registry import match
from tabpilot.scoring.forecast.forecaster import Forecast
from tabpilot.search.pool import Pool
from tabpilot.settings import Settings

_APPLY = {
    *("target", "test", "coverage", "recipes", "cluster", "chronos", "downloads"),
    *("time_column", "horizon", "gap", "series_columns", "known_columns", "non_negative"),
}


@dataclass(frozen=True)
class Job:
    """`models` are the names of the methods to try, and `test` is the table to score once they are blended.

    `pretrained` is the file of Chronos-Bolt's weights, if that is among them.
    """

    settings: Settings
    series: Series
    judge: Judge
    models: tuple[str, ...]
    added: Added
    test: pl.DataFrame | None
    findings: list[Finding]
    pretrained: Path | None = None

    @classmethod
    def of(cls, tables: dict[str, pl.DataFrame], settings: Settings, added: Added) -> Self:
        """Raises for every mistake that can be known in advance."""
        table, findings = tables["training"], list[Finding]()
        _check_settings(settings)
        check_cards(added.cards)
        checks.check_columns(table, settings)
        metric, models = find_forecast_metric(str(settings.metric or Forecast.default_metric)), _models(settings, added)
        series = Series.of(table, settings, findings)
        layout, panel = series.layout, series.panel
        if metric.loss == "log" and np.nanmin(panel.y) < 0:
            raise TabpilotError(f"Target {layout.target.name!r} has negative values, for which rmsle is undefined.")
        search, audit = plan_origins(layout, panel)
        layout = replace(layout, seasons=infer_seasons(layout.clock, panel.y[:, : audit[0] + 1]))
        if "test" in tables:
            checks.check_companion("test", tables["test"], [*(c.name for c in layout.schema.columns), *settings.target])
        task = Forecast(layout.target.name, floor=infer_floor(layout.target.name, panel.y, settings, findings))
        judge = Judge(Backtest.of(layout, panel, search, audit), task, metric, settings.coverage)
        weights = find_weights(settings.chronos or "tiny", settings.downloads) if CHRONOS in models else None
        return cls(
            settings, replace(series, layout=layout), judge, models, added, tables.get("test"), findings, weights
        )

    @property
    def schema(self) -> Schema:
        """The inputs whose kinds were inferred."""
        layout = self.series.layout
        return Schema((*layout.static, *layout.known, *layout.past))

    def plan(self, workers: int) -> list[str]:
        return Plan.of(self, workers).lines

    def execute(self, keeper: Keeper, workers: Pool) -> None:
        """Write the experiment's folder. Methods that its journal already holds are not run again."""
        Run(self, Plan.of(self, workers.count), keeper).execute(workers)


def _check_settings(settings: Settings) -> None:
    if given := settings.given_beyond(_APPLY):
        raise TabpilotError(
            f"A forecast has no use for the setting {listed(given)}. Leave it out, or leave out horizon."
        )
    if len(settings.target) > 1:
        raise TabpilotError(
            f"A forecast has one target, not {listed(settings.target)}. Stack them in one column, with a column that "
            "names each in series_columns."
        )


def _models(settings: Settings, added: Added) -> tuple[str, ...]:
    known = {name: name for name in BUILT_IN} | {name: c.name for c in added.cards for name in (*c.aliases, c.name)}
    chosen = []
    for name in settings.models:
        if (found := match(name, known | {CHRONOS: CHRONOS})) is None:
            raise unknown("forecasting model", name, [*known, CHRONOS])
        chosen.append(found)
    transformers = [card.name for card in added.cards if card.kind == "transformer"]
    return tuple(dict.fromkeys([*(chosen or known.values()), *transformers, *[CHRONOS] * bool(settings.chronos)]))
