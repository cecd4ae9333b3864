"""Charts, as the plain data that Plotly's script draws."""

from html import escape
from typing import Any

import polars as pl

from tabpilot.analysis.evaluation import Evaluation

Chart = dict[str, Any]
_MOST_POINTS = 2000


def _chart(title: str, x: str, y: str, *traces: dict[str, Any], **layout: Any) -> Chart:
    axes = {"xaxis": {"title": {"text": x}, "automargin": True}, "yaxis": {"title": {"text": y}, "automargin": True}}
    return {"title": title, "data": traces, "layout": {**axes, "showlegend": False, "margin": {"t": 10}, **layout}}


def _thinned(table: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([table.gather_every(len(table) // _MOST_POINTS + 1), table.tail(1)])


def importance_chart(importance: pl.DataFrame) -> Chart:
    top = importance.head(20).reverse()
    names = [escape(name, quote=False) for name in top["column"]]  # Plotly reads its labels as HTML.
    bars = {"type": "bar", "orientation": "h", "x": top["importance"].to_list(), "y": names}
    return _chart(
        "Important columns",
        "How far shuffling it moves predictions",
        "",
        bars,
        yaxis={"type": "category", "automargin": True},
    )


def evaluation_charts(evaluation: Evaluation) -> list[Chart]:
    charts = []
    if "roc" in evaluation.curves:
        roc = _thinned(evaluation.curves["roc"])
        chance = {"x": [0, 1], "y": [0, 1], "mode": "lines", "line": {"dash": "dot", "color": "grey"}}
        curve = {"x": roc["fpr"].to_list(), "y": roc["tpr"].to_list(), "mode": "lines"}
        charts.append(_chart("ROC curve", "False positive rate", "True positive rate", curve, chance))
    if "residuals" in evaluation.curves:
        points = _thinned(evaluation.curves["residuals"])
        dots = {
            "x": points["predicted"].to_list(),
            "y": points["residual"].to_list(),
            "mode": "markers",
            "opacity": 0.4,
        }
        charts.append(_chart("Residuals", "Predicted", "Actual less predicted", dots))
    return charts
