"""Use it with: tabpilot train DATA --target COLUMN --recipes THIS_FILE"""

import numpy as np


class NearestCentre:
    """The nearer a row is to a class's average row, the likelier that class. `x` is scaled and has no gaps."""

    tasks = ("binary", "multiclass")  # For "regression", write `predict` in place of `predict_proba`.

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.centres = np.array([x[y == label].mean(axis=0) for label in np.unique(y)])

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        margins = x @ self.centres.T - (self.centres**2).sum(axis=1) / 2
        odds = np.exp(margins - margins.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
