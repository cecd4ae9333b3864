"""Two ways to score a forest, each with a layout derived from the stored nodes.

Walking a tree waits on memory and mispredicts branches. So `BlockScorer` codes each feature as a byte and takes rows
256 at a time, with one byte for the leaf that each row is in so far. Each split, parents first, moves the rows of one
leaf to a new one without a branch, in vector registers. `Walker` serves single rows and large trees.

Both add in float64, so the order of the trees does not show in a float32 result.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from tabpilot.kernels import inlined, kernel
from tabpilot.scoring.steps.vectors import PAGE, PICKS, add_picked, aligned_empty, load, move, spread, store

if TYPE_CHECKING:
    from tabpilot.scoring.steps.forest import Forest

BLOCK = 256
MOST_SPLITS = 255
_CATEGORY = 2


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts, dtype=np.int64) - counts


def are_trees(sizes: np.ndarray, children: np.ndarray) -> bool:
    """Whether each node but a root is the child of exactly one split, which comes before it in its own tree."""
    size = np.repeat(sizes, sizes)[:, None]
    first = np.repeat(_starts(sizes), sizes)[:, None]
    own = np.arange(len(children))[:, None] - first
    if not ((children < size) & (children >= ~size) & ((children < 0) | (children > own))).all():
        return False
    # A tree of n splits has 2n such nodes, from leaf ~n to split n - 1, less the root.
    taken = np.zeros(children.size, bool)
    taken[2 * first + size + children + (children < 0)] = True
    return bool(taken.all())


class Walker:
    """Steps all the `chosen` trees down one level at a time, with no branch, so that their memory loads overlap.

    A node is four words: its slot, its threshold or the place of its set, and its two children. Each feature has
    three slots, filled once for each row: a number whose blanks go right, one whose blanks go left, and a category.
    """

    def __init__(self, forest: "Forest", chosen: np.ndarray) -> None:
        first_split, first_leaf = _starts(forest.sizes), _starts(forest.sizes + 1)
        tree = np.repeat(np.arange(len(forest.sizes)), forest.sizes)[:, None]
        is_category, self.levels = forest.category_set >= 0, forest.members.shape[1]
        thresholds = np.minimum(forest.threshold, np.finfo(np.float32).max).view(np.int32)
        nodes = np.empty((len(tree), 4), np.int32)
        nodes[:, 0] = 4 * forest.feature + np.where(is_category, _CATEGORY, forest.missing_left)
        nodes[:, 1] = np.where(is_category, 1 + forest.category_set * (self.levels + 1), thresholds)
        nodes[:, 2:] = forest.children + np.where(forest.children < 0, -first_leaf[tree], first_split[tree])
        self.nodes = nodes.ravel()
        self.goes_right = np.append(False, ~np.pad(forest.members, ((0, 0), (0, 1)))).view(np.uint8)
        self.roots = np.where(forest.sizes > 0, first_split, ~first_leaf)[chosen].astype(np.int32)
        self.outputs = np.repeat(forest.outputs, forest.sizes + 1).astype(np.uint32)
        self.leaves = forest.leaves

    def add_leaves(self, x: np.ndarray, margin: np.ndarray) -> None:
        _walk(x, self.roots, self.nodes, self.goes_right, self.levels, self.leaves, self.outputs, margin)


@kernel
def _walk(
    x: np.ndarray,
    roots: np.ndarray,
    nodes: np.ndarray,
    goes_right: np.ndarray,
    levels: int,
    leaves: np.ndarray,
    outputs: np.ndarray,
    margin: np.ndarray,
) -> None:
    # Unsigned indices spare numba's test for negative ones, which would bring the branches back.
    one, thresholds = np.uint64(1), nodes.view(np.float32)
    values, codes = np.empty(4 * len(x), np.float32), np.empty(4 * len(x), np.uint32)
    at, below = np.empty(len(roots) + 1, np.int32), np.empty(len(roots) + 1, np.int32)
    reached = np.empty(len(roots) + 1, np.int32)
    for row in range(x.shape[1]):
        for feature in range(len(x)):
            value, slot = x[feature, row], 4 * feature
            values[slot] = value if value == value else np.inf
            values[slot + 1], values[slot + _CATEGORY] = value, np.nan  # NaN is greater than nothing, so goes left.
            codes[slot] = codes[slot + 1] = 0
            codes[slot + _CATEGORY] = int(value) if 0 <= value < levels else levels
        for i in range(len(roots)):
            below[i] = roots[i]
        walking, done = len(roots), np.uint64(0)
        while walking:
            still = np.uint64(0)
            for i in range(walking):
                is_leaf = np.uint64(np.uint32(below[i]) >> np.uint32(31))
                at[still] = reached[done] = below[i]
                still, done = still + one - is_leaf, done + is_leaf
            walking = int(np.int64(still))
            for i in range(walking):
                node = np.uint64(np.uint32(at[i])) * np.uint64(4)
                place = np.uint32(nodes[node])
                in_set = np.uint32(nodes[node + one] * ((place >> 1) & 1)) + codes[place]
                right = np.uint64(values[place] > thresholds[node + one]) | np.uint64(goes_right[in_set])
                below[i] = nodes[node + one + one + right]
        for i in range(done):
            leaf = np.uint32(~reached[i])
            for k in range(leaves.shape[1]):
                margin[np.uint32(outputs[leaf] + k), row] += leaves[leaf, k]


class BlockScorer:
    """A split sends a row right when `lane & mask >= cut`, where a lane holds one byte for each row.

    A number's lane is its rank among the forest's thresholds for that feature, one page of 255 at a time, with missing
    values at either end. A category's lane holds one bit for each of eight sets.
    """

    def __init__(self, forest: "Forest") -> None:
        small = forest.sizes <= MOST_SPLITS
        self.large = None if small.all() else Walker(forest, ~small)
        kept = np.repeat(small, forest.sizes)
        feature, sets = forest.feature[kept].astype(np.int64), forest.category_set[kept]
        numeric = sets < 0
        splits = np.zeros((len(feature), 4), np.int32)  # Lane; mask; cut; the leaf that it divides.
        cuts, left = forest.threshold[kept][numeric], forest.missing_left[kept][numeric]
        splits[numeric, :3] = self._number_lanes(feature[numeric], cuts, left)
        splits[~numeric, :3] = self._category_lanes(feature[~numeric], forest.members[sets[~numeric]])

        sizes = forest.sizes[small].astype(np.int64)
        order = _name_leaves(sizes, forest.children[kept], splits)
        leaves = forest.leaves[np.repeat(small, forest.sizes + 1)][order]
        self.leaves = np.ascontiguousarray(np.pad(leaves, ((0, PAGE), (0, 0))).T)
        self.trees = np.column_stack([sizes, forest.outputs[small]])
        self.lane_starts = splits[:, 0].astype(np.int64) * BLOCK
        new_leaves = np.arange(len(splits)) - np.repeat(_starts(sizes) - 1, sizes)
        self.tests = np.ascontiguousarray(np.column_stack([splits[:, 1:], new_leaves]), np.uint8)

    def _number_lanes(self, feature: np.ndarray, cut: np.ndarray, left: np.ndarray) -> np.ndarray:
        bits = (cut + np.float32(0)).view(np.int32).astype(np.int64)
        sortable = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) + (1 << 31)
        distinct, place = np.unique((feature << 32) + sortable, return_inverse=True)
        self.edges = np.empty(len(distinct), np.float32)
        self.edges[place] = cut
        self.edge_starts = np.searchsorted(distinct >> 32, np.arange(feature.max(initial=0) + 2))
        page, rank = np.divmod(place - self.edge_starts[feature], 255)
        lanes, lane = np.unique((feature << 32) + 2 * page + left, return_inverse=True)
        self.number_lanes = np.column_stack([lanes >> 32, (lanes & 0xFFFFFFFF) // 2 * 255, np.where(lanes & 1, 0, 255)])
        return np.column_stack([lane, np.full_like(lane, 255), rank + 1])

    def _category_lanes(self, feature: np.ndarray, members: np.ndarray) -> np.ndarray:
        packed = np.column_stack([feature.astype(">i4").view(np.uint8).reshape(-1, 4), np.packbits(members, axis=1)])
        _, first, place = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
        owner = feature[first]
        page, bit = np.divmod(np.arange(len(owner)) - np.searchsorted(owner, owner), 8)
        lanes, lane = np.unique((owner << 32) + page, return_inverse=True)
        goes_right = np.ones((len(lanes), 8, members.shape[1] + 1), bool)  # The last code is any other value.
        goes_right[lane, bit, :-1] = ~members[first]
        self.category_features = lanes >> 32
        self.category_bytes = np.ascontiguousarray(np.packbits(goes_right, axis=1, bitorder="little")[:, 0])
        return np.column_stack([len(self.number_lanes) + lane[place], *[1 << bit[place]] * 2])

    def add_leaves(self, x: np.ndarray, margin: np.ndarray) -> None:
        lanes = aligned_empty((len(self.number_lanes) + len(self.category_features)) * BLOCK, np.uint8)
        numbers = self.edges, self.edge_starts, self.number_lanes
        categories = self.category_features, self.category_bytes
        trees = self.trees, self.lane_starts, self.tests, self.leaves
        sums = aligned_empty(len(margin) * BLOCK, np.float64)
        _score_blocks(x, numbers, categories, trees, lanes.reshape(-1, BLOCK), sums, margin)
        if self.large:
            self.large.add_leaves(x, margin)


@kernel
def _name_leaves(sizes: np.ndarray, children: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """A split's left child keeps its name, and the right child of split `s` is named `s + 1`.

    Writes the name that each split divides, and gives the leaves in the order of their names.
    """
    order = np.empty(len(splits) + len(sizes), np.int64)
    first = 0
    for tree in range(len(sizes)):
        first_leaf = first + tree
        order[first_leaf] = first_leaf
        for s in range(sizes[tree]):
            for side in range(2):
                child, name = children[first + s, side], s + 1 if side else splits[first + s, 3]
                if child < 0:
                    order[first_leaf + name] = first_leaf + ~child
                else:
                    splits[first + child, 3] = name
        first += sizes[tree]
    return order


@kernel
def _score_blocks(
    x: np.ndarray, numbers: Any, categories: Any, trees: Any, lanes: np.ndarray, sums: np.ndarray, margin: np.ndarray
) -> None:
    for start in range(0, x.shape[1], BLOCK):
        rows = min(BLOCK, x.shape[1] - start)
        _code_numbers(x, start, rows, lanes, *numbers)
        _code_categories(x, start, rows, lanes[len(numbers[2]) :], *categories)
        sums[:] = 0
        _sweep(lanes, rows, sums, *trees)
        for output in range(len(margin)):
            for i in range(rows):
                margin[output, start + i] += sums[output * BLOCK + i]


@inlined
def _code_numbers(
    x: np.ndarray, start: int, rows: int, lanes: np.ndarray, edges: np.ndarray, starts: np.ndarray, plan: np.ndarray
) -> None:
    rank = np.empty(rows, np.uint32)
    for lane in range(len(plan)):
        feature, offset, if_missing = plan[lane, 0], np.int32(plan[lane, 1]), np.uint8(plan[lane, 2])
        values = x[feature, start : start + rows]
        if lane == 0 or feature != plan[lane - 1, 0]:
            line = edges[starts[feature] : starts[feature + 1]]
            for i in range(rows):
                rank[i] = 0
            span = len(line)
            while span:  # A binary search for all rows in step.
                half = np.uint32(max(span >> 1, 1))
                probe = np.uint32(half - 1)
                for i in range(rows):
                    rank[i] += half if line[np.uint32(rank[i] + probe)] < values[i] else np.uint32(0)
                span -= int(half)
        out = lanes[lane]
        for i in range(rows):
            byte = np.uint8(min(max(np.int32(np.int32(rank[i]) - offset), np.int32(0)), np.int32(255)))
            out[i] = byte if values[i] == values[i] else if_missing


@inlined
def _code_categories(
    x: np.ndarray, start: int, rows: int, lanes: np.ndarray, features: np.ndarray, table: np.ndarray
) -> None:
    other = table.shape[1] - 1
    codes = np.empty(rows, np.uint32)
    for lane in range(len(features)):
        if lane == 0 or features[lane] != features[lane - 1]:
            for i in range(rows):
                value = x[features[lane], start + i]
                codes[i] = int(value) if 0 <= value < other else other
        for i in range(rows):
            lanes[lane, i] = table[lane, codes[i]]


@inlined
def _sweep(
    lanes: np.ndarray,
    rows: int,
    sums: np.ndarray,
    trees: np.ndarray,
    lane_starts: np.ndarray,
    tests: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """A test is four bytes: mask, cut, the old leaf and the new one."""
    reached, root, first = np.empty(BLOCK, np.uint8), np.zeros(1, np.uint8), 0
    for tree in range(len(trees)):
        leaf, size = spread(root, 0, BLOCK), trees[tree, 0]
        for s in range(first, first + size):
            mask, cut = spread(tests, 4 * s, BLOCK), spread(tests, 4 * s + 1, BLOCK)
            old, new = spread(tests, 4 * s + 2, BLOCK), spread(tests, 4 * s + 3, BLOCK)
            leaf = move(leaf, load(lanes, lane_starts[np.uint64(s)], BLOCK), mask, cut, old, new)
        store(reached, 0, leaf)
        for k in range(len(leaves)):
            values, at = k * leaves.shape[1] + first + tree, (trees[tree, 1] + k) * BLOCK
            for i in range(0, rows, PICKS):
                store(
                    sums, at + i, add_picked(leaves, values, size, load(reached, i, PICKS), load(sums, at + i, PICKS))
                )
        first += size
