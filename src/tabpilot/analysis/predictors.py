"""Scoring labelled rows with any of the things that can be judged: a model, an estimator or columns of predictions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tabpilot.analysis.arrays import as_columns, code_classes, pair_up
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import Kind, Scored, count_unseen_as_errors, usable_rows
from tabpilot.data.names import match_columns
from tabpilot.errors import TabpilotError, blaming, unknown
from tabpilot.experiment.results import Experiment
from tabpilot.findings import Finding
from tabpilot.scoring.model import Head, Model, load
from tabpilot.scoring.sketches import some_rows
from tabpilot.tasks.classification import Classification

Paired = tuple[Scored, list[str]]
PICKLES = (".pkl", ".pickle", ".joblib")


class Predictions:
    """Stands for a model whose predictions are already in the rows: one column, or one for each class."""

    def __init__(self, *columns: str, classes: Sequence[Any] | None = None, task: str | None = None) -> None:
        self.columns, self.classes, self.task = columns, classes, task

    def __repr__(self) -> str:
        return ", ".join(self.columns)


@dataclass(frozen=True)
class Choices:
    """What the user may overrule about two-class decisions."""

    positive_class: Any = None
    threshold: float | None = None
    costs: dict[str, float] | None = None

    def __post_init__(self) -> None:
        for name, cost in (self.costs or {}).items():
            if name not in ("false_positive", "false_negative"):
                raise unknown("cost", name, ["false_positive", "false_negative"])
            if not 0 <= cost < np.inf:
                raise TabpilotError(f"The cost of a {name} must be zero or more, not {cost!r}.")

    def applied(self, scored: Scored) -> Scored:
        if self.threshold is None and not self.costs:
            return scored
        if scored.task != "binary":
            raise TabpilotError(
                f"threshold and costs apply only to two classes, and {scored.target!r} is {scored.task}."
            )
        threshold = scored.threshold if self.threshold is None else self.threshold
        if scored.kind != "scores" and not 0 <= threshold <= 1:
            raise TabpilotError(f"threshold must be from 0 to 1, not {threshold!r}.")
        return replace(scored, threshold=threshold, costs=self.costs or scored.costs)


def open_predictor(source: Any, trust: bool = False) -> Any:
    """A path becomes the model in it, or with `trust` the pickled estimator. An experiment stands for its model."""
    if isinstance(source, Experiment):
        return source.model
    if not isinstance(source, str | os.PathLike):
        if isinstance(source, Model | Predictions) or hasattr(source, "predict"):
            return source
        raise TabpilotError(f"A model must be tabpilot's, a path or an estimator, not {type(source).__name__}.")
    if Path(source).suffix.lower() not in PICKLES:
        return load(Path(source), trust)
    if not trust:
        raise TabpilotError(
            f"{source} is a pickle, which can run any code. If you trust it, pass --trust or trust=True."
        )
    import joblib

    with blaming(f"Reading {source}"):
        return open_predictor(joblib.load(source))


def open_model(source: Any, trust: bool = False) -> Model:
    model = open_predictor(source, trust)
    if not isinstance(model, Model):
        raise TabpilotError(f"This needs a tabpilot model, not {type(model).__name__}.")
    return model


def score_rows(predictor: Any, rows: Rows, findings: list[Finding], choices: Choices | None = None) -> list[Scored]:
    """One entry for each target or tag."""
    choices = choices or Choices()
    if isinstance(predictor, Model):
        rows, paired = rows.with_defaults(predictor.roles), _from_model(predictor, rows, choices, findings)
    elif isinstance(predictor, Predictions):
        paired = [_from_columns(predictor, rows, choices, findings)]
    else:
        paired = [_from_estimator(predictor, rows, choices, findings)]
    return settle(paired, rows, choices, findings)


def settle(paired: list[Paired], rows: Rows, choices: Choices, findings: list[Finding]) -> list[Scored]:
    """Add the rows' roles and the user's choices, and deal with blank and unseen labels."""
    w, groups, times = rows.weights(), rows.groups(), rows.times()
    return [
        count_unseen_as_errors(
            usable_rows(choices.applied(replace(scored, w=w, groups=groups, times=times)), findings), unseen, findings
        )
        for scored, unseen in paired
    ]


def head_rows(model: Model, head: Head, y: np.ndarray, p: np.ndarray) -> Scored:
    classes = head.task.spellings if isinstance(head.task, Classification) else ()
    kind: Kind = "probabilities" if classes else "values"
    rows = Scored(head.task.target, y, p, np.ones(len(y)), np.arange(len(y)), kind, classes, head.task.cutoff)
    return replace(rows, costs=model.costs, preferred=head.score.metric, inputs=len(model.columns))


def _from_model(model: Model, rows: Rows, choices: Choices, findings: list[Finding]) -> list[Paired]:
    if choices.positive_class is not None:
        raise TabpilotError("A tabpilot model's positive class is set when it is trained. Leave positive_class out.")
    table = rows.table
    if rows.targets:
        if len(model.heads) > 1 and not model.tags:
            raise TabpilotError("This model has several targets, which are found by their names. Leave target out.")
        table = table.with_columns(rows.actual.alias((model.tags or model.heads[0].task).target))
    labels, encoded = model.labels(table), model.schema.encode(table)
    findings += encoded.findings + _overlap_findings(model, encoded.block)
    findings += model.tags.unseen(match_columns(table, [model.tags.target])) if model.tags else []
    paired = []
    for head, actual, p in zip(model.heads, labels, model.score_block(encoded.block, encoded.table), strict=True):
        task = head.task
        y, unseen = (
            code_classes(actual, task.spellings) if isinstance(task, Classification) else (task.encode(actual)[0], [])
        )
        paired.append((head_rows(model, head, y, p), unseen))
    return paired


def _overlap_findings(model: Model, block: np.ndarray) -> list[Finding]:
    share = model.sketches.fingerprint.overlap(block[some_rows(len(block), 500_000)]) if model.sketches else 0
    message = (
        f"About {max(share, 0.01):.0%} of these rows seem to have been trained on, so the metrics flatter the model. "
        "Evaluate on rows that it has not seen."
    )
    return [Finding("trained-on", (), message)] if share else []


def _from_columns(source: Predictions, rows: Rows, choices: Choices, findings: list[Finding]) -> Paired:
    for name in set(source.columns) - set(rows.table.columns):
        raise unknown("column", name, rows.table.columns)
    predicted = [rows.table[name] for name in source.columns]
    return pair_up(
        rows.actual,
        predicted,
        findings,
        task=source.task,
        classes=source.classes,
        positive_class=choices.positive_class,
    )


def _from_estimator(estimator: Any, rows: Rows, choices: Choices, findings: list[Finding]) -> Paired:
    actual, x, classes = rows.actual, rows.features(estimator), getattr(estimator, "classes_", None)
    kind: Kind
    with blaming(f"Predicting with {type(estimator).__name__}"):
        if classes is None:
            kind, output = "values", estimator.predict(x)
        elif hasattr(estimator, "predict_proba"):
            kind, output = "probabilities", estimator.predict_proba(x)
        elif hasattr(estimator, "decision_function") and len(classes) == 2:
            kind, output = "scores", np.outer(estimator.decision_function(x), [-1, 1])
        else:
            kind, output = "labels", estimator.predict(x)
    scored, unseen = pair_up(
        actual,
        as_columns(output, "predicted"),
        findings,
        task="regression" if classes is None else None,
        classes=None if classes is None else np.asarray(classes).tolist(),
        positive_class=choices.positive_class,
        kind=kind,
    )
    if scored.task == "binary" and kind != "labels":
        with blaming(f"Predicting with {type(estimator).__name__}"):
            labels = as_columns(estimator.predict(x), "predicted")[0]
        scored = replace(scored, threshold=_own_threshold(scored, code_classes(labels, scored.classes)[0] == 1))
    return replace(scored, inputs=x.shape[1]), unseen


def _own_threshold(scored: Scored, positive: np.ndarray) -> float:
    """The nearest to the usual one that gives an estimator's own labels: it may break ties, or have been tuned."""
    scores = scored.p[:, 0].astype(float)
    low, high = np.nextafter(scores[~positive].max(initial=-np.inf), np.inf), scores[positive].min(initial=np.inf)
    return float(np.clip(scored.threshold, low, high)) if low <= high else scored.threshold
