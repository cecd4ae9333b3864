"""How well a model does on labelled rows."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError, listed
from tabpilot.experiment.checks import read_weights
from tabpilot.findings import Finding
from tabpilot.metrics import classification
from tabpilot.metrics.catalogue import metrics_for
from tabpilot.scoring.model import Head, Model, load
from tabpilot.tasks.classification import Classification


@dataclass(frozen=True)
class Evaluation:
    """`metrics` are None where undefined, and `baselines` are what a constant guess scores on the same rows."""

    rows: int
    metrics: dict[str, float | None]
    baselines: dict[str, float | None]
    curves: dict[str, pl.DataFrame]
    confusion: pl.DataFrame | None = None
    findings: list[Finding] = field(default_factory=list)


def evaluate(model: Any, rows: Any, *, weight_column: str | None = None) -> Evaluation:
    """Score labelled rows with a model, or with the one in a file or experiment's folder."""
    model = model if isinstance(model, Model) else load(model)
    table = load_table(rows)
    labels, weights = model.labels(table), read_weights(table, weight_column)
    predictions, findings = model.score_table(table)
    head, p = model.heads[0], predictions[0]
    y, usable = head.task.encode(labels[head.task.target])
    if not usable.any():
        raise TabpilotError(f"No row has a usable value of {head.task.target!r}.")
    if not usable.all():
        values = listed(labels[head.task.target].filter(pl.Series(~usable)).unique())
        findings.append(
            Finding("rows-dropped", (head.task.target,), f"{(~usable).sum():,} rows are left out: {values}.")
        )
    return evaluate_head(head, y[usable], p[usable], weights[usable], findings)


def evaluate_head(head: Head, y: np.ndarray, p: np.ndarray, w: np.ndarray, findings: list[Finding]) -> Evaluation:
    task, guess = head.task, np.broadcast_to(head.guess, p.shape)
    metrics = {m.name: _defined(m(y, p, w, task.cutoff)) for m in metrics_for(task.name)}
    baselines = {m.name: _defined(m(y, guess, w)) for m in metrics_for(task.name)}
    if undefined := [name for name, value in metrics.items() if value is None]:
        why = "the rows hold only one class" if isinstance(task, Classification) else "of the values in these rows"
        findings = [
            *findings,
            Finding("undefined-metric", (task.target,), f"{listed(undefined)}: undefined because {why}.", "note"),
        ]
    if not isinstance(task, Classification):
        residuals = pl.DataFrame({"predicted": p[:, 0], "residual": y - p[:, 0]})
        return Evaluation(len(y), metrics, baselines, {"residuals": residuals}, None, findings)
    matrix = classification.confusion(y, p, w, task.cutoff)
    confusion = pl.DataFrame(
        {"actual": task.spellings, **{f"predicted {n}": matrix[:, k] for k, n in enumerate(task.spellings)}}
    )
    curves = {}
    if task.width == 1 and metrics["auc"] is not None:
        _, counts = classification.sweep(y, p[:, 0], w)
        curves["roc"] = pl.DataFrame(
            {"fpr": np.append(0, 1 - counts.specificity()), "tpr": np.append(0, counts.recall())}
        )
    return Evaluation(len(y), metrics, baselines, curves, confusion, findings)


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value
