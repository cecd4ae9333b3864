"""The regression task, with conformal prediction intervals."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tabpilot.metrics.catalogue import Metric
from tabpilot.tasks.base import Task

if TYPE_CHECKING:
    import polars as pl

    from tabpilot.settings import Settings


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """Models learn `(y - origin) / scale`, or the same of `log1p(y)`, so that float32 is enough for any target.

    A target that is never negative has a `floor` of zero. An interval reaches `reaches[i]` to either side of a
    prediction at `centres[i]`, and in between by interpolation.
    """

    origin: float = 0.0
    scale: float = 1.0
    log: bool = False
    floor: float | None = None
    centres: tuple[float, ...] = (0.0,)
    reaches: tuple[float, ...] = (0.0,)
    name, link, default_metric = "regression", "identity", "rmse"

    @classmethod
    def of(cls, target: str, y: np.ndarray, log: bool) -> Self:
        values = np.log1p(y) if log else y
        scale = float(values.std()) or 1.0
        keeps_zero = values.min() >= 0 and values.mean() < 20 * scale  # Lets models use a multiplicative link.
        return cls(target, 0.0 if keeps_zero else float(values.mean()), scale, log, 0.0 if y.min() >= 0 else None)

    def describe(self) -> str:
        return f"regression of {self.target!r}"

    def encode(self, series: "pl.Series") -> tuple[np.ndarray, np.ndarray]:
        from tabpilot.data.numbers import as_number

        y = as_number(series).to_numpy()
        return y, np.isfinite(y)

    def learnable(self, y: np.ndarray) -> np.ndarray:
        return ((np.log1p(y) if self.log else y) - self.origin) / self.scale

    def losses(self, learnable: np.ndarray, output: np.ndarray) -> np.ndarray:
        return (learnable - output[:, 0]) ** 2

    def tuned(self, y: np.ndarray, output: np.ndarray, w: np.ndarray, metric: Metric, settings: "Settings") -> Self:
        """Split conformal: errors are scaled by their local size, and one quantile of the ratios sets every reach."""
        p = self.finish(output)[:, 0]
        errors = np.abs(y - p)
        bands = np.array_split(np.argsort(p), int(np.clip(len(y) // 150, 1, 10)))
        centres = np.array([p[band].mean() for band in bands])
        sizes = np.array([errors[band].mean() for band in bands]) + 0.05 * errors.mean() + 1e-12 * self.scale
        share = min(1.0, settings.coverage * (1 + 1 / len(y)))
        ratio = np.quantile(errors / np.interp(p, centres, sizes), share, weights=w, method="inverted_cdf")
        return replace(self, centres=tuple(centres.tolist()), reaches=tuple((ratio * sizes).tolist()))

    def finish(self, output: np.ndarray) -> np.ndarray:
        values = output.astype(float) * self.scale + self.origin
        return self._floored(np.expm1(np.minimum(values, 300)) if self.log else values)

    def spell(self, output: np.ndarray) -> str:
        return f"{self.target} is about {self.finish(output[None]).item():.5g}"

    def answer(self, p: np.ndarray) -> dict[str, Any]:
        value = p[:, 0]
        reach = np.interp(value, self.centres, self.reaches)
        lower, upper = self._floored(value - reach), value + reach
        return {self.target: value, f"{self.target}.lower": lower, f"{self.target}.upper": upper}

    def _floored(self, values: np.ndarray) -> np.ndarray:
        return values if self.floor is None else np.maximum(values, self.floor)
