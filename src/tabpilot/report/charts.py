"""The charts of evaluations, drift, monitoring and diagnoses."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tabpilot.report.figures import BLUE, GREY, PERCENT, RED, Chart, chart, guide, plotted, trace

if TYPE_CHECKING:
    from tabpilot.analysis.drift import Drift
    from tabpilot.analysis.evaluation import Evaluation
    from tabpilot.analysis.monitoring import Monitoring

_CURVES = {
    "roc": ("ROC curve", "fpr", "tpr", "False positive rate", "True positive rate"),
    "precision_recall": ("Precision and recall", "recall", "precision", "Recall", "Precision"),
    "gains": ("Cumulative gains", "share", "gain", "Share of rows, from the top score", "Share of positives found"),
    "lift": ("Lift", "share", "lift", "Share of rows, from the top score", "Times the overall rate"),
    "calibration": ("Calibration", "predicted", "actual", "Mean prediction", "Mean outcome"),
}


def evaluation_charts(evaluation: "Evaluation") -> list[Chart]:
    curves = evaluation.curves
    found = [_curve_chart(name, curves[name], "residuals" in curves) for name in _CURVES if name in curves]
    if evaluation.positive_class is not None and "ks" in curves:
        found += [_ks_chart(curves["ks"]), _bands_chart(curves["score_bands"])]
    if "residuals" in curves:
        found[:0] = _regression_charts(curves["actual_vs_predicted"], curves["residuals"])
    if "by_period" in curves:
        periods, metric = curves["by_period"], evaluation.headline
        line = trace(periods, "start", metric, mode="lines+markers")
        found.append(chart("Score by period", "Start of the period", metric, [line], periods))
    return found


def _thinned(table: pl.DataFrame, most: int) -> pl.DataFrame:
    return table if len(table) <= most else table[np.linspace(0, len(table) - 1, most).round().astype(int)]


def _curve_chart(name: str, table: pl.DataFrame, amounts: bool) -> Chart:
    title, x, y, x_title, y_title = _CURVES[name]
    parts = table.partition_by("class", maintain_order=True) if "class" in table else [table]
    mode = "lines+markers" if name in ("lift", "calibration") else "lines"
    traces = [trace(_thinned(p, 300), x, y, p["class"][0] if "class" in p else "", mode=mode) for p in parts]
    span = [table[x].min(), table[x].max()] if amounts else [0, 1]
    chance = {"lift": [1, 1], "precision_recall": [table[y][-1]] * 2}.get(name, span)
    guides = [] if name == "precision_recall" and len(parts) > 1 else [guide(span, chance)]
    axes = {} if amounts else {"xaxis": PERCENT, "yaxis": {"rangemode": "tozero"} | ({} if name == "lift" else PERCENT)}
    shown = pl.concat(_thinned(part, 15) for part in parts)
    return chart(title, x_title, y_title, traces + guides, shown, **axes)


def _ks_chart(ks: pl.DataFrame) -> Chart:
    widest, shown = ks.row(int(ks["gap"].to_numpy().argmax()), named=True), _thinned(ks, 300)
    lines = [trace(shown, "share", "tpr", "Positives"), trace(shown, "share", "fpr", "Negatives")]
    lines.append(guide([widest["share"]] * 2, [widest["fpr"], widest["tpr"]]))
    titles = (f"K-S: the widest gap is {widest['gap']:.1%}", "Share of rows, from the top score", "Share of the class")
    return chart(*titles, lines, _thinned(ks, 15), xaxis=PERCENT, yaxis=PERCENT)


def _bands_chart(bands: pl.DataFrame) -> Chart:
    bars = trace(bands.with_row_index("band", 1), "band", "actual", type="bar")
    titles = ("Score bands", "Band, from the top score", "Share that is positive")
    return chart(*titles, [bars], bands, xaxis={"dtick": 1}, yaxis=PERCENT)


def _regression_charts(points: pl.DataFrame, residuals: pl.DataFrame) -> list[Chart]:
    span = [points["predicted"].min(), points["predicted"].max()]
    return [
        chart(
            title,
            "Predicted",
            y_title,
            [trace(_thinned(table, 1500), "predicted", y, mode="markers", marker={"size": 4, "opacity": 0.45}), ideal],
            _thinned(table.sort("predicted"), 15),
        )
        for title, table, y, y_title, ideal in [
            ("Actual against predicted", points, "actual", "Actual", guide(span, span)),
            ("Residuals", residuals, "residual", "Actual less predicted", guide(span, [0, 0])),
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
            trace(bins, "bin", which, which.capitalize(), type="bar", marker={"color": colour})
            for which, colour in [("training", GREY), ("now", BLUE)]
        ]
        title = f"{name}{' (prediction)' * (kind == 'prediction')}: PSI {psi:.2f}"
        found.append(chart(title, "", "Share of rows", bars, bins, xaxis={"type": "category"}, yaxis=PERCENT))
    return found


def monitoring_charts(monitoring: "Monitoring") -> list[Chart]:
    history, axis = monitoring.history, {"type": "category"}
    expected: dict[str, float] = {}
    for head in monitoring.model.heads:
        expected |= dict.fromkeys([head.score.metric, f"{head.task.target}:{head.score.metric}"], head.score.value)
    ends, found = plotted(history["batch"][[0, -1]]), []
    for name in ["largest_psi", *history.columns[history.get_column_index("reasons") + 1 :][:8]]:
        alarms = {"color": RED, "size": 12, "symbol": "x"}
        traces = [
            trace(history, "batch", name, mode="lines+markers", connectgaps=True),
            trace(history.filter("alarm"), "batch", name, "Alarm", mode="markers", marker=alarms),
        ]
        title = "Drift: the largest PSI of any column" if name == "largest_psi" else name
        if np.isfinite(expected.get(name, np.nan)):
            title, traces = f"{name}, against validation (dotted)", [*traces, guide(ends, [expected[name]] * 2)]
        found.append(chart(title, "Batch", "PSI" if name == "largest_psi" else name, traces, xaxis=axis))
    return found


def gap_chart(title: str, table: pl.DataFrame, x: str, y_title: str, log: bool = True) -> Chart:
    """Training beside validation."""
    mode, axis = (
        ("lines+markers", {"type": "log", "tickvals": table[x].to_list()}) if log else ("markers", {"type": "category"})
    )
    lines = [trace(table, x, name, name.capitalize(), mode=mode) for name in ("validation", "training")]
    return chart(title, x.capitalize(), y_title, lines, table, xaxis=axis)
