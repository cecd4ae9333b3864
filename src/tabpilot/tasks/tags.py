"""A target that holds a list of tags: one binary task for each tag."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from tabpilot.archive import Stored
from tabpilot.data.values import as_text
from tabpilot.errors import TabpilotError

MOST_TAGS = 200


def tag_lists(series: pl.Series) -> pl.Series:
    """Lists as they are; text split at commas, semicolons or bars. Blank text is a row with no tags."""
    if series.dtype not in (pl.List, pl.Array):
        series = as_text(series).fill_null("").str.extract_all(r"[^,;|]+")
    tags = pl.element().str.strip_chars(" []'\"")
    return series.cast(pl.List(pl.String)).list.eval(tags.filter(tags != ""))


@dataclass(frozen=True)
class Tags(Stored):
    target: str
    names: tuple[str, ...]

    @classmethod
    def of(cls, series: pl.Series) -> Self:
        lists = tag_lists(series).drop_nulls()
        names = sorted({tag for tags in lists.to_list() for tag in tags})
        if not 0 < len(names) <= MOST_TAGS:
            raise TabpilotError(f"Target {series.name!r} has {len(names):,} tags. It needs from 1 to {MOST_TAGS}.")
        return cls(series.name, tuple(names))

    def spread(self, table: pl.DataFrame) -> pl.DataFrame:
        """The true-or-false target of each tag's task."""
        lists = tag_lists(table[self.target])
        return pl.DataFrame({f"{self.target}.{tag}": lists.list.contains(tag) for tag in self.names})

    def gather(self, answers: dict[str, Any]) -> dict[str, Any]:
        """From the binary tasks' answers to a list of tags and each tag's probability."""
        columns = [f"{self.target}.{tag}" for tag in self.names]
        chosen = np.column_stack([answers[column] for column in columns]).tolist()
        lists = pl.Series([list(compress(self.names, row)) for row in chosen], dtype=pl.List(pl.String))
        return {self.target: lists, **{column: answers[f"{column}.True"] for column in columns}}
