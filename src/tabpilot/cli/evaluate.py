"""tabpilot evaluate and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import tabpilot as tp
from tabpilot.cli.flags import OUTPUT, add_flags, add_model
from tabpilot.cli.parsing import add_command, add_settings
from tabpilot.cli.reading import add_data
from tabpilot.cli.results import CHECK_FAILED, show

if TYPE_CHECKING:
    import polars as pl

_MODEL = "a model file, an experiment's folder or a pickled estimator"


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "evaluate", evaluate)
    add_model(parser, f"{_MODEL}; leave it out with --predicted", nargs="?")
    add_data(parser, "rows with their actual values")
    parser.add_argument("--predicted", metavar="COLUMN", nargs="+", help="predictions in DATA: one, or one a class")
    parser.add_argument("--classes", metavar="CLASS", nargs="+", help="the classes of those columns, in order")
    parser.add_argument("--task", help="binary, multiclass or regression, if those columns leave it open")
    parser.add_argument("--clusters", metavar="COLUMN", help="judge the clusters in this column of DATA")
    parser.add_argument("--forecast", metavar="FILE", help="judge this saved forecast of MODEL's, not a new one")
    parser.add_argument("--threshold", type=float, help="the cut-off for the label, in place of the model's")
    parser.add_argument("--require", action="append", default=[], help='such as "auc>=0.8"; exit with 3 if unmet')
    parser.add_argument("--strict", action="store_true", help="exit with 3 if there is any warning")
    add_settings(parser, ["costs"])
    add_flags(parser, "target", "weight-column", "group-column", "time-column", "positive-class", *OUTPUT)

    parser = add_command(commands, "compare", compare)
    add_model(parser, _MODEL, "models", nargs="*")
    add_data(parser, "rows with their actual values")
    parser.add_argument("--predicted", metavar="COLUMN", nargs="+", default=[], help="columns, each from one model")
    parser.add_argument("--retrain", choices=["corrected-t", "5x2cv"], help="train each on splits of DATA, and test so")
    add_flags(parser, "target", "metric", "weight-column", "group-column", "positive-class", *OUTPUT)

    parser = add_command(commands, "criteria", criteria)
    add_model(parser, _MODEL)
    add_data(parser, "the rows that it was fitted to")
    parser.add_argument("--parameters", metavar="N", type=int, help="their number, where it cannot be counted")
    add_flags(parser, "target")


def evaluate(
    model: str | None,
    data: "tp.Source",
    predicted: list[str] | None,
    classes: list[str] | None,
    task: str | None,
    clusters: str | None,
    strict: bool,
    as_json: bool,
    report: Path | None,
    **options: Any,
) -> int:
    """Measure a model, or a file of predictions, on labelled rows."""
    if sum(source is not None for source in (model, predicted, clusters)) != 1:
        raise tp.TabpilotError("Give MODEL and DATA, or DATA with --predicted and --target, or DATA with --clusters.")
    if "costs" in options:
        options["costs"] = {name: _cost(value) for name, value in options["costs"].items()}
    if clusters:
        result = tp.evaluate_clusters(
            data, clusters, weight_column=options["weight_column"], require=options["require"]
        )
    else:
        result = tp.evaluate(
            tp.Predictions(*predicted, classes=classes, task=task) if predicted else model, data, **options
        )
    small = result.confusion is not None and len(result.confusion) <= 12
    tables = () if as_json else (_metrics(result), result.confusion if small else None, result.per_class)
    show(result, as_json, report, *tables)
    warned = any(finding.level == "warning" for finding in result.findings)
    return CHECK_FAILED if not result.passed or (strict and warned) else 0


def compare(
    models: list[str],
    data: "tp.Source",
    predicted: list[str],
    retrain: str | None,
    as_json: bool,
    report: Path | None,
    **options: Any,
) -> None:
    """Test whether one model is better than others, beside their speed and size."""
    if retrain:
        if predicted or options.pop("positive_class"):
            raise tp.TabpilotError("--retrain cannot be combined with --predicted or --positive-class.")
        result = tp.compare_estimators(models, data, test=retrain, **options)
    else:
        result = tp.compare([*models, *map(tp.Predictions, predicted)], data, **options)
    show(result, as_json, report, result.models, result.tests)


def criteria(model: str, data: "tp.Source", **options: Any) -> None:
    """Give AIC, BIC and MDL, for a model whose parameters can be counted."""
    for name, value in tp.information_criteria(model, data, **options).items():
        print(f"{name:<16}{value:.8g}")


def _cost(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise tp.TabpilotError(f"A cost must be a number, not {text!r}.") from None


def _metrics(result: "tp.Evaluation") -> "pl.DataFrame":
    import polars as pl

    from tabpilot.metrics.panel import meaning
    from tabpilot.report.numbers import cell, metric_value

    rows = [
        (
            name,
            metric_value(value, name),
            " to ".join(metric_value(end, name) for end in result.intervals.get(name, ())),
            cell(result.baselines.get(name), name),
            f"Because {result.undefined[name]}." if value is None else meaning(name),
        )
        for name, value in result.metrics.items()
    ]
    return pl.DataFrame(rows, schema=["metric", "model", "95% interval", result.rival, "meaning"], orient="row")
