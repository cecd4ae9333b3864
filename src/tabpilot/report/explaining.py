"""The charts of explanations."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from tabpilot.errors import counted
from tabpilot.report.figures import BLUE, GREY, ORANGE, PERCENT, Chart, Trace, chart, trace

if TYPE_CHECKING:
    from tabpilot.explaining.dependence import Dependence
    from tabpilot.explaining.fairness import Fairness
    from tabpilot.explaining.importance import Importance

_NAMES = {"type": "category", "dtick": 1}
_CHARTED = ("selection_rate", "false_positive_rate", "false_negative_rate", "auc", "error_rate", "logloss")


def permutation_chart(importance: "Importance") -> Chart:
    table = importance.columns.head(20).reverse()
    bars = trace(table, "importance", "column", type="bar", orientation="h")
    what = "How far shuffling it moves predictions"
    if importance.metric:
        bars["error_x"], what = _whiskers(table, "importance"), f"How much worse {importance.metric} gets if shuffled"
    return chart("Important columns", what, "", [bars], importance.columns, yaxis=_NAMES)


def row_chart(explained: Mapping[str, Any], title: str = "Contributions") -> Chart:
    """One line of what `explain` gives."""
    named = {name.removeprefix("contrib_"): v for name, v in explained.items() if name.startswith("contrib_")}
    named.pop("bias")
    return contribution_chart(pl.DataFrame({"column": list(named), "contribution": list(named.values())}), title)


def contribution_chart(table: pl.DataFrame, title: str) -> Chart:
    """From a table of `column` and `contribution`, and perhaps `value`. The smallest are summed into one bar."""
    table = table.sort(pl.col("contribution").abs(), descending=True, maintain_order=True)
    label = pl.format("{} = {}", "column", "value") if "value" in table else pl.col("column")
    shown = table.select(label.alias("label"), "contribution")
    if len(shown) > 10:
        rest = {"label": f"{counted(len(shown) - 9, 'other column')}", "contribution": shown["contribution"][9:].sum()}
        shown = pl.concat([shown.head(9), pl.DataFrame(rest)])
    colours = [ORANGE if value > 0 else BLUE for value in shown["contribution"].reverse()]
    bars = trace(shown.reverse(), "contribution", "label", type="bar", orientation="h", marker={"color": colours})
    return chart(title, "Contribution", "", [bars], table, yaxis=_NAMES, xaxis={"zeroline": True})


def dependence_charts(dependence: "Dependence") -> list[Chart]:
    """The mean curves. With one output, some single rows' curves lie behind. A missing number is in the table only."""
    found, curves = [], dependence.curves.values()
    outputs = sorted(dependence.outputs, key=lambda one: -sum(curve[one.name].to_numpy().std() for curve in curves))[:8]
    for name, curve in dependence.curves.items():
        levels, each = curve[name].dtype == pl.String, dependence.individual[name].head(30 * len(curve))
        points, each = (t.fill_null("(missing)") if levels else t.drop_nulls(name) for t in (curve, each))
        traces: list[Trace] = []
        if len(outputs) == 1:
            faint: dict[str, Any] = {"line": {"color": GREY, "width": 1}, "opacity": 0.35, "hoverinfo": "skip"}
            lines = each.partition_by(each.columns[0], maintain_order=True)
            traces += [trace(line, name, outputs[0].name, **faint) for line in lines]
            traces.append(trace(points, name, outputs[0].name, mode="lines+markers", line={"color": BLUE, "width": 3}))
        else:
            traces += [trace(points, name, one.name, one.label or one.name, mode="lines+markers") for one in outputs]
        axes = {"xaxis": {"type": "category"} if levels else {}, "yaxis": PERCENT if outputs[0].label else {}}
        found.append(chart(name, "", outputs[0].name if len(outputs) == 1 else "", traces, curve, **axes))
    return found


def fairness_charts(fairness: "Fairness", target: str, column: str) -> list[Chart]:
    """Up to four measures, each with a point and an interval for each group."""
    lines = fairness.groups.filter(target=target, column=column).drop_nulls()
    measures = sorted(set(lines["measure"]), key=lambda m: (_CHARTED.index(m) if m in _CHARTED else len(_CHARTED), m))
    found = []
    for measure in measures[:4]:
        part = lines.filter(measure=measure).reverse()
        points = trace(part, "value", "group", mode="markers", error_x=_whiskers(part, "value"), cliponaxis=False)
        title = f"{measure.replace('_rate', ' rate').replace('_', ' ')} by {column}"
        across = PERCENT | {"rangemode": "tozero"} if "_rate" in measure else {}
        found.append(chart(title, "", "", [points], yaxis=_NAMES | {"range": [-0.6, len(part) - 0.4]}, xaxis=across))
    return found


def _whiskers(table: pl.DataFrame, value: str) -> dict[str, Any]:
    above, below = (table["high"] - table[value]).to_list(), (table[value] - table["low"]).to_list()
    return {"array": above, "arrayminus": below, "color": GREY, "thickness": 1.5}
