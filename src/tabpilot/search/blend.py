"""Choosing the blend, greedily, on out-of-fold output."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tabpilot.metrics.catalogue import Metric
from tabpilot.recipes.scorers import on_rows
from tabpilot.scoring.steps import Block
from tabpilot.search.problem import Problem
from tabpilot.search.trials import Trial
from tabpilot.splits.folds import spaced

Weights = dict[Trial, float]
_STEPS, _SHORTLIST, _MOST_CELLS = 16, 10, 60_000
MEMBER_CHARGE = 1e-4
"""The share of the error that a new member must save, and as much again for each unit of `Trial.cost`."""


@dataclass(frozen=True)
class Limits:
    """`allows` says whether so many fold models of each are quick and small enough.

    At most `members` take part, and so many `corrections` beside them, whose weights may be negative.
    """

    allows: Callable[[Mapping[Trial, int]], bool] = lambda members: True
    members: int = 8
    corrections: int = 4


def mix(weights: Mapping[Trial, float], rows: np.ndarray) -> Block:
    return np.sum([np.float32(weight) * trial.output[rows] for trial, weight in weights.items()], axis=0)


def choose_blend(
    problem: Problem, metric: Metric, trials: Sequence[Trial], rows: np.ndarray, limits: Limits
) -> Weights:
    """Add one member at a time, with repeats, whichever helps most (Caruana and others, 2004).

    A new member must pay for its cost. `trials[0]` is the baseline, which is always allowed.
    """
    rows = rows[spaced(len(rows), int(_MOST_CELLS / problem.task.width**0.5))]
    error = _steady_error(problem, on_rows(metric, rows), rows, trials)
    outputs = {trial: trial.output[rows] for trial in trials if trial is trials[0] or limits.allows({trial: 1})}
    alone = {trial: error(output) for trial, output in outputs.items()}
    ranked = sorted(alone, key=alone.__getitem__)
    # The best of each recipe gets a hearing, since unlike members are what a blend gains from.
    leaders = {trial.candidate.recipe: trial for trial in reversed(ranked) if trial is not trials[0]}
    shortlist = list(dict.fromkeys([*ranked[:_SHORTLIST], *leaders.values()]))

    counts, total = {ranked[0]: 1}, outputs[ranked[0]].copy()
    for size in range(2, _STEPS + 1):
        charges = {trial: 0.0 if trial in counts else MEMBER_CHARGE * (1 + trial.cost) for trial in shortlist}
        open_to = [
            t
            for t in shortlist
            if t in counts or (len(counts) < limits.members and limits.allows(dict.fromkeys([*counts, t], 1)))
        ]
        best = min(open_to, key=lambda trial: error((total + outputs[trial]) / size) + charges[trial])
        counts[best] = counts.get(best, 0) + 1
        total += outputs[best]
    if error(total / _STEPS) >= alone[ranked[0]]:
        return {ranked[0]: 1.0}
    return {trial: count / _STEPS for trial, count in counts.items()}


def _steady_error(
    problem: Problem, metric: Metric, rows: np.ndarray, trials: Sequence[Trial]
) -> Callable[[Block], float]:
    """The log of the metric's error, so that a difference of 0.01 is one per cent.

    A metric of ranks or labels moves in steps, and on few rows a greedy search fits those steps. So the smooth loss is
    mixed in, by more when the rarest class is small.
    """
    y, learnable, w = problem.y[rows], problem.learnable[rows], problem.weight[rows]
    # A metric may be undefined for a constant, as a correlation is, or on these rows whatever is predicted.
    scales = (abs(metric.error(metric(y, problem.task.finish(trial.output[rows]), w))) for trial in trials)
    scale = next(filter(math.isfinite, scales), math.nan)
    steadying = 0.0 if metric.smooth else 100 / (100 + np.unique(y, return_counts=True)[1].min() / 4)
    steadying = min(steadying, 0.6) if math.isfinite(scale) else 1.0

    def error(output: Block) -> float:
        value = 0.0
        if steadying < 1:
            raw = metric.error(metric(y, problem.task.finish(output), w))
            bounded = np.isfinite(metric.bounds[metric.greater_is_better])
            value = (1 - steadying) * (math.log(max(raw, 0) + 1e-4 * scale + 1e-300) if bounded else raw / (scale or 1))
        if steadying > 0:
            value += steadying * math.log(problem.task.losses(learnable, output) @ w + 1e-300)
        return value if math.isfinite(value) else math.inf

    return error
