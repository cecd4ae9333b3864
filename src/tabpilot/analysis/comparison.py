"""Whether one model is really better than another."""

import os
import time
import timeit
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tabpilot.analysis.evaluate import describe
from tabpilot.analysis.fitting import Trainer
from tabpilot.analysis.measures import shared_metric, value_of, within_budget
from tabpilot.analysis.predictors import Choices, Predictions, open_predictor, score_rows
from tabpilot.analysis.reportable import Reportable
from tabpilot.analysis.resampling import held_ratio, plan_splits, score_splits
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import Scored
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.findings import Finding
from tabpilot.metrics import significance
from tabpilot.metrics.catalogue import Metric
from tabpilot.metrics.intervals import resampled_weights
from tabpilot.scoring.model import Model
from tabpilot.search.workers import reusing_workers
from tabpilot.tasks.unsupervised import Unsupervised

LEVEL, DRAWS = 0.05, 200
Test = tuple[str, str, str, str, float, float]
"""The test's name, the two models, the metric, the first's value less the second's, and the p-value."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reportable):
    """`models` are best first. `tests` has a row for each test of each pair, and the verdict rests on `test`."""

    metric: str
    test: str
    models: pl.DataFrame
    tests: pl.DataFrame
    findings: list[Finding]

    template = "comparison.html"
    exported = ("verdict", "metric", "test", "winner", "models", "tests", "findings")

    @property
    def winner(self) -> str | None:
        """The model that is better than every other beyond chance, if there is one."""
        return None if self._rivals() else self.models["model"][0]

    @property
    def verdict(self) -> str:
        best, value = self.models.select("model", self.metric).row(0)
        lead = f"{best!r} has the best {self.metric}, {value:.5g},"
        if self.winner:
            return f"{lead} and its lead is beyond chance ({self.test})."
        rivals = listed(self._rivals())
        return f"{lead} but cannot be told from {rivals} on these rows ({self.test}). Choose by speed or size."

    def _rivals(self) -> list[str]:
        best = self.models["model"][0]
        level = self.tests.filter(pl.col("test") == self.test, ~pl.col("significant")).select("a", "b").rows()
        return [b if a == best else a for a, b in level if best in (a, b)]

    def __repr__(self) -> str:
        return f"<comparison: {self.verdict}>"


def compare(
    models: Sequence[Any] | Mapping[str, Any],
    rows: Any,
    target: Any = None,
    *,
    metric: str | None = None,
    weight_column: str | None = None,
    group_column: str | None = None,
    positive_class: Any = None,
    trust: bool = False,
) -> Comparison:
    """Compare trained models, estimators or `Predictions` on the same labelled rows. A dict gives them names."""
    predictors = {name: open_predictor(model, trust) for name, model in _named(models).items()}
    labelled, findings = Rows.of(rows, target, weight=weight_column, group=group_column), list[Finding]()
    for model in predictors.values():
        if isinstance(model, Model):
            if isinstance(task := model.heads[0].task, Unsupervised):
                raise task.refusal()
            labelled = labelled.with_defaults(model.roles)
            labelled = replace(labelled, targets=labelled.targets or (model.heads[0].task.target,))
    scored, costs = dict[str, Scored](), {}
    for name, predictor in predictors.items():
        noticed: list[Finding] = []
        positive = next((one.classes[1] for one in scored.values() if one.task == "binary"), positive_class)
        scored[name] = _score(predictor, labelled, noticed, positive)
        costs[name] = _speed_and_size(predictor, labelled)
        findings += [replace(finding, message=f"{name}: {finding.message}") for finding in noticed]
    _refuse_unlike(scored)
    chosen = shared_metric([*scored.values()], metric)
    values = {name: value_of(chosen, one) for name, one in scored.items()}
    if np.isnan([*values.values()]).any():
        raise TabpilotError(f"{chosen.name} is undefined on these rows. Choose another metric.")
    tests = [*_exact_tests(scored, chosen, values), *_paired_bootstrap(scored, chosen, values)]
    return _conclude(chosen, values, costs, tests, findings)


@reusing_workers()
def compare_estimators(
    estimators: Sequence[Any] | Mapping[str, Any],
    rows: Any,
    target: Any = None,
    *,
    test: str = "corrected-t",
    metric: str | None = None,
    weight_column: str | None = None,
    group_column: str | None = None,
    seed: int = 0,
    trust: bool = False,
) -> Comparison:
    """Compare ways of training, each on the same splits: 15 holdouts for "corrected-t", or ten halves for "5x2cv"."""
    if test not in ("corrected-t", "5x2cv"):
        raise unknown("test", test, ["corrected-t", "5x2cv"])
    labelled = Rows.to_divide(rows, target, weight=weight_column, group=group_column)
    trainers = {name: Trainer.of(source, labelled, trust) for name, source in _named(estimators).items()}
    first = next(iter(trainers.values()))
    if len({(one.rows.targets, len(one.rows.table), one.classifies) for one in trainers.values()}) > 1:
        raise TabpilotError("These do not learn the same target from the same rows, so they cannot be compared.")
    pairs = plan_splits(first, *(("kfold", 2, 5) if test == "5x2cv" else ("holdout", 5, 15)), seed)
    scores, costs = {}, {}
    for name, trainer in trainers.items():
        chosen, splits = score_splits(trainer, pairs, metric)
        metric, scores[name] = chosen.name, splits["validation"].to_numpy()
        if np.isnan(scores[name]).any():
            raise TabpilotError(f"{metric} is undefined on some splits. Choose another metric.")
        started = time.perf_counter()
        fitted = trainer.fit(pairs[0][0])
        costs[name] = {"fit_seconds": time.perf_counter() - started, **_speed_and_size(fitted, trainer.rows)}
    tests = []
    for a, b in combinations(scores, 2):
        gaps = scores[a] - scores[b]
        p = (
            significance.five_by_two(gaps.reshape(5, 2))
            if test == "5x2cv"
            else significance.corrected_t(gaps, held_ratio(splits))
        )
        tests.append((test, a, b, chosen.name, float(gaps.mean()), p))
    findings = list(dict.fromkeys(finding for trainer in trainers.values() for finding in trainer.findings))
    return _conclude(chosen, {name: float(each.mean()) for name, each in scores.items()}, costs, tests, findings)


def _named(models: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(models, list | tuple | Mapping) or len(models) < 2:
        raise TabpilotError("Give a list or dict of at least two models to compare.")
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    names = [str(model) if isinstance(model, str | os.PathLike) else describe(model) for model in models]
    return {f"{name} ({i + 1})" if names.count(name) > 1 else name: models[i] for i, name in enumerate(names)}


def _score(predictor: Any, rows: Rows, findings: list[Finding], positive: Any) -> Scored:
    """Of a model with several targets or tags, the one that the rows name."""
    if not isinstance(predictor, Model):
        return score_rows(predictor, rows, findings, Choices(positive))[0]
    if len(predictor.heads) == 1:
        return score_rows(predictor, rows, findings)[0]
    scored = {one.target: one for one in score_rows(predictor, replace(rows, targets=()), findings)}
    if rows.targets[0] not in scored:
        raise unknown("target", rows.targets[0], scored)
    findings.append(
        Finding("assumed", rows.targets, f"Only {rows.targets[0]!r} is compared; target picks another.", "note")
    )
    return scored[rows.targets[0]]


def _refuse_unlike(scored: dict[str, Scored]) -> None:
    (first, one), *others = scored.items()
    for name, other in others:
        if other.task != one.task or not np.array_equal(other.positions, one.positions):
            raise TabpilotError(
                f"{first!r} is {one.task} and {name!r} is {other.task}: they must share a task and rows."
            )
        if one.task == "binary" and not np.array_equal(one.y, other.y):
            raise TabpilotError(
                f"The positive class is {one.classes[1]!r} for {first!r} but {other.classes[1]!r} for {name!r}. "
                "Set positive_class, or train them with the same one."
            )


def _exact_tests(scored: dict[str, Scored], metric: Metric, values: dict[str, float]) -> list[Test]:
    """DeLong's and McNemar's tests take rows to be independent, and McNemar's to count alike."""
    one, delong, mcnemar = next(iter(scored.values())), list[Test](), list[Test]()
    if one.groups is not None or one.task == "regression":
        return []
    right = {name: its.labels == its.y for name, its in scored.items()}
    for a, b in combinations(scored, 2):
        if one.task == "binary" and metric.name in ("auc", "gini"):
            p = significance.delong(one.y, scored[a].p[:, 0], scored[b].p[:, 0], one.w)
            delong.append(("DeLong", a, b, metric.name, values[a] - values[b], p))
        if not np.ptp(one.w):
            gap = float(right[a].mean() - right[b].mean())
            mcnemar.append(("McNemar", a, b, "accuracy", gap, significance.mcnemar(right[a], right[b])))
    return delong + mcnemar


