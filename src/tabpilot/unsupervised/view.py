"""The rows as points to cluster: with no blanks, and along their principal axes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh
from sklearn.metrics.pairwise import nan_euclidean_distances

from tabpilot.scoring.graph import Graph, Node
from tabpilot.scoring.steps import Chain, Distances, Network
from tabpilot.unsupervised.partitions import Partition
from tabpilot.unsupervised.space import Space, slots

MOST_AXES, _DONORS = 20, 400
FEW_VALUES = 12
"""A number with no more distinct values, such as a rating, has gaps between them that say nothing of clusters."""


def principal_axes(x: np.ndarray) -> np.ndarray:
    leading = max(x.shape[1] - MOST_AXES, 0), x.shape[1] - 1
    return eigh(np.atleast_2d(np.cov(x.T)), subset_by_index=leading)[1][:, ::-1]


def projected(x: np.ndarray) -> np.ndarray:
    return x @ principal_axes(x) if x.shape[1] > MOST_AXES else x


@dataclass(frozen=True)
class View:
    """`x` holds the coordinates `used` of a space, for all its rows or some."""

    space: Space
    used: np.ndarray
    x: np.ndarray

    @classmethod
    def of(cls, space: Space, rows: np.ndarray, seed: int) -> Self:
        used, coordinates = space.where("value", "level"), space.x[rows]
        x, numbers = coordinates[:, used].astype(float), space.roles[used] == "value"
        x[:, numbers] = np.where(coordinates[:, space.where("blank")], np.nan, x[:, numbers])
        return cls(space, used, _filled(x, np.random.default_rng(seed)))

    @property
    def owners(self) -> np.ndarray:
        return self.space.owners[self.used]

    @property
    def numbers(self) -> np.ndarray:
        return self.space.roles[self.used] == "value"

    @cached_property
    def smooth(self) -> np.ndarray:
        """Marks the numbers with many values and no very common one: only these could be Gaussian or uniform."""
        counts = [np.unique(values, return_counts=True)[1] for values in self.x[:2000].T]
        return np.array([len(its) > FEW_VALUES and its.max() < its.sum() / 4 for its in counts])

    @cached_property
    def axes(self) -> np.ndarray:
        return principal_axes(self.x[:5000])

    def part(self, features: np.ndarray) -> Self:
        kept = np.isin(self.owners, features)
        return type(self)(self.space, self.used[kept], self.x[:, kept])

    def graph(self, partition: Partition) -> Graph:
        """Each cluster fills a row's blanks from its own centre, so that the values which are known decide."""
        space, mean = self.space, self.x.mean(axis=0)
        inputs, outputs = tuple(space.names[[*self.used, *space.where("blank")]]), slots("cluster", partition.count)
        nodes = list(space.nodes)
        for centre, shape, output in zip(partition.centres, partition.shapes, outputs, strict=True):
            weights, filling = self.axes @ shape, mean + self.axes @ (centre - mean @ self.axes)
            gap = Network.linear(np.vstack([weights, (filling[:, None] * weights)[self.numbers]]), -centre @ shape)
            nodes.append(Node(Chain((gap, Distances(np.zeros((1, len(centre)), np.float32)))), inputs, (output,)))
        return Graph.of(nodes, outputs)


def _filled(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A blank takes its value from one of the most similar rows. An average would make false clusters of blanks."""
    blank, donors = np.isnan(x), x[:_DONORS].copy()
    gappy = np.flatnonzero(blank.any(axis=1))
    for start in range(0, len(gappy), 5000):
        rows = gappy[start : start + 5000]
        distances = np.nan_to_num(nan_euclidean_distances(x[rows], donors), nan=1e3)
        distances += 0.5 * rng.random(distances.shape)
        for column in np.flatnonzero(blank[rows].any(axis=0)):
            needy, known = blank[rows, column], ~np.isnan(donors[:, column])
            nearest = np.where(known, distances[needy], np.inf).argmin(axis=1)
            x[rows[needy], column] = np.nan_to_num(donors[nearest, column])
    return x
