"""Fitting the run to its budget: how many rows, folds and workers, and how much search."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabpilot.data.sampling import Cap
from tabpilot.errors import TabpilotError, counted
from tabpilot.experiment import machine
from tabpilot.experiment.dataset import Labelled
from tabpilot.kernels import never_compiled
from tabpilot.settings import Settings

_WORK_BY_ACCURACY = (2, 5, 12, 25, 50, 100, 200, 500, 1200, 3600)
"""Reference core-seconds for a table of half a million cells."""
SMALL_ROWS = 5_000
_ACCURACY_ONE_ROWS = 10_000


@dataclass(frozen=True)
class Plan:
    """`used` of `folds` folds are held out in turn. `rows` is the size of the sample, if one is taken."""

    folds: int
    used: int
    rows: int | None = None
    why_sampled: str = ""


def counted_work(settings: Settings, cells: int) -> float:
    if settings.accuracy is None and settings.time_limit:
        return math.inf
    return _WORK_BY_ACCURACY[(settings.accuracy or 5) - 1] * float(np.clip((cells / 5e5) ** 0.6, 0.25, 30))


def text_width(table: pl.DataFrame) -> int:
    """How many further columns of numbers would be as much work as the table's long texts."""
    lengths = table.head(2_000).select(pl.col(pl.String).str.len_bytes().mean()).fill_null(0)
    return int(sum(min(column.item(), 2_000) for column in lengths if column.item() > 40) / 3)


def _timed_work(settings: Settings, workers: int) -> float:
    return (settings.time_limit or math.inf) * workers * 0.8


def row_cap(settings: Settings, columns: int, width: int, workers: int, table_row_bytes: float) -> Cap:
    """The most rows that a run should use. Raises if memory would not hold a thousand."""
    here, timed = 1 if settings.cluster else workers, _timed_work(settings, workers)
    spare = 0.8 * machine.memory() - (here + 1) * machine.PROCESS_BYTES
    row_bytes = table_row_bytes + 4 * (columns + 30 + 8 * width) * (2 + 2.5 * here)
    if spare < 1000 * row_bytes:
        needed = (0.8 * machine.memory() - spare + 1000 * row_bytes) / 0.8
        raise TabpilotError(
            f"This table needs about {needed / 1e9:.1f} GB of memory, and there is {machine.memory() / 1e9:.1f} GB. "
            "Give fewer columns, or lower n_jobs."
        )
    # Past a point, further time buys more as better models than as more rows.
    cells = 1e6 * min(timed, 6 * timed**0.5)
    caps = {
        "accuracy is 1": _ACCURACY_ONE_ROWS if settings.accuracy == 1 else math.inf,
        "more would not fit in the time limit": max(20_000, cells / (columns + 10 + 5 * width)),
        f"more would not fit in {machine.memory() / 1e9:.1f} GB of memory": spare / row_bytes,
    }
    why = min(caps, key=caps.__getitem__)
    return Cap(int(caps[why]), why)


def make_plan(training: Labelled, settings: Settings, workers: int) -> Plan:
    rows, columns = len(training.table), training.table.width + text_width(training.table)
    width = max(target.task.width for target in training.targets)
    work = min(counted_work(settings, rows * columns), _timed_work(settings, workers)) / len(training.targets)
    cap = row_cap(settings, columns, width, workers, training.table.estimated_size() / rows)
    kept = min(rows, cap.rows)

    # A useful portfolio costs about this much for each fold.
    fold_seconds = 2.2 + kept * (columns + 25) * width**0.6 * 2.5e-6
    # On a large table a few folds hold out rows enough, and time is better spent on each fit.
    used = round(np.clip(work / fold_seconds, 2 if kept > 50_000 else 3, np.clip(600_000 / kept + 0.5, 2, 8)))
    folds = max(used, 5) if kept <= SMALL_ROWS else max(used, 8)
    return Plan(folds, used, cap.rows, cap.why) if kept < rows else Plan(folds, used)


def describe_time(seconds: float, settings: Settings, workers: int) -> str:
    limit = "at most" if seconds == settings.time_limit else "about"
    compiling = ", and 10 s or more to compile, since this is the first run" * never_compiled()
    return f"Time: {limit} {max(seconds, 1):,.0f} s, on {counted(workers, 'worker')}{compiling}"
