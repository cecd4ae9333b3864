"""The tasks that have no target, and their scores, which are not accuracies."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tabpilot.errors import TabpilotError
from tabpilot.metrics.score import Score
from tabpilot.tasks.base import Task, apply_link

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Unsupervised(Task):
    """`target` names the first column of a prediction, and no column of the data."""

    link = "identity"

    def encode(self, series: "pl.Series") -> tuple[np.ndarray, np.ndarray]:
        raise self.refusal()

    def refusal(self) -> TabpilotError:
        return TabpilotError(
            f"This {self.name} model learnt without a target, so it has no actual values to be judged against. Use "
            "drift to check new rows, or give its predictions and labels of your own to evaluate_predictions."
        )

    @property
    def finished(self) -> list[str]:
        """The names of the columns that `finish` gives."""
        return [self.target]

    def finish(self, output: np.ndarray) -> np.ndarray:
        return output.astype(float)


@dataclass(frozen=True, eq=False)
class Clustering(Unsupervised):
    """A model gives the distance to each cluster. A row joins the one whose squared distance plus offset is least."""

    offsets: tuple[float, ...]
    name, default_metric = "clustering", "silhouette"

    @property
    def width(self) -> int:
        return len(self.offsets)

    def describe(self) -> str:
        return f"{self.width} clusters"

    @property
    def finished(self) -> list[str]:
        return [*(f"{self.target}.{number}" for number in range(self.width)), "distance"]

    def finish(self, output: np.ndarray) -> np.ndarray:
        """The chance of each cluster, were they Gaussian, and then the distance to the likeliest."""
        chances = apply_link("softmax", -(output.astype(float) ** 2 + self.offsets) / 2)
        return np.column_stack([chances, output[np.arange(len(output)), chances.argmax(axis=1)]])

    def answer(self, p: np.ndarray) -> dict[str, Any]:
        return {self.target: p[:, :-1].argmax(axis=1), "distance": p[:, -1]}


@dataclass(frozen=True, eq=False)
class Anomaly(Unsupervised):
    """The score is 0 for an average training row, and counts roughly in standard deviations. Higher is odder."""

    name, default_metric = "anomaly", "stability"

    def describe(self) -> str:
        return "anomaly detection"

    def answer(self, p: np.ndarray) -> dict[str, Any]:
        return {self.target: p[:, 0]}


@dataclass(frozen=True)
class Unlabelled(Score):
    """A score for which no label was read. `meaning` says what it and its `baseline` measure."""

    meaning: str

    def __str__(self) -> str:
        if math.isnan(self.value):
            return super().__str__()
        return f"{self.metric} {self.value:.3f} (95% interval {self.low:.3f} to {self.high:.3f}; {self.meaning})"
