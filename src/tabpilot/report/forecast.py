"""The last part of a forecast's run: scoring the test table, timing the model and writing the report."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.evaluation import defined
from tabpilot.errors import TabpilotError
from tabpilot.experiment import folder as files
from tabpilot.findings import Finding
from tabpilot.report.figures import BLUE, GREY, ORANGE, Chart, banded, chart, trace
from tabpilot.report.finishing import record_test, speed_and_size
from tabpilot.report.pages import write_page
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.scoring.forecast.layout import series_names, spoken
from tabpilot.scoring.forecast.panel import mean_present, ratio
from tabpilot.scoring.forecast.question import Question

_DRAWN, _MOST_POINTS = 6, 1200


@dataclass(frozen=True)
class Evidence:
    """The backtest: for each path of `question`, its `actual` values, the blend's `bands` and the `baseline`."""

    question: Question
    audit: np.ndarray
    actual: np.ndarray
    bands: np.ndarray
    baseline: np.ndarray
    metrics: dict[str, float]
    baseline_metrics: dict[str, float]


def finish_forecast(
    folder: Path, record: dict[str, Any], model: Forecaster, evidence: Evidence, test: pl.DataFrame | None
) -> None:
    tested = None if test is None else record_test(record, model, test)
    by_series = _by_series(evidence)
    drawn = by_series.sort("mean", descending=True, maintain_order=True)["number"].head(_DRAWN).to_numpy()
    with warnings.catch_warnings(action="ignore"):
        row = model.example_rows(1)
        ahead = _ahead(model, drawn, test)
    record |= speed_and_size(folder, lambda: model.predict(row), tries=2)
    record["audit_metrics"], record["baseline_metrics"] = defined(evidence.metrics), defined(evidence.baseline_metrics)
    files.write_record(folder, record)
    write_page(
        folder / files.REPORT,
        "forecast.html",
        model=model,
        record=record,
        findings=[Finding(**finding) for finding in record["findings"]],
        tested=tested,
        series_charts=[_series_chart(evidence, series, ahead.get(series)) for series in drawn],
        error_charts=[_step_chart(evidence), _window_chart(evidence)],
        by_series=by_series.drop("number"),
    )


def _ahead(model: Forecaster, drawn: np.ndarray, test: pl.DataFrame | None) -> dict[int, pl.DataFrame]:
    """The forecasts of the series to be drawn. With known columns there are none unless the test table has them."""
    layout, history = model.layout, model.history
    future = layout.cells(history, np.repeat(drawn, layout.horizon), np.tile(history.end + layout.steps, len(drawn)))
    with suppress(TabpilotError):
        if layout.known and test is not None:
            future = test.filter(np.isin(history.find(series_names(test, layout.keys)), drawn))
        ahead = model.forecast(future).sort(layout.clock.column.name)
        numbers = history.find(series_names(ahead, layout.keys))
        return {series: ahead.filter(numbers == series) for series in np.unique(numbers)}
    return {}


def _series_chart(evidence: Evidence, series: int, ahead: pl.DataFrame | None) -> Chart:
    question = evidence.question
    layout, panel = question.layout, question.panel
    start = max(0, panel.end + 1 - int(np.clip(8 * layout.horizon, 3 * layout.season + 30, _MOST_POINTS)))

    def frame(places: np.ndarray, values: np.ndarray) -> pl.DataFrame:
        columns = dict(zip(["value", "lower", "upper"], values.T, strict=False))
        return pl.DataFrame({"time": layout.clock.times(panel.first + places), **columns}).fill_nan(None)

    actual = frame(np.arange(start, panel.end + 1), panel.y[series, start : panel.end + 1, None])
    cells = np.nonzero((question.series == series)[:, None] & (question.places >= start) & ~np.isnan(evidence.actual))
    tested = frame(question.places[cells], evidence.bands[cells]).unique("time", keep="last").sort("time")
    traces = [*banded(tested, "Backtest", ORANGE), trace(actual, "time", "value", "Actual", line={"color": GREY})]
    if ahead is not None:
        ahead = ahead[:, -4:].rename(dict(zip(ahead.columns[-4:], tested.columns, strict=True)))
        traces += banded(ahead, "Forecast", BLUE)
    title = spoken(panel.names[series]) or layout.target.name
    return chart(title, "", layout.target.name, traces, tested if ahead is None else ahead)


def _errors(evidence: Evidence) -> dict[str, np.ndarray]:
    forecasts = {"forecast": evidence.bands[..., 0], "seasonal naive": evidence.baseline}
    return {name: np.abs(evidence.actual - values) for name, values in forecasts.items()}


def _means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of (paths, horizon) values, for each of the paths' `groups`."""
    return ratio(np.bincount(groups, np.nansum(values, axis=1)), np.bincount(groups, (~np.isnan(values)).sum(axis=1)))


def _error_chart(title: str, x: str, table: pl.DataFrame) -> Chart:
    table, mode = table.fill_nan(None), "lines" if len(table) > 50 else "lines+markers"
    lines = [trace(table, x, name, name.capitalize(), mode=mode) for name in table.columns[1:]]
    return chart(title, x.capitalize(), "Mean absolute error", lines, table, yaxis={"rangemode": "tozero"})


def _step_chart(evidence: Evidence) -> Chart:
    errors = {name: mean_present(values[evidence.audit]) for name, values in _errors(evidence).items()}
    table = pl.DataFrame({"periods ahead": evidence.question.layout.steps, **errors})
    return _error_chart("Error by horizon, on the audit", "periods ahead", table)


def _window_chart(evidence: Evidence) -> Chart:
    question = evidence.question
    origins, window = np.unique(question.origins, return_inverse=True)
    errors = {name: _means(window, values) for name, values in _errors(evidence).items()}
    table = pl.DataFrame({"origin": question.layout.clock.times(question.panel.first + origins), **errors})
    return _error_chart("Error by window", "origin", table)


def _by_series(evidence: Evidence) -> pl.DataFrame:
    """On the audit, the largest errors first."""
    numbers, series = np.unique(evidence.question.series[evidence.audit], return_inverse=True)
    errors = {
        f"mae of the {name}": _means(series, values[evidence.audit]) for name, values in _errors(evidence).items()
    }
    names = [spoken(evidence.question.panel.names[number]) or "all" for number in numbers]
    table = pl.DataFrame({"number": numbers, "series": names, "mean": _means(series, evidence.actual[evidence.audit])})
    return table.with_columns(**errors).sort("mae of the forecast", descending=True, maintain_order=True)
