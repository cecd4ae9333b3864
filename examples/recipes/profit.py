"""A scorer that reads a column of the rows."""

import numpy as np

import tabpilot as tp


@tp.recipe("scorer", greater_is_better=True, tasks="binary")
def profit(actual, predicted, classes, rows):
    """Lend where default is unlikely. A good loan earns a fifth of its amount, and a bad one loses half."""
    earned = np.where(actual == classes[1], -0.5, 0.2) * rows["amount"].to_numpy()
    return np.mean(earned * (predicted < 0.28))
