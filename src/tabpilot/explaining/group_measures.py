"""Scores and rates for one group of rows, each with its 95% interval."""

import math
from collections.abc import Iterator

import numpy as np

from tabpilot.analysis.scored import Scored
from tabpilot.metrics.classification import log_losses
from tabpilot.metrics.intervals import (
    auc_influence,
    delong_interval,
    effective_rows,
    student_reach,
    units_of,
    wilson_interval,
)

Estimate = tuple[float, float, float]
"""A value, and the ends of its interval. NaN where it is undefined."""

UNDEFINED = (math.nan,) * 3
_MOST_CLASSES = 10


def group_measures(scored: Scored) -> Iterator[tuple[str, Estimate]]:
    y, p = scored.y, scored.p
    if scored.task == "regression":
        errors = p[:, 0] - y
        value, low, high = np.sqrt(np.maximum(_mean(scored, errors**2), 0)).tolist()
        yield "rmse", (value, low, high)
        yield "mean_error", _mean(scored, errors)
        yield "mean_prediction", _mean(scored, p[:, 0])
        yield "mean_actual", _mean(scored, y)
        return
    labels = scored.labels
    if scored.task == "multiclass":
        value, low, high = np.maximum(_mean(scored, log_losses(y, p)), 0).tolist()
        yield "logloss", (value, low, high)
        yield "error_rate", _rate(scored, labels != y)
        for k, name in enumerate(scored.classes[:_MOST_CLASSES]):
            yield f"selection_rate.{name}", _rate(scored, labels == k)
        return
    yield "auc", _auc(scored)
    yield "selection_rate", _rate(scored, labels == 1)
    yield "actual_rate", _rate(scored, y == 1)
    yield "error_rate", _rate(scored, labels != y)
    yield "false_positive_rate", _rate(scored, labels == 1, among=y == 0)
    yield "false_negative_rate", _rate(scored, labels == 0, among=y == 1)


def _mean(scored: Scored, values: np.ndarray) -> Estimate:
    value = float(np.average(values, weights=scored.w))
    influence = scored.w * (values - value) / scored.w.sum()
    count = max(int(units_of(scored.groups, len(values)).max()), 1)
    reach = student_reach(count) * math.sqrt(influence @ influence * _dependence(scored, influence) * (1 + 1 / count))
    return value, value - reach, value + reach


def _rate(scored: Scored, hits: np.ndarray, among: np.ndarray | None = None) -> Estimate:
    if among is not None:
        return _rate(scored.take(np.flatnonzero(among)), hits[among]) if among.any() else UNDEFINED
    value = float(np.average(hits, weights=scored.w))
    return value, *wilson_interval(value, effective_rows(scored.w) / _dependence(scored, scored.w * (hits - value)))


def _auc(scored: Scored) -> Estimate:
    if np.bincount(scored.y, minlength=2).min() < 2:
        return UNDEFINED
    value, influence = auc_influence(scored.y, scored.p[:, 0], scored.w)
    ends = np.array(delong_interval(scored.y, scored.p[:, 0], scored.w))
    low, high = np.clip(value + (ends - value) * math.sqrt(_dependence(scored, influence)), 0, 1).tolist()
    return value, low, high


def _dependence(scored: Scored, influence: np.ndarray) -> float:
    """How many times larger a variance is because rows of one `group_column` value go together."""
    if scored.groups is None or not influence.any():
        return 1.0
    totals = np.bincount(units_of(scored.groups, len(influence)), influence)
    return max(1.0, float(totals @ totals / (influence @ influence)))
