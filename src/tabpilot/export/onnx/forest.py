"""Forests, as TreeEnsemble in double: the step adds its leaves in double too."""

import numpy as np

from tabpilot.export.onnx.builder import ML, Value, side_by_side
from tabpilot.export.onnx.functions import apply_link
from tabpilot.export.onnx.registry import converts
from tabpilot.scoring.steps import Forest

_AT_MOST, _MEMBER = 0, 6


@converts(Forest)
def _forest(step: Forest, x: Value) -> Value:
    width, tree_of_leaf = len(step.base), np.repeat(np.arange(len(step.sizes)), step.sizes + 1)
    outputs = step.outputs[tree_of_leaf].astype(np.int64)
    leaves = np.zeros((len(outputs), width))
    np.put_along_axis(leaves, outputs[:, None] + np.arange(step.leaves.shape[1]), step.leaves, axis=1)
    base = step.base + leaves[step.sizes[tree_of_leaf] == 0].sum(axis=0)  # A tree with no split is a constant.
    if not step.sizes.any():
        margin = x.full(base, np.float64)
    elif step.leaves.shape[1] == 1:
        margin = _walk(step, x, outputs, step.leaves[:, 0]) + base
    else:
        # An ONNX leaf holds one number. Rather than repeat each tree for each class, it gives the leaf's place.
        column = np.cumsum(step.sizes > 0) - 1
        places = _walk(step, x, column[tree_of_leaf].clip(0), np.arange(len(leaves))).cast(np.int64)
        sums = [places.pick(values, np.float32).cast(np.float64).reduce("Sum") for values in leaves.T]
        margin = side_by_side(sums) + base
    return apply_link(step.link, margin).cast(np.float32)


def _walk(step: Forest, x: Value, targets: np.ndarray, weights: np.ndarray) -> Value:
    """Each tree adds the weight of the leaf that a row reaches to that leaf's target."""
    tree = np.repeat(np.arange(len(step.sizes)), step.sizes)[:, None]
    first_split = np.cumsum(step.sizes, dtype=np.int64) - step.sizes
    is_leaf = step.children < 0
    children = np.where(is_leaf, ~step.children + first_split[tree] + tree, step.children + first_split[tree])
    is_set = step.category_set >= 0
    # Each set ends with NaN, and starts with -1, which is no category's code, because it may not be empty.
    sets = np.pad(step.members, ((0, 0), (1, 1)), constant_values=True)[step.category_set[is_set]]
    codes = np.r_[-1, np.arange(step.members.shape[1]), np.nan]
    return x.cast(np.float64).op(
        "TreeEnsemble",
        domain=ML,
        n_targets=max(int(targets.max()) + 1, len(step.base) if step.leaves.shape[1] == 1 else 0),
        tree_roots=first_split[step.sizes > 0].tolist(),
        nodes_featureids=step.feature.tolist(),
        nodes_modes=np.where(is_set, _MEMBER, _AT_MOST).astype(np.uint8),
        nodes_splits=np.where(is_set, 0, step.threshold).astype(np.float64),
        nodes_missing_value_tracks_true=np.where(is_set, 0, step.missing_left).tolist(),
        nodes_truenodeids=children[:, 0].tolist(),
        nodes_falsenodeids=children[:, 1].tolist(),
        nodes_trueleafs=is_leaf[:, 0].astype(int).tolist(),
        nodes_falseleafs=is_leaf[:, 1].astype(int).tolist(),
        leaf_targetids=targets.tolist(),
        leaf_weights=weights.astype(np.float64),
        **({"membership_values": codes[sets.nonzero()[1]]} if is_set.any() else {}),
    )
