"""Charts that no saved report has: of a run as it goes, and of a fresh forecast."""

from itertools import islice
from typing import Any

import polars as pl

from tabpilot.report.figures import BLUE, GREY, Chart, banded, chart, plotted, trace


def search_chart(trials: list[dict[str, Any]], metric: str) -> Chart | None:
    """Each trial's score, and the best so far. The baseline is left out, since it would flatten the rest."""
    if not (scored := [trial for trial in trials if trial["score"] is not None and not trial["baseline"]]):
        return None
    table = pl.DataFrame(scored, {"name": pl.String, "spent": pl.Float64, "score": pl.Float64, "best": pl.Float64})
    dots = {"mode": "markers", "marker": {"color": GREY, "size": 7}, "text": plotted(table["name"])}
    traces = [
        trace(table, "spent", "score", "Each model", hovertemplate="%{text}: %{y}<extra></extra>", **dots),
        trace(table, "spent", "best", "Best so far", line={"shape": "hv", "color": BLUE}, hoverinfo="skip"),
    ]
    return chart("Score over time", "Seconds spent fitting", metric, traces, xaxis={"rangemode": "tozero"})


def bars_chart(title: str, axis: str, bars: dict[str, float], most: int = 12) -> Chart:
    """The largest, on top. A long name is cut short, and shown whole under the pointer."""
    table = pl.DataFrame({"name": [*bars], "value": [*bars.values()]}, {"name": pl.String, "value": pl.Float64})
    shown = table.sort("value", descending=True, maintain_order=True).head(most).reverse()
    labels = plotted(shown["name"].str.replace(r"(?s)^(.{27}).{2,}", "${1}…"))
    names = {"type": "category", "tickvals": plotted(shown["name"]), "ticktext": labels, "ticklabelstandoff": 6}
    drawn = trace(shown, "value", "name", type="bar", orientation="h")
    return chart(title, axis, "", [drawn], yaxis=names)


def forecast_charts(forecast: pl.DataFrame, most: int = 6) -> list[Chart]:
    """The first few series of a table that `forecast` gave, with their intervals."""
    *keys, time, target, _, _ = forecast.columns
    names, found = ["time", "value", "lower", "upper"], []
    for key, series in islice(forecast.group_by(keys or pl.lit(target), maintain_order=True), most):
        table = series[:, -4:].sort(time)
        traces = banded(table.rename(dict(zip(table.columns, names, strict=True))), "Forecast", BLUE)
        found.append(chart(", ".join(map(str, key)), "", target, traces, table, showlegend=False))
    return found
