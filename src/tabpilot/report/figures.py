"""The pieces of every chart: the plain data that Plotly's script draws, with the table behind it."""

from html import escape
from typing import Any

import polars as pl

Chart = dict[str, Any]
Trace = dict[str, Any]
BLUE, ORANGE, GREY, RED = "#2563b0", "#d9822b", "#8a94a6", "#c0392b"
_COLOURS = [
    BLUE,
    ORANGE,
    "#2e8b57",
    RED,
    "#7d5ba6",
    "#8c6d46",
    "#d56aa0",
    "#556070",
    "#a3a324",
    "#1aa3b8",
    "#0b2a52",
    "#f2b705",
]
PERCENT = {"tickformat": ".0%"}


def _text(value: Any) -> str:
    """Plotly reads its labels as HTML."""
    return escape(str(value), quote=False)


def plotted(series: pl.Series) -> list[Any]:
    if series.dtype.is_float():
        return series.round_sig_figs(6).to_list()
    return series.to_list() if series.dtype.is_numeric() else [None if v is None else _text(v) for v in series]


def trace(table: pl.DataFrame, x: str, y: str, name: str = "", **style: Any) -> Trace:
    return {
        "x": plotted(table[x]),
        "y": plotted(table[y]),
        "name": _text(name),
        "showlegend": bool(name),
        "mode": "lines",
        **style,
    }


def guide(x: list[Any], y: list[Any]) -> Trace:
    line = {"dash": "dot", "color": GREY, "width": 1}
    return {"x": x, "y": y, "mode": "lines", "line": line, "showlegend": False, "hoverinfo": "skip"}


def chart(title: str, x: str, y: str, traces: list[Trace], table: pl.DataFrame | None = None, **layout: Any) -> Chart:
    axes = {
        axis: {
            "title": {"text": _text(text), "standoff": 8},
            "automargin": True,
            "zeroline": False,
            **layout.pop(axis, {}),
        }
        for axis, text in [("xaxis", x), ("yaxis", y)]
    }
    legend = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"}
    look = {"margin": {"t": 10, "r": 15, "b": 40, "l": 50}, "colorway": _COLOURS, "legend": legend}
    return {"title": title, "figure": {"data": traces, "layout": {**axes, **look, **layout}}, "table": table}


def banded(table: pl.DataFrame, name: str, colour: str) -> list[Trace]:
    edge: Trace = {"line": {"width": 0}, "hoverinfo": "skip"}
    fill: Trace = {"fill": "tonexty", "fillcolor": f"rgba({', '.join(map(str, bytes.fromhex(colour[1:])))}, 0.2)"}
    return [
        trace(table, "time", "lower", **edge),
        trace(table, "time", "upper", **edge, **fill),
        trace(
            table, "time", "value", name, line={"color": colour}, mode="lines" if len(table) > 3 else "lines+markers"
        ),
    ]
