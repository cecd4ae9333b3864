"""Reading LightGBM's saved text as a forest step."""

import re

import numpy as np

from tabpilot.builtin.models.trees import NO_SETS, round_down
from tabpilot.scoring.steps import Forest
from tabpilot.tasks.base import Link

_CATEGORICAL, _DEFAULT_LEFT, _NAN_IS_MISSING = 1, 2, 8


def forest_from_text(text: str, width: int, link: Link) -> Forest:
    def numbers(key: str, dtype: type) -> np.ndarray:
        return np.fromstring(" ".join(re.findall(f"\n{key}=(.*)", text)).strip(), dtype, sep=" ")

    sizes = numbers("num_leaves", np.int32) - 1
    decision, threshold = numbers("decision_type", np.int32), numbers("threshold", float)
    categorical = decision & _CATEGORICAL > 0
    return Forest(
        sizes=sizes,
        outputs=np.arange(len(sizes), dtype=np.int32) % width,
        feature=numbers("split_feature", np.int32),
        threshold=np.where(categorical, np.float32(0), round_down(threshold)),
        # A split that never saw a missing value treats one as zero.
        missing_left=np.where(decision & _NAN_IS_MISSING, decision & _DEFAULT_LEFT > 0, threshold >= 0),
        children=np.column_stack([numbers("left_child", np.int32), numbers("right_child", np.int32)]),
        category_set=np.where(categorical, np.cumsum(categorical) - 1, -1).astype(np.int32),
        members=_members(numbers("cat_boundaries", np.int64), numbers("cat_threshold", np.uint32))
        if categorical.any()
        else NO_SETS,
        leaves=numbers("leaf_value", np.float32)[:, None],
        base=np.zeros(width),
        link=link,
    )


def _members(boundaries: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Each category split, in order, owns a run of 32-bit words. The boundaries start again at 0 in each tree."""
    lengths = np.diff(boundaries)[boundaries[1:] > 0]
    padded = np.zeros((len(lengths), lengths.max()), "<u4")
    padded[np.arange(lengths.max()) < lengths[:, None]] = words
    return np.unpackbits(padded.view(np.uint8), axis=1, bitorder="little").astype(bool)
