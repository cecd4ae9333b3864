"""From a request's body to an answer's. It calls only what a user would, so it suits every kind of model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl
from pydantic_core import to_json

from tabpilot.errors import TabpilotError
from tabpilot.explaining.contributions import explain
from tabpilot.findings import Finding, collecting
from tabpilot.scoring.model import Model
from tabpilot.scoring.samples import made_up_rows
from tabpilot.serve.rows import Rows, read_rows, refuse_unreadable

MOST_ROWS, MOST_EXPLAINED = 100_000, 100


@dataclass(frozen=True)
class Answer:
    body: bytes
    rows: int
    findings: list[Finding]


def predictions(model: Model, body: bytes) -> Answer:
    def predict(rows: Rows) -> Any:
        if rows.count == 1:
            return [model.predict_row({name: values[0] for name, values in rows.columns.items()})]
        return model.predict(_table(rows))

    return _answer(model, read_rows(body, model.columns, MOST_ROWS), "predictions", predict)


def explanations(model: Model, body: bytes, **options: Any) -> Answer:
    rows = read_rows(body, model.columns, MOST_EXPLAINED)
    return _answer(model, rows, "explanations", lambda rows: explain(model, _table(rows), **options))


def example_body(model: Model, rows: int = 1, odd: float = 0.0) -> bytes:
    return to_json({"rows": made_up_rows(model, rows, odd).to_dicts()})


def rehearse(model: Model) -> None:
    """Take each path once, so that no request waits for compiling, and a model that cannot score is found out."""
    for rows in (1, 2, 64):
        predictions(model, example_body(model, rows))
    with suppress(TabpilotError):  # A recipe that refuses blanks, or a model that cannot be explained, still serves.
        explanations(model, example_body(model), samples=1, reasons=1)
        predictions(model, example_body(model, 64, odd=0.2))


def _answer(model: Model, rows: Rows, key: str, work: Callable[[Rows], Any]) -> Answer:
    with collecting() as findings:
        try:
            result = work(rows) if rows.count else []
        except TabpilotError:
            refuse_unreadable(rows, model.schema.columns)
            raise
    if unread := {name for finding in findings if finding.code == "unreadable-value" for name in finding.columns}:
        refuse_unreadable(rows, tuple(column for column in model.schema.columns if column.name in unread))
    lines = result.write_json().encode() if isinstance(result, pl.DataFrame) else to_json(result, inf_nan_mode="null")
    body = b'{"model":%b,"%b":%b,"findings":%b}' % (to_json(model.id), key.encode(), lines, to_json(findings))
    return Answer(body, rows.count, findings)


def _table(rows: Rows) -> Any:
    """Rows with no columns, which are all that a constant model needs, would make a table with no rows."""
    return rows.columns or {"row": [0] * rows.count}
