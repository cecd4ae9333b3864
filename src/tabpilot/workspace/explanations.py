"""Explaining an experiment's model, on a data set or else on the rows that it was trained on."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

import tabpilot as tp
from tabpilot.data.names import match_columns
from tabpilot.data.text import as_text, is_text
from tabpilot.errors import TabpilotError
from tabpilot.workspace.database import Row, plain
from tabpilot.workspace.models import Saved, saved_model, shown

if TYPE_CHECKING:
    from tabpilot.workspace.home import Workspace

View = Literal["importance", "dependence", "surrogate", "fairness"]
_SUGGESTED = 200


def explain_row(workspace: "Workspace", id: int, dataset: int | None, row: int) -> Row:
    """One row, counted from 1: its `prediction`, `contributions`, `reasons` and the `inputs` that the model reads."""
    return workspace.aside.call(_explained, *_subject(workspace, id, dataset), row)


def what_if(workspace: "Workspace", id: int, dataset: int | None, row: int, changes: Row) -> Row:
    return workspace.aside.call(_changed, *_subject(workspace, id, dataset), row, changes)


def explain_model(workspace: "Workspace", id: int, dataset: int | None, view: View, columns: list[str]) -> Row:
    if view == "fairness" and dataset is None:
        raise TabpilotError("Fairness needs labelled rows that the model never saw. Choose such a data set.")
    if dataset and view in ("importance", "fairness"):
        workspace.datasets.observed(dataset)
    return workspace.aside.call(_viewed, *_subject(workspace, id, dataset), view, columns, dataset is None)


def _subject(workspace: "Workspace", id: int, dataset: int | None) -> tuple[Saved, Path]:
    saved = saved_model(workspace, id)
    rows = workspace.datasets.path(dataset) if dataset else saved.folder / "data" / "training.parquet"
    if not rows.exists():
        raise TabpilotError("The experiment's folder no longer holds its training rows. Choose a data set.")
    return saved, rows


@lru_cache(maxsize=1)
def _parsed(saved: Saved, path: Path) -> pl.DataFrame:
    """The whole of a column may settle how its dates or numbers are read. It is kept for the next question."""
    model = saved.load()
    rows = match_columns(pl.read_parquet(path, glob=False), model.columns)
    written = [c for c in model.schema.columns if c.kind in ("date", "number") and c.name in rows]
    return rows.with_columns(c.parse(rows[c.name]) for c in written if is_text(rows[c.name]))


def _one_row(saved: Saved, path: Path, number: int) -> pl.DataFrame:
    rows = _parsed(saved, path)
    if not 1 <= number <= len(rows):
        raise TabpilotError(f"There is no row {number:,}. Choose from 1 to {len(rows):,}.")
    return rows.slice(number - 1, 1)


def _explained(saved: Saved, path: Path, number: int) -> Row:
    model, row = saved.load(), _one_row(saved, path, number)
    explained = tp.explain(model, row, reasons=3).row(0, named=True)
    inputs = [
        {"name": c.name, "value": as_text(row[c.name])[0], "levels": getattr(c, "levels", ())[:_SUGGESTED]}
        for c in model.schema.columns
    ]
    return plain(
        {
            "prediction": model.predict(row).row(0, named=True),
            "contributions": {name: value for name, value in explained.items() if name.startswith("contrib_")},
            "reasons": [text for name, text in explained.items() if name.startswith("reason_") and text],
            "inputs": inputs,
        }
    )


def _changed(saved: Saved, path: Path, number: int, changes: Row) -> Row:
    return shown(tp.what_if(saved.load(), _one_row(saved, path, number), changes))


def _viewed(saved: Saved, path: Path, view: View, columns: list[str], trained_on: bool) -> Row:
    model, rows = saved.load(), pl.read_parquet(path, glob=False)
    if trained_on:  # With their labels, importance would measure what the model has memorised.
        rows = rows[:, model.columns]
    named: list[Any] = [columns] if view in ("dependence", "fairness") else []
    return shown(getattr(tp, view)(model, rows, *named))
