"""The parts that a table's columns play in a forecast, and reading rows accordingly."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from tabpilot.archive import Stored, require
from tabpilot.data.levels import level_codes
from tabpilot.data.names import match_columns
from tabpilot.data.schema import LARGEST, CategoryColumn, Column, NumberColumn, Schema, unreadable
from tabpilot.data.text import as_text
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding
from tabpilot.scoring.forecast.clock import Clock
from tabpilot.scoring.forecast.panel import MOST_CELLS, Entries, Panel

BETWEEN = "\x1f"


def series_names(table: pl.DataFrame, keys: tuple[CategoryColumn, ...]) -> pl.Series:
    """One text for each row's series, the same however its keys are spelt."""
    names = pl.repeat("", len(table), eager=True)
    for place, key in enumerate(keys):
        text = as_text(table[key.name])
        codes = level_codes(text, key.levels)
        levels = pl.Series([*key.levels, None], dtype=pl.String).gather(codes)
        names = (
            names
            + BETWEEN * bool(place)
            + levels.zip_with((codes != len(key.levels)).fill_null(True), text).fill_null("")
        )
    return names


@dataclass(frozen=True, eq=False)
class Layout(Stored):
    """`keys` name a series, and those in `whole_keys` are integers. `static` columns, the keys first, are constant
    within a series. `known` ones are given for the future, and `past` ones are not. `seasons` are in periods.
    """

    target: NumberColumn
    clock: Clock
    keys: tuple[CategoryColumn, ...]
    whole_keys: tuple[str, ...]
    static: tuple[Column, ...]
    known: tuple[Column, ...]
    past: tuple[Column, ...]
    horizon: int
    gap: int
    seasons: tuple[int, ...] = ()

    def check(self) -> None:
        require(
            all(0 < n < MOST_CELLS for n in (self.horizon, self.gap + 1, *self.seasons)), "a length is out of range"
        )

    @property
    def reach(self) -> int:
        return self.gap + self.horizon

    @property
    def steps(self) -> np.ndarray:
        """How many periods after the origin each forecast is."""
        return np.arange(self.gap + 1, self.reach + 1)

    @property
    def season(self) -> int:
        return self.seasons[0] if self.seasons else 1

    @property
    def schema(self) -> Schema:
        """What a row of the future must have."""
        return Schema((*self.keys, self.clock.column, *self.known))

    def read(self, table: pl.DataFrame, what: Literal["history", "future"], findings: list[Finding]) -> Entries:
        """Of the future, only keys, times, known columns and attributes are read. A row with no period has NaN."""
        optional = [column.name for column in (*self.static, *self.known, *self.past)]
        needed = [column.name for column in self.schema.columns]
        if what == "history":
            needed = [*needed[: len(self.keys) + 1], self.target.name]
        table = match_columns(table, [*needed, *optional, self.target.name])
        if absent := [name for name in needed if name not in table]:
            raise TabpilotError(f"The rows of the {what} lack columns that the forecast needs: {listed(absent, 30)}.")
        y = np.full(len(table), np.nan)
        if what == "future":
            table = table.drop(column.name for column in self.past if column.name in table)
        else:
            parsed = self.target.parse(table[self.target.name])
            findings += unreadable(table[self.target.name], parsed, "number")
            y = np.where(np.abs(parsed.to_numpy()) <= LARGEST, parsed.to_numpy(), np.nan)
            if absent := [column.name for column in (*self.known, *self.past) if column.name not in table]:
                message = f"The history lacks {listed(absent)}, so those values count as missing."
                findings.append(Finding("missing-values", tuple(absent), message))
        return Entries(
            series_names(table, self.keys),
            self._ticks(table[self.clock.column.name], findings),
            y,
            _block(table, self.known, findings),
            _block(table, self.past, findings),
            _block(table, self.static, []),
        )

    def _ticks(self, times: pl.Series, findings: list[Finding]) -> np.ndarray:
        """Weeks that are dated by their last day, where training's were by their first, would shift unnoticed."""
        moments = self.clock.moments(times)
        ticks = self.clock.ticks(moments)
        if len(moved := np.flatnonzero(self.clock.off_grid(moments) & ~np.isnan(ticks))):
            row = int(moved[0])
            taken = self.clock.spell(int(ticks[row]))
            message = (
                f"{len(moved):,} of {len(times):,} times in {times.name!r} fall between periods, and count for the one "
                f"that they are in or nearest: row {row + 1} has {times[row]}, taken as {taken}."
            )
            findings.append(Finding("irregular-times", (times.name,), message))
        return ticks

    def key_table(self, names: pl.Series) -> list[pl.Series]:
        """The series columns that these names stand for."""
        parts = names.str.split(BETWEEN)
        columns = [parts.list.get(place).replace("", None).alias(key.name) for place, key in enumerate(self.keys)]
        whole = {c.name: c.cast(pl.Int64, strict=False) for c in columns if c.name in self.whole_keys}
        return [whole[c.name] if c.name in whole and whole[c.name].count() == c.count() else c for c in columns]

    def cells(self, panel: Panel, series: np.ndarray, places: np.ndarray) -> pl.DataFrame:
        """The series and time columns of these cells."""
        names = pl.Series(panel.names, dtype=pl.String)
        return pl.DataFrame([*(key[series] for key in self.key_table(names)), self.clock.times(panel.first + places)])


def spoken(name: str) -> str:
    """A series' name, for a message."""
    return name.replace(BETWEEN, " / ")


def _block(table: pl.DataFrame, columns: tuple[Column, ...], findings: list[Finding]) -> np.ndarray:
    block = np.full((len(table), len(columns)), np.nan, np.float32, order="F")
    for values, column in zip(block.T, columns, strict=True):
        if column.name in table:
            encoded = Schema((column,)).encode(table)
            values[:] = encoded.block[:, 0]
            findings += encoded.findings
    return block
