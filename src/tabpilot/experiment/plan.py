"""Fitting the run to its budget: how many rows, folds and workers, and how much search."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabpilot.errors import TabpilotError
from tabpilot.experiment import machine
from tabpilot.experiment.dataset import Dataset, Labelled, strata_of
from tabpilot.experiment.guards import copy_groups, join_groups
from tabpilot.findings import Finding
from tabpilot.settings import Settings
from tabpilot.splits.folds import deal_folds
from tabpilot.splits.scheme import INNER_FOLDS, InnerFolds, Scheme, expanding_windows, k_fold, validation_table

_WORK_BY_ACCURACY = (2, 5, 12, 25, 50, 100, 200, 500, 1200, 3600)
"""Reference core-seconds for a table of half a million cells."""
_SMALL = 5_000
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


def text_columns(table: pl.DataFrame) -> int:
    """How many further columns of numbers would be as much work as the table's long texts."""
    lengths = table.head(2_000).select(pl.col(pl.String).str.len_bytes().mean()).fill_null(0)
    return int(sum(min(column.item(), 2_000) for column in lengths if column.item() > 40) / 3)


def _timed_work(settings: Settings, workers: int) -> float:
    return (settings.time_limit or math.inf) * workers * 0.8


def row_caps(settings: Settings, columns: int, width: int, workers: int, table_row_bytes: float) -> dict[str, float]:
    """The most rows that a run should use, by the reason for it. Raises if memory would not hold a thousand."""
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
    return {
        "accuracy is 1": _ACCURACY_ONE_ROWS if settings.accuracy == 1 else math.inf,
        "more would not fit in the time limit": max(20_000, cells / (columns + 10 + 5 * width)),
        f"more would not fit in {machine.memory() / 1e9:.1f} GB of memory": spare / row_bytes,
    }


def make_plan(training: Labelled, settings: Settings, workers: int) -> Plan:
    rows, columns = len(training.table), training.table.width + text_columns(training.table)
    width = max(target.task.width for target in training.targets)
    work = min(counted_work(settings, rows * columns), _timed_work(settings, workers)) / len(training.targets)
    caps = row_caps(settings, columns, width, workers, training.table.estimated_size() / rows)
    why = min(caps, key=caps.__getitem__)
    kept = int(min(rows, caps[why]))

    # A useful portfolio costs about this much for each fold.
    fold_seconds = 2.2 + kept * (columns + 25) * width**0.6 * 2.5e-6
    # On a large table a few folds hold out rows enough, and time is better spent on each fit.
    used = round(np.clip(work / fold_seconds, 2 if kept > 50_000 else 3, np.clip(600_000 / kept + 0.5, 2, 8)))
    folds = max(used, 5) if kept <= _SMALL else max(used, 8)
    return Plan(folds, used, kept if kept < rows else None, why if kept < rows else "")


def make_scheme(data: Dataset, plan: Plan, settings: Settings, findings: list[Finding]) -> Scheme:
    target, groups = data.targets[0], data.groups
    strata = strata_of(data.targets)
    copies = copy_groups(data, findings)
    if data.training < len(strata):
        return validation_table(strata, groups, data.training, settings.seed)
    if data.times is not None:
        return expanding_windows(data.times, groups, settings.time_column or "", settings.gap)

    if groups is not None and groups.max() < 1:
        raise TabpilotError(f"Group column {settings.group_column!r} has one value. Validation needs at least two.")
    if copies is not None:
        joined = copies if groups is None else join_groups(groups, copies)
        groups = joined if groups is None or np.bincount(joined).max() < len(joined) / 2 else groups
    units = len(strata) if groups is None else len(np.unique(groups))
    rotates = (
        len(strata) <= _SMALL or units <= 300 or (target.task.link == "sigmoid" and np.bincount(target.y).min() < 100)
    )
    inner = InnerFolds(deal_folds(strata, groups, min(INNER_FOLDS, units), settings.seed + 1))
    refit = settings.interpretability == 10
    if data.folds is not None:
        _check_user_folds(data, settings)
        how = f"folds from {settings.fold_column!r}"
        count = int(data.folds.max()) + 1
        inner = InnerFolds(data.folds) if count > 2 else inner
        return k_fold([data.folds], count, rotates, refit, inner, groups, how)
    count = min(plan.folds, units)
    folds = [deal_folds(strata, groups, count, settings.seed + 2 * repeat) for repeat in range(4 if rotates else 1)]
    how = f"folds grouped by {settings.group_column!r}" if settings.group_column else "stratified folds"
    return k_fold(folds, count if rotates else min(plan.used, count), rotates, refit, inner, groups, how)


def _check_user_folds(data: Dataset, settings: Settings) -> None:
    assert data.folds is not None
    if not 2 <= (count := int(data.folds.max()) + 1) <= 50:
        raise TabpilotError(f"Fold column {settings.fold_column!r} has {count:,} values. It needs from 2 to 50.")
    if data.groups is not None and len(np.unique(data.groups * count + data.folds)) > data.groups.max() + 1:
        raise TabpilotError(f"A group of {settings.group_column!r} lies in two folds of {settings.fold_column!r}.")
