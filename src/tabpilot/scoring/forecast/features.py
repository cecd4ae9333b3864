"""History as (series, origin, step) rows for ordinary steps to read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabpilot.archive import Stored, require
from tabpilot.data.dates import DAY
from tabpilot.kernels import kernel
from tabpilot.scoring.forecast.layout import Layout
from tabpilot.scoring.forecast.panel import Panel, Running, at, mean_present, otherwise, ratio
from tabpilot.scoring.steps import Block, Calendar, Step
from tabpilot.scoring.steps.base import checked_width

Named = Iterator[tuple[str, np.ndarray]]
Anchor = Literal["level", "seasonal"]
FARTHEST = 30
"""A scaled value is cut off here, since a series that has barely moved has a scale near zero."""
_SPANS, _CYCLES = (2, 6, 24), 6


@kernel
def _weighted_means(y: np.ndarray, fading: float, out: np.ndarray) -> None:
    for row in range(len(y)):
        total = weight = 0.0
        for place in range(y.shape[1]):
            if y[row, place] == y[row, place]:
                total, weight = fading * total + y[row, place], fading * weight + 1
            out[row, place] = total / weight


def level_periods(layout: Layout) -> int:
    """Whole seasons, so that the level does not swing with them. Of several, the longest short of a year."""
    season = max((season for season in layout.seasons[:2] if layout.clock.within_day), default=layout.season)
    return season * -(-4 // season)


def scale_periods(layout: Layout) -> int:
    return level_periods(layout) * max(2, -(-24 // level_periods(layout)))


def feature_memory(layout: Layout) -> int:
    """How many periods of history the features read."""
    return layout.reach + max([400, *(_CYCLES * season for season in layout.seasons)]) + 3 * scale_periods(layout)


@dataclass(frozen=True)
class Cells:
    """One row for each forecast: of `series` at `places`, from what was known at `origins`."""

    layout: Layout
    panel: Panel
    series: np.ndarray
    origins: np.ndarray
    places: np.ndarray


@dataclass(frozen=True)
class Table:
    """The features, and what turns a model's output into a forecast: `base + scale * output`."""

    names: list[str]
    block: Block
    base: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True, eq=False)
