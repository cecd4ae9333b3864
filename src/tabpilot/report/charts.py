"""Charts, as the plain data that Plotly's script draws, each with the table behind it."""

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from tabpilot.analysis.drift import Drift
    from tabpilot.analysis.evaluation import Evaluation
    from tabpilot.analysis.monitoring import Monitoring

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
_SHARE = {"tickformat": ".0%"}
_CURVES = {
    "roc": ("ROC curve", "fpr", "tpr", "False positive rate", "True positive rate"),
    "precision_recall": ("Precision and recall", "recall", "precision", "Recall", "Precision"),
    "gains": ("Cumulative gains", "share", "gain", "Share of rows, from the top score", "Share of positives found"),
    "lift": ("Lift", "share", "lift", "Share of rows, from the top score", "Times the overall rate"),
    "calibration": ("Calibration", "predicted", "actual", "Mean prediction", "Mean outcome"),
}


def _text(value: Any) -> str:
    """Plotly reads its labels as HTML."""
    return escape(str(value), quote=False)


def _values(series: pl.Series) -> list[Any]:
    if series.dtype.is_float():
        return series.round_sig_figs(6).to_list()
    return series.to_list() if series.dtype.is_numeric() else [None if v is None else _text(v) for v in series]


def _thinned(table: pl.DataFrame, most: int) -> pl.DataFrame:
    return table if len(table) <= most else table[np.linspace(0, len(table) - 1, most).round().astype(int)]


def _trace(table: pl.DataFrame, x: str, y: str, name: str = "", **style: Any) -> Trace:
    return {
        "x": _values(table[x]),
        "y": _values(table[y]),
        "name": _text(name),
        "showlegend": bool(name),
        "mode": "lines",
        **style,
    }


def _guide(x: list[Any], y: list[Any]) -> Trace:
    line = {"dash": "dot", "color": GREY, "width": 1}
    return {"x": x, "y": y, "mode": "lines", "line": line, "showlegend": False, "hoverinfo": "skip"}


def _chart(title: str, x: str, y: str, traces: list[Trace], table: pl.DataFrame | None = None, **layout: Any) -> Chart:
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


def evaluation_charts(evaluation: "Evaluation") -> list[Chart]:
    curves = evaluation.curves
    found = [_curve_chart(name, curves[name], "residuals" in curves) for name in _CURVES if name in curves]
    if evaluation.positive_class is not None and "ks" in curves:
        found += [_ks_chart(curves["ks"]), _bands_chart(curves["score_bands"])]
    if "residuals" in curves:
        found[:0] = _regression_charts(curves["actual_vs_predicted"], curves["residuals"])
    if "by_period" in curves:
        periods, metric = curves["by_period"], evaluation.headline
        line = _trace(periods, "start", metric, mode="lines+markers")
        found.append(_chart("Score by period", "Start of the period", metric, [line], periods))
    return found


def _curve_chart(name: str, table: pl.DataFrame, amounts: bool) -> Chart:
    title, x, y, x_title, y_title = _CURVES[name]
    parts = table.partition_by("class", maintain_order=True) if "class" in table else [table]
    mode = "lines+markers" if name in ("lift", "calibration") else "lines"
    traces = [_trace(_thinned(p, 300), x, y, p["class"][0] if "class" in p else "", mode=mode) for p in parts]
    span = [table[x].min(), table[x].max()] if amounts else [0, 1]
    chance = {"lift": [1, 1], "precision_recall": [table[y][-1]] * 2}.get(name, span)
    guides = [] if name == "precision_recall" and len(parts) > 1 else [_guide(span, chance)]
    axes = {} if amounts else {"xaxis": _SHARE, "yaxis": {"rangemode": "tozero"} | ({} if name == "lift" else _SHARE)}
    shown = pl.concat(_thinned(part, 15) for part in parts)
    return _chart(title, x_title, y_title, traces + guides, shown, **axes)


