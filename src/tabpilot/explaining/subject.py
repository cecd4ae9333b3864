"""The model that is explained: its numeric outputs by name, on real rows and on mixtures of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from tabpilot.data.schema import Column, Encoded
from tabpilot.data.sources import load_table
from tabpilot.data.text import is_blank
from tabpilot.errors import TabpilotError, unknown
from tabpilot.scoring.model import Head, Model
from tabpilot.scoring.sketches import some_rows
from tabpilot.tasks.unsupervised import Clustering

_CELLS = 2**21


@dataclass(frozen=True)
class Output:
    """One number that the model gives for a row. `name` is its column in a prediction."""

    name: str
    target: str
    label: str | None = None

    @property
    def words(self) -> str:
        return f"the predicted {self.name}" if self.label is None else f"the chance that {self.target} is {self.label}"

    def amount(self, value: float) -> str:
        return figure(value) if self.label is None else f"{value:.1%}"

    def change(self, size: float) -> str:
        return figure(size) if self.label is None else f"{figure(100 * size)} percentage points"


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True, eq=False)
class Subject:
    model: Model

    @classmethod
    def of(cls, model: Any, trust: bool = False) -> Self:
        """From a model, an experiment or the path of either."""
        if not isinstance(model, Model):
            from tabpilot.analysis.predictors import open_model

            model = open_model(model, trust)
        if not model.graph.outputs:
            raise TabpilotError(
                "A forecast comes from each series' history, and not from one row's columns, so it cannot be explained "
                "this way. To see what a known column does, call forecast with other values of it."
            )
        return cls(model)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.model.schema.columns

    @cached_property
    def outputs(self) -> list[Output]:
        return [output for head in self.model.heads for output in self._outputs_of(head)]

    @cached_property
    def heads(self) -> np.ndarray:
        """The place of each output's head."""
        return np.array([k for k, head in enumerate(self.model.heads) for _ in self._outputs_of(head)])

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each column's features start in a block, and where the last end."""
        return np.cumsum([0, *(len(column.features) for column in self.columns)])

    def choose(self, output: Any = None) -> list[int]:
        """The outputs that a name stands for: one, or all of a target's. By default the first target's."""
        name = self.outputs[0].target if output is None else str(output)
        for field in ("name", "target", "label"):
            if found := [k for k, one in enumerate(self.outputs) if getattr(one, field) == name]:
                return found
        raise unknown("output", output, [one.name for one in self.outputs])

    def place(self, column: str) -> int:
        if column not in self.model.columns:
            raise unknown("column of the model named", column, self.model.columns)
        return self.model.columns.index(column)

    def is_labelled(self, table: pl.DataFrame) -> bool:
        """Whether the table has a column for each target, with something in it."""
        try:
            return not any(is_blank(labels).all() for labels in self.model.labels(table))
        except TabpilotError:
            return False

    def read(self, rows: Any, most: int | None = None, role: str = "table") -> Encoded:
        """The rows, of which there must be some, or a sample of `most`."""
        table = load_table(rows)
        if table.is_empty():
            raise TabpilotError(f"The {role} has no rows.")
        encoded = self.model.schema.encode(table)
        return encoded if most is None else take(encoded, some_rows(len(table), most))

    def score(self, block: np.ndarray, table: pl.DataFrame | None) -> np.ndarray:
        """An array of (rows, outputs)."""
        return np.hstack(self.model.score_block(block, table)) if len(block) else np.empty((0, len(self.outputs)))

    def batches(self, units: int, rows_each: int) -> Iterator[np.ndarray]:
        """Number some units of work, and group them so that each group's rows fill a block of a few megabytes."""
        step = max(1, _CELLS // (max(rows_each, 1) * (self.starts[-1] + len(self.outputs))))
        return (np.arange(start, min(start + step, units)) for start in range(0, units, step))

    def _outputs_of(self, head: Head) -> list[Output]:
        task, tags = head.task, self.model.tags
        if tags:
            return [Output(task.target, tags.target, task.target.removeprefix(f"{tags.target}."))]
        if isinstance(task, Clustering):
            chances = [Output(name, task.target, str(k)) for k, name in enumerate(task.finished[:-1])]
            return [*chances, Output("distance", "distance")]
        labels = getattr(task, "classes", ())[-task.width :]
        return [Output(f"{task.target}.{label}", task.target, str(label)) for label in labels] or [
            Output(task.target, task.target)
        ]


class Pool:
    """Rows, numbered end to end, from which new ones are mixed column by column."""

    def __init__(self, subject: Subject, *parts: Encoded) -> None:
        self.subject = subject
        self.features = np.ascontiguousarray(np.vstack([part.block for part in parts]).T)
        self.owners = np.repeat(np.arange(len(subject.columns)), np.diff(subject.starts))
        self.parsed = {
            name: pl.concat([part.table[name] for part in parts], rechunk=True)
            for name in subject.model.columns
            if name in subject.model.graph.table_needs
        }

    def score(self, sources: np.ndarray) -> np.ndarray:
        """The outputs for mixed rows. Row `k` takes its column `j` from the pool's row `sources[j, k]`."""
        block = np.empty((len(self.features), sources.shape[1]), np.float32)
        for values, owner, out in zip(self.features, self.owners, block, strict=True):
            values.take(sources[owner], out=out, mode="wrap")  # The default mode copies twice.
        parsed = [values.gather(sources[self.subject.place(name)]) for name, values in self.parsed.items()]
        return self.subject.score(block.T, pl.DataFrame(parsed) if self.subject.model.graph.reads_table else None)

    def differ(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        """Which columns differ within each pair of rows, as (pairs, columns)."""
        bits = self.features.view(np.uint32)  # So that missing equals missing.
        unlike = np.logical_or.reduceat(bits[:, these] != bits[:, those], self.subject.starts[:-1])
        for name, values in self.parsed.items():
            unlike[self.subject.place(name)] |= values.gather(these).ne_missing(values.gather(those)).to_numpy()
        return unlike.T


def take(rows: Encoded, places: np.ndarray) -> Encoded:
    return Encoded(rows.block[places], rows.table[places] if rows.table.width else rows.table, rows.findings)


def check_count(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise TabpilotError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
