"""How compact and how far apart clusters are, by Euclidean distance."""

import numpy as np
from scipy.spatial.distance import cdist

_CHUNK = 256


def cluster_metrics(x: np.ndarray, labels: np.ndarray, w: np.ndarray) -> dict[str, float]:
    """The silhouette and Dunn index, from one pass over all pairs. A row alone in its cluster has silhouette 0."""
    labels = np.unique(labels, return_inverse=True)[1]
    if not 1 <= labels.max() < len(x) - 1:
        return {"silhouette": np.nan, "dunn": np.nan}
    order = np.argsort(labels, kind="stable")
    x, labels, w = x[order], labels[order], w[order]
    starts = np.searchsorted(labels, np.unique(labels))
    sums, nearest, widest = np.empty((len(x), len(starts))), np.inf, 0.0
    for start in range(0, len(x), _CHUNK):
        part = slice(start, start + _CHUNK)
        distances = cdist(x[part], x)
        own = labels[part, None] == np.arange(len(starts))
        widest = max(widest, np.maximum.reduceat(distances, starts, axis=1)[own].max())
        nearest = min(nearest, np.minimum.reduceat(distances, starts, axis=1)[~own].min())
        sums[part] = np.add.reduceat(distances * w, starts, axis=1)
    return {"silhouette": _mean_width(sums, labels, w), "dunn": nearest / widest if widest else np.nan}


def silhouette(distances: np.ndarray, labels: np.ndarray, w: np.ndarray | None = None) -> float:
    """From a matrix of all the distances, which many labellings or weightings can share."""
    w = np.ones(len(labels)) if w is None else w
    labels = np.unique(labels, return_inverse=True)[1]
    if np.count_nonzero(np.bincount(labels, w)) < 2:
        return np.nan
    members = (labels[:, None] == np.arange(labels.max() + 1)) * w[:, None]
    return _mean_width(distances @ members.astype(distances.dtype), labels, w)


def _mean_width(sums: np.ndarray, labels: np.ndarray, w: np.ndarray) -> float:
    """`sums[row, cluster]` is the weighted sum of the row's distances to that cluster's rows."""
    mass = np.bincount(labels, w)
    own, company = labels[:, None] == np.arange(len(mass)), mass[labels] - w
    inside = sums[own] / np.where(company > 0, company, 1)
    outside = np.where(own | (mass == 0), np.inf, sums / np.where(mass > 0, mass, 1)).min(axis=1)
    widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
    return float(np.where(company > 0, widths, 0) @ w / w.sum())
