"""Lookups and formulas. Trees split on their results, so each rounds exactly where its step does."""

import operator

import numpy as np

from tabpilot.export.onnx.builder import Value, side_by_side
from tabpilot.export.onnx.functions import finite, segment
from tabpilot.export.onnx.registry import converts
from tabpilot.scoring.steps import Arithmetic, Bins, Calendar, Lookup, RowSummary

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_CYCLE_YEARS, _CYCLE_DAYS = 400, 146_097


@converts(Lookup)
def _lookup(step: Lookup, x: Value) -> Value:
    blocks, start = [], 0
    for table in step.tables:
        end = start + table.keys.shape[1]
        places = _find_rows([x.columns(column) for column in range(start, end)], table.keys)
        found = places.pick(np.vstack([table.values, table.default]), np.float32)
        blocks.append(x.columns([end]) - found if table.relative else found)
        start = end + table.relative
    return side_by_side(blocks)


def _find_rows(columns: list[Value], keys: np.ndarray) -> Value:
    """Each row's place in `keys`, or -1.

    ONNX looks up one key. So each column is numbered, and the numbers are packed into one, two at a time.
    """
    found, known = columns[0], keys[:, 0].astype(np.float32)
    for column, its_keys in zip(columns[1:], keys.T[1:].astype(np.float32), strict=True):
        (found, known), (digit, digits) = _number(found, known), _number(column, its_keys)
        found, known = found * (len(keys) + 1) + digit, known * (len(keys) + 1) + digits
    return found.translate(known, np.arange(len(keys)), -1) if len(keys) else found.full(-1, np.int64)


def _number(x: Value, keys: np.ndarray) -> tuple[Value, np.ndarray]:
    """Number the distinct keys from 1, both in the graph and in the table. Any other value is 0."""
    distinct, numbers = np.unique(keys, return_inverse=True)
    return x.translate(distinct, np.arange(len(distinct)) + 1, 0), numbers + 1


@converts(Arithmetic)
def _arithmetic(step: Arithmetic, x: Value) -> Value:
    signs = np.array(list(step.operators))
    places = {sign: np.flatnonzero(signs == sign) for sign in sorted(set(step.operators))}
    results = [_OPERATORS[sign](x.columns(2 * at), x.columns(2 * at + 1)) for sign, at in places.items()]
    return finite(side_by_side(results).columns(np.argsort(np.concatenate([*places.values()]))))


@converts(Bins)
def _bins(step: Bins, x: Value) -> Value:
    return (x.cast(np.float64) > step.edges).cast(np.float32).reduce("Sum").unless(x.is_nan(), np.nan)


@converts(Calendar)
def _calendar(step: Calendar, x: Value) -> Value:
    """The calendar repeats every 400 years, so a day is looked up among the first days of one cycle's months."""
    months = np.arange(12 * _CYCLE_YEARS + 1)
    firsts = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
    days = x.columns([0]).cast(np.float64)
    cycle = (days / _CYCLE_DAYS).op("Floor")
    day = days - cycle * _CYCLE_DAYS
    month = segment(day, firsts[None])
    year = month / 12
    parts = [
        cycle * _CYCLE_YEARS + year.cast(np.float64) + 1970,
        (month - year * 12 + 1).cast(np.float64),
        day - month.pick(firsts) + 1,
        days + 3 - ((days + 3) / 7).op("Floor") * 7,
        day - (year * 12).pick(firsts) + 1,
    ]
    return side_by_side(parts).unless(days.is_nan(), np.nan).cast(np.float32)


@converts(RowSummary)
def _row_summary(step: RowSummary, x: Value) -> Value:
    x, blank = x.cast(np.float64), x.is_nan()
    count = blank.op("Not").cast(np.float64).reduce("Sum")
    mean = x.unless(blank, 0).reduce("Sum") / count
    spread = (((x - mean) * (x - mean)).unless(blank, 0).reduce("Sum") / count).op("Sqrt")
    extremes = [x.unless(blank, np.inf).reduce("Min"), x.unless(blank, -np.inf).reduce("Max")]
    counts = [marks.cast(np.float64).reduce("Sum") for marks in (x.equals(0), blank)]
    return side_by_side([mean, spread, side_by_side(extremes).unless(count.equals(0), np.nan), *counts]).cast(
        np.float32
    )
