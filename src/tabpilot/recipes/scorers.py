"""A custom scorer as a metric."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.errors import TabpilotError
from tabpilot.metrics.catalogue import METRICS, Metric
from tabpilot.recipes.adapters import original_target
from tabpilot.recipes.cards import Card
from tabpilot.scoring.steps.custom import RecipeError, blame
from tabpilot.splits.folds import spaced
from tabpilot.tasks.base import Task

_MOST_CRASHES = 2


def score(card: Card, task: Task, y: np.ndarray, p: np.ndarray, w: np.ndarray | None, rows: Any) -> float:
    """Run the scorer in this process, on the user's own values. `y` and `p` are as metrics take them."""
    classes = list(task.classes) if hasattr(task, "classes") else None
    actual, predicted = original_target(task, y) if classes else y.copy(), p[:, 0] if p.shape[1] == 1 else p
    with blame(card.name), np.errstate(all="ignore"):
        value = card.code.load()(actual, predicted.astype(float), None if w is None else w.copy(), classes, rows)
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "fiub":
            raise TabpilotError(f"it returned {type(value).__name__}, and a scorer must return one number.")
    return float(np.ravel(value)[0])


@dataclass(frozen=True)
class Formula:
    """`weight` and `table` are for the rows that are scored. `call(function, *args)` says where the scorer runs.

    A failure is added to `failures` and gives NaN, so it costs that one score.
    """

    card: Card
    task: Task
    weight: np.ndarray
    weighted: bool
    table: pl.DataFrame | None
    call: Callable[..., Any] | None = None
    failures: list[str] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"call": None}

    def on(self, rows: np.ndarray) -> "Formula":
        return replace(self, weight=self.weight[rows], table=None if self.table is None else self.table[rows])

    def strict(self, y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
        # The bootstrap resamples by multiplying weights, which a scorer may ignore. So rows are repeated instead.
        drawn = np.repeat(np.arange(len(y)), np.rint(w / self.weight).astype(int))
        weight, table = self.weight[drawn] if self.weighted else None, None if self.table is None else self.table[drawn]
        arguments = self.card, self.task, y[drawn], p[drawn], weight, table
        return self.call(score, *arguments) if self.call else score(*arguments)

    def __call__(self, y: np.ndarray, p: np.ndarray, w: np.ndarray) -> float:
        if sum(not failure.startswith(self.card.name) for failure in self.failures) >= _MOST_CRASHES:
            return math.nan
        try:
            value = self.strict(y, p, w)
            if math.isnan(value) and not np.ptp(p, axis=0).any():
                # A constant guess has no correlation or ranking until its ties are broken.
                value = self.strict(y, p * np.random.default_rng(0).uniform(1 - 1e-6, 1, p.shape), w)
        except RecipeError as error:
            self.failures.append(str(error))
            return math.nan
        return value


def custom_metric(formula: Formula, y: np.ndarray) -> Metric:
    """Tries the scorer on good and bad predictions, which finds a broken one, and an undeclared direction, early."""
    card, task = formula.card, formula.task
    if task.name not in card.tasks:
        raise TabpilotError(f"The metric {card.name!r} is for {' and '.join(card.tasks)}, not for a {task.name} task.")
    rows = spaced(len(y), 2_000)
    good, bad = (formula.on(rows).strict(y[rows], p, formula.weight[rows]) for p in good_and_bad(task, y[rows]))
    if not (math.isfinite(good) or math.isfinite(bad)):
        raise RecipeError(f"{card.name} gives {good} on these rows, so it cannot guide the search.")
    greater = card.greater_is_better
    if greater is None:
        if not (good > bad or good < bad):
            raise TabpilotError(
                f"Cannot tell whether {card.name!r} should be high or low. "
                'Mark it with @tp.recipe("scorer", greater_is_better=True), or False.'
            )
        greater = good > bad
    name = f"custom_{card.name}" if card.name.lower() in METRICS else card.name
    meaning = f"A custom scorer; {'higher' if greater else 'lower'} is better."
    return Metric(name, meaning, card.tasks, greater, formula, bounds=(-np.inf, np.inf))


def good_and_bad(task: Task, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nearly perfect predictions, and the same in a random order."""
    rng = np.random.default_rng(0)
    ideal = task.ideal(y).astype(float) if hasattr(task, "classes") else y[:, None]
    blur = rng.uniform(0.01, 0.03, (len(y), 1))
    good = (1 - blur) * ideal + blur * ideal.mean(axis=0)
    return good, rng.permutation(good)


def on_rows(metric: Metric, rows: np.ndarray) -> Metric:
    """The metric for these rows of the problem. A custom scorer may need their weights and columns."""
    return replace(metric, formula=metric.formula.on(rows)) if isinstance(metric.formula, Formula) else metric
