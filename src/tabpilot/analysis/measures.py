"""A target's metrics, with their baselines, their intervals and the reasons why some are undefined."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tabpilot.analysis.scored import CONSTANT, Scored
from tabpilot.errors import TabpilotError
from tabpilot.metrics import panel
from tabpilot.metrics.catalogue import METRICS, Metric, find_metric
from tabpilot.metrics.classification import confusion
from tabpilot.metrics.intervals import (
    Interval,
    delong_interval,
    effective_rows,
    resampled_weights,
    student_reach,
    units_of,
    wilson_interval,
)
from tabpilot.metrics.panel import Panel
from tabpilot.metrics.ranking import Running, running_counts
from tabpilot.scoring.sketches import some_rows

HEADLINES = {"binary": ("auc", "accuracy"), "multiclass": ("logloss", "accuracy"), "regression": ("rmse", "mae")}
_PROBABILITY = ("logloss", "brier", "logloss_skill")
_RANKING = ("auc", "gini", "aucpr", "ks", "auc_weighted", "aucpr_weighted")


@dataclass(frozen=True)
class Measured:
    """The metrics, with the work behind them that curves and tables can use again."""

    metrics: Panel
    running: Running | None = None
    thresholds: Panel = field(default_factory=dict)
    rankings: dict[str, np.ndarray] = field(default_factory=dict)


def measure(scored: Scored, best: bool = True) -> Measured:
    """With `best`, two-class threshold metrics also come at their best threshold."""
    y, p, w = scored.y, scored.p, scored.w
    if scored.task == "regression":
        return Measured(panel.regression_panel(y, p, w, scored.inputs))
    losses = _probability_metrics(scored)
    if scored.task == "multiclass":
        rankings = panel.class_rankings(y, p, w)
        result = Measured(
            losses | panel.multiclass_panel(confusion(y, p, w, scored.threshold), rankings), rankings=rankings
        )
    else:
        running = running_counts(y == 1, p[:, 0], w)
        decisions = panel.decision_panel(panel.counts_at(running, scored.threshold), scored.costs)
        bests, thresholds = panel.best_panel(running, scored.costs) if best and scored.kind != "labels" else ({}, {})
        result = Measured(panel.ranking_panel(*running[1:]) | losses | decisions | bests, running, thresholds)
    if scored.kind == "labels":
        result.metrics.update({name: np.nan for name in _RANKING if name in result.metrics})
    return result


def _probability_metrics(scored: Scored) -> Panel:
    if scored.kind != "probabilities":
        return dict.fromkeys(_PROBABILITY, np.nan)
    metrics, guessed = panel.probability_panel(scored.y, scored.p, scored.w), _one_row_a_class(scored)
    blind = panel.probability_panel(guessed.y, guessed.p, guessed.w)["logloss"]
    return metrics | {"logloss_skill": 1 - metrics["logloss"] / blind if blind > 1e-12 else np.nan}


def _one_row_a_class(scored: Scored) -> Scored:
    """A constant guess treats all rows of a class alike, so one weighted row can stand for them."""
    weights = np.bincount(scored.y, scored.w, len(scored.classes))
    few = replace(scored, y=np.arange(len(weights)), p=np.empty((len(weights), scored.p.shape[1])), w=weights)
    return few.guessed()


def baseline(scored: Scored) -> Panel:
    """What guessing the mean or the class shares scores. Two-class labels take whichever constant suits the metric."""
    if scored.task == "regression":
        guessed_metrics = measure(replace(scored.guessed(), inputs=0)).metrics
        return guessed_metrics | ({"gini": 0.0} if np.ptp(scored.y) and scored.rival == CONSTANT else {})
    guessed = _one_row_a_class(scored)
    if scored.task == "multiclass":
        return measure(guessed).metrics
    yes, no = (measure(replace(guessed, threshold=threshold)).metrics for threshold in (0, 2))
    return {
        name: (np.fmin if name in ("error_rate", "expected_cost") else np.fmax)(yes[name], no[name]) for name in yes
    }


def shared_metric(scored: Sequence[Scored], name: Any = None) -> Metric:
    """The metric to compare on: the one named, or else the first that all these predictions allow."""
    kinds, task = {one.kind for one in scored}, scored[0].task
    barred = (*(_PROBABILITY if kinds & {"scores", "labels"} else ()), *(_RANKING if "labels" in kinds else ()))
    if name is None:
        preferred = [one.preferred for one in scored if one.preferred in METRICS]
        name = next(name for name in (*preferred, *HEADLINES[task]) if name not in barred)
    metric = find_metric(name, task)
    if metric.name in barred:
        raise TabpilotError(f"{metric.name} needs probabilities, which not every model gives. Choose accuracy or f1.")
    return metric


def value_of(metric: Metric, scored: Scored) -> float:
    return metric(scored.y, scored.p, scored.w, scored.threshold)


def why_undefined(name: str, scored: Scored) -> str:
    if scored.task == "regression":
        reasons = {"mape": "an actual value is 0", "rmsle": "an actual value is negative"}
        if name == "adjusted_r2" and np.ptp(scored.y):
            return (
                "the number of inputs is unknown" if scored.inputs is None else "there are too few rows for the inputs"
            )
        return reasons.get(
            name, "the values are too large" if np.ptp(scored.y) else "the actual values are all the same"
        )
    if scored.kind != "probabilities" and name in _PROBABILITY + (_RANKING if scored.kind == "labels" else ()):
        return f"the predictions are {scored.kind}, not probabilities"
    return "no row is labelled positive" if name == "precision" else "the rows hold only one class"


def intervals(scored: Scored, metrics: dict[str, float | None], draws: int, cells: int) -> dict[str, Interval]:
    """Wilson's for shares, DeLong's for AUC, and the bootstrap for the rest, or for all when rows are grouped.

    The best value over thresholds gets none, since choosing it on these rows has flattered it.
    """
    exact = _closed_forms(scored) if scored.groups is None else {}
    reaches, found = _bootstrap_reaches(scored, draws, cells), {}
    for name, value in metrics.items():
        if value is not None and name in exact:
            found[name] = exact[name]
        elif value is not None and name in reaches:
            least, most = map(float, panel.bounds(name))
            found[name] = (max(least, value - reaches[name]), min(most, value + reaches[name]))
    return found


def _closed_forms(scored: Scored) -> dict[str, Interval]:
    if scored.task == "regression":
        return {}
    y, w, labels = scored.y, scored.w, scored.labels
    right, everyone = labels == y, np.ones(len(y), bool)
    among = {"accuracy": everyone}
    if scored.task == "binary":
        among |= {"precision": labels == 1, "recall": y == 1, "specificity": y == 0}
    found = {
        name: wilson_interval(float(right[rows] @ w[rows] / w[rows].sum()), effective_rows(w[rows]))
        for name, rows in among.items()
        if rows.any()
    }
    found["error_rate"] = (1 - found["accuracy"][1], 1 - found["accuracy"][0])
    if scored.task == "binary" and np.ptp(y):
        low, high = found["auc"] = delong_interval(y, scored.p[:, 0], w)
        found["gini"] = (2 * low - 1, 2 * high - 1)
    return found


def within_budget(scored: Scored, cells: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Whole groups of rows with about `cells` predictions, their units, and what scales their errors to all rows'."""
    units = units_of(scored.groups, len(scored.y))
    count = int(units.max()) + 1
    chosen = np.zeros(count, bool)
    chosen[some_rows(count, max(50, count * max(500, cells // scored.p.shape[1]) // len(units)))] = True
    rows = np.flatnonzero(chosen[units])
    return rows, np.cumsum(chosen)[units[rows]] - 1, float(np.sqrt(chosen.mean()))


def _bootstrap_reaches(scored: Scored, draws: int, cells: int) -> Panel:
    rows, units, shrink = within_budget(scored, cells)
    if not units.max():
        return {}
    sample = scored.take(rows)
    with threadpool_limits(1):  # On a busy machine, BLAS waits milliseconds for its threads at each dot product.
        panels = [measure(replace(sample, w=w), best=False).metrics for w in resampled_weights(sample.w, units, draws)]
    reach, reaches = shrink * student_reach(min(draws, int(units.max()))), {}
    for name in panels[0]:
        values = np.array([one[name] for one in panels])
        if np.isfinite(values).mean() > 0.5:
            reaches[name] = reach * float(values[np.isfinite(values)].std(ddof=1))
    return reaches
