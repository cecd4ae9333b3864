"""Watching the rows of a long file go by, to say at the end what was odd about them and whether the feed is broken."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.names import match_columns
from tabpilot.data.schema import MOST_NAMED, CategoryColumn, Column, Encoded, unreadable_finding, unseen_finding
from tabpilot.data.text import unread_rows
from tabpilot.findings import Finding
from tabpilot.scoring.model import Model
from tabpilot.scoring.sketches import Sketch, column_values

BROKEN = "broken-feed"
_COUNTED = ("unreadable-value", "unseen-category")
_LEAST_USUAL, _MOST_USUAL = 0.01, 0.98
_EVIDENCE = 15  # The log of the odds that a stretch must reach: about three million to one.
_UNIT = 2**20  # Evidence is summed in whole numbers, so that where the batches end cannot show.


@dataclass(frozen=True)
class _Mark:
    """The running totals after `row` rows."""

    row: int = 0
    evidence: int = 0
    faults: int = 0


class Stretch:
    """The run of rows with the most evidence that a fault is far commoner than `usual` (Page's cumulative sum)."""

    def __init__(self, usual: float) -> None:
        self.usual, floor = usual, min(max(usual, _LEAST_USUAL), _MOST_USUAL)
        self._broken = (1 + floor) / 2
        self._weights = np.array([math.log(0.5) * _UNIT, math.log(self._broken / floor) * _UNIT], np.int64)
        self.start = self.end = self._now = self._lowest = _Mark()

    def add(self, faulty: np.ndarray) -> None:
        now = self._now
        evidence = np.cumsum(np.append(now.evidence, self._weights[faulty.astype(np.intp)]))

        def mark(rows: Any) -> _Mark:
            return _Mark(now.row + int(rows), int(evidence[rows]), now.faults + int(faulty[:rows].sum()))

        def lowest(rows: Any) -> _Mark:
            return min(self._lowest, mark(evidence[: rows + 1].argmin()), key=lambda one: one.evidence)

        gains = evidence - np.minimum(np.minimum.accumulate(evidence), self._lowest.evidence)
        if gains.max() > self.end.evidence - self.start.evidence:
            self.start, self.end = lowest(gains.argmax()), mark(gains.argmax())
        self._lowest, self._now = lowest(len(faulty)), mark(len(faulty))

    @property
    def faults(self) -> int:
        return self.end.faults - self.start.faults

    @property
    def is_broken(self) -> bool:
        """Sorted rows can bring a column's usual faults together, so there must also be too many for the file."""
        rows = self._now.row
        enough = min(max(3 * self.usual * rows, min(100, 0.1 * rows)), self._broken * rows)
        sure = self.end.evidence - self.start.evidence >= _EVIDENCE * _UNIT
        return sure and self.faults >= enough and self.usual <= _MOST_USUAL


@dataclass
class _ColumnWatch:
    column: Column
    missing: Stretch
    unseen: Stretch
    blanks: int = 0
    unread: int = 0
    first_unread: tuple[Any, int] = (None, 0)
    strangers: int = 0
    first_strangers: list[str] = field(default_factory=list)

    def add(self, series: pl.Series, parsed: pl.Series, values: np.ndarray, start: int) -> None:
        missing = parsed.is_null().to_numpy() | np.isnan(values)
        self.missing.add(missing)
        self.blanks += int(missing.sum())
        if isinstance(self.column, CategoryColumn):
            self.unseen.add(unseen := values == len(self.column.levels))
            self.strangers += int(unseen.sum())
            new = parsed.filter(pl.Series(unseen)).unique(maintain_order=True).head(MOST_NAMED)
            self.first_strangers = list(dict.fromkeys([*self.first_strangers, *new]))[:MOST_NAMED]
        elif len(rows := unread_rows(series, parsed)):
            self.first_unread = self.first_unread if self.unread else (series[rows[0]], start + rows[0])
            self.unread += len(rows)

    def findings(self, rows: int) -> list[Finding]:
        name, findings = self.column.name, []
        if self.unread:
            findings.append(unreadable_finding(name, self.column.kind, *self.first_unread, self.unread, rows))
        if self.strangers:
            findings.append(unseen_finding(name, self.first_strangers, self.strangers, rows))
        missing = "is blank" if not self.unread else "is unreadable" + " or blank" * (self.unread < self.blanks)
        for stretch, fault in ((self.missing, missing), (self.unseen, "has a value not seen in training")):
            if stretch.is_broken:
                message = (
                    f"Column {name!r} {fault} in {stretch.faults:,} of rows {stretch.start.row + 1:,} to "
                    f"{stretch.end.row:,}, where training would lead one to expect up to {stretch.usual:.0%}. "
                    "Those rows' predictions are in doubt. Check where the column comes from."
                )
                findings.append(Finding(BROKEN, (name,), message))
        return findings


class FeedWatch:
    """Its findings are the same wherever the batches end."""

    def __init__(self, model: Model) -> None:
        self._schema, self._others, self.rows = model.schema, dict[Finding, None](), 0
        sketches = {sketch.name: sketch for sketch in model.sketches.columns} if model.sketches else {}
        usual = {column: _usual_shares(column, sketches.get(column.name)) for column in model.schema.columns}
        self._columns = [_ColumnWatch(c, Stretch(missing), Stretch(unseen)) for c, (missing, unseen) in usual.items()]

    def add(self, table: pl.DataFrame, encoded: Encoded, rows: int) -> None:
        """Count the first `rows` rows of a table."""
        table = match_columns(table, encoded.table.columns).head(rows)
        for watch, (column, values) in zip(self._columns, column_values(self._schema, encoded.block), strict=True):
            watch.add(table[column.name], encoded.table[column.name].head(rows), values[:rows], self.rows)
        self._others |= dict.fromkeys(finding for finding in encoded.findings if finding.code not in _COUNTED)
        self.rows += rows

    def findings(self) -> list[Finding]:
        others = sorted(self._others, key=str)
        return [*others, *(finding for watch in self._columns for finding in watch.findings(self.rows))]


def _usual_shares(column: Column, sketch: Sketch | None) -> tuple[float, float]:
    """At most what share of rows like those of training are missing, and what share have an unseen level."""
    if sketch is None:
        return 0, 0
    shares = np.array(sketch.counts) / max(sum(sketch.counts), 1)
    if column.kind == "text":  # Its sketch is of lengths, and a blank has the least.
        return float(shares[: 1 + np.searchsorted(sketch.edges, 0)].sum()), 0
    # Good and Turing: new levels are about as common as those seen once, which are all among the rare ones.
    return float(shares[-1]), min(float(shares[-2]), len(getattr(column, "levels", ())) / max(sum(sketch.counts), 1))
