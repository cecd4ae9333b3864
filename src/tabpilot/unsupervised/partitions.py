"""k-means and Gaussian mixtures, as one kind of thing: a centre, a shape and an offset for each cluster."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

LABELS = {"kmeans": "k-means", "gaussian_mixture": "Gaussian mixture"}
LEAST_VARIANCE = 0.01
"""Keeps a component from collapsing onto one level of a category."""


@dataclass(frozen=True)
class Partition:
    """A row's distance to cluster `i` is the length of `(row - centres[i]) @ shapes[i]`."""

    recipe: str
    centres: np.ndarray
    shapes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(
        cls, recipe: str, z: np.ndarray, count: int, seed: int, restarts: int = 1, start: "Partition | None" = None
    ) -> Self:
        """From a `start`, the clusters keep their numbers."""
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if recipe == "kmeans":
                init = start.centres if start else "k-means++"
                means = KMeans(count, init=init, n_init=restarts, random_state=seed).fit(z)
                ball = np.eye(z.shape[1]) / np.sqrt(means.inertia_ / z.size + LEAST_VARIANCE)
                return cls(recipe, means.cluster_centers_, np.broadcast_to(ball, (count, *ball.shape)), np.zeros(count))
            mixture = GaussianMixture(count, reg_covar=LEAST_VARIANCE, n_init=restarts, max_iter=50, random_state=seed)
            if start:
                sizes = np.bincount(start.labels(z), minlength=count) + 1
                precisions = start.shapes @ start.shapes.swapaxes(1, 2)
                mixture.set_params(
                    weights_init=sizes / sizes.sum(), means_init=start.centres, precisions_init=precisions
                )
            shapes = mixture.fit(z).precisions_cholesky_
        return cls(recipe, mixture.means_, shapes, -2 * (np.log(mixture.weights_) + np.linalg.slogdet(shapes)[1]))

    @property
    def count(self) -> int:
        return len(self.centres)

    @property
    def name(self) -> str:
        return f"{LABELS[self.recipe]}, {self.count} clusters"

    def labels(self, z: np.ndarray) -> np.ndarray:
        squares = [(((z - c) @ shape) ** 2).sum(axis=1) for c, shape in zip(self.centres, self.shapes, strict=True)]
        return (np.column_stack(squares) + self.offsets).argmin(axis=1)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, centres=self.centres[order], shapes=self.shapes[order], offsets=self.offsets[order])


def likelihood(z: np.ndarray, labels: np.ndarray) -> float:
    """How well one Gaussian for each cluster fits its rows, in nats a row, up to a constant and less BIC's charge."""
    total, width = 0.0, z.shape[1]
    if not width:
        return 0.0
    for cluster in np.unique(labels):
        rows = z[labels == cluster]
        spread = np.atleast_2d(np.cov(rows.T, ddof=0)) + LEAST_VARIANCE * np.eye(width)
        total += len(rows) * (np.log(len(rows) / len(z)) - np.linalg.slogdet(spread)[1] / 2)
        total -= (width + 1) * (width + 2) / 4 * np.log(len(z))
    return total / len(z)
