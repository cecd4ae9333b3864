"""From whatever a custom recipe returns to the block that the engine expects. These objects are saved in models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.schema import LARGEST
from tabpilot.errors import TabpilotError, listed
from tabpilot.scoring.steps import Block
from tabpilot.tasks.base import Task

MOST_OUTPUTS = 300


def as_matrix(result: Any, rows: int) -> Any:
    """A two-dimensional array, of objects where there is text, or a sparse matrix."""
    if result is None:
        raise TabpilotError("it returned None. Return one row of values for each row of the input.")
    if hasattr(result, "tocsc"):
        matrix = result.tocsc()
    else:
        matrix = np.asanyarray(result.to_numpy() if hasattr(result, "to_numpy") else result)
        if np.ma.isMaskedArray(matrix):
            matrix = np.ma.filled(matrix.astype(float), np.nan)
        matrix = np.asarray(matrix[:, None] if matrix.ndim == 1 else matrix)
    if matrix.ndim != 2 or matrix.shape[0] != rows or not matrix.shape[1]:
        raise TabpilotError(f"it returned shape {matrix.shape} for {rows} rows. Return one row for each, in order.")
    return matrix


def _text(values: np.ndarray) -> pl.Series:
    return pl.Series([value if isinstance(value, str) else None for value in values.tolist()], dtype=pl.String)


def _numbers(matrix: Any) -> np.ndarray:
    if hasattr(matrix, "toarray"):
        return matrix.toarray().astype(float)
    if matrix.dtype.kind in "mM":
        return np.where(np.isnat(matrix), np.nan, matrix.astype(f"{matrix.dtype.kind}8[s]").astype(float) / 86_400)
    return matrix.astype(float)


@dataclass
class Features:
    """A fitted transformer. Text that it gives is coded by `levels`, and only the outputs in `kept` are used."""

    transform: Callable[[Any], Any]
    means: dict[str, float]
    width: int
    kept: np.ndarray
    levels: dict[int, list[str]]

    @classmethod
    def of(cls, transform: Callable[[Any], Any], x: pl.DataFrame, means: dict[str, float], blind: bool) -> "Features":
        """Learn the form of the output from some training rows. Of very many outputs, the most varied are kept.

        Every fold shares that choice, so it is `blind`, and takes the first, if the outputs come from the target.
        """
        matrix = as_matrix(transform(fill_gaps(x, means)), len(x))
        kept, levels = np.arange(matrix.shape[1]), {}
        if matrix.dtype.kind in "OU":
            if any(isinstance(value, list | np.ndarray) for value in matrix.flat):
                raise TabpilotError(
                    "it returned lists. Return numbers or text, such as each list's length or first item."
                )
            counts = {i: _text(matrix[:, i]).drop_nulls().value_counts(name="n") for i in range(matrix.shape[1])}
            levels = {i: c.sort("n", "", descending=[True, False])[""].to_list() for i, c in counts.items() if len(c)}
        elif blind:
            kept = kept[:MOST_OUTPUTS]
        elif len(kept) > MOST_OUTPUTS:
            squares = matrix.multiply(matrix) if hasattr(matrix, "multiply") else np.square(matrix, dtype=float)
            spread = np.ravel(squares.mean(axis=0)) - np.ravel(matrix.mean(axis=0)) ** 2
            kept = np.argsort(-spread, kind="stable")[:MOST_OUTPUTS]
        return cls(transform, means, matrix.shape[1], kept, levels)

    def __call__(self, x: pl.DataFrame) -> Block:
        matrix = as_matrix(self.transform(fill_gaps(x, self.means)), len(x))
        if matrix.shape[1] != self.width:
            raise TabpilotError(f"it gave {self.width} columns in training and {matrix.shape[1]} for other rows.")
        matrix = matrix[:, self.kept].astype(object) if self.levels else matrix[:, self.kept]
        for i, levels in self.levels.items():
            text = _text(matrix[:, i])
            codes = text.replace_strict(levels, range(len(levels)), default=len(levels), return_dtype=pl.Float64)
            matrix[:, i] = np.where(text.is_null(), np.nan, codes)
        values = _numbers(matrix)
        values[np.abs(values) > LARGEST] = np.nan
        return values.astype(np.float32, order="F")


def fill_gaps(x: pl.DataFrame, means: dict[str, float]) -> pl.DataFrame:
    gappy = [x[name].fill_null(mean) for name, mean in means.items() if x[name].has_nulls()]
    return x.with_columns(gappy) if gappy else x


@dataclass
class Predictions:
    """A fitted model. `seen` are the classes that it learnt from, in sorted order: a fold may lack a rare one."""

    predict: Callable[[Any], Any]
    task: Task
    seen: list[Any] | None

    def __call__(self, x: Any) -> Block:
        matrix = as_matrix(self.predict(x), len(x))
        out = self._values(matrix) if self.seen is None else self._probabilities(matrix, self.seen)
        if not np.isfinite(out).all():
            raise TabpilotError("some of its predictions are missing or infinite.")
        return out.astype(np.float32)

    def _values(self, matrix: np.ndarray) -> np.ndarray:
        if matrix.shape[1] != 1:
            raise TabpilotError(f"it predicted {matrix.shape[1]} values for each row, and regression takes one.")
        values = matrix.astype(float)
        return self.task.learnable(np.maximum(values, 0) if getattr(self.task, "log", False) else values)

    def _probabilities(self, matrix: np.ndarray, seen: list[Any]) -> np.ndarray:
        classes = list(self.task.classes)  # type: ignore[attr-defined]
        if matrix.shape[1] == 1 and np.isin(matrix, seen).all():
            matrix = 0.02 / len(seen) + 0.98 * (matrix == np.array(seen))  # A bare label is never quite certain.
        elif matrix.shape[1] == 1 and len(classes) == 2 and matrix.dtype.kind == "f":
            matrix = np.hstack([1 - matrix, matrix])
        order = sorted(classes) if matrix.shape[1] == len(classes) else seen
        if matrix.shape[1] != len(order) or matrix.dtype.kind not in "fiub":
            raise TabpilotError(f"it must predict one of {listed(seen)}, or a probability for each of them.")
        if matrix.min() < -1e-4 or np.abs(matrix.sum(axis=1) - 1).max() > 0.02:
            raise TabpilotError("its probabilities must lie from 0 to 1, and those of a row must add up to 1.")
        out = np.zeros((len(matrix), len(classes)))
        out[:, [classes.index(label) for label in order]] = matrix.clip(0, 1) / matrix.sum(axis=1, keepdims=True)
        return out[:, -self.task.width :]
