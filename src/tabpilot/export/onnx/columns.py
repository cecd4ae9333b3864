"""Columns: the typed input that each takes, and how that becomes its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.dates import DAY
from tabpilot.data.levels import TRUTHS
from tabpilot.data.schema import CategoryColumn, Column, DateColumn, NumberColumn, TextColumn
from tabpilot.data.text import BLANKS
from tabpilot.export.onnx.builder import Value, side_by_side
from tabpilot.export.onnx.functions import finite
from tabpilot.export.onnx.registry import converts


@dataclass(frozen=True)
class Contract:
    """What a program must pass for a kind of column, and the expression that makes it from the parsed column."""

    dtype: Any
    meaning: str
    made_by: pl.Expr

    def describe(self, column: Column) -> str:
        return self.meaning.format(column=column)

    def feed(self, parsed: pl.Series) -> np.ndarray:
        return parsed.to_frame().select(self.made_by).to_series().to_numpy().astype(self.dtype)


CONTRACTS = {
    "number": Contract(np.float64, "A number; NaN if missing.", pl.first()),
    "category": Contract(
        object, "A category as text, with no space around it; '' if missing.", pl.first().fill_null("")
    ),
    "date": Contract(
        np.float64,
        "Seconds from 1970-01-01 00:00 to the time on a clock in {column.zone}; NaN if missing.",
        pl.first().to_physical() / 1e6,
    ),
    "text": Contract(
        np.int64,
        "The number of Unicode characters in the text, with no space around it; 0 if missing.",
        pl.first().str.len_chars().fill_null(0),
    ),
}


@converts(NumberColumn)
def _number(column: NumberColumn, x: Value) -> Value:
    return finite(x - column.origin)


@converts(CategoryColumn)
def _category(column: CategoryColumn, x: Value) -> Value:
    """ONNX matches text exactly, so the common other spellings are listed with the codes that the column gives them."""
    unseen, codes = len(column.levels), {"": np.nan} | {level: code for code, level in enumerate(column.levels)}
    for words in (column.levels, [*BLANKS, *TRUTHS]):
        forms = {spell(word) for word in words for spell in (str.lower, str.upper, str.title)}
        forms |= {f"{word}.0" for word in words if word.isdigit()}
        spellings = pl.Series(sorted(forms - codes.keys()), dtype=pl.String)
        found = zip(spellings, column.encode(spellings)[0], strict=True)
        codes |= {spelling: code for spelling, code in found if code != unseen}
    return x.translate(np.array([*codes], object), np.array([*codes.values()], np.float32), unseen)


@converts(DateColumn)
def _date(column: DateColumn, x: Value) -> Value:
    clock = finite(x * 1e6).op("Round")
    day = (clock / DAY).op("Floor")
    return side_by_side([day, (clock - day * DAY) * (24 / DAY)])


@converts(TextColumn)
def _text(column: TextColumn, x: Value) -> Value:
    return x
