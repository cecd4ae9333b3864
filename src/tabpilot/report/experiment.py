"""The last part of a run: scoring the test table, timing the model and writing the report."""

import timeit
import warnings
from dataclasses import asdict

import numpy as np
import polars as pl

from tabpilot.analysis.evaluation import evaluate, evaluate_head
from tabpilot.analysis.importance import column_importance
from tabpilot.experiment.folder import write_record
from tabpilot.experiment.results import Experiment
from tabpilot.experiment.study import Study
from tabpilot.metrics.catalogue import METRICS
from tabpilot.report.charts import evaluation_charts, importance_chart
from tabpilot.report.pages import write_page
from tabpilot.scoring.model import MODEL_FILE


def finish_experiment(
    experiment: Experiment, study: Study, audited: list[np.ndarray], test: pl.DataFrame | None
) -> None:
    """`audited` holds each target's predictions for the audit rows."""
    model, record, data, rows = experiment.model, experiment.record, study.data, study.scheme.audit
    tested = None if test is None else evaluate(model, test, weight_column=study.settings.weight_column)
    if tested:
        record["test_metrics"] = tested.metrics
        record["findings"] += [asdict(finding) for finding in tested.findings]

    sample = data.parsed[np.random.default_rng(0).permutation(data.training)[:1000]]
    seconds = 0.1 + 0.005 * min(study.settings.time_limit or 60, 200)
    importance = column_importance(model, model.schema.encode(sample), seconds)
    row = sample.row(0, named=True)
    with warnings.catch_warnings(action="ignore"):
        record["row_microseconds"] = 1e6 * min(timeit.repeat(lambda: model.predict_row(row), number=1, repeat=10))
    record["importance"] = importance.to_dicts()
    record["model_bytes"] = (experiment.folder / MODEL_FILE).stat().st_size
    write_record(experiment.folder, record)

    sections = []
    for head, target, p in zip(model.heads, data.targets, audited, strict=True):
        evaluation = evaluate_head(head, target.y[rows], p, data.weight[rows], [])
        sections.append({"head": head, "evaluation": evaluation, "charts": evaluation_charts(evaluation)})
    write_page(
        experiment.report,
        "experiment.html",
        experiment=experiment,
        record=record,
        sections=sections,
        tested=tested,
        importance=importance_chart(importance),
        meanings={name: metric.meaning for name, metric in METRICS.items()},
    )
