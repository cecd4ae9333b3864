"""A model for any task, with a setting for the search to tune."""

import numpy as np
from scipy.spatial import KDTree


class Neighbours:
    choices = {"count": (40, 15, 100)}  # noqa: RUF012

    def __init__(self, count):
        self.count = count

    def fit(self, x, y):
        self.tree, self.y = KDTree(x), y

    def predict(self, x):
        return self._nearest(x).mean(axis=1)

    def predict_proba(self, x):
        near, classes = self._nearest(x), np.unique(self.y)
        votes = 0.5 + np.stack([(near == label).sum(axis=1) for label in classes], axis=1)
        return votes / votes.sum(axis=1, keepdims=True)

    def _nearest(self, x):
        return self.y[self.tree.query(x, min(self.count, len(self.y)))[1]]