def _ks_chart(ks: pl.DataFrame) -> Chart:
    widest, shown = ks.row(int(ks["gap"].to_numpy().argmax()), named=True), _thinned(ks, 300)
    lines = [_trace(shown, "share", "tpr", "Positives"), _trace(shown, "share", "fpr", "Negatives")]
    lines.append(_guide([widest["share"]] * 2, [widest["fpr"], widest["tpr"]]))
    titles = (f"K-S: the widest gap is {widest['gap']:.1%}", "Share of rows, from the top score", "Share of the class")
    return _chart(*titles, lines, _thinned(ks, 15), xaxis=_SHARE, yaxis=_SHARE)


def _bands_chart(bands: pl.DataFrame) -> Chart:
    bars = _trace(bands.with_row_index("band", 1), "band", "actual", type="bar")
    titles = ("Score bands", "Band, from the top score", "Share that is positive")
    return _chart(*titles, [bars], bands, xaxis={"dtick": 1}, yaxis=_SHARE)


def _regression_charts(points: pl.DataFrame, residuals: pl.DataFrame) -> list[Chart]:
    span = [points["predicted"].min(), points["predicted"].max()]
    return [
        _chart(
            title,
            "Predicted",
            y_title,
            [_trace(_thinned(table, 1500), "predicted", y, mode="markers", marker={"size": 4, "opacity": 0.45}), guide],
            _thinned(table.sort("predicted"), 15),
        )
        for title, table, y, y_title, guide in [
            ("Actual against predicted", points, "actual", "Actual", _guide(span, span)),
            ("Residuals", residuals, "residual", "Actual less predicted", _guide(span, [0, 0])),
        ]
    ]


def drift_charts(drift: "Drift") -> list[Chart]:
    """The histograms of the most shifted columns and predictions."""
    found = []
    for name, kind, psi in (
        pl.concat([drift.columns.head(6), drift.predictions.head(2)]).select("column", "kind", "psi").rows()
    ):
        bins = drift.bins.filter(column=name).drop("column")
        bars = [
            _trace(bins, "bin", which, which.capitalize(), type="bar", marker={"color": colour})
            for which, colour in [("training", GREY), ("now", BLUE)]
        ]
        title = f"{name}{' (prediction)' * (kind == 'prediction')}: PSI {psi:.2f}"
        found.append(_chart(title, "", "Share of rows", bars, bins, xaxis={"type": "category"}, yaxis=_SHARE))
    return found


def monitoring_charts(monitoring: "Monitoring") -> list[Chart]:
    history, axis = monitoring.history, {"type": "category"}
    expected: dict[str, float] = {}
    for head in monitoring.model.heads:
        expected |= dict.fromkeys([head.score.metric, f"{head.task.target}:{head.score.metric}"], head.score.value)
    ends, found = _values(history["batch"][[0, -1]]), []
    for name in ["largest_psi", *history.columns[history.get_column_index("reasons") + 1 :][:8]]:
        alarms = {"color": RED, "size": 12, "symbol": "x"}
        traces = [
            _trace(history, "batch", name, mode="lines+markers", connectgaps=True),
            _trace(history.filter("alarm"), "batch", name, "Alarm", mode="markers", marker=alarms),
        ]
        title = "Drift: the largest PSI of any column" if name == "largest_psi" else name
        if np.isfinite(expected.get(name, np.nan)):
            title, traces = f"{name}, against validation (dotted)", [*traces, _guide(ends, [expected[name]] * 2)]
        found.append(_chart(title, "Batch", "PSI" if name == "largest_psi" else name, traces, xaxis=axis))
    return found


def gap_chart(title: str, table: pl.DataFrame, x: str, y_title: str, log: bool = True) -> Chart:
    """Training beside validation."""
    mode, axis = (
        ("lines+markers", {"type": "log", "tickvals": table[x].to_list()}) if log else ("markers", {"type": "category"})
    )
    lines = [_trace(table, x, name, name.capitalize(), mode=mode) for name in ("validation", "training")]
    return _chart(title, x.capitalize(), y_title, lines, table, xaxis=axis)
