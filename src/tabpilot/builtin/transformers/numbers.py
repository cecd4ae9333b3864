"""Features of numbers: arithmetic on pairs, bins, and statistics across a row or within a group."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabpilot.builtin.transformers.encoders import key_features
from tabpilot.builtin.transformers.groups import GroupStatistic
from tabpilot.recipes.contracts import Feature, Idea, Rows, Transformer
from tabpilot.scoring.steps import Arithmetic, Bins, RowSummary, Step
from tabpilot.tasks.base import Task


def numbers_among(features: Sequence[Feature], fewest_values: int = 3) -> list[Feature]:
    return [feature for feature in features if feature.kind == "number" and feature.distinct >= fewest_values]


def _term(feature: Feature) -> str:
    return feature.name if feature.name in feature.sources else f"({feature.name})"


@dataclass(frozen=True)
class Interactions(Transformer):
    """Sums, differences, products and ratios."""

    operator: str = "/"
    name, interpretability, share = "arithmetic", 7, 0.4

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        numbers = numbers_among(features)
        for last in range(1, len(numbers)):
            for first in numbers[:last]:
                if len({*first.sources, *numbers[last].sources}) in (2, 3, 4):
                    yield from (Idea(replace(self, operator=sign), (first, numbers[last])) for sign in "/*-+")

    def fit(self, rows: Rows) -> Step:
        return Arithmetic(self.operator)

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f" {self.operator} ".join(map(_term, rows.features))]


@dataclass(frozen=True)
class Binning(Transformer):
    """Ranges of like size, to be crossed with categories."""

    bins: int = 10
    name, gives = "bins", "key"

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        return (Idea(self, (feature,), sure=True) for feature in numbers_among(features, 40)[:5])

    def fit(self, rows: Rows) -> Step:
        return Bins(np.unique(np.nanquantile(rows.x, np.arange(1, self.bins) / self.bins, method="nearest")))

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"range of {_term(rows.features[0])}"]


@dataclass(frozen=True)
class RowStatistics(Transformer):
    """Statistics across columns that are named alike but for a number, such as monthly bills, and across all."""

    name, interpretability = "row_statistics", 7

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        numbers = sorted((f for f in numbers_among(features, 2) if f.name in f.sources), key=lambda f: f.name)
        families = defaultdict(list)
        for feature in numbers:
            families[re.sub(r"\d+", "#", feature.name)].append(feature)
        groups = dict.fromkeys(tuple(group) for group in [*families.values(), numbers] if 3 <= len(group) <= 500)
        return (Idea(self, group) for group in groups)

    def fit(self, rows: Rows) -> Step:
        return RowSummary()

    def names(self, rows: Rows, width: int) -> list[str]:
        span = f"the {len(rows.features)} columns from {rows.features[0].name} to {rows.features[-1].name}"
        return [f"{part} of {span}" for part in RowSummary.PARTS]


@dataclass(frozen=True)
class GroupAggregate(GroupStatistic):
    """How far a number lies from its mean within a group."""

    name, relative, share = "group_aggregates", True, 0.04

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        keys = [key for key in key_features(features, rows) if key.kind != "key" and key.distinct > 3][:5]
        pairs = [(i + j, key, n) for i, key in enumerate(keys) for j, n in enumerate(numbers_among(features, 10)[:5])]
        return (Idea(self, (key, n)) for _, key, n in sorted(pairs, key=lambda p: p[0]) if key.sources != n.sources)

    def amounts(self, rows: Rows) -> np.ndarray:
        values = rows.x[:, -1]
        return np.array([~np.isnan(values), np.nan_to_num(values)]) * rows.weight

    def statistic(self, sums: np.ndarray, totals: np.ndarray, rows: Rows) -> np.ndarray:
        return ((sums[1] + totals[1] / totals[0]) / (sums[0] + 1))[None]

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"{_term(rows.features[1])} less its mean by {rows.features[0].name}"]
