"""How well a model does on labelled rows: `evaluate`, and its siblings for bare predictions and for clusters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.arrays import as_columns, pair_up
from tabpilot.analysis.evaluation import Evaluation, defined, evaluate_together, undefined_findings
from tabpilot.analysis.forecast import evaluate_forecast
from tabpilot.analysis.predictors import Choices, Predictions, open_predictor, score_rows, settle
from tabpilot.analysis.requirements import Requirement
from tabpilot.analysis.rows import Rows
from tabpilot.data.names import match_columns
from tabpilot.data.numbers import as_number
from tabpilot.data.text import as_text
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.scoring.model import Model
from tabpilot.scoring.sketches import some_rows

MOST_CLUSTERED = 10_000


def evaluate(
    model: Any,
    rows: Any,
    target: Any = None,
    *,
    weight_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    positive_class: Any = None,
    threshold: float | None = None,
    costs: dict[str, float] | None = None,
    forecast: Any = None,
    require: str | Sequence[str] = (),
    trust: bool = False,
) -> Evaluation:
    """Judge a tabpilot model (or its file or folder), a fitted scikit-learn estimator or `Predictions`.

    A tabpilot model knows its target, and uses its own weight, group and time columns if the rows have them. For the
    others, `target` is the name of the column of actual values, or those values. With a forecaster, `forecast` is
    a table that it gave earlier, which is judged in place of a new one.
    """
    requirements, predictor = _parse(require), open_predictor(model, trust)
    labelled = Rows.of(rows, target, weight=weight_column, group=group_column, time=time_column)
    findings: list[Finding] = []
    choices = Choices(positive_class, threshold, costs)
    if isinstance(predictor, Forecaster):
        evaluation = evaluate_forecast(predictor, labelled, choices, findings, forecast)
        subject = describe(predictor) if forecast is None else "a saved forecast"
        return _concluded(replace(evaluation, subject=subject), findings, requirements)
    if forecast is not None:
        raise TabpilotError(f"forecast needs a model that forecasts, and {describe(predictor)} does not.")
    scored = score_rows(predictor, labelled, findings, choices)
    name, inputs = ", ".join(one.target for one in scored), labelled.inputs
    if isinstance(predictor, Model):
        name = predictor.tags.target if predictor.tags else name
        inputs = match_columns(labelled.table, predictor.columns)[:, predictor.columns]
    elif isinstance(predictor, Predictions):
        inputs = inputs.drop(*predictor.columns, strict=False)
    return _concluded(
        replace(evaluate_together(name, scored, inputs), subject=describe(predictor)), findings, requirements
    )


def evaluate_predictions(
    actual: Any,
    predicted: Any,
    *,
    sample_weight: Any = None,
    classes: Sequence[Any] | None = None,
    task: str | None = None,
    groups: Any = None,
    times: Any = None,
    positive_class: Any = None,
    threshold: float | None = None,
    costs: dict[str, float] | None = None,
    require: str | Sequence[str] = (),
) -> Evaluation:
    """Judge predictions from any model: values, labels, the positive class's probability, or one for each class.

    `classes` names the columns of probabilities in order, and of two the second is positive. If `actual` has several
    columns, each is a target or tag, and is paired with the same column of `predicted`.

    >>> evaluate_predictions([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).metrics["auc"]
    0.75
    """
    requirements, targets, columns = _parse(require), as_columns(actual, "actual"), as_columns(predicted, "predicted")
    if len(targets) > 1 and len(columns) != len(targets):
        raise TabpilotError(f"There are {len(targets)} columns of actual values but {len(columns)} of predictions.")
    findings: list[Finding] = []
    paired = [
        pair_up(values, its, findings, task=task, classes=classes, positive_class=positive_class)
        for values, its in zip(targets, [columns] if len(targets) == 1 else [[c] for c in columns], strict=True)
    ]
    rows = _side_columns(len(targets[0]), weight=sample_weight, group=groups, time=times)
    scored = settle(paired, rows, Choices(positive_class, threshold, costs), findings)
    return _concluded(evaluate_together(", ".join(one.target for one in scored), scored), findings, requirements)


def evaluate_clusters(
    rows: Any, clusters: Any, *, weight_column: str | None = None, require: str | Sequence[str] = ()
) -> Evaluation:
    """The silhouette and Dunn index of rows of numbers, unscaled. `clusters` is a column's name or its values."""
    from tabpilot.metrics.clustering import cluster_metrics

    given, findings = Rows.of(rows, clusters, weight=weight_column), []
    labels, w = as_text(given.actual), given.weights()
    if not given.inputs.width:
        raise TabpilotError("There are no columns to measure distances with.")
    x = np.column_stack([as_number(column).to_numpy() for column in given.inputs])
    for name, bad in zip(
        [*given.inputs.columns, labels.name], [*~np.isfinite(x).T, labels.is_null().to_numpy()], strict=True
    ):
        if bad.any():
            raise TabpilotError(f"Column {name!r} is blank or not a number in row {bad.argmax() + 1}. Fill or drop it.")
    used = np.flatnonzero(w)[some_rows(int((w > 0).sum()), MOST_CLUSTERED)]
    if len(used) < len(w):
        message = f"{len(used):,} of {len(w):,} rows are used: at most {MOST_CLUSTERED:,}, and none of weight 0."
        findings.append(Finding("sampled", (), message, "note"))
    metrics = defined(cluster_metrics(x[used], labels.rank("dense").to_numpy()[used], w[used]))
    why = "there is only one cluster, or none with two different rows"
    undefined = {name: why for name, value in metrics.items() if value is None}
    findings += undefined_findings(labels.name, undefined)
    evaluation = Evaluation(
        labels.name, len(used), "silhouette", metrics, dict.fromkeys(metrics), undefined, subject="clusters"
    )
    return _concluded(evaluation, findings, _parse(require))


def describe(predictor: Any) -> str:
    if isinstance(predictor, Model):
        return f"tabpilot model {predictor.id}"
    return f"column {predictor}" if isinstance(predictor, Predictions) else type(predictor).__name__


def _parse(require: str | Sequence[str]) -> list[Requirement]:
    return [Requirement.parse(text) for text in ([require] if isinstance(require, str) else require)]


def _side_columns(count: int, **given: Any) -> Rows:
    columns = [as_columns(values, role)[0].alias(role) for role, values in given.items() if values is not None]
    for column in columns:
        if len(column) != count:
            raise TabpilotError(f"There are {count:,} actual values but {len(column):,} {column.name}s.")
    table = pl.DataFrame(columns or {"row": np.zeros(count, np.int8)})
    return Rows(table, (), {column.name: column.name for column in columns})


def _concluded(evaluation: Evaluation, findings: list[Finding], requirements: list[Requirement]) -> Evaluation:
    evaluation.findings[:] = dict.fromkeys([*findings, *evaluation.findings])
    for requirement in requirements:
        value, evaluation.requirements[requirement.text] = requirement.check(evaluation)
        if not evaluation.requirements[requirement.text]:
            shown = "undefined" if value is None else f"{value:.5g}"
            message = f"The requirement {requirement.text} is not met: it is {shown}."
            evaluation.findings.append(Finding("requirement-failed", (), message))
    return evaluation
