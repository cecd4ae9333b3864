"""Turning a library's trees into a forest step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabpilot.scoring.steps import Forest
from tabpilot.tasks.base import Link

NO_SETS = np.zeros((0, 1), bool)


def round_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that divide float32 values just as these doubles do."""
    with np.errstate(over="ignore"):
        near = thresholds.astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)


@dataclass(frozen=True)
class Tree:
    """A tree as one list of nodes, parents first, where a leaf's `left` is -1. Rows at most `threshold` go left."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray
    output: int = 0

    @classmethod
    def from_sklearn(cls, tree: Any, values: np.ndarray) -> "Tree":
        left, right = tree.children_left, tree.children_right
        return cls(left, right, tree.feature, round_down(tree.threshold), tree.missing_go_to_left, values)


def forest_of(trees: Sequence[Tree], base: np.ndarray, link: Link = "identity") -> Forest:
    def joined(part: str, dtype: type, leaves: bool = False) -> np.ndarray:
        return np.concatenate([getattr(tree, part)[(tree.left < 0) == leaves] for tree in trees]).astype(dtype)

    children = []
    for tree in trees:
        splits = tree.left >= 0
        place = np.where(splits, np.cumsum(splits) - 1, -np.cumsum(~splits, dtype=np.int64))
        children.append(np.column_stack([place[tree.left[splits]], place[tree.right[splits]]]))
    sizes = np.array([len(pairs) for pairs in children], np.int32)
    return Forest(
        sizes=sizes,
        outputs=np.array([tree.output for tree in trees], np.int32),
        feature=joined("feature", np.int32),
        threshold=joined("threshold", np.float32),
        missing_left=joined("missing_left", bool),
        children=np.concatenate(children).astype(np.int32),
        category_set=np.full(sizes.sum(), -1, np.int32),
        members=NO_SETS,
        leaves=joined("values", np.float32, leaves=True),
        base=np.asarray(base, float),
        link=link,
    )
