"""Readings: features that are too wide for a block, and so travel in the table, as one array of bytes for each row."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tabpilot.archive import require
from tabpilot.errors import TabpilotError
from tabpilot.scoring.steps.base import Block, Form, Step, checked_width

if TYPE_CHECKING:
    import polars as pl

ENTRY = np.dtype([("index", "<u4"), ("value", "<f4")])
"""One cell of a sparse matrix."""
MOST_CHARACTERS = 50_000


def library(name: str) -> Any:
    """Import one of the `text` extra's packages, two of which would report their use."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    try:
        return import_module(name)
    except ImportError as error:
        raise TabpilotError(
            f"""This model needs the package {name}. Run pip install ".[text]" in tabpilot's folder."""
        ) from error


def texts_of(column: "pl.Series") -> list[str]:
    return [text[:MOST_CHARACTERS] if text else "" for text in column.to_list()]


def joined_texts(table: "pl.DataFrame") -> list[str]:
    """Each row's texts as one."""
    return [" | ".join(filter(None, texts)) for texts in zip(*map(texts_of, table.get_columns()), strict=True)]


def offsets_of(parts: Sequence[Any]) -> np.ndarray:
    """Where each part starts when they stand end to end, and where the last ends."""
    return np.cumsum([0, *map(len, parts)])


def split(values: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
    return [values[start:end] for start, end in pairwise(offsets.tolist())]


def pack(rows: Iterable[np.ndarray | bytes]) -> "pl.Series":
    import polars as pl

    return pl.Series([row if isinstance(row, bytes) else row.tobytes() for row in rows], dtype=pl.Binary)


def unpack(column: "pl.Series", dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """All the rows' values end to end, and their offsets."""
    rows = column.to_list()
    return np.frombuffer(bytearray().join(rows), dtype), offsets_of(rows) // np.dtype(dtype).itemsize


def unpack_dense(column: "pl.Series") -> np.ndarray:
    return unpack(column, np.float32)[0].reshape(len(column), -1)


class Reading(Step):
    """A step whose `apply` gives one packed column, for later steps that read the table."""

    reads_table: ClassVar[bool] = True
    gives_reading: ClassVar[bool] = True
    keeps: ClassVar[str | None] = "hashes of the words and n-grams that at least five rows of text hold, with weights"

    def width(self, inputs: int) -> int:
        return 1


def require_texts(inputs: Sequence[Form]) -> None:
    require(set(inputs) == {"text"}, "a step that reads text gets something else")


@dataclass(frozen=True, eq=False)
class Packed(Reading):
    """An ordinary step's output as a dense reading."""

    step: Step
    reads_table, keeps = False, None

    def form(self, inputs: Sequence[Form]) -> Form:
        width = checked_width(self.step, len(inputs)) or 0
        require(width and not self.step.reads_table and self.step.form(inputs) == "number", "there is no block to pack")
        return width

    def apply(self, x: Block) -> Any:
        return pack(np.ascontiguousarray(self.step.apply(x), np.float32))

    def reads(self) -> np.ndarray | None:
        return self.step.reads()