class Features(Stored):
    """Values are measured from an `anchor` in the series' own recent past, which lets trees follow a trend.

    They are in units of the series' recent spread or, if `relative`, of its size. `holidays` marks days since 1970.
    The calendar of the year is given only if `yearly`, since on a short history it would just number the rows.
    """

    anchor: Anchor = "level"
    relative: bool = False
    yearly: bool = False
    holidays: Step | None = None

    def check(self) -> None:
        require(self.holidays is None or checked_width(self.holidays, 1) == 1, "the holidays are not one column")

    @np.errstate(invalid="ignore", over="ignore")
    def table(self, cells: Cells, extra: np.ndarray | None = None) -> Table:
        """`extra` is (cells, outputs) from a recipe, which may or may not be in the target's units."""
        layout, y, series = cells.layout, cells.panel.y, cells.series
        last = cells.panel.latest[series, cells.origins].astype(np.intp)
        running, long = Running(y), scale_periods(layout)
        level, size = running.mean(series, last, level_periods(layout)), Running(np.abs(y)).mean(series, last, long)
        # From each series' first value, since the squares of large values would lose small differences.
        first = y[np.arange(len(y)), (~np.isnan(y)).argmax(axis=1)]
        squares = Running((y - first[:, None]) ** 2)

        def spread(periods: int) -> np.ndarray:
            mean = running.mean(series, last, periods) - first[series]
            return np.sqrt(np.maximum(squares.mean(series, last, periods) - mean**2, 0))

        swing = spread(long) + 0.1 * spread(3 * long)
        scale = size if self.relative else np.where(swing > 1e-7 * size, swing, 0.1 * size)
        values = dict(_recent(cells, last, running)) | dict(_seasonal(cells, last, running)) | {"level": level}
        base = self._base(values, layout)
        values |= {f"recipe {k + 1}, scaled": one for k, one in enumerate(() if extra is None else extra.T)}
        plain = {
            name: otherwise(ratio(one - base, scale), one * 0).clip(-FARTHEST, FARTHEST) for name, one in values.items()
        }

        ahead = cells.places - last
        for span, name in [(2, "lag 0"), (8, "weighted mean 2")]:  # A linear model cannot make these fade by itself.
            plain[f"{name}, fading"] = (plain[name] - plain["weighted mean 24"]) * np.exp(-ahead / span)
        plain["trend"] = (plain["level"] - plain["level before"]) * np.minimum(ahead / level_periods(layout), 12)
        plain |= {
            "step": np.log(ahead),
            "size": np.log(size + 1e-9),
            "spread": ratio(swing, size),
            "recent spread": ratio(spread(max(4, long // 4)), swing),
            "zeros": Running(np.where(np.isnan(y), np.nan, y == 0)).mean(series, last, long),
        }
        plain |= dict(self._calendar(cells)) | dict(_columns(cells, last))
        plain |= {f"recipe {k + 1}": one for k, one in enumerate(() if extra is None else extra.T)}
        return Table(list(plain), np.array(list(plain.values()), np.float32).T, base, scale)

    def _base(self, values: dict[str, np.ndarray], layout: Layout) -> np.ndarray:
        if self.anchor == "level":
            return values["level"]
        if not layout.seasons:
            return values["weighted mean 2"]
        season = max(season for season in layout.seasons if season <= max(level_periods(layout), layout.season))
        moved = np.array([values[f"season {season}, on the {name}"] for name in ("level", "recent")])
        return otherwise(mean_present(moved), values["level"])

    def _calendar(self, cells: Cells) -> Named:
        clock, start = cells.layout.clock, cells.places.min()
        ticks, rows = cells.panel.first + np.arange(start, cells.places.max() + 1), cells.places - start
        if clock.unit == "number":
            yield "phase", (ticks % cells.layout.season)[rows]
            return
        days, time = np.divmod(clock.wall(ticks), DAY)
        _, month, day_of_month, weekday, day_of_year = Calendar().apply(days[:, None].astype(np.float32)).T
        if clock.within_day:
            yield "hour", (time * 24 / DAY)[rows]
        if clock.unit == "month":
            yield "month", month[rows] - 1
            return
        yield "weekday", weekday[rows]
        if self.yearly:
            yield "day of year", day_of_year[rows]
        if not clock.within_day:
            yield "day of month", day_of_month[rows]
        if self.holidays:
            yield "holiday", self.holidays.apply(days[:, None].astype(np.float32))[rows, 0]


def _recent(cells: Cells, last: np.ndarray, running: Running) -> Named:
    y, series, periods = cells.panel.y, cells.series, level_periods(cells.layout)
    for lag in range(4):
        yield f"lag {lag}", at(y, series, last - lag)
    means = np.empty_like(y)
    for span in _SPANS:
        _weighted_means(y, 1 - 1 / span, means)
        yield f"weighted mean {span}", means[series, last]
    for width in sorted({cells.layout.season, 2 * periods, 3 * scale_periods(cells.layout)} - {1, periods}):
        yield f"mean {width}", running.mean(series, last, width)
    yield "level before", running.mean(series, last - periods, periods)


def _seasonal(cells: Cells, last: np.ndarray, running: Running) -> Named:
    """Values at the same point of earlier seasons: as they were, and moved by how the series has changed since."""
    y, series, periods = cells.panel.y, cells.series, level_periods(cells.layout)
    for season in cells.layout.seasons:
        back = (-((last - cells.places) // season) + np.arange(_CYCLES)[:, None]) * season
        same = at(y, series, cells.places - back)
        yield f"season {season}, latest", same[0]
        yield f"season {season}, second", same[1]
        yield f"season {season}, mean", mean_present(same)
        for name, width, cycles in [("level", periods, _CYCLES), ("recent", max(2, periods // 6), 3), ("last", 1, 3)]:
            sums, counts = running.totals(series, last - back[:cycles], width)
            # The mean of part of a season is no level to compare with.
            then = ratio(sums, np.where(counts > width / 5, counts, 0))
            yield (
                f"season {season}, on the {name}",
                running.mean(series, last, width) + mean_present(same[:cycles] - then),
            )
        if season > 12:
            for side in (-1, 1):
                beside = cells.places - back[:2] + side
                yield (
                    f"season {season}, {side:+}",
                    mean_present(np.where(beside <= last, at(y, series, beside), np.nan)),
                )


def _columns(cells: Cells, last: np.ndarray) -> Named:
    """The user's other columns. Their names are in brackets, which no other feature's are."""
    layout, panel, series, places = cells.layout, cells.panel, cells.series, cells.places
    periods = level_periods(layout)
    for column, layer in zip(layout.static, panel.static, strict=True):
        yield f"[{column.name}]", layer[series]
    for column, layer in zip(layout.known, panel.known, strict=True):
        now, running = at(layer, series, places), Running(layer)
        yield f"[{column.name}]", now
        if column.kind != "number":
            continue
        usual = running.mean(series, last, periods)
        yield f"[{column.name}] against its level", now - usual
        yield f"[{column.name}] against its last", now - at(layer, series, last)
        if layout.seasons:
            same = places + (last - places) // layout.season * layout.season
            yield f"[{column.name}] against a season ago", now - at(layer, series, same)
        if layout.clock.within_day:  # Such causes as the weather act over hours.
            yield f"[{column.name}] level", usual
            for width in sorted({max(2, layout.season // 6), max(2, layout.season)}):
                yield f"[{column.name}] over {width}", running.mean(series, places, width)
    for column, layer in zip(layout.past, panel.past, strict=True):
        usual = Running(layer).mean(series, last, periods) if column.kind == "number" else np.zeros(1)
        for lag in range(3 if column.kind == "number" else 1):
            yield f"[{column.name}]{f' lag {lag}' * bool(lag)}", at(layer, series, last - lag) - usual
        yield f"[{column.name}] a horizon ago", at(layer, series, places - layout.reach) - usual
