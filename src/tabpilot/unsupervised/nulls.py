"""Judging clusters against a null reference: tables that are like the real one, but have no clusters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import ndtr

from tabpilot.metrics.clustering import silhouette
from tabpilot.unsupervised.choice import pair_distances
from tabpilot.unsupervised.partitions import LEAST_VARIANCE, Partition
from tabpilot.unsupervised.peaks import with_one_peak
from tabpilot.unsupervised.view import View, projected

NULL_ROWS = 1000


@dataclass(frozen=True)
class Contest:
    """The silhouette of the real rows, and those of null tables that were clustered in the same way."""

    ours: float
    nulls: Sequence[float]
    least_lead: float = 0.03

    @property
    def baseline(self) -> float:
        return float(np.mean(self.nulls))

    @property
    def needed(self) -> float:
        return self.baseline + self.least_lead + 2.5 * float(np.std(self.nulls, ddof=1))

    @property
    def won(self) -> bool:
        return self.ours > self.needed


def round_contest(view: View, count: int, draws: int, seed: int, labels: np.ndarray | None = None) -> Contest:
    """For round clusters, as k-means finds. `labels` that were found already count if they score higher."""

    def score(table: np.ndarray) -> float:
        z = projected(table)
        return float(np.nan_to_num(silhouette(pair_distances(z), Partition.fit("kmeans", z, count, seed, 3).labels(z))))

    ours = score(x := view.x[:NULL_ROWS])
    if labels is not None:
        ours = np.fmax(ours, silhouette(pair_distances(projected(x)), labels[:NULL_ROWS]))
    return Contest(ours, _harder_nulls(view, score, draws, seed))


def shaped_contest(view: View, labels: np.ndarray, draws: int, seed: int) -> Contest:
    """For long, thin clusters, whose silhouette is poor until distances are measured by their own spread."""

    def score(table: np.ndarray, given: np.ndarray | None = None) -> float:
        z = projected(table[:, view.smooth])
        its = Partition.fit("gaussian_mixture", z, labels.max() + 1, seed, 2).labels(z) if given is None else given
        inside = np.vstack([z[its == cluster] - z[its == cluster].mean(axis=0) for cluster in np.unique(its)])
        sizes, axes = np.linalg.eigh(inside.T @ inside / len(z))
        return float(np.nan_to_num(silhouette(pair_distances(z @ axes / np.sqrt(sizes + LEAST_VARIANCE)), its)))

    ours = score(view.x[:NULL_ROWS], labels[:NULL_ROWS])
    return Contest(ours, _harder_nulls(view, score, draws, seed), least_lead=0.07)  # A second chance must be stricter.


def _harder_nulls(view: View, score: Callable[[np.ndarray], float], draws: int, seed: int) -> list[float]:
    tables = list(islice(null_tables(view, seed), draws))
    rng, kinds = np.random.default_rng(seed), [[score(table) for table in tables]]
    if view.smooth.sum() > 1:
        kinds.append([score(_boxed(table, view.smooth, rng)) for table in tables])
    return max(kinds, key=sum)


def _boxed(table: np.ndarray, smooth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With these numbers uniform in a box of the same covariance, as in the gap statistic (Tibshirani, 2001)."""
    sizes, axes = np.linalg.eigh(np.cov(table[:, smooth].T))
    boxed = table.copy()
    boxed[:, smooth] = rng.uniform(-1, 1, (len(table), len(sizes))) * np.sqrt(3 * sizes.clip(0)) @ axes.T
    return boxed


def null_tables(view: View, seed: int) -> Iterator[np.ndarray]:
    """Endless tables like the view's first rows, but with no clusters.

    Categories keep their shares but are independent. Numbers keep their correlations, by a Gaussian copula, and
    their histograms but for any valleys. So neither skew, nor flat tops, nor correlation passes for clusters.
    """
    x, owners, numbers = view.x[:NULL_ROWS], view.owners, view.numbers
    rng, real = np.random.default_rng(seed), x[:, numbers]
    margins = [with_one_peak(values, rng) for values in real.T]

    def draw(root: np.ndarray) -> np.ndarray:
        shares = ndtr(rng.normal(size=(len(x), len(root))) @ root)
        ranks = np.minimum(shares * len(x), len(x) - 1).astype(int)
        return np.array([margin[its] for margin, its in zip(margins, ranks.T, strict=True)]).reshape(-1, len(x)).T

    wanted = latent = _correlation(real)
    for _ in range(3):  # Ties and skew weaken a copula's correlations, so they are raised to make up for it.
        latent = (
            latent
            + wanted
            - _correlation(np.vstack([draw(_root(latent)) for _ in range(1 + 50_000 // (len(x) * (len(latent) + 20)))]))
        )
    root = _root(latent)
    while True:
        table = np.empty_like(x)
        table[:, numbers] = draw(root)
        for owner in np.unique(owners[~numbers]):
            table[:, owners == owner] = rng.permutation(x[:, owners == owner])
        yield table


def _correlation(x: np.ndarray) -> np.ndarray:
    unit = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-6)
    return np.where(np.eye(x.shape[1], dtype=bool), 1.0, unit.T @ unit / len(x))


def _root(correlation: np.ndarray) -> np.ndarray:
    """Independent normal columns times this have about that correlation, and variance 1."""
    sizes, axes = np.linalg.eigh(correlation)
    root = (axes * np.sqrt(sizes.clip(1e-9))).T
    return root / np.linalg.norm(root, axis=0)
