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
    constant = np.broadcast_to(guess, p.shape)

    def reaches(units: np.ndarray) -> np.ndarray:
        """Half the interval's width, for the value and for its lead over the guess."""
        draws = [
            (metric(y, p, resampled, threshold), metric(y, constant, resampled))
            for resampled in resampled_weights(w, units, int(np.clip(1_000_000 // p.size, 30, 200)))
        ]
        ours, guessed = np.array([draw for draw in draws if np.isfinite(draw).all()] or [(np.nan, np.nan)]).T
        return widen * student_reach(min(max(int(units.max()), 1), len(ours))) * np.std([ours, ours - guessed], axis=1)

    units = units_of(groups, len(y))
    reach, lead = reaches(units)
    if groups is not None and units.max() < 30:  # A few groups can agree by luck, and are never surer than their rows.
        reach, lead = np.fmax((reach, lead), reaches(np.arange(len(y))))
    if y.dtype.kind == "i" and p.shape[1] == 1 and not metric.smooth and np.bincount(y, minlength=2).min() < 3:
        reach = lead = np.inf  # Resampling cannot show how much one or two rows of a class leave unknown.
    value, baseline = metric(y, p, w, threshold), metric(y, constant, w)
    low, high = np.clip([value - reach, value + reach], *metric.bounds)
    better = metric.error(baseline) - metric.error(value) > lead + 1e-12
    return Score(metric.name, value, float(low), float(high), baseline, len(y)), bool(better)
