"""The baseline."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tabpilot.recipes.contracts import Brief, Control, Fitted, Learner, Proposal, Rows
from tabpilot.scoring.steps import Network


@dataclass(frozen=True)
class Constant(Learner):
    """Predicts the class shares, or the mean or median, whatever the row. Every run starts with it."""

    name, interpretability, monotonic = "constant", 10, True

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        return ()

    def fit(self, rows: Rows, control: Control) -> Fitted:
        if control.loss in ("absolute", "relative"):
            guess = np.quantile(rows.y, [0.5], weights=rows.weight, method="inverted_cdf")
        else:
            guess = rows.mean_output
        return Fitted(Network.linear(np.zeros((0, len(guess))), guess))
