"""A metric's value with its uncertainty."""

import math
from dataclasses import dataclass

import numpy as np

from tabpilot.archive import Stored
from tabpilot.metrics.catalogue import Metric
from tabpilot.metrics.classification import Threshold
from tabpilot.metrics.intervals import resampled_weights, student_reach, units_of


@dataclass(frozen=True)
class Score(Stored):
    """An estimate for new rows with its 95% interval, beside what a constant guess scores on the same rows."""

    metric: str
    value: float
    low: float
    high: float
    baseline: float
    rows: int

    def __str__(self) -> str:
        if math.isnan(self.value):
            return f"{self.metric} is undefined on the {self.rows:,} rows held out"
        return (
            f"{self.metric} {self.value:.5g} (95% interval {self.low:.5g} to {self.high:.5g}; "
            f"a constant guess scores {self.baseline:.5g})"
        )


def estimate(
    metric: Metric,
    y: np.ndarray,
    p: np.ndarray,
    w: np.ndarray,
    guess: np.ndarray,
    *,
    threshold: Threshold | None = None,
    groups: np.ndarray | None = None,
    widen: float = 1.0,
) -> tuple[Score, bool]:
    """Score `p`, and say whether it beats the constant `guess` by more than chance.

    The interval is the value give or take its bootstrap error times `widen`, resampling whole `groups`.
    """
    units = units_of(groups, len(y))
    constant = np.broadcast_to(guess, p.shape)
    draws = [
        (metric(y, p, resampled, threshold), metric(y, constant, resampled))
        for resampled in resampled_weights(w, units, int(np.clip(1_000_000 // p.size, 30, 200)))
    ]
    values = np.array([draw for draw in draws if np.isfinite(draw).all()] or [(np.nan, np.nan)])
    reach = widen * student_reach(min(int(units.max()) + 1, len(values)))
    value, baseline = metric(y, p, w, threshold), metric(y, constant, w)
    low, high = np.clip(value + reach * values[:, 0].std() * np.array([-1, 1]), *metric.bounds)
    better = metric.error(baseline) - metric.error(value) > reach * (values[:, 0] - values[:, 1]).std() + 1e-12
    return Score(metric.name, value, float(low), float(high), baseline, len(y)), bool(better)
