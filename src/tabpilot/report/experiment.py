"""The last part of a run: scoring the test table, timing and explaining the model, and writing the report."""

from dataclasses import asdict, replace

import numpy as np
import polars as pl

from tabpilot.analysis.drift import measure_drift
from tabpilot.analysis.evaluation import Evaluation, evaluate_together
from tabpilot.analysis.predictors import head_rows
from tabpilot.analysis.scored import Scored
from tabpilot.experiment.dataset import Dataset
from tabpilot.experiment.folder import write_record
from tabpilot.experiment.results import Experiment
from tabpilot.experiment.study import Study
from tabpilot.explaining.fairness import Fairness, measure_fairness
from tabpilot.explaining.overview import MOST_ROWS, explain_within
from tabpilot.explaining.subject import Subject
from tabpilot.findings import Finding
from tabpilot.report.finishing import column_table, record_test, speed_and_size
from tabpilot.report.pages import write_page
from tabpilot.report.text import text_sections
from tabpilot.scoring.model import Model
from tabpilot.scoring.sketches import Sketches, some_rows

_EFFORT = (30, 8_000)
"""A light bootstrap, since the report is written inside the time limit."""
_SLICED_COLUMNS, _FAIRNESS_ROWS, _FAIRNESS_TARGETS = 10, 100_000, 12


def finish_experiment(
    experiment: Experiment, study: Study, audited: list[np.ndarray], test: pl.DataFrame | None
) -> None:
    """`audited` holds each target's predictions for the audit rows."""
    model, record, data = experiment.model, experiment.record, study.data
    tested = None if test is None else record_test(record, model, test, _drift(data, test))
    sample = data.parsed[some_rows(data.training, MOST_ROWS)]
    explained = explain_within(Subject(model), model.schema.encode(sample), study.settings.time_limit)
    importance = explained.importance.columns
    if fairness := _fairness(experiment, study):
        record["findings"] += [asdict(finding) for finding in fairness.findings]
        record["fairness"] = fairness.to_dict()
    row = sample.row(len(sample) // 2, named=True)
    record["importance"] = importance.to_dicts()
    record |= speed_and_size(experiment.folder, lambda: model.predict_row(row))
    write_record(experiment.folder, record)

    scored = _scored(model, study, study.scheme.audit, audited)
    audit = _audit(study, scored, importance["column"].head(_SLICED_COLUMNS).to_list())
    write_page(
        experiment.report,
        "experiment.html",
        experiment=experiment,
        record=record,
        rotates=study.scheme.rotates,
        audit=_light(audit),
        places=data.positions[study.scheme.audit],
        tested=tested and _light(tested),
        explained=explained,
        fairness=fairness,
        texts=text_sections(model, study, scored),
        columns=column_table(model, data),
    )


def _drift(data: Dataset, test: pl.DataFrame) -> list[Finding]:
    """In every column, used or not."""
    sketches = Sketches.of(data.schema, data.block[: data.training], data.schema.features)
    return measure_drift(data.schema, sketches, data.schema.encode(test[some_rows(len(test))]).block).findings


def _scored(model: Model, study: Study, rows: np.ndarray, predictions: list[np.ndarray]) -> list[Scored]:
    data, clock = study.data, study.settings.time_column
    shared = {
        "w": data.weight[rows],
        "groups": None if study.scheme.groups is None else study.scheme.groups[rows],
        "times": data.parsed[clock][rows] if clock and clock in data.parsed else None,
    }
    return [
        replace(head_rows(model, head, target.y[rows], p), guess=head.guess, **shared)
        for head, target, p in zip(model.heads, data.targets, predictions, strict=True)
    ]


def _audit(study: Study, scored: list[Scored], sliced: list[str]) -> Evaluation:
    inputs = study.data.parsed[sliced][study.scheme.audit] if sliced else None
    return evaluate_together(", ".join(study.settings.target), scored, inputs)


def _fairness(experiment: Experiment, study: Study) -> Fairness | None:
    """On the out-of-fold predictions of every fold, since the audit fold alone has too few rows of a minority."""
    model, data, subject = experiment.model, study.data, Subject(experiment.model)
    if data.protected is None:
        return None
    held_out = np.flatnonzero(study.scheme.fold >= 0)
    some = some_rows(len(held_out), _FAIRNESS_ROWS)
    rows, names = held_out[some], [one.name for one in subject.outputs]
    outputs = experiment.holdout_predictions[some, names].to_numpy()
    scored = _scored(model, study, rows, [outputs[:, subject.heads == k] for k in range(len(model.heads))])
    inputs = model.schema.encode(data.parsed[rows])
    return measure_fairness(subject, scored[:_FAIRNESS_TARGETS], data.protected[rows], inputs)


def _light(evaluation: Evaluation) -> Evaluation:
    return replace(evaluation, effort=_EFFORT, targets={name: _light(one) for name, one in evaluation.targets.items()})
