"""Binary and multiclass tasks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tabpilot.archive import require
from tabpilot.metrics.catalogue import METRICS, Metric
from tabpilot.metrics.classification import best_threshold, decide, log_losses
from tabpilot.tasks.base import Task, apply_link, invert_link

if TYPE_CHECKING:
    import polars as pl

    from tabpilot.settings import Settings


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """`classes` are the user's own values in the order of `y`, and `spellings` are the same as text.

    Calibration multiplies the log-odds by `sharpness`, so it never changes the order of rows or of classes.
    """

    classes: tuple[Any, ...]
    spellings: tuple[str, ...]
    sharpness: float = 1.0

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array(self.classes)

    @cached_property
    def _columns(self) -> list[tuple[str, int]]:
        return [(f"{self.target}.{self.classes[k]}", k) for k in np.argsort(self._labels)]

    def encode(self, series: "pl.Series") -> tuple[np.ndarray, np.ndarray]:
        """A class that training never saw is coded `len(classes)`, and a blank is -1. Neither is usable."""
        from tabpilot.data.levels import level_codes

        y = level_codes(series, self.spellings).fill_null(-1).to_numpy()
        return y, (y >= 0) & (y < len(self.classes))

    def losses(self, learnable: np.ndarray, output: np.ndarray) -> np.ndarray:
        return log_losses(learnable, output)

    def tuned(self, y: np.ndarray, output: np.ndarray, w: np.ndarray, metric: Metric, settings: "Settings") -> Self:
        """Newton's method on the log loss, with a pull toward 1 that keeps a few rows from deciding."""
        margin, ideal = invert_link(self.link, output.astype(float)), self.ideal(y)
        w, pull, sharpness = w / w.mean(), 20.0, 1.0
        for _ in range(5):
            p = apply_link(self.link, sharpness * margin)
            mean = (p * margin).sum(axis=1)
            slope = (mean - (ideal * margin).sum(axis=1)) @ w + pull * (sharpness - 1)
            curve = ((p * margin**2).sum(axis=1) - mean**2) @ w + pull
            sharpness = float(np.clip(sharpness - np.clip(slope / curve, -0.3, 0.5), 0.25, 4))
        return replace(self, sharpness=sharpness)

    def finish(self, output: np.ndarray) -> np.ndarray:
        if self.sharpness == 1:
            return output.astype(float).clip(0, 1)
        return apply_link(self.link, self.sharpness * invert_link(self.link, output.astype(float)))

    def spell(self, output: np.ndarray) -> str:
        label = self.classes[1 if self.width == 1 else output.argmax()]
        return f"{self.target} is {label!r} in {output.max():.1%} of rows"

    def answer(self, p: np.ndarray) -> dict[str, Any]:
        shares = [1 - p[:, 0], p[:, 0]] if self.width == 1 else p.T
        return {self.target: self._labels[decide(p, self.cutoff)], **{name: shares[k] for name, k in self._columns}}


@dataclass(frozen=True, eq=False)
class Binary(Classification):
    """The positive class is `classes[1]`."""

    threshold: float = 0.5
    name, link, default_metric = "binary", "sigmoid", "auc"

    @property
    def cutoff(self) -> float:
        return self.threshold

    @property
    def positive_class(self) -> Any:
        return self.classes[1]

    def describe(self) -> str:
        return f"binary classification of {self.target!r}, with {self.classes[1]!r} as the positive class"

    def tuned(self, y: np.ndarray, output: np.ndarray, w: np.ndarray, metric: Metric, settings: "Settings") -> Self:
        calibrated = super().tuned(y, output, w, metric, settings)
        threshold = settings.threshold
        if settings.costs:
            # Where a calibrated probability makes both labels equally costly.
            alarm, miss = settings.costs.get("false_positive", 1.0), settings.costs.get("false_negative", 1.0)
            threshold = alarm / (alarm + miss)
        elif threshold is None:
            merit = metric.merit or METRICS["f1"].merit
            assert merit
            threshold = best_threshold(y, calibrated.finish(output), w, merit)
        return replace(calibrated, threshold=threshold)


@dataclass(frozen=True, eq=False)
class Multiclass(Classification):
    """The label is the class whose probability is the largest multiple of its threshold. With none, the likeliest."""

    thresholds: tuple[float, ...] = ()
    name, link, default_metric = "multiclass", "softmax", "logloss"

    def check(self) -> None:
        super().check()
        require(len(self.thresholds) in (0, self.width) and all(t > 0 for t in self.thresholds), "a threshold is wrong")

    @property
    def width(self) -> int:
        return len(self.classes)

    @cached_property
    def cutoff(self) -> np.ndarray:
        return np.array(self.thresholds or [1.0] * self.width)

    def tuned(self, y: np.ndarray, output: np.ndarray, w: np.ndarray, metric: Metric, settings: "Settings") -> Self:
        calibrated = super().tuned(y, output, w, metric, settings)
        thresholds = metric.class_thresholds(y, calibrated.finish(output), w)
        return replace(calibrated, thresholds=tuple(thresholds.tolist()) if np.ptp(thresholds) else ())

    def describe(self) -> str:
        return f"multiclass classification of {self.target!r} into {self.width} classes"

    def ideal(self, learnable: np.ndarray) -> np.ndarray:
        return np.eye(self.width, dtype=np.float32)[learnable]
