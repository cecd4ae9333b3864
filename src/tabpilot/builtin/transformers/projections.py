"""Features of many columns at once: principal components, singular vectors and distances to clusters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabpilot.builtin.transformers.numbers import numbers_among
from tabpilot.recipes.contracts import Feature, Idea, Rows, Transformer
from tabpilot.recipes.views import dense_view
from tabpilot.scoring.steps import Basis, Chain, Distances, Network, Step
from tabpilot.splits.folds import spaced
from tabpilot.tasks.base import Task


def _scaled_sample(rows: Rows, levels: int = 32) -> tuple[Basis, np.ndarray]:
    sample = rows.take(spaced(len(rows), 4_000))
    basis = dense_view(sample, levels)
    return basis, basis.apply(sample.x).astype(float)


def _of(rows: Rows) -> str:
    names = [feature.name for feature in rows.features]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _own(features: Sequence[Feature]) -> tuple[Feature, ...]:
    return tuple(feature for feature in features if feature.name in feature.sources)


@dataclass(frozen=True)
class PCA(Transformer):
    """The leading components of the scaled numbers."""

    components: int = 4
    name, centred, label = "pca", True, "principal component"

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        numbers = _own(numbers_among(features))
        return (Idea(self, group) for group in dict.fromkeys([numbers[:100], numbers[:5]]) if len(group) >= 3)

    def fit(self, rows: Rows) -> Step:
        basis, x = _scaled_sample(rows, levels=12)
        centre = x.mean(axis=0) * self.centred
        axes = np.linalg.eigh((x - centre).T @ (x - centre))[1][:, ::-1][:, : self.components]
        return Chain((basis, replace(Network.linear(axes, -centre @ axes), double=True)))

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"{self.label} {i + 1} of {_of(rows)}" for i in range(width)]


@dataclass(frozen=True)
class TruncatedSVD(PCA):
    """The leading singular vectors of the one-hot encoded categories."""

    name, centred, label = "svd", False, "singular vector"

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        categories = _own([feature for feature in features if feature.kind == "category"])[:20]
        return [Idea(self, categories)] if len(categories) >= 3 else []


@dataclass(frozen=True)
class ClusterDistances(Transformer):
    """The distance to each k-means centre of a few important numbers."""

    clusters: int = 6
    name = "cluster_distances"

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        numbers = _own(numbers_among(features, 10))
        return (Idea(self, group) for group in dict.fromkeys([numbers[:2], numbers[:6]]) if len(group) >= 2)

    def fit(self, rows: Rows) -> Step:
        from scipy.cluster.vq import kmeans2

        basis, x = _scaled_sample(rows)
        centres, labels = kmeans2(x, x[:: max(1, len(x) // self.clusters)][: self.clusters], minit="matrix")
        lonely = np.bincount(labels, minlength=len(centres)) < 3  # Its centre would all but be a training row.
        centres[lonely] = x.mean(axis=0)
        return Chain((basis, Distances(centres.astype(np.float32), double=True)))

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"distance to cluster {i + 1} of {_of(rows)}" for i in range(width)]
