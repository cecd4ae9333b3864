"""What a forecaster's members are asked, and the simplest answer."""

from dataclasses import dataclass, replace

import numpy as np

from tabpilot.archive import require
from tabpilot.scoring.forecast.layout import Layout
from tabpilot.scoring.forecast.panel import Panel, at, otherwise
from tabpilot.scoring.steps import Step


@dataclass(frozen=True)
class Question:
    """The whole horizon of each of `series`, from the place beside it in `origins`.

    If the panel has only the series that are asked for, `whole` has them all.
    """

    layout: Layout
    panel: Panel
    series: np.ndarray
    origins: np.ndarray
    whole: Panel | None = None

    @property
    def places(self) -> np.ndarray:
        return self.origins[:, None] + self.layout.steps

    @property
    def latest(self) -> np.ndarray:
        """The place of each series' last value up to its origin, or -1."""
        return otherwise(at(self.panel.latest, self.series, self.origins), -1).astype(np.intp)

    def take(self, rows: np.ndarray | slice) -> "Question":
        return replace(self, series=self.series[rows], origins=self.origins[rows])

    def context(self, periods: int, ends: np.ndarray) -> np.ndarray:
        """Each series' `periods` up to its place in `ends`."""
        return at(self.panel.y, self.series[:, None], ends[:, None] + np.arange(1 - periods, 1))

    def answered_by(self, member: Step) -> np.ndarray:
        """NaN for a series with no history. A few at a time, to bound the memory."""
        out, rows = np.full((len(self.series), self.layout.horizon), np.nan), np.flatnonzero(self.latest >= 0)
        for part in np.array_split(rows, out.size // 200_000 + 1):
            if len(part):
                out[part] = member.apply(self.take(part))
        return out


class Member(Step):
    """A step that answers a question with (series, horizon) values.

    Past a series' origin it may read only the known columns. Each series has a value at or before its origin.
    """


@dataclass(frozen=True, eq=False)
class SeasonalNaive(Member):
    """The latest value from the same point of the season or, where there is none, the latest of all."""

    season: int

    def check(self) -> None:
        require(self.season > 0, "the season is not positive")

    def apply(self, x: Question) -> np.ndarray:
        series, latest = x.series[:, None], x.latest[:, None]
        same = x.places + (latest - x.places) // self.season * self.season
        out = at(x.panel.y, series, same)
        for back in range(1, 4):
            out = otherwise(out, at(x.panel.y, series, same - back * self.season))
        return otherwise(out, at(x.panel.y, series, latest))
