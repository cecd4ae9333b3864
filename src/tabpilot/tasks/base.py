"""The task contract, and the links from a model's raw margin to its prediction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from tabpilot.archive import Stored

if TYPE_CHECKING:
    import polars as pl

    from tabpilot.metrics.catalogue import Metric
    from tabpilot.settings import Settings

Link = Literal["identity", "exp", "sigmoid", "softmax"]


def apply_link(link: Link, margin: np.ndarray) -> np.ndarray:
    if link == "identity":
        return margin
    if link == "exp":
        return np.exp(np.minimum(margin, 30))
    if link == "sigmoid":
        return 1 / (1 + np.exp(np.minimum(-margin, 60)))
    odds = np.exp(np.maximum(margin - margin.max(axis=1, keepdims=True), -60))
    return odds / odds.sum(axis=1, keepdims=True)


def invert_link(link: Link, p: np.ndarray) -> np.ndarray:
    if link == "identity":
        return p
    logs = np.log(np.maximum(p, 1e-12))
    return logs - np.log(np.maximum(1 - p, 1e-7)) if link == "sigmoid" else logs


@dataclass(frozen=True, eq=False)
class Task(Stored):
    """One target: how it is coded for models, and how their output becomes the user's prediction.

    Models learn `learnable(y)` and give a block of (rows, `width`). `finish` turns that block into probabilities or
    values, which metrics take, and `answer` turns those into the columns of a prediction.
    """

    target: str
    name: ClassVar[str]
    link: ClassVar[Link]
    default_metric: ClassVar[str]

    @property
    def width(self) -> int:
        return 1

    @property
    def cutoff(self) -> float | np.ndarray:
        """The probability from which the label is positive, or a threshold for each of several classes."""
        return 0.5

    def describe(self) -> str:
        raise NotImplementedError

    def encode(self, series: "pl.Series") -> tuple[np.ndarray, np.ndarray]:
        """The `y` that metrics take, and which rows have a usable one."""
        raise NotImplementedError

    def learnable(self, y: np.ndarray) -> np.ndarray:
        return y

    def ideal(self, learnable: np.ndarray) -> np.ndarray:
        """The block that a perfect model would give."""
        return learnable[:, None].astype(np.float32)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """What folds should be balanced on."""
        return y

    def losses(self, learnable: np.ndarray, output: np.ndarray) -> np.ndarray:
        """A smooth loss for each row: steadier than most metrics."""
        raise NotImplementedError

    def disagreement(self, outputs: np.ndarray) -> float:
        """About how much lower `losses` are for the mean of (models, rows, width) outputs than for one model's."""
        variance, mean = outputs.var(axis=0, ddof=1), outputs.mean(axis=0)
        if self.link == "identity":
            return float(variance.mean())
        return float((variance / ((mean * (1 - mean) if self.width == 1 else mean) + 1e-3)).sum(axis=1).mean() / 2)

    def tuned(self, y: np.ndarray, output: np.ndarray, w: np.ndarray, metric: "Metric", settings: "Settings") -> Self:
        """A copy with its calibration, threshold or intervals fitted to out-of-fold output."""
        raise NotImplementedError

    def finish(self, output: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def spell(self, output: np.ndarray) -> str:
        """One row of a model's output, in words."""
        raise NotImplementedError

    def answer(self, p: np.ndarray) -> dict[str, Any]:
        raise NotImplementedError
