"""One target's data as the workers hold it, and the features computed from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tabpilot.archive import Stored
from tabpilot.metrics.catalogue import Loss
from tabpilot.recipes.contracts import Feature, Idea, Rows
from tabpilot.recipes.registry import Registry
from tabpilot.scoring.graph import Node, as_table
from tabpilot.scoring.steps import Block, Lookup, Step
from tabpilot.scoring.steps.base import apply_in_parts
from tabpilot.search.cache import BlockCache
from tabpilot.splits.folds import spaced
from tabpilot.splits.scheme import Scheme
from tabpilot.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Derived(Stored):
    """A transformer's features, with the step fitted on all training rows: the one that ships.

    `target` is set if the transformer read it, and `row_seconds` if it is slow enough to count.
    """

    recipe: str
    options: dict[str, Any]
    inputs: tuple[Feature, ...]
    outputs: tuple[Feature, ...]
    step: Step
    target: str | None = None
    row_seconds: float = 0.0

    @property
    def node(self) -> Node:
        return Node(self.step, tuple(f.name for f in self.inputs), tuple(f.name for f in self.outputs))


Makers = Mapping[str, Any]
"""The `Derived` that makes each derived feature, by the feature's name. For a reading, a worker gets its values."""


def ancestry(makers: Makers, features: Iterable[Feature]) -> dict[str, Derived]:
    """The part of `makers` that these features need, with each after those that it reads."""
    needed: dict[str, Derived] = {}
    for feature in features:
        if feature.name in makers and feature.name not in needed:
            needed |= ancestry(makers, makers[feature.name].inputs)
            needed[feature.name] = makers[feature.name]
    return needed


def describe(name: str, values: np.ndarray, **known: Any) -> Feature:
    """Count a feature's values, on a sample if there are very many."""
    sample = values[spaced(len(values), 200_000)]
    distinct = np.unique(sample[~np.isnan(sample)])
    whole, blanks = bool((distinct == np.floor(distinct)).all()), bool(np.isnan(sample).any())
    return Feature(name, distinct=len(distinct), whole=whole, blanks=blanks, **known)


@dataclass(eq=False)
class Problem:
    """`block` holds `features` for the training rows and then any validation rows. `y` is as metrics take it."""

    task: Task
    block: Block
    features: tuple[Feature, ...]
    y: np.ndarray
    weight: np.ndarray
    scheme: Scheme
    registry: Registry
    loss: Loss = "squared"
    parsed: Any = None
    cache: BlockCache = field(default_factory=BlockCache)

    def for_workers(self, folder: Path) -> "Problem":
        """A large table's derived features go to files in `folder`, and so take no memory. So do slow ones."""
        shared = len(self.y) > 30_000 or any(feature.kind == "text" for feature in self.features)
        return replace(self, cache=BlockCache(folder if shared else None))

    @cached_property
    def learnable(self) -> np.ndarray:
        return self.task.learnable(self.y)

    @cached_property
    def fit_weight(self) -> np.ndarray:
        weight = self.weight
        if self.loss == "relative":
            weight = weight / np.maximum(np.abs(self.y), np.abs(self.y).mean() / 100)
        return weight / weight.mean()

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {feature.name: slot for slot, feature in enumerate(self.features)}

    def rows(
        self,
        features: Sequence[Feature],
        makers: Makers,
        rows: np.ndarray,
        *,
        split: tuple[int, int] | None = None,
        target: bool = True,
        table: bool = False,
    ) -> Rows:
        """These features of these rows. A cross-fitted feature needs the (repeat, index) of a `split`."""
        x = np.empty((len(rows), len(features)), np.float32, order="F")
        for column, feature in zip(x.T, features, strict=True):
            if not feature.is_reading:
                self._column(feature, makers, split).take(rows, out=column, mode="clip")
        given = as_table([f.name for f in features], x, self._table(features, makers)[rows]) if table else x
        y = self.learnable[rows] if target else np.empty(0)
        return Rows(given, y, self.fit_weight[rows], tuple(features), self.task)

    def idea_rows(self, idea: Idea, makers: Makers, rows: np.ndarray) -> Rows:
        return self.rows(idea.inputs, makers, rows, target=idea.recipe.reads_target, table=idea.recipe.reads_table)

    def idea_of(self, derived: Derived) -> Idea:
        return Idea(self.registry.transformers[derived.recipe].with_options(derived.options), derived.inputs)

    def slimmed(self, derived: Derived) -> Derived:
        """What a worker needs of it. A cross-fitted lookup can be huge, and is fitted anew for each split."""
        unread = isinstance(derived.step, Lookup) and self.registry.transformers[derived.recipe].cross_fitted
        return replace(derived, step=Lookup(())) if unread else derived

    def _table(self, features: Sequence[Feature], makers: Makers) -> Any:
        import polars as pl

        return self.parsed.hstack([pl.Series(f.name, makers[f.name]) for f in features if f.is_reading])

    def _column(self, feature: Feature, makers: Makers, split: tuple[int, int] | None) -> np.ndarray:
        if feature.name in self._slots:
            return self.block[:, self._slots[feature.name]]
        derived = makers[feature.name]
        idea = self.idea_of(derived)
        key = (derived.outputs[0].name, split if idea.recipe.cross_fitted else None)
        block = self.cache.get(key, lambda: self._compute(idea, derived, makers, key[1]))
        return block[:, [output.name for output in derived.outputs].index(feature.name)]

    def _compute(self, idea: Idea, derived: Derived, makers: Makers, split: tuple[int, int] | None) -> Block:
        everything = self.idea_rows(idea, makers, np.arange(len(self.y)))
        if not idea.recipe.cross_fitted:
            return apply_in_parts(derived.step, everything.x)
        assert split, "A cross-fitted feature cannot feed another transformer."
        part = self.scheme.repeats[split[0]][split[1]]
        training, unseen = everything.take(part.train), np.union1d(part.stop, part.held)
        block = np.full((len(self.y), len(derived.outputs)), np.nan, np.float32, order="F")
        recipe = idea.recipe.like(derived.step)
        block[part.train] = recipe.cross_fit(training, self.scheme.inner.of(part.train))
        if len(unseen):
            block[unseen] = apply_in_parts(recipe.fit(training), everything.take(unseen).x)
        return block


def derive(problem: Problem, makers: Makers, idea: Idea) -> Derived:
    """Fit an idea on all the training rows."""
    rows = problem.idea_rows(idea, makers, problem.scheme.training)
    step = idea.recipe.fit(rows)
    block = step.apply(rows.take(spaced(len(rows), 50_000)).x)
    sources = tuple(dict.fromkeys(source for feature in idea.inputs for source in feature.sources))
    names, kinds = idea.recipe.names(rows, block.shape[1]), idea.recipe.kinds(step, block.shape[1])
    outputs = [describe(n, v, kind=k, sources=sources) for n, k, v in zip(names, kinds, block.T, strict=True)]
    target = problem.task.target if idea.recipe.reads_target else None
    return Derived(idea.recipe.name, idea.recipe.options, idea.inputs, tuple(outputs), step, target)
