"""Models that a person can follow: a single tree, and a list of rules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabpilot.builtin.models.trees import Tree, forest_of, round_down
from tabpilot.recipes.contracts import Brief, Control, Feature, Fitted, Learner, Proposal, Rows
from tabpilot.scoring.steps import Forest

_LEVELS = 32


@dataclass(frozen=True)
class Condition:
    """One side of a split. The left holds numbers up to `threshold`, or the category codes marked in `members`."""

    feature: int
    threshold: float
    missing_left: bool
    members: np.ndarray | None
    left: bool = True

    def words(self, feature: Feature) -> str:
        if self.members is not None:
            levels = ", ".join(feature.level(int(code)) for code in np.flatnonzero(self.members))
            return f"{feature.name} is {'' if self.left else 'not '}in [{levels}]"
        blank = " (or missing)" if self.missing_left == self.left and feature.blanks else ""
        if np.isinf(self.threshold):
            return f"{feature.name} is {'not ' if self.left else ''}missing"
        return f"{feature.name} {'≤' if self.left else '>'} {feature.spell(self.threshold)}{blank}"


Branch = tuple[Condition, "Branch", "Branch"] | np.ndarray
"""A condition with what follows if it holds and if it does not, or a leaf's values."""


def grow(rows: Rows, seed: int, prior: np.ndarray, **limits: int) -> tuple[Branch, np.ndarray]:
    """A scikit-learn tree and each row's leaf, counted from the left. Categories are lined up by their mean target."""
    from sklearn.tree import DecisionTreeRegressor

    ideal, x, ranks = rows.task.ideal(rows.y), np.array(rows.x), {}
    directions = [feature.direction for feature in rows.features]
    fills = np.nan_to_num(np.nanmedian(x, axis=0)) if any(directions) else None
    for column, feature in enumerate(rows.features):
        if feature.kind == "category":
            codes = np.fmin(x[:, column], _LEVELS).astype(int)
            lift = np.bincount(codes, (ideal[:, -1] - prior[-1]) * rows.weight, _LEVELS + 1)
            ranks[column] = (lift / (np.bincount(codes, rows.weight, _LEVELS + 1) + 5)).astype(np.float32)
            x[:, column] = ranks[column][codes]
    if fills is not None:  # scikit-learn cannot combine monotonic splits with missing values.
        x = np.where(np.isnan(x), fills, x)
    learner = DecisionTreeRegressor(random_state=seed, monotonic_cst=directions if any(directions) else None, **limits)
    tree, order = learner.fit(x, ideal, sample_weight=rows.weight).tree_, list[int]()
    ease = 0 if rows.task.link == "identity" else 1 / (1 + tree.n_node_samples.min())

    def branch(node: int) -> Branch:
        if tree.children_left[node] < 0:
            order.append(node)
            return (1 - ease) * tree.value[node, :, 0] + ease * prior
        column, threshold = tree.feature[node], round_down(tree.threshold[node])
        missing_left = tree.missing_go_to_left[node] if fills is None else fills[column] <= threshold
        condition = Condition(column, float(threshold), bool(missing_left), None)
        if column in ranks:  # Rare and unseen levels must fall outside the set, on whichever side they belong.
            low = ranks[column] <= threshold
            condition = replace(
                condition,
                members=(low != low[-1])[:-1] & (np.arange(_LEVELS) < rows.features[column].distinct),
                left=not low[-1],
            )
        return condition, branch(tree.children_left[node]), branch(tree.children_right[node])

    root, place = branch(0), np.zeros(tree.node_count, int)
    place[order] = np.arange(len(order))
    return root, place[learner.apply(x)]


def paths(branch: Branch) -> Iterator[tuple[list[Condition], np.ndarray]]:
    """Each leaf from the left, with the conditions that lead to it."""
    if isinstance(branch, np.ndarray):
        yield [], branch
        return
    condition, yes, no = branch
    for side, below in ((condition, yes), (replace(condition, left=not condition.left), no)):
        yield from (([side, *rest], values) for rest, values in paths(below))


