"""Choosing the number of clusters by silhouette, and between k-means and a mixture."""

import math
import time
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import euclidean_distances

from tabpilot.errors import TabpilotError, counted
from tabpilot.metrics.clustering import silhouette
from tabpilot.unsupervised.contract import Assignment, Entry
from tabpilot.unsupervised.partitions import Partition, likelihood

_USUAL_CLUSTERS, MOST_CLUSTERS = 8, 20
SILHOUETTE_ROWS = 2000


@dataclass(frozen=True)
class Tried:
    partition: Partition
    silhouette: float
    likelihood: float


def pair_distances(z: np.ndarray) -> np.ndarray:
    return euclidean_distances(z[:SILHOUETTE_ROWS]).astype(np.float32)


class Choice:
    """`z` holds the rows to learn from, in random order, and `smooth` those of their numbers that have many values."""

    def __init__(self, z: np.ndarray, smooth: np.ndarray, assignment: Assignment) -> None:
        self.z, self.smooth, self.assignment, self.distances = z, smooth, assignment, pair_distances(z)
        self.tried: list[Tried] = []

    def search(self) -> None:
        """Each recipe tries up to 8 clusters, and goes on while the best number is among the last three."""
        fixed, distinct = self.assignment.settings.n_clusters, len(np.unique(self.z.round(6), axis=0))
        if distinct < (fixed or 2):
            raise TabpilotError(
                f"The rows to learn from have only {counted(distinct, 'distinct pattern')}, too few for {fixed or 2} "
                "clusters."
            )
        counts = [fixed] if fixed else range(2, min(MOST_CLUSTERS, distinct, max(2, len(self.z) // 5)) + 1)
        for recipe in self.assignment.recipes:
            for count in counts:
                # Even with no time left, k-means is quick enough to try the usual numbers.
                if self.tried and self.assignment.late and (recipe != "kmeans" or count > _USUAL_CLUSTERS):
                    return
                if self.tried and count > (fixed or max(_USUAL_CLUSTERS, self._top().partition.count + 3)):
                    break
                if recipe == "kmeans" or not self.tried or len(self.z) >= 3 * count * (self.z.shape[1] + 1):
                    self._try(recipe, count)

    def best(self) -> Partition:
        """The silhouette favours round clusters of one size, so it yields to a near rival that fits far better."""
        top = self._top()
        rivals = [
            one
            for one in self.tried
            if one.silhouette >= 0.75 * top.silhouette
            and 0 <= one.partition.count - top.partition.count <= 1
            and one.likelihood > top.likelihood + (0.04 if one.partition.count == top.partition.count else 0.1)
        ]
        return max(rivals, key=lambda one: one.likelihood, default=top).partition

    def _top(self) -> Tried:
        return max(self.tried, key=lambda one: one.silhouette)

    def _try(self, recipe: str, count: int) -> None:
        began, restarts = time.time(), 3 if self.assignment.late else 2 + self.assignment.accuracy
        partition = Partition.fit(
            recipe, self.z, count, self.assignment.settings.seed, restarts if recipe == "kmeans" else restarts // 3
        )
        labels = partition.labels(self.z)
        score = silhouette(self.distances, labels[:SILHOUETTE_ROWS])
        strays = np.bincount(labels, minlength=count).min() < max(3, 0.002 * len(labels))
        failure = "A cluster holds only a few stray rows." if strays and self.tried else None
        if not failure:
            self.tried.append(Tried(partition, -1 if math.isnan(score) else score, likelihood(self.smooth, labels)))
        self.assignment.log(Entry(partition.name, recipe, score, time.time() - began, {"n_clusters": count}, failure))
