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
    starts, mass, alone = np.searchsorted(labels, np.unique(labels)), np.bincount(labels, w), np.bincount(labels) == 1
    total, nearest, widest = 0.0, np.inf, 0.0
    for start in range(0, len(x), _CHUNK):
        part = slice(start, start + _CHUNK)
        distances = cdist(x[part], x)
        own = labels[part, None] == np.arange(len(mass))
        widest = max(widest, np.maximum.reduceat(distances, starts, axis=1)[own].max())
        nearest = min(nearest, np.minimum.reduceat(distances, starts, axis=1)[~own].min())
        sums = np.add.reduceat(distances * w, starts, axis=1)
        inside = sums[own] / np.maximum(mass[labels[part]] - w[part], 1e-300)
        outside = np.where(own, np.inf, sums / mass).min(axis=1)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
        total += np.where(alone[labels[part]], 0, widths) @ w[part]
    return {"silhouette": total / w.sum(), "dunn": nearest / widest if widest else np.nan}
