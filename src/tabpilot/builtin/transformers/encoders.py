"""Encodings of categories, alone or crossed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tabpilot.builtin.transformers.groups import GroupStatistic
from tabpilot.recipes.contracts import Feature, Idea, Rows, Transformer
from tabpilot.recipes.views import make_basis
from tabpilot.scoring.steps import Block, Step
from tabpilot.scoring.steps.dense import EQUALS
from tabpilot.tasks.base import Task

_MOST_CLASSES = 6
_MOST_CROSSED = 4


def key_features(features: Sequence[Feature], rows: int) -> list[Feature]:
    """Those whose values repeat enough to group by: categories, bins, days and numbers that may be codes."""
    return [f for f in features if f.kind in ("category", "key") or (f.kind != "text" and f.distinct <= rows / 3)]


def _by(rows: Rows) -> str:
    return " × ".join(feature.name for feature in rows.features)


def _unrelated(features: Sequence[Feature]) -> bool:
    """A number crossed with its own bins says nothing new."""
    keys = {f.sources for f in features if f.kind == "key"}
    return not any(f.kind != "key" and f.sources in keys and f.name in f.sources for f in features)


@dataclass(frozen=True)
class TargetEncoder(GroupStatistic):
    """Each group's mean target, drawn toward the overall mean by `smoothing` rows.

    A group's share of the rows comes with it, since that says how far the mean can be trusted. With many classes,
    only the first few are encoded.
    """

    smoothing: float = 5.0
    with_share: bool = True
    name, reads_target, interpretability, share = "target_encoding", True, 6, 0.45

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        keys = key_features(features, rows)
        sure = [key for key in keys if key.kind == "category" and key.distinct > 12]
        yield from (Idea(self, (key,), sure=True) for key in sure)
        yield from (Idea(self, (key,)) for key in keys if key not in sure and key.kind != "key" and key.distinct > 8)
        for last in range(1, min(len(keys), 24)):
            yield from (Idea(self, (key, keys[last])) for key in keys[:last] if _unrelated((key, keys[last])))

    def extend(self, idea: Idea, features: Sequence[Feature]) -> Iterable[Idea]:
        if len(idea.inputs) < _MOST_CROSSED:
            for key in key_features(features, 3 * max(f.distinct for f in idea.inputs) + 300)[:16]:
                if key not in idea.inputs and _unrelated((*idea.inputs, key)):
                    yield Idea(self, (*idea.inputs, key))

    def amounts(self, rows: Rows) -> np.ndarray:
        return np.vstack([rows.weight, rows.task.ideal(rows.y)[:, :_MOST_CLASSES].T * rows.weight])

    def statistic(self, sums: np.ndarray, totals: np.ndarray, rows: Rows) -> np.ndarray:
        # As a difference from the overall mean, an unseen group is 0 in every fold and so gives no fold away.
        lift = (sums[1:] - sums[0] * totals[1:] / totals[0]) / (sums[0] + self.smoothing)
        return np.vstack([lift, sums[0] / totals[0]]) if self._shows_share(rows) else lift

    def names(self, rows: Rows, width: int) -> list[str]:
        what = [f"mean {rows.task.target}"]
        if rows.task.width > 1:
            what = [f"rate of {rows.task.target} = {label}" for label in getattr(rows.task, "classes", ())]
        names = [f"{part} by {_by(rows)}" for part in what[:_MOST_CLASSES]]
        return [*names, f"rows behind {rows.task.target} by {_by(rows)}"][:width]

    def _shows_share(self, rows: Rows) -> bool:
        return self.with_share and math.prod(feature.distinct for feature in rows.features) > 200


@dataclass(frozen=True)
class WeightOfEvidence(TargetEncoder):
    """The log of how much commoner a group is among positive rows than among negative ones, as scorecards use."""

    name, interpretability, share = "weight_of_evidence", 9, 0.03

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        if task.link == "sigmoid":
            keys = [key for key in key_features(features, rows) if key.kind == "category"]
            yield from (Idea(self, (key,)) for key in keys if key.distinct > 2)
            yield from (Idea(self, pair) for pair in combinations(keys[:4], 2))

    def statistic(self, sums: np.ndarray, totals: np.ndarray, rows: Rows) -> np.ndarray:
        rate = np.clip(totals[1] / totals[0], 1e-6, 1 - 1e-6)
        positive, negative = sums[1] / rate + self.smoothing, (sums[0] - sums[1]) / (1 - rate) + self.smoothing
        return np.log(positive / negative)[None]

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"evidence for {rows.task.target} by {_by(rows)}"]


@dataclass(frozen=True)
class FrequencyEncoder(GroupStatistic):
    """Each group's share of the rows. Cross-fitted, because a new row does not count itself either."""

    name, interpretability = "frequency_encoding", 8

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        keys = [key for key in key_features(features, rows) if key.kind != "key" and key.distinct > 12]
        yield from (Idea(self, (key,)) for key in keys)
        yield from (Idea(self, pair) for pair in combinations(keys[:6], 2))

    def keys(self, rows: Rows) -> Block | None:
        return None

    def amounts(self, rows: Rows) -> np.ndarray:
        return rows.weight[None]

    def statistic(self, sums: np.ndarray, totals: np.ndarray, rows: Rows) -> np.ndarray:
        return sums / totals

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"frequency of {_by(rows)}"]


@dataclass(frozen=True)
class OneHot(Transformer):
    """Marks each of a category's commonest `levels`. The rarer ones are grouped by having no mark."""

    levels: int = 12
    name, interpretability = "one_hot", 10

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        return (Idea(self, (feature,)) for feature in features if feature.kind == "category" and feature.distinct > 2)

    def fit(self, rows: Rows) -> Step:
        return make_basis([(0, EQUALS, code, 1) for code in range(min(self.levels, rows.features[0].distinct))])

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"{rows.features[0].name} is {rows.features[0].level(code)}" for code in range(width)]
