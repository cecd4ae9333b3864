"""Which of the user's columns a model leans on."""

import time

import numpy as np
import polars as pl

from tabpilot.data.schema import Encoded
from tabpilot.scoring.model import Model


def column_importance(model: Model, rows: Encoded, seconds: float) -> pl.DataFrame:
    """How far predictions move when a column is shuffled, as a share of the most that any column moves them.

    Uses as many of the rows as can be scored in about `seconds`.
    """

    def predict(block: np.ndarray, table: pl.DataFrame | None) -> np.ndarray:
        scaled = zip(model.heads, model.score_block(block, table), strict=True)
        return np.hstack([p / getattr(head.task, "scale", 1) for head, p in scaled])

    columns = model.schema.columns
    predict(rows.block[:32], rows.table)
    started = time.perf_counter()
    predict(rows.block[:128], rows.table)
    count = int(np.clip(seconds * 128 / (time.perf_counter() - started) / (len(columns) + 1), 8, 1000))
    block, table = rows.block[:count], rows.table.head(count)
    before, shuffle = predict(block, table), np.roll(np.arange(len(block)), 1)
    moved, start = [], 0
    for column in columns:
        slots, changed = slice(start, start + len(column.features)), block.copy(order="F")
        changed[:, slots] = block[shuffle, slots]
        shuffled = table.with_columns(table[column.name][shuffle]) if model.graph.reads_table else None
        moved.append(float(np.abs(predict(changed, shuffled) - before).mean()))
        start = slots.stop
    shares = np.array(moved) / (max(moved, default=0) or 1)
    return pl.DataFrame({"column": model.columns, "importance": shares}).sort(
        "importance", descending=True, maintain_order=True
    )
