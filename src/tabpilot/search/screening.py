"""Testing ideas for features against a model's residuals, at the cost of a pass over the rows and not of a fit.

An idea is reduced to groups of rows: its keys, or the bins of its values. If it knows something that the model does
not, rows of one group have like residuals. So each row's residual is multiplied by its group's mean residual in
*earlier* folds. With no signal these products are uncorrelated and centred on zero, and their sum over its own
standard error is a z-score.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from tabpilot.kernels import kernel
from tabpilot.recipes.contracts import Feature, Idea
from tabpilot.scoring.steps import Block
from tabpilot.scoring.steps.lookup import number_rows
from tabpilot.search.problem import Makers, Problem

_SHRINK = 20.0
_MOST_OUTPUTS = 6


@dataclass(frozen=True)
class Residuals:
    """`values` is (rows, outputs), for `rows` of the problem in the order of their inner folds."""

    rows: np.ndarray
    fold_ends: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, problem: Problem, output: Block, most: int) -> Self:
        """Leaves out the audit rows, unless every row is one."""
        usable = ~np.isnan(output[:, 0])
        usable[problem.scheme.audit] = problem.scheme.rotates
        rows = np.flatnonzero(usable)
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
        rows = rows[np.argsort(problem.scheme.inner.fold[rows], kind="stable")]
        values = (problem.task.ideal(problem.learnable[rows]) - output[rows]) * problem.fit_weight[rows, None]
        values = values[:, np.argsort(-values.var(axis=0))[:_MOST_OUTPUTS]]
        if problem.task.link == "identity":  # A few huge errors would drown the rest.
            values = values.clip(*np.quantile(values, [0.01, 0.99]))
        ends = np.cumsum(np.bincount(problem.scheme.inner.fold[rows]))
        return cls(rows, ends, np.ascontiguousarray(values - values.mean(axis=0)))


@kernel
def _z_score(groups: np.ndarray, fold_ends: np.ndarray, residuals: np.ndarray) -> float:
    outputs = residuals.shape[1]
    sums = np.zeros((groups.max() + 1, outputs + 1))
    total, squares, start = 0.0, 1e-30, 0
    for end in fold_ends:
        for row in range(start, end):
            product = 0.0
            for k in range(outputs):
                product += residuals[row, k] * sums[groups[row], k]
            product /= sums[groups[row], outputs] + _SHRINK
            total += product
            squares += product * product
        for row in range(start, end):
            for k in range(outputs):
                sums[groups[row], k] += residuals[row, k]
            sums[groups[row], outputs] += 1
        start = end
    return total / np.sqrt(squares)


def bin_values(values: np.ndarray, bins: int) -> np.ndarray:
    """Groups of like size by value. Missing values have one of their own, and so has any very common value."""
    sample = np.sort(values[:: len(values) // (40 * bins) + 1])
    edges = np.unique(np.append(sample[np.linspace(0, len(sample) - 1, bins + 1).astype(int)], np.inf))
    place = np.searchsorted(edges, values)
    common = np.searchsorted(sample, edges, "right") - np.searchsorted(sample, edges) > len(sample) / bins
    return (2 * place + (np.append(np.where(common, edges, np.nan), np.nan)[place] == values)).astype(np.int32)


def _groupings(problem: Problem, makers: Makers, idea: Idea, residuals: Residuals) -> Iterator[np.ndarray]:
    rows, recipe = problem.idea_rows(idea, makers, residuals.rows), idea.recipe
    if (keys := recipe.keys(rows)) is not None:
        yield number_rows(keys)
        return
    if recipe.cross_fitted:
        block = recipe.cross_fit(rows, problem.scheme.inner.of(residuals.rows))
    else:
        block = recipe.fit(rows).apply(rows.x)
    for values in block.T[:32]:
        yield bin_values(values, 8 if len(values) < 5_000 else 16)


def _test(problem: Problem, makers: Makers, idea: Idea, residuals: Residuals) -> tuple[float, np.ndarray]:
    groupings = _groupings(problem, makers, idea, residuals)
    return max(((_z_score(g, residuals.fold_ends, residuals.values), g) for g in groupings), key=lambda pair: pair[0])


def weigh(problem: Problem, makers: Makers, ideas: Sequence[Idea], residuals: Residuals) -> list[float]:
    """Each idea's z-score. Runs in a worker."""
    return [_test(problem, makers, idea, residuals)[0] for idea in ideas]


def select(
    problem: Problem,
    makers: Makers,
    ideas: Sequence[Idea],
    residuals: Residuals,
    features: Sequence[Feature],
    bar: float,
    most: int,
    extensions: int,
) -> list[Idea]:
    """Take the strongest idea, discount what it explains, let it suggest more, and repeat. Runs in a worker."""
    values = residuals.values.copy()
    pool = {idea.key: (*_test(problem, makers, idea, residuals), idea) for idea in ideas}
    seen, chosen = set(pool), list[Idea]()
    while pool and len(chosen) < most:
        # Scores only fall as the residuals are used up, so only the leader needs scoring again.
        key = max(pool, key=lambda key: pool[key][0])
        _, groups, idea = pool.pop(key)
        z = _z_score(groups, residuals.fold_ends, values)
        if z < bar:
            continue
        if any(other > z for other, _, _ in pool.values()):
            pool[key] = (z, groups, idea)
            continue
        chosen.append(idea)
        counts = np.bincount(groups)
        for column in values.T:
            column -= 0.6 * (np.bincount(groups, column) / (counts + _SHRINK))[groups]
        for new in islice((new for new in idea.recipe.extend(idea, features) if new.key not in seen), extensions):
            seen.add(new.key)
            z, groups = _test(problem, makers, new, Residuals(residuals.rows, residuals.fold_ends, values))
            if z >= bar:
                pool[new.key] = (z, groups, new)
    return chosen
