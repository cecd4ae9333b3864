"""Use it with: tabpilot train DATA --target COLUMN --recipes THIS_FILE"""

import polars as pl


class DistanceFromTypical:
    """How far a number lies from its median in training."""

    takes = "number"  # Or "category", "date", "text" or "any". To name your own, set `columns = ["price"]`.
    inputs = 1  # How many such columns it reads at once, or "all".

    def fit(self, table: pl.DataFrame) -> None:  # Add `y` to read the target; the engine then cross-fits it.
        self.median = table.to_series().median()

    def transform(self, table: pl.DataFrame) -> pl.Series:
        return (table.to_series() - self.median).abs()
