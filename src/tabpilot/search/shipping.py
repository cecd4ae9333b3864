"""How many of each member's fold models are worth shipping.

The mean of more fold models is a little better and a lot slower. Out-of-fold output comes from one fold model for each
row, so the reported score holds however few are shipped.
"""

from collections.abc import Mapping

from tabpilot.search.blend import Limits, Weights, mix
from tabpilot.search.problem import Problem
from tabpilot.search.trials import Trial
from tabpilot.splits.folds import spaced

_CHARGE, _USUAL_WORK = 2e-4, 50
"""The share of the loss that one unit of `Trial.cost` must save, in a search of up to this many core-seconds."""


def choose_copies(problem: Problem, weights: Weights, limits: Limits, work: float) -> dict[Trial, int]:
    """Add the fold model that saves most for its cost, while it pays. The longer the search, the less it must save."""
    rows = problem.scheme.search[spaced(len(problem.scheme.search), 20_000)]
    loss = problem.task.losses(problem.learnable[rows], mix(weights, rows)) @ problem.fit_weight[rows] / len(rows)
    charge = _CHARGE * loss * min(1, _USUAL_WORK / (work + 1))
    copies = dict.fromkeys(weights, 1)

    def saving(trial: Trial) -> float:
        return weights[trial] ** 2 * trial.spread / (copies[trial] * (copies[trial] + 1)) / trial.cost

    while room := [t for t in weights if copies[t] < t.copies and limits.allows(copies | {t: copies[t] + 1})]:
        best = max(room, key=saving)
        # It takes two fold models to have learnt from every row.
        if saving(best) <= charge and sum(copies.values()) > 1:
            break
        copies[best] += 1
    return copies


def which_folds(copies: Mapping[Trial, int]) -> dict[Trial, list[int]]:
    """Members take their folds in turn, so that between them they have seen every row about equally."""
    folds, start = {}, 0
    for trial, count in copies.items():
        folds[trial] = sorted((start + k) % trial.copies for k in range(count))
        start += count
    return folds
