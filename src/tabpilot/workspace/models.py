"""Using an experiment's model. It is loaded only in a worker, since it may hold a recipe's code."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

import tabpilot as tp
from tabpilot.data.outputs import with_input_columns
from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding
from tabpilot.report.fragments import render_fragment
from tabpilot.workspace.database import Row, plain
from tabpilot.workspace.datasets import PREDICTED

if TYPE_CHECKING:
    from tabpilot.analysis.reportable import Reportable
    from tabpilot.workspace.home import Workspace


@dataclass(frozen=True)
class Saved:
    """Where a model is. Its `id` changes when the run is resumed, so a worker never answers from an old one."""

    folder: Path
    trusted: bool
    id: str

    def load(self) -> "tp.Model":
        return _load(self)


@lru_cache(maxsize=4)
def _load(saved: Saved) -> "tp.Model":
    try:
        return tp.load(saved.folder, saved.trusted)
    except TabpilotError as error:
        raise TabpilotError(str(error).replace("pass trust=True (or --trust)", "say so on its Overview")) from error


def saved_model(workspace: "Workspace", id: int) -> Saved:
    row = workspace.experiments.get(id)
    if "model_id" not in row["summary"]:
        raise TabpilotError(row["error"] or f"The experiment {row['name']!r} has no model yet.")
    return Saved(workspace.experiments.folder(row), bool(row["trusted"]), row["summary"]["model_id"])


def shown(result: "Reportable") -> Row:
    """A result as plain data, with the `html` of its report's body."""
    return plain(result.to_dict()) | {"html": render_fragment(result.template, result=result)}


def predict(workspace: "Workspace", id: int, dataset: int) -> Row:
    """A new data set: the rows with their predictions."""
    datasets, findings = workspace.datasets, list[Finding]()
    source, path = datasets.get(dataset), datasets.path(dataset)
    answers = workspace.aside.call(_predicted, saved_model(workspace, id), path, findings=findings)
    rows = load_table(path)
    table = with_input_columns(answers, rows, rows.columns)
    names = dict(zip(rows.columns, table.columns, strict=False))
    kinds, known = ({names[name]: one[name] for name in one} for one in (source["kinds"], datasets.columns(dataset)))
    return _keep(workspace, id, table, f"{source['name']} (predictions)", findings, kinds=kinds, known=known)


def forecast(workspace: "Workspace", id: int, future: int | None, history: int | None) -> Row:
    """A new data set: the next periods of each series."""
    datasets, findings, name = workspace.datasets, list[Finding](), workspace.experiments.get(id)["name"]
    tables = [datasets.path(dataset) if dataset else None for dataset in (future, history)]
    table = workspace.aside.call(_forecast, saved_model(workspace, id), *tables, findings=findings)
    return _keep(workspace, id, table, f"{name} (forecast)", findings)


def compare(workspace: "Workspace", ids: list[int], dataset: int) -> Row:
    """Test several models against each other on one labelled data set."""
    models = {f"{workspace.experiments.get(id)['name']} #{id}": saved_model(workspace, id) for id in ids}
    return workspace.aside.call(_compared, models, workspace.datasets.observed(dataset))


def _keep(workspace: "Workspace", id: int, table: pl.DataFrame, name: str, findings: list[Finding], **more: Row) -> Row:
    maker = f"{workspace.experiments.get(id)['name']} #{id}"
    return workspace.datasets.add(table, name, f"From {maker}", findings, steps=[{PREDICTED: maker}], **more)


def _predicted(saved: Saved, path: Path) -> pl.DataFrame:
    return saved.load().predict(path)


def _forecast(saved: Saved, future: Path | None, history: Path | None) -> pl.DataFrame:
    return saved.load().forecast(future, history)


def _compared(models: dict[str, Saved], rows: Path) -> Row:
    return shown(tp.compare({name: saved.load() for name, saved in models.items()}, rows))
