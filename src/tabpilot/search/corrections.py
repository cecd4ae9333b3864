"""Correcting a regression's blend by least squares.

A greedy blend can only average. A weak model also shows which way the strong ones err, so taking a little of it away
can help as much as adding a good one.
"""

from collections.abc import Sequence

import numpy as np

from tabpilot.metrics.catalogue import Metric
from tabpilot.recipes.scorers import on_rows
from tabpilot.search.blend import MEMBER_CHARGE, Limits, Weights, mix
from tabpilot.search.problem import Problem
from tabpilot.search.trials import Trial
from tabpilot.splits.folds import spaced

_MOST_TRIALS, _MOST_CELLS = 200, 2_000_000
_PULL, _BY_CHANCE = 100, 2
"""In units of one row's squared error: the price of a squared change of weight, and the gain that means nothing."""


def correct_blend(
    problem: Problem, metric: Metric, trials: Sequence[Trial], rows: np.ndarray, limits: Limits, weights: Weights
) -> Weights:
    """Add members while they pay, and move all weights by ridge regression. They still add up to 1."""
    if not limits.corrections or problem.task.link != "identity" or metric.loss not in ("squared", "log"):
        return weights
    best = sorted(trials[1:], key=lambda trial: np.nan_to_num(metric.error(trial.score), nan=np.inf))
    pool = list(dict.fromkeys([*weights, *best[:_MOST_TRIALS]]))
    rows = rows[spaced(len(rows), _MOST_CELLS // len(pool))]
    blended, w = mix(weights, rows)[:, 0], problem.fit_weight[rows]
    residual = problem.learnable[rows] - blended
    scale = np.sqrt(w / (residual**2 @ w / len(rows) + 1e-6))
    leads = np.array([(trial.output[rows, 0] - blended) * scale for trial in pool])
    errors = residual * scale
    doubt = np.maximum(1, errors**2 / 4)  # A few wild rows must not decide the weights.
    slopes, curves = leads @ errors, (leads * doubt) @ leads.T + _PULL * np.eye(len(pool))

    def moves(chosen: list[int]) -> np.ndarray:
        return np.linalg.solve(curves[np.ix_(chosen, chosen)], slopes[chosen])

    def worth(chosen: list[int]) -> float:
        charges = (_BY_CHANCE + 2 * len(rows) * MEMBER_CHARGE * (1 + pool[i].cost) for i in chosen)
        return float(moves(chosen) @ slopes[chosen] - sum(charges))

    chosen = list(range(len(weights)))
    for _ in range(limits.corrections):
        larger = ([*chosen, i] for i in range(len(pool)) if i not in chosen)
        chosen = max([chosen, *(one for one in larger if limits.allows({pool[i]: 1 for i in one}))], key=worth)
    move = moves(chosen)
    corrected = {
        pool[i]: float(weights.get(pool[i], 0) * (1 - move.sum()) + part) for i, part in zip(chosen, move, strict=True)
    }

    def error(blend: Weights) -> float:
        predicted = problem.task.finish(mix(blend, rows))
        return metric.error(on_rows(metric, rows)(problem.y[rows], predicted, problem.weight[rows]))

    return min([weights, corrected], key=error)
