"""Permutation importance: what a model loses, or how far it moves, when one column is shuffled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.predictors import score_rows
from tabpilot.analysis.reportable import Reportable
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import Scored
from tabpilot.data.schema import Encoded
from tabpilot.errors import TabpilotError, counted, listed
from tabpilot.explaining.subject import Pool, Subject
from tabpilot.findings import Finding
from tabpilot.metrics.catalogue import METRICS, Metric, find_metric
from tabpilot.metrics.intervals import resampled_weights, student_reach, units_of
from tabpilot.scoring.sketches import some_rows

MOST_ROWS, _DRAWS = 10_000, 30


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Reportable):
    """`columns` has each column's `importance`, greatest first.

    With a `metric`, that is how much worse the metric gets, with a 95% interval from `low` to `high`. With none, it
    is how far predictions move, as a share of the most that any column moves them.
    """

    rows: int
    metric: str | None
    columns: pl.DataFrame
    findings: list[Finding]

    template = "importance.html"
    exported = ("rows", "metric", "verdict", "columns", "findings")

    @property
    def verdict(self) -> str:
        names = self.columns.filter(pl.col("low" if self.metric else "importance") > 0)["column"].head(3)
        effect = f"clearly worsens {self.metric}" if self.metric else "moves the predictions"
        if names.is_empty():
            return f"On {counted(self.rows, 'row')}, shuffling no column {effect}."
        return f"On {counted(self.rows, 'row')}, the model leans most on {listed(names)}: shuffling each {effect}."

    def __repr__(self) -> str:
        return f"<importance: {self.verdict}>"


def importance(
    model: Any, rows: Any, *, metric: str | None = None, output: Any = None, trust: bool = False
) -> Importance:
    """Shuffle each column in turn. Rows with the target show what the metric loses; others, how far predictions move.

    Use rows that the model was not trained on. Of several targets, `output` names one; the default is the first.
    """
    subject, given = Subject.of(model, trust), Rows.of(rows)
    if len(given.table) < 2:
        raise TabpilotError("Shuffling a column takes at least 2 rows, and the table has 1.")
    if metric is None and not subject.is_labelled(given.table):
        encoded = subject.read(given.table, MOST_ROWS)
        return movement(subject, encoded, subject.choose(output), _repeats(len(encoded.block)))

    findings: list[Finding] = []
    scored, heads = score_rows(subject.model, given, findings), np.unique(subject.heads[subject.choose(output)])
    task, own = subject.model.heads[heads[0]].task, subject.model.heads[heads[0]].score.metric
    measure = find_metric(metric or (own if own in METRICS else task.default_metric), task.name)
    kept, judged = some_rows(len(given.table), MOST_ROWS), {}
    table = given.table[kept]
    labels = subject.model.labels(table)
    for k in heads.tolist():  # No shuffle changes the error on a class that the model does not know.
        known = kept[subject.model.heads[k].task.encode(labels[:, k])[1]]
        one = scored[k].take(np.flatnonzero(np.isin(scored[k].positions, known)))
        if not len(one.y):
            raise TabpilotError(
                f"Too few rows have a value of {one.target!r} that the model knows. Leave out the others."
            )
        judged[k] = replace(one, positions=np.searchsorted(kept, one.positions))
    return Importance(len(kept), measure.name, _losses(subject, subject.read(table), judged, measure), findings)


def movement(subject: Subject, rows: Encoded, outputs: list[int], repeats: int = 1) -> Importance:
    """Importance without labels. Targets of different sizes are put on one scale."""
    scales = np.array([getattr(head.task, "scale", 1) for head in subject.model.heads])[subject.heads]
    before = subject.score(rows.block, rows.table)
    moved = np.array([(abs(p - before) / scales)[..., outputs].mean() for p in _shuffled(subject, rows, repeats)])
    table = _ranked(subject, importance=moved / (moved.max(initial=0) or 1))
    return Importance(len(rows.block), None, table, rows.findings)


def _repeats(rows: int) -> int:
    return int(np.clip(MOST_ROWS // 2 // rows, 1, 10))


def _shuffled(subject: Subject, rows: Encoded, repeats: int) -> Iterator[np.ndarray]:
    """For each column, the (repeats, rows, outputs) when every row takes that column from another row."""
    count, pool, rng = len(rows.block), Pool(subject, rows), np.random.default_rng(0)
    own, others = np.tile(np.arange(count), repeats), np.empty((repeats, count), np.intp)
    for other in others:
        order = rng.permutation(count)
        other[order] = np.roll(order, 1)
    places = np.arange(len(subject.columns))[:, None, None]
    for batch in subject.batches(len(places), len(own)):
        sources = np.where(places == batch[:, None], others.ravel(), own).reshape(len(places), -1)
        yield from pool.score(sources).reshape(len(batch), repeats, count, -1)


def _losses(subject: Subject, rows: Encoded, judged: dict[int, Scored], metric: Metric) -> pl.DataFrame:
    """The interval comes from resampling the rows, or their groups, alike before and after the shuffle."""
    weights = {
        k: [one.w, *resampled_weights(one.w, units_of(one.groups, len(one.y)), _DRAWS)] for k, one in judged.items()
    }

    def errors(outputs: np.ndarray) -> np.ndarray:
        """The mean over the heads for which it is defined, for the rows as they are and for each resample."""
        found = []
        for k, one in judged.items():
            y, p = np.tile(one.y, len(outputs)), np.concatenate(outputs[:, one.positions][..., subject.heads == k])
            found.append([metric.error(metric(y, p, np.tile(w, len(outputs)), one.threshold)) for w in weights[k]])
        return np.ma.masked_invalid(found).mean(axis=0)

    before = errors(subject.score(rows.block, rows.table)[None])
    if np.ma.is_masked(before[0]):
        raise TabpilotError(f"{metric.name} is undefined on these rows. Use more rows, or name another metric.")
    rises = [errors(outputs) - before for outputs in _shuffled(subject, rows, _repeats(len(rows.block)))]
    rise = np.array([one[0] for one in rises], float)
    reach = student_reach(_DRAWS) * np.array([one[1:].std() for one in rises], float)
    return _ranked(subject, importance=rise, low=rise - reach, high=rise + reach)


def _ranked(subject: Subject, **values: np.ndarray) -> pl.DataFrame:
    table = pl.DataFrame({"column": pl.Series(subject.model.columns, dtype=pl.String), **values})
    return table.sort("importance", descending=True, maintain_order=True)
