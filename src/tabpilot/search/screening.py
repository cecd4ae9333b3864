"""Testing ideas for features against a model's residuals, at the cost of a pass over the rows and not of a fit.

An idea is reduced to groups of rows: its keys, or the bins of its values. Each row is given its group's mean in
*earlier* folds, and that is multiplied by the row's residual. If the idea knows nothing that the model does not, these
products are uncorrelated and centred on zero, so their sum over its own standard error is a z-score.

Two means are tried. The mean residual finds what the model has missed. The mean target finds what the model has
learnt, but noisily, as when it picks integer codes apart one threshold at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from tabpilot.kernels import kernel
from tabpilot.recipes.contracts import Feature, Idea
from tabpilot.scoring.steps import Block
from tabpilot.scoring.steps.base import apply_in_parts
from tabpilot.scoring.steps.lookup import number_rows
from tabpilot.search.problem import Makers, Problem
from tabpilot.splits.folds import spaced

_MOST_OUTPUTS = 4


@kernel
def earlier_means(groups: np.ndarray, fold_ends: np.ndarray, values: np.ndarray, shrink: float) -> np.ndarray:
    """Each row's group mean of each of `values` (outputs, rows), over earlier folds and drawn toward zero."""
    means = np.empty_like(values)
    for k in range(len(values)):
        sums = np.zeros((groups.max() + 1, 2), np.float32)
        start = 0
        for end in fold_ends:
            for row in range(start, end):
                group = np.uint32(groups[row])
                means[k, row] = sums[group, 0] / (sums[group, 1] + np.float32(shrink))
            for row in range(start, end):
                group = np.uint32(groups[row])
                sums[group, 0] += values[k, row]
                sums[group, 1] += 1
            start = end
    return means


def z_score(residuals: np.ndarray, effects: np.ndarray) -> float:
    products = np.einsum("kn,kn->n", residuals, effects)
    return float(products.sum() / np.sqrt(products @ products + 1e-30))


def _less_group_means(values: np.ndarray, groups: np.ndarray, shrink: float, share: float = 1.0) -> np.ndarray:
    return values - share * (np.bincount(groups, values) / (np.bincount(groups) + shrink)).astype(np.float32)[groups]


def _less_projection(values: np.ndarray, along: np.ndarray) -> np.ndarray:
    slopes = np.einsum("kn,kn->k", values, along) / (np.einsum("kn,kn->k", along, along) + np.float32(1e-30))
    return values - slopes[:, None] * along


@dataclass(frozen=True)
class Residuals:
    """Centred arrays of (outputs, rows), for `rows` of the problem in the order of their inner folds."""

    rows: np.ndarray
    fold_ends: np.ndarray
    values: np.ndarray
    target: np.ndarray
    fitted: np.ndarray

    @classmethod
    def of(cls, problem: Problem, output: Block, most: int) -> Self:
        """Leaves out the audit rows, unless every row is one."""
        usable = ~np.isnan(output[:, 0])
        usable[problem.scheme.audit] = problem.scheme.rotates
        rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(usable))[:most])
        rows = rows[np.argsort(problem.scheme.inner.fold[rows], kind="stable")]
        target = problem.task.ideal(problem.learnable[rows]).T
        kept = np.argsort(-target.var(axis=1), kind="stable")[:_MOST_OUTPUTS]
        target, fitted = target[kept], output[rows].T[kept]
        values = (target - fitted) * problem.fit_weight[rows]
        if problem.task.link == "identity":  # A few huge errors would drown the rest.
            values = values.clip(*np.quantile(values, [0.01, 0.99]))
        # Whatever goes with the prediction would otherwise be credited with its mere miscalibration.
        values = np.array([_less_group_means(v, bin_values(p, 16), 1e-9) for v, p in zip(values, fitted, strict=True)])
        centred = (
            np.ascontiguousarray(a - a.mean(axis=1, keepdims=True), np.float32) for a in (values, target, fitted)
        )
        return cls(rows, np.cumsum(np.bincount(problem.scheme.inner.fold[rows])), *centred)

    def evidence(self, groups: np.ndarray) -> float:
        missed = earlier_means(groups, self.fold_ends, self.values, 20.0)
        return max(z_score(self.values, missed), z_score(self.values, self._news(groups)))

    def discounted(self, groups: np.ndarray) -> Self:
        """What is left once these groups are known."""
        values = np.array([_less_group_means(one, groups, 20.0, share=0.4) for one in self.values])
        return replace(self, values=_less_projection(values, self._news(groups)))

    def _news(self, groups: np.ndarray) -> np.ndarray:
        """The part of the groups' mean target that the model does not already predict."""
        return _less_projection(earlier_means(groups, self.fold_ends, self.target, 3.0), self.fitted)


def bin_values(values: np.ndarray, bins: int) -> np.ndarray:
    """Groups of like size by value. Missing values have one of their own, and so has any very common value."""
    sample = np.sort(values[spaced(len(values), 40 * bins)])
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
        block = apply_in_parts(recipe.fit(rows), rows.x)
    for values in block.T[:32]:
        yield bin_values(values, 8 if len(values) < 5_000 else 16)


def _test(problem: Problem, makers: Makers, idea: Idea, residuals: Residuals) -> tuple[float, np.ndarray]:
    groupings = _groupings(problem, makers, idea, residuals)
    return max(((residuals.evidence(g), g) for g in groupings), key=lambda pair: pair[0])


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
    pool = {idea.key: (*_test(problem, makers, idea, residuals), idea) for idea in ideas}
    seen, chosen = set(pool), list[Idea]()
    while pool and len(chosen) < most:
        # Scores only fall as the residuals are used up, so only the leader needs scoring again.
        key = max(pool, key=lambda key: pool[key][0])
        _, groups, idea = pool.pop(key)
        z = residuals.evidence(groups)
        if z < bar:
            continue
        if any(other > z for other, _, _ in pool.values()):
            pool[key] = (z, groups, idea)
            continue
        chosen.append(idea)
        residuals = residuals.discounted(groups)
        for new in islice((new for new in idea.recipe.extend(idea, features) if new.key not in seen), extensions):
            seen.add(new.key)
            z, groups = _test(problem, makers, new, residuals)
            if z >= bar:
                pool[new.key] = (z, groups, new)
    return chosen
