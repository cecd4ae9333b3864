"""Splitting a table, and estimating how an estimator does on new rows by training it on many splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.fitting import Trainer, strata_by_outcome
from tabpilot.analysis.measures import shared_metric, value_of
from tabpilot.analysis.reportable import Reportable
from tabpilot.analysis.rows import Rows
from tabpilot.data.frames import is_pandas
from tabpilot.data.values import natural_type
from tabpilot.errors import TabpilotError, unknown
from tabpilot.findings import Finding
from tabpilot.metrics.catalogue import Metric
from tabpilot.metrics.significance import corrected_error
from tabpilot.search.workers import reusing_workers
from tabpilot.splits import resampling as ways
from tabpilot.splits.resampling import Pair

METHODS = {"kfold": 1, "holdout": 15, "time": 1, "bootstrap": 30, ".632+": 30}
"""Each with its usual number of repeats."""


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Reportable):
    """The estimate for new rows with its 95% interval, and the training and validation score of each of `splits`."""

    subject: str
    method: str
    metric: str
    value: float
    low: float
    high: float
    splits: pl.DataFrame
    findings: list[Finding]

    template = "resampled.html"
    exported = ("verdict", "method", "metric", "value", "low", "high", "splits", "findings")

    @property
    def verdict(self) -> str:
        return (
            f"By {self.method} over {len(self.splits)} splits, {self.subject} scores {self.metric} {self.value:.5g} on "
            f"new rows (95% interval {self.low:.5g} to {self.high:.5g}), and "
            f"{np.nanmean(self.splits['training'].to_numpy()):.5g} on its training rows."
        )

    def __repr__(self) -> str:
        return f"<resampled: {self.verdict}>"


def split(
    rows: Any,
    target: str | None = None,
    *,
    shares: Sequence[float] = (0.7, 0.15, 0.15),
    group_column: str | None = None,
    time_column: str | None = None,
    seed: int = 0,
) -> list[Any]:
    """Training, validation and test tables: balanced on `target`, keeping groups whole, or in order of time.

    `shares` may be of any number, as fractions or percentages. With groups they are shares of the groups.
    """
    given = Rows.to_divide(rows, target, group=group_column, time=time_column)
    if len(shares) < 2 or min(shares) <= 0 or not np.isclose(sum(shares), [1, 100]).any():
        raise TabpilotError(f"shares must be two or more positive numbers that add up to 1 or 100, not {shares!r}.")
    fractions = [share / sum(shares) for share in shares]
    if time_column:
        parts = ways.parts_in_time(_times(given), fractions)
    else:
        strata = np.zeros(len(given.table))
        if target is not None:
            strata = np.nan_to_num(
                strata_by_outcome(given.actual, not natural_type(given.actual).dtype.is_numeric()), nan=-1
            )
        parts = ways.random_parts(strata, given.groups(), fractions, seed)
    if len(np.unique(parts)) < len(shares):
        raise TabpilotError(f"There are too few rows, groups or times for {len(shares)} parts of these shares.")
    pieces = [given.take(np.flatnonzero(parts == k)) for k in range(len(shares))]
    return [piece.native if is_pandas(rows) else piece.table for piece in pieces]


@reusing_workers()
def resample(
    estimator: Any,
    rows: Any,
    target: Any = None,
    *,
    method: str | None = None,
    metric: str | None = None,
    folds: int = 5,
    repeats: int | None = None,
    weight_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    seed: int = 0,
    trust: bool = False,
) -> Resampled:
    """Estimate an estimator's or an experiment's score on new rows, by kfold, holdout, time, bootstrap or .632+.

    A holdout takes one part in `folds`. The default is time if there is a time column, and otherwise kfold.
    """
    trainer = Trainer.of(
        estimator, Rows.to_divide(rows, target, weight=weight_column, group=group_column, time=time_column), trust
    )
    method = method or ("time" if trainer.rows.clock else "kfold")
    chosen, splits = score_splits(trainer, plan_splits(trainer, method, folds, repeats, seed), metric)
    values = splits["validation"].drop_nulls().to_numpy()
    if len(values) < len(splits):
        message = (
            f"{chosen.name} is undefined on {len(splits) - len(values)} of {len(splits)} splits, which are left out."
        )
        trainer.findings.append(Finding("undefined-metric", trainer.rows.targets, message))
    if len(values) < 2:
        raise TabpilotError(f"An estimate needs two splits on which {chosen.name} is defined. Change folds or repeats.")
    from scipy.special import stdtrit

    value = _point_632_plus(trainer, chosen, values.mean()) if method == ".632+" else values.mean()
    error = values.std(ddof=1) if method in ("bootstrap", ".632+") else corrected_error(values, held_ratio(splits))
    low, high = np.clip(value + stdtrit(len(values) - 1, 0.975) * error * np.array([-1, 1]), *chosen.bounds).tolist()
    return Resampled(trainer.name, method, chosen.name, float(value), low, high, splits, trainer.findings)


def plan_splits(trainer: Trainer, method: str, folds: int, repeats: int | None, seed: int) -> list[Pair]:
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    rows, repeats = trainer.rows, METHODS[method] if repeats is None else repeats
    if folds < 2 or repeats < 1:
        raise TabpilotError(f"folds must be at least 2 and repeats at least 1, not {folds} and {repeats}.")
    if (method == "time") != bool(rows.clock):
        raise TabpilotError("The method time needs a time_column, and with one no other method keeps to later rows.")
    if method == "time":
        return ways.time_windows(_times(rows), folds)
    if method == "kfold":
        return ways.repeated_folds(trainer.strata, rows.groups(), folds, repeats, seed)
    if method == "holdout":
        return ways.repeated_holdout(trainer.strata, rows.groups(), repeats, 1 / folds, seed)
    return ways.out_of_bag(len(rows.table), rows.groups(), repeats, seed)


def score_splits(trainer: Trainer, pairs: list[Pair], metric: str | None) -> tuple[Metric, pl.DataFrame]:
    entries = []
    for number, (train, held) in enumerate(pairs):
        fitted = trainer.fit(train)
        seen, unseen = trainer.score(fitted, train), trainer.score(fitted, held)
        chosen = shared_metric([unseen], metric)
        metric = chosen.name
        entries.append((number, len(train), len(held), value_of(chosen, seen), value_of(chosen, unseen)))
    names = ["split", "training_rows", "validation_rows", "training", "validation"]
    return chosen, pl.DataFrame(entries, schema=names, orient="row").fill_nan(None)


def held_ratio(splits: pl.DataFrame) -> float:
    return float(splits["validation_rows"].sum()) / float(splits["training_rows"].sum())


def _times(rows: Rows) -> np.ndarray:
    if "group" in rows.roles:
        raise TabpilotError("Rows cannot be split both by time and by group. Give time_column or group_column.")
    times = rows.moments()
    if (blank := ~np.isfinite(times)).any():
        raise TabpilotError(
            f"Time column {rows.clock[0]!r} is blank in row {blank.argmax() + 1}. Give every row a time."
        )
    return times


def _point_632_plus(trainer: Trainer, metric: Metric, out_of_bag: float) -> float:
    """The score with no information is that of the predictions dealt to the rows at random."""
    everything, rng = np.arange(len(trainer.rows.table)), np.random.default_rng(0)
    scored, sign = trainer.score(trainer.fit(everything), everything), -1 if metric.greater_is_better else 1
    uninformed = float(np.mean([value_of(metric, replace(scored, p=rng.permutation(scored.p))) for _ in range(20)]))
    return sign * ways.point_632_plus(sign * value_of(metric, scored), sign * out_of_bag, sign * uninformed)
