"""Charts of a run as it goes."""

from typing import Any

import polars as pl

from tabpilot.report.charts import BLUE, GREY, Chart, _chart, _trace, _values


def search_chart(trials: list[dict[str, Any]], metric: str) -> Chart | None:
    """Each trial's score, and the best so far. The baseline is left out, since it would flatten the rest."""
    if not (scored := [trial for trial in trials if trial["score"] is not None and not trial["baseline"]]):
        return None
    table = pl.DataFrame(scored, {"name": pl.String, "spent": pl.Float64, "score": pl.Float64, "best": pl.Float64})
    dots = {"mode": "markers", "marker": {"color": GREY, "size": 7}, "text": _values(table["name"])}
    traces = [
        _trace(table, "spent", "score", "Each model", hovertemplate="%{text}: %{y}<extra></extra>", **dots),
        _trace(table, "spent", "best", "Best so far", line={"shape": "hv", "color": BLUE}, hoverinfo="skip"),
    ]
    return _chart("Score over time", "Seconds spent fitting", metric, traces, xaxis={"rangemode": "tozero"})


def bars_chart(title: str, axis: str, bars: dict[str, float], most: int = 12) -> Chart:
    """The largest by size, on top. Those below zero have a colour of their own."""
    table = pl.DataFrame({"name": [*bars], "value": [*bars.values()]}, {"name": pl.String, "value": pl.Float64})
    shown = table.sort(pl.col("value").abs(), descending=True, maintain_order=True).head(most).reverse()
    colours = {"color": [BLUE if value >= 0 else GREY for value in shown["value"]]}
    labels = _values(shown["name"].str.replace(r"(?s)^(.{27}).{2,}", "${1}…"))
    names = {"type": "category", "tickvals": _values(shown["name"]), "ticktext": labels, "ticklabelstandoff": 6}
    trace = _trace(shown, "value", "name", type="bar", orientation="h", marker=colours)
    return _chart(title, axis, "", [trace], yaxis=names)
