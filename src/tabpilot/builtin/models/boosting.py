"""What the gradient boosters share: fitting the learning rate to the budget, and choosing the loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tabpilot.recipes.contracts import Brief, Control, Fitted, Learner, Proposal, Rows
from tabpilot.scoring.steps import Step
from tabpilot.tasks.base import Link

Objective = Literal["binary", "multiclass", "squared", "absolute", "poisson"]
LINKS: dict[Objective, Link] = {
    "binary": "sigmoid",
    "multiclass": "softmax",
    "squared": "identity",
    "absolute": "identity",
    "poisson": "exp",
}


def is_skewed(y: np.ndarray) -> bool:
    """Never negative, with a long upper tail: effects on such a target tend to multiply."""
    return bool(y.min() >= 0 and ((y - y.mean()) ** 3).mean() > y.std() ** 3)


def choose_objective(rows: Rows, loss: str, multiplicative: bool) -> Objective:
    """A skewed target is fitted through its logarithm by the Poisson loss, which keeps the mean unbiased."""
    if rows.task.link != "identity":
        return "binary" if rows.task.width == 1 else "multiclass"
    if loss in ("absolute", "relative"):
        return "absolute"
    return "poisson" if multiplicative and is_skewed(rows.y) else "squared"


@dataclass(frozen=True)
class Booster(Learner):
    rate: float = 0.1
    rounds: int = 300
    expected_rounds: int = 300
    multiplicative: bool = True
    stops_early, monotonic, interpretability = True, True, 9

    def round_seconds(self, rows: int, brief: Brief) -> float:
        """What one round costs on a reference core."""
        raise NotImplementedError

    @property
    def patience(self) -> int:
        return int(np.clip(2.5 / self.rate, 12, 120))

    def boost(self, grow: Callable[[int], float | None], control: Control) -> tuple[int, int]:
        """Call `grow`, which adds a round and gives any loss on the stop rows. Gives the best round and the last."""
        best, best_loss = 1, math.inf
        for done in range(1, (control.iterations or self.rounds) + 1):
            loss = grow(done - 1)
            if loss is None or loss < best_loss:
                best, best_loss = done, loss or 0.0
            if done - best > self.patience or control.late:
                break
        return best, done

    def fitted(self, step: Step, best: int, done: int, importance: np.ndarray | None = None) -> Fitted:
        # A fit that was still improving at the end had more to learn.
        pace = best * self.rate * (2 if best > 0.9 * done else 1)
        return Fitted(step, best, pace, importance, effort=(done + 10) / (self.expected_rounds + 10))

    def sized(self, label: str, brief: Brief, share: float, promise: float, slowness: float = 1.0) -> Proposal:
        """The lowest learning rate that can finish in `share` of the brief's time, on fewer rows if none can.

        `slowness` is how many times the first model's pace this variant needs.
        """
        seconds, rows = share * brief.seconds, brief.rows
        while rows > 5_000 and 40 * self.round_seconds(rows, brief) > seconds:
            rows = int(rows * 0.7)
        each = self.round_seconds(rows, brief)
        affordable = max(seconds / each, 25)
        needed = slowness * min(brief.pace or 12, 40) + 2.5
        rate = float(np.clip(needed / affordable, 0.02 * slowness if brief.pace else 0.15, 0.25 if brief.pace else 0.3))
        expected = min(affordable, needed / rate)
        rounds = int(min(1.2 * affordable, 3 * expected, 10_000))
        recipe = replace(self, rate=round(rate, 4), rounds=rounds, expected_rounds=int(expected))
        promise *= min(1.0, 30 / brief.task.width) ** 0.5  # Each class needs trees of its own.
        if promise < 1:  # A variant that cannot get near the end of its learning adds little to the first.
            promise *= min(1.0, affordable * rate / needed) ** 2
        return Proposal(label, recipe, each * (expected + 10), promise, rows if rows < brief.rows else None)
