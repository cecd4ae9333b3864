"""Working out the task from the target column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.levels import level_codes
from tabpilot.data.numbers import as_number
from tabpilot.data.text import as_text, unread_rows
from tabpilot.data.values import as_labels
from tabpilot.errors import TabpilotError, listed
from tabpilot.metrics.catalogue import METRICS
from tabpilot.tasks.base import Task
from tabpilot.tasks.classification import Binary, Multiclass
from tabpilot.tasks.regression import Regression

MOST_CLASSES = 1000
_BY_KIND = {"category": "classes", "number": "regression"}


def infer_task(
    series: pl.Series, name: str | None = None, metric: Any = None, positive: Any = None, kind: str | None = None
) -> Task:
    """Two values make a binary task, and labels or a few whole numbers a multiclass one. Other numbers are regressed.

    `name`, or else the column's `kind`, overrules this, and a `metric` that suits only one reading settles it.
    """
    target, name = series.name, name or _BY_KIND.get(kind or "")
    if series.dtype.is_temporal() or series.dtype.is_nested():
        raise TabpilotError(f"Target {target!r} holds {series.dtype} values. It must hold numbers or labels.")
    values = as_labels(series).drop_nulls()
    if values.dtype.is_numeric():
        values = values.cast(pl.Float64) if values.dtype.is_decimal() else values
        values = values.filter(values.is_finite())
    distinct = values.unique().sort()
    if len(distinct) < 2:
        found = f"only the value {distinct[0]!r}" if len(distinct) else "no values: it is blank in every row"
        raise TabpilotError(f"Target {target!r} has {found}. There is nothing to learn.")

    known = METRICS.get(str(metric).lower())
    if (name or _guess(values, distinct, known.tasks if known else ())) == "regression":
        return _regression(series, log=known is not None and known.loss == "log")
    if len(distinct) > MOST_CLASSES or len(distinct) > max(10, 0.6 * len(values)):
        raise TabpilotError(
            f"Target {target!r} has {len(distinct):,} different values in {len(values):,} rows, too many to be classes "
            f"(the limit is {MOST_CLASSES:,}). If they are amounts, set task to regression; if tags, to multilabel."
        )
    if name == "binary" and len(distinct) > 2:
        raise TabpilotError(f"A binary task needs two classes, but {target!r} has {listed(distinct)}.")
    if len(distinct) > 2 or name == "multiclass":
        return Multiclass(target, tuple(distinct), tuple(as_text(distinct)))
    if _positive_index(values, distinct, positive) == 0:
        distinct = distinct.reverse()
    return Binary(target, tuple(distinct), tuple(as_text(distinct)))


def _guess(values: pl.Series, distinct: pl.Series, suited: tuple[str, ...]) -> str:
    if not values.dtype.is_numeric():
        # Amounts with a stray word among them must not become thousands of classes.
        amounts = len(distinct) > 20 and as_number(distinct).count() > 0.9 * len(distinct)
        return "regression" if amounts and not distinct.str.contains(r"^0\d").any() else "classes"
    if suited and ("regression" not in suited or len(suited) == 1):
        return "regression" if "regression" in suited else "classes"
    few_codes = len(distinct) <= min(10, len(values) / 3) and (distinct == distinct.round()).all()
    return "classes" if len(distinct) == 2 or few_codes else "regression"


def _regression(series: pl.Series, log: bool) -> Regression:
    numbers = as_number(series)
    wrong = unread_rows(series, numbers)
    if len(wrong):
        raise TabpilotError(
            f"Target {series.name!r} must hold numbers for regression, but row {wrong[0] + 1} has {series[wrong[0]]!r}."
        )
    y = numbers.to_numpy()
    y = y[np.isfinite(y)]
    if log and y.min() < 0:
        raise TabpilotError(f"Target {series.name!r} has negative values, for which rmsle is undefined. Use rmse.")
    return Regression.of(series.name, y, log)


def positive_by_name(spellings: Sequence[str], chosen: Any) -> int | None:
    """Which of two classes is the `chosen` one or, with none chosen, is 1, True or "yes"."""
    places = (
        level_codes(pl.Series([wanted]), spellings)[0] for wanted in ((1, "yes") if chosen is None else (chosen,))
    )
    return next((place for place in places if place in (0, 1)), None)


def _positive_index(values: pl.Series, distinct: pl.Series, positive: Any) -> int:
    if (index := positive_by_name(as_text(distinct).to_list(), positive)) is not None:
        return index
    if positive is not None:
        raise TabpilotError(f"positive_class is {positive!r}, but {values.name!r} holds {listed(distinct)}.")
    return int((values == distinct[1]).sum() <= len(values) / 2)
