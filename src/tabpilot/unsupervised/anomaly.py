"""Scoring how odd a row is: an isolation forest and a distance model, on one scale, averaged."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import IsolationForest

from tabpilot.builtin.models.trees import Tree, forest_of
from tabpilot.scoring.graph import Graph, Node
from tabpilot.scoring.steps import Arithmetic, Blend, Chain, Curves, Distances, Forest, Network, Select, Step
from tabpilot.tasks.unsupervised import Anomaly, Unlabelled
from tabpilot.unsupervised.contract import Assignment, Entry, Learnt
from tabpilot.unsupervised.intervals import bootstrapped
from tabpilot.unsupervised.partitions import Partition
from tabpilot.unsupervised.space import Space, slots

_FEWEST_IN_CENTRE = 3
"""Smaller groups get no centre, so that an outlier cannot vouch for itself and no row is kept in the file."""


@dataclass(frozen=True)
class Inputs:
    """What the detectors read: a space whose blanks are filled by regression, and how much each coordinate weighs."""

    nodes: list[Node]
    names: tuple[str, ...]
    x: np.ndarray
    scales: np.ndarray
    ordered: np.ndarray

    @classmethod
    def of(cls, space: Space) -> Self:
        """A blank is odd only as far as blanks are rare in its column. Filled with an average it would seem odder."""
        values, blanks = space.where("value"), space.where("blank")
        nodes, names, x = list(space.nodes), space.names.copy(), space.x.copy(order="F")
        if len(values):
            guesses, gaps, filled = (slots(part, len(values)) for part in ("guess", "gap", "filled"))
            regression = from_the_others(x[:20_000], values)
            nodes += [
                Node(regression, tuple(names), guesses),
                Node(Arithmetic("*" * len(values)), sum(zip(guesses, names[blanks], strict=True), ()), gaps),
                Node(Arithmetic("+" * len(values)), sum(zip(gaps, names[values], strict=True), ()), filled),
            ]
            x[:, values] += regression.apply(x) * x[:, blanks]
            names[values] = filled
        scales = np.ones(len(names), np.float32)
        scales[blanks] = np.log(0.05 / (x[:, blanks].mean(axis=0) + 1 / len(x))).clip(0) / 2
        return cls(nodes, tuple(names), x, scales, space.where("value", "rarity"))


def from_the_others(x: np.ndarray, wanted: np.ndarray) -> Network:
    """Each wanted coordinate from all the others."""
    precision = np.linalg.inv(np.cov(x.T) + 0.02 * np.eye(x.shape[1]))
    weights = (np.eye(x.shape[1]) - precision / np.diag(precision))[:, wanted]
    return replace(Network.linear(weights, x.mean(axis=0)[wanted] - x.mean(axis=0) @ weights), double=True)


def isolation_forest(x: np.ndarray, trees: int, seed: int) -> Forest:
    """Gives minus the mean number of random cuts that isolate a row (Liu, Ting and Zhou, 2008)."""
    converted = []
    for one in IsolationForest(n_estimators=trees, random_state=seed).fit(x).estimators_:
        rows = one.tree_.n_node_samples
        further = np.where(rows > 2, 2 * (np.log(np.maximum(rows - 1, 1)) + np.euler_gamma - 1 + 1 / rows), rows - 1)
        converted.append(Tree.from_sklearn(one.tree_, (1 - one.tree_.compute_node_depths() - further)[:, None] / trees))
    return forest_of(converted, np.zeros(1))


def _isolation(inputs: Inputs, rows: np.ndarray, effort: int, seed: int) -> Step:
    return Chain((Select(inputs.ordered), isolation_forest(inputs.x[rows][:, inputs.ordered], 30 * effort, seed)))


def _distance(inputs: Inputs, rows: np.ndarray, effort: int, seed: int) -> Step:
    """A soft minimum of the distances to many small groups of rows, in which a larger group counts as nearer."""
    x = inputs.x[rows[: 1000 * effort]] * inputs.scales
    partition = Partition.fit("kmeans", x, min(max(len(x) // 20, 1), 25 * effort), seed)
    distances = Distances(partition.centres).apply(x)
    sizes = np.bincount(distances.argmin(axis=1), minlength=partition.count)
    kept = sizes >= _FEWEST_IN_CENTRE
    width = max(distances[:, kept].min(axis=1).mean() / 2, 0.1 * np.sqrt(x.var(axis=0).sum()), 0.05)
    nearness = Distances((partition.centres[kept] / width).astype(np.float32), 0, inputs.scales / np.float32(width))
    density = Network.linear(sizes[kept, None] / sizes.sum(), np.zeros(1))
    logs = np.linspace(-62, 0, 249, dtype=np.float32)
    return Chain((nearness, density, Curves(np.exp(logs)[None], np.append(-logs, np.float32(0))[None, :, None])))


DETECTORS: dict[str, tuple[str, Callable[[Inputs, np.ndarray, int, int], Step]]] = {
    "isolation_forest": ("Isolation forest", _isolation),
    "distance": ("Distance to groups of rows", _distance),
}


def find_anomalies(assignment: Assignment) -> Learnt:
    inputs, seed = Inputs.of(Space.of(assignment.data, assignment.features, extremes=True)), assignment.settings.seed
    learning, held = assignment.learning, assignment.held_out
    everything = np.random.default_rng(seed).permutation(len(inputs.x))
    nodes, halves, weights = [], [], {}
    for recipe in assignment.recipes:
        began, name = time.time(), DETECTORS[recipe][0]
        step = _fit(recipe, inputs, everything, assignment, seed)
        nodes.append(Node(step, inputs.names, slots(recipe, 1)))
        pair = [_fit(recipe, inputs, learning[half::2], assignment, seed + 1 + half) for half in (0, 1)]
        halves.append(np.hstack([one.apply(inputs.x[held]) for one in pair]))
        weights[name] = 1 / len(assignment.recipes)
        assignment.log(Entry(name, recipe, _agreement(halves[-1])(np.ones(len(held))), time.time() - began))
    blend = Blend(np.array([*weights.values()], np.float32))
    nodes.append(Node(blend, tuple(node.outputs[0] for node in nodes), slots("anomaly", 1)))

    scores = np.mean(halves, axis=0, dtype=float)
    meaning = "how alike two separate fits rank the rows, which is not accuracy"
    return Learnt(
        Anomaly("anomaly_score"),
        Graph.of([*inputs.nodes, *nodes], nodes[-1].outputs),
        Unlabelled("stability", *bootstrapped(_agreement(scores), len(held)), 0.0, len(held), meaning),
        {"anomaly_score": scores.mean(axis=1)},
        weights,
        f"stability is the rank correlation, on {len(held):,} held-out rows, between two fits on separate halves of "
        "the other rows; the model is fitted on them all",
        f"the means of groups of at least {_FEWEST_IN_CENTRE} rows",
    )


def _fit(recipe: str, inputs: Inputs, rows: np.ndarray, assignment: Assignment, seed: int) -> Step:
    """A detector whose scores for its own rows have mean 0 and deviation 1."""
    step = DETECTORS[recipe][1](inputs, rows, 1 if assignment.late else 2 + assignment.accuracy, seed)
    scores = step.apply(inputs.x[rows[:5000]])
    scale = 1 / max(scores.std(), 0.1)
    return Chain((step, Network.linear(np.array([[scale]]), np.array([-scale * scores.mean()]))))


def _agreement(pairs: np.ndarray) -> Callable[[np.ndarray], float]:
    """Spearman's correlation of two columns, as a function of row weights."""
    ranks = rankdata(pairs, axis=0)

    def correlation(w: np.ndarray) -> float:
        (one, both), (_, other) = np.cov(ranks.T, aweights=w, ddof=0)
        return float(both / np.sqrt(one * other)) if min(one, other) > 1e-9 else np.nan

    return correlation
