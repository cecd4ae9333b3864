"""A trained model: a schema, a graph of steps, and a head for each target."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabpilot.archive import Stored, read_archive, require, write_archive
from tabpilot.data.frames import is_pandas
from tabpilot.data.names import match_columns
from tabpilot.data.schema import Schema
from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding, warn
from tabpilot.metrics.score import Score
from tabpilot.scoring.graph import Graph
from tabpilot.scoring.sketches import Sketches
from tabpilot.scoring.steps import Block
from tabpilot.tasks.base import Task
from tabpilot.tasks.classification import Classification
from tabpilot.tasks.regression import Regression  # noqa: F401  (A model file may hold one.)
from tabpilot.tasks.tags import Tags
from tabpilot.tasks.unsupervised import Unsupervised

MODEL_FILE = "model.tabpilot"


@dataclass(frozen=True, eq=False)
class Head(Stored):
    """One target. `guess` is the constant prediction that the model is compared with."""

    task: Task
    score: Score
    guess: np.ndarray

    def check(self) -> None:
        require(hasattr(self.task, "name"), "the kind of task is not given")


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """Scores new rows. The graph's outputs are those of the `heads`, end to end.

    `about` holds the model's id, when and from what it was made, and which values from the data it keeps.
    `roles` names the weight, group and time columns of training, and `costs` are its costs of errors, for evaluation.
    """

    schema: Schema
    graph: Graph
    heads: tuple[Head, ...]
    tags: Tags | None = None
    label_types: dict[str, str] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    sketches: Sketches | None = None

    def check(self) -> None:
        self.graph.check_wiring(self.schema.features, {c.name for c in self.schema.columns if c.kind == "text"})
        outputs = sum(head.task.width for head in self.heads)
        require(0 < outputs == len(self.graph.outputs), "the graph's outputs do not match the targets")
        require(all(re.fullmatch(r"(U?Int|Float)\d+", name) for name in self.label_types.values()), "a type is unknown")
        for task in (head.task for head in self.heads):
            if isinstance(task, Classification) and task.target in self.label_types:
                pl.Series(task.classes).cast(getattr(pl, self.label_types[task.target]))
        # The heads run no kernel, so the quickest test of them is to answer for the least and greatest outputs.
        with np.errstate(all="ignore"):
            self.tabulate(self._finish(np.repeat(np.array([[0], [1]], np.float32), outputs, axis=1)))

    @property
    def id(self) -> str:
        return str(self.about.get("id"))

    @property
    def columns(self) -> list[str]:
        """The columns that rows must have."""
        return [column.name for column in self.schema.columns]

    @property
    def targets(self) -> list[str]:
        """The columns that hold the actual values."""
        return [self.tags.target] if self.tags else [head.task.target for head in self.heads]

    def predict(self, rows: Any) -> Any:
        """A table with one row of predictions for each row, in order: pandas for pandas, otherwise polars."""
        table = load_table(rows)
        predictions, findings = self.score_table(table)
        warn(findings)
        answers = self.tabulate(predictions)
        if is_pandas(rows):
            frame = answers.to_pandas(use_threads=False)
            frame.index = rows.index
            return frame
        return answers

    def predict_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """One row's predictions, under the same names as the columns that `predict` gives."""
        if not hasattr(row, "items"):
            raise TabpilotError(f"predict_row takes a dict from column names to values, not {type(row).__name__}.")
        values = self.schema.match_row({str(name): value for name, value in row.items()})
        block, findings = self.schema.encode_row(values)
        warn(findings)
        parsed = None
        if self.graph.reads_table:
            wanted = [column for column in self.schema.columns if column.name in self.graph.table_needs]
            parsed = pl.DataFrame([column.parse_one(values[column.name]) for column in wanted])
        answers = self._answers(self.score_block(block, parsed))
        return {
            name: (one.to_list() if isinstance(one, pl.Series) else one.tolist())[0] for name, one in answers.items()
        }

    def forecast(self, future: Any = None, history: Any = None) -> Any:
        """The next periods of each series, from a model that was trained with `horizon`."""
        raise TabpilotError("This model does not forecast. Use predict, or train with time_column and horizon.")

    def score_table(self, table: pl.DataFrame) -> tuple[list[np.ndarray], list[Finding]]:
        """Each head's probabilities or values, as metrics take them, and what was odd about the rows."""
        encoded = self.schema.encode(table)
        return self.score_block(encoded.block, encoded.table), encoded.findings

    def score_block(self, block: Block, parsed: pl.DataFrame | None) -> list[np.ndarray]:
        return self._finish(self._run(block, parsed))

    def tabulate(self, predictions: list[np.ndarray]) -> pl.DataFrame:
        columns = (_as_series(name, values) for name, values in self._answers(predictions).items())
        types = self.label_types
        return pl.DataFrame([one.cast(getattr(pl, types[one.name])) if one.name in types else one for one in columns])

    def labels(self, table: pl.DataFrame) -> pl.DataFrame:
        """The column of actual values for each head."""
        if isinstance(self.heads[0].task, Unsupervised):
            raise self.heads[0].task.refusal()
        table = match_columns(table, self.targets)
        for target in self.targets:
            if target not in table:
                raise TabpilotError(f"The rows have no column {target!r}, which holds the actual values.")
        return self.tags.spread(table) if self.tags else table[self.targets]

    def save(self, path: str | Path) -> None:
        write_archive(Path(path), self)

    @cached_property
    def _run(self) -> Callable[[Block, pl.DataFrame | None], Block]:
        return self.graph.bind(self.schema.features)

    def _finish(self, output: Block) -> list[np.ndarray]:
        start, predictions = 0, []
        for head in self.heads:
            predictions.append(head.task.finish(output[:, start : start + head.task.width]))
            start += head.task.width
        return predictions

    def _answers(self, predictions: list[np.ndarray]) -> dict[str, Any]:
        answers: dict[str, Any] = {}
        for head, p in zip(self.heads, predictions, strict=True):
            answers |= head.task.answer(p)
        return self.tags.gather(answers) if self.tags else answers

    def __repr__(self) -> str:
        return f"<tabpilot model {self.id}: {'; '.join(head.task.describe() for head in self.heads)}>"


def _as_series(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind == "U":
        return pl.Series(name, values.tolist(), pl.String)  # Several times quicker than from the array.
    return pl.Series(name, values)


def label_types(table: pl.DataFrame, tasks: list[Task]) -> dict[str, str]:
    """The exact type of each numeric label, which its Python value does not carry."""
    types = {task.target: table[task.target].dtype for task in tasks if isinstance(task, Classification)}
    return {name: str(dtype) for name, dtype in types.items() if dtype.is_integer() or dtype.is_float()}


def load(path: str | Path, trust: bool = False) -> Model:
    """Read a model from its file, or from an experiment's folder. Custom recipes in it need `trust` to run."""
    import tabpilot.scoring.forecast.kinds  # noqa: F401  (The file may hold them, and they build on this module.)

    path = Path(path)
    try:
        return read_archive(path / MODEL_FILE if path.is_dir() else path, Model, trust)
    except TabpilotError:
        from tabpilot.data.paths import TABLE_NAME

        if not path.is_file() or path.suffix.lower() == ".zip" or not re.search(TABLE_NAME, path.name):
            raise
    raise TabpilotError(
        f"{path} is a table, not a model. Give a model file or an experiment's folder. To judge saved predictions, use "
        "`tabpilot evaluate DATA --predicted COLUMN --target COLUMN` or `tabpilot evaluate MODEL DATA --forecast FILE`."
    )
