"""What the end of every kind of run shares."""

import timeit
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl

from tabpilot.analysis.evaluate import evaluate
from tabpilot.analysis.evaluation import Evaluation
from tabpilot.errors import TabpilotError
from tabpilot.experiment.dataset import Dataset
from tabpilot.findings import Finding
from tabpilot.scoring.model import MODEL_FILE, Model


def record_test(
    record: dict[str, Any], model: Model, test: pl.DataFrame, noticed: Sequence[Finding] = ()
) -> Evaluation | None:
    """Score the test table, and add its metrics and findings to the record. A useless one must not cost the run."""
    try:
        tested = evaluate(model, test)
        findings = tested.findings
    except TabpilotError as error:
        tested, findings = None, [Finding("rows-dropped", (), str(error))]
    record["test_metrics"] = tested and tested.metrics
    record["findings"] += [asdict(replace(one, message=f"Test table: {one.message}")) for one in [*noticed, *findings]]
    return tested


def speed_and_size(folder: Path, score_a_row: Callable[[], Any], tries: int = 10) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        seconds = min(timeit.repeat(score_a_row, number=1, repeat=tries))
    return {"row_microseconds": 1e6 * seconds, "model_bytes": (folder / MODEL_FILE).stat().st_size}


def column_table(model: Model, data: Dataset) -> pl.DataFrame:
    used, blanks = set(model.columns), data.parsed.head(data.training).null_count().row(0, named=True)
    rows = [(c.name, c.kind, blanks[c.name] / data.training, c.name in used) for c in data.schema.columns]
    return pl.DataFrame(rows, schema=["column", "kind", "missing", "used"], orient="row")