def _paired_bootstrap(scored: dict[str, Scored], metric: Metric, values: dict[str, float]) -> list[Test]:
    rows, units, shrink = within_budget(next(iter(scored.values())), 30_000)
    if not units.max():
        raise TabpilotError("A comparison needs at least two rows, from different groups.")
    draws = {}
    with threadpool_limits(1):  # On a busy machine, BLAS waits milliseconds for its threads at each dot product.
        for name, one in scored.items():
            some = one.take(rows)
            weights = resampled_weights(some.w, units, DRAWS)
            draws[name] = np.array([metric(some.y, some.p, w, some.threshold) for w in weights])
    tests = []
    for a, b in combinations(scored, 2):
        gap, error = values[a] - values[b], shrink * float(np.nanstd(draws[a] - draws[b], ddof=1))
        tests.append(
            ("paired bootstrap", a, b, metric.name, gap, significance.t_test(gap, error, min(DRAWS, units.max())))
        )
    return tests


def _speed_and_size(predictor: Any, rows: Rows) -> dict[str, float | None]:
    if isinstance(predictor, Predictions):
        return {}
    batch, one = rows.take(np.arange(min(len(rows.table), 5000))), rows.take(np.arange(1))
    if isinstance(predictor, Model):
        calls = [(predictor.predict, batch.table), (predictor.predict_row, one.table.row(0, named=True))]
    else:
        calls = [(predictor.predict, part.features(predictor)) for part in (batch, one)]
    with warnings.catch_warnings(action="ignore"):
        many, single = (
            min(timeit.repeat(partial(call, x), number=1, repeat=n)) for (call, x), n in zip(calls, (1, 5), strict=True)
        )
    return {
        "rows_per_second": len(batch.table) / many,
        "row_microseconds": 1e6 * single,
        "megabytes": _megabytes(predictor),
    }


def _megabytes(predictor: Any) -> float:
    if not isinstance(predictor, Model):
        return len(cloudpickle.dumps(predictor)) / 1e6
    with TemporaryDirectory() as folder:
        predictor.save(path := Path(folder, "model"))
        return path.stat().st_size / 1e6


def _conclude(
    metric: Metric, values: dict[str, float], costs: Mapping[str, Any], tests: list[Test], findings: list[Finding]
) -> Comparison:
    """Holm's correction is over the pairs, within each test. The first test that is about the metric decides."""
    order = sorted(values, key=lambda name: metric.error(values[name]))
    models = pl.DataFrame([{"model": name, metric.name: values[name], **costs[name]} for name in order])
    table = pl.DataFrame(tests, schema=["test", "a", "b", "metric", "difference", "p_value"], orient="row")
    parts = table.partition_by("test", maintain_order=True)
    table = pl.concat(part.with_columns(p_holm=significance.holm(part["p_value"].to_numpy())) for part in parts)
    deciding = table.filter(metric=metric.name)["test"][0]
    return Comparison(metric.name, deciding, models, table.with_columns(significant=pl.col("p_holm") < LEVEL), findings)