def as_forest(root: Branch, width: int) -> Forest:
    nodes: list[Any] = []
    sets: list[np.ndarray | None] = []

    def add(branch: Branch) -> int:
        nodes.append(None)
        place = len(nodes) - 1
        if isinstance(branch, np.ndarray):
            nodes[place] = (-1, -1, 0, 0.0, False, branch)
        else:
            condition, yes, no = branch
            sets.append(condition.members)
            left, right = map(add, (yes, no) if condition.left else (no, yes))
            nodes[place] = (
                left,
                right,
                condition.feature,
                condition.threshold,
                condition.missing_left,
                np.zeros(width),
            )
        return place

    add(root)
    forest = forest_of([Tree(*map(np.array, zip(*nodes, strict=True)))], np.zeros(width))  # type: ignore[arg-type]
    category_set = np.array([-1 if members is None else i for i, members in enumerate(sets)], np.int32)
    members = np.array([np.zeros(_LEVELS, bool) if members is None else members for members in sets], bool)
    return replace(forest, category_set=category_set, members=members.reshape(-1, _LEVELS))


def sentence(conditions: list[Condition], values: np.ndarray, rows: Rows) -> str:
    # A later bound on the same side of a number makes an earlier one needless.
    needed = {(c.feature, c.left) if c.members is None else place: c for place, c in enumerate(conditions)}
    when = " and ".join(condition.words(rows.features[condition.feature]) for condition in needed.values())
    return f"{f'If {when}' if when else 'Otherwise'}: {rows.task.spell(values)}"


@dataclass(frozen=True)
class SingleTree(Learner):
    leaves: int = 12
    name, interpretability, monotonic, start_up, label = "tree", 10, True, 1.3, "Tree"

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        yield Proposal(
            self.label,
            self,
            0.01 + 4e-7 * min(brief.rows, 50_000) * len(brief.features),
            0.1,
            50_000 if brief.rows > 50_000 else None,
        )

    def suggest(self, trial: Any, brief: Brief) -> Proposal | None:
        return next(iter(replace(self, leaves=trial.suggest_int("leaves", 3, 24)).propose(brief)))

    def fit(self, rows: Rows, control: Control) -> Fitted:
        prior = rows.mean_output
        root, _ = grow(rows, control.seed, prior, max_leaf_nodes=self.leaves, min_samples_leaf=_smallest_leaf(rows))
        return Fitted(as_forest(root, rows.task.width), rules=[sentence(*path, rows) for path in paths(root)])


@dataclass(frozen=True)
class RuleList(SingleTree):
    """The first rule that holds gives the answer. Each is the most telling leaf of a small tree on the rows left."""

    leaves: int = 8
    name, interpretability, monotonic, label = "rules", 6, False, "Rule list"

    def suggest(self, trial: Any, brief: Brief) -> None:
        return None

    def fit(self, rows: Rows, control: Control) -> Fitted:
        prior = rows.mean_output
        rules, rest = list[tuple[list[Condition], np.ndarray]](), rows
        while len(rules) < self.leaves - 1:
            root, leaf = grow(rest, control.seed, prior, max_depth=2, min_samples_leaf=_smallest_leaf(rows))
            if isinstance(root, np.ndarray):
                break
            options, sizes = list(paths(root)), np.bincount(leaf, rest.weight)
            mean = np.average([values for _, values in options], axis=0, weights=sizes)
            best = int(np.argmax([((values - mean) ** 2).sum() for _, values in options] * sizes))
            rules.append(options[best])
            rest = rest.take(np.flatnonzero(leaf != best))
        otherwise = (rest.weight @ rows.task.ideal(rest.y) + prior) / (rest.weight.sum() + 1)

        branch: Branch = otherwise
        for conditions, values in reversed(rules):
            holds: Branch = values
            for condition in reversed(conditions):
                holds = (condition, holds, branch)
            branch = holds
        sentences = [sentence(*rule, rows) for rule in [*rules, ([], otherwise)]]
        return Fitted(as_forest(branch, rows.task.width), rules=sentences)


def _smallest_leaf(rows: Rows) -> int:
    return max(2, len(rows) // 200, min(10, len(rows) // 20))
