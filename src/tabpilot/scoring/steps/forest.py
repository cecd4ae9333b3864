"""The step for every kind of tree ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tabpilot.archive import require, require_array, require_indices
from tabpilot.scoring.steps.base import Block, Step, by_feature
from tabpilot.scoring.steps.dense_kernel import LINKS, link_rows
from tabpilot.scoring.steps.forest_kernel import BlockScorer, Walker, are_trees
from tabpilot.tasks.base import Link

_FEWEST_FOR_BLOCKS = 12
_END_TO_END = ("sizes", "outputs", "feature", "threshold", "missing_left", "children")


@dataclass(frozen=True, eq=False)
class Forest(Step):
    """`link(base + the sum of one leaf from each tree)`.

    Tree `t` has `sizes[t]` splits and one more leaf, and adds its leaf's values to the outputs from `outputs[t]` on.
    Splits are listed tree by tree, parents first. A child counts from the start of its tree: `i` for a split and `~i`
    for a leaf. A row goes left if its value is at most `threshold`, or is missing and `missing_left`. Where
    `category_set` is not -1, it goes left if its code is marked in that row of `members`.
    """

    sizes: np.ndarray
    outputs: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    children: np.ndarray
    category_set: np.ndarray
    members: np.ndarray
    leaves: np.ndarray
    base: np.ndarray
    link: Link = "identity"
    microseconds_a_megabyte = 1.3

    def check(self) -> None:
        require_array(self.sizes, "sizes", np.int32, None)
        trees, splits = len(self.sizes), int(self.sizes.sum())
        require_array(self.outputs, "outputs", np.int32, trees)
        require_array(self.feature, "feature", np.int32, splits)
        require_array(self.threshold, "threshold", np.float32, splits)
        require_array(self.missing_left, "missing_left", np.bool, splits)
        require_array(self.children, "children", np.int32, splits, 2)
        require_array(self.category_set, "category_set", np.int32, splits)
        require_array(self.members, "members", np.bool, None, None)
        require_array(self.leaves, "leaves", np.float32, splits + trees, None)
        require_array(self.base, "base", np.floating, None)
        require(self.leaves.shape[1] and self.members.shape[1], "the leaves or category sets are empty")
        require_indices(self.sizes, "sizes", splits + 1)
        require_indices(self.outputs, "outputs", len(self.base) - self.leaves.shape[1] + 1)
        require_indices(self.category_set, "category_set", len(self.members), least=-1)
        marks = max(np.count_nonzero(self.category_set >= 0), len(self.members)) * (self.members.shape[1] + 1)
        require(marks < min(2**31, 8 * self.members.size + 2**24), "the category sets are too large")
        require(not np.isnan(self.threshold).any(), "a threshold is not a number")
        require(are_trees(self.sizes, self.children), "the children do not form trees")

    def width(self, inputs: int) -> int:
        require_indices(self.feature, "feature", inputs)
        return len(self.base)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self, np.ones(len(self.sizes), bool))

    @cached_property
    def _blocks(self) -> BlockScorer:
        return BlockScorer(self)

    def apply(self, x: Block) -> Block:
        margin = np.empty((len(self.base), len(x)))
        margin[:] = self.base[:, None]
        (self._walker if len(x) < _FEWEST_FOR_BLOCKS else self._blocks).add_leaves(by_feature(x), margin)
        return link_rows(margin, LINKS.index(self.link)).T

    def reads(self) -> np.ndarray:
        return np.unique(self.feature)

    @classmethod
    def mean(cls, steps: Sequence["Forest"]) -> "Forest":
        """All the trees in one forest. It averages margins, before the link."""
        firsts = np.cumsum([0, *(len(step.members) for step in steps)])
        sets = [np.where(s.category_set < 0, -1, s.category_set + n) for s, n in zip(steps, firsts, strict=False)]
        levels = max(step.members.shape[1] for step in steps)
        joined: dict[str, Any] = {name: np.concatenate([getattr(s, name) for s in steps]) for name in _END_TO_END}
        return replace(
            steps[0],
            **joined,
            category_set=np.concatenate(sets).astype(np.int32),
            members=np.vstack([np.pad(step.members, ((0, 0), (0, levels - step.members.shape[1]))) for step in steps]),
            leaves=np.concatenate([step.leaves for step in steps]) / np.float32(len(steps)),
            base=np.mean([step.base for step in steps], axis=0),
        )
