"""A target that holds a list of tags: one binary task for each tag."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from tabpilot.archive import Stored
from tabpilot.data.levels import find_levels, level_codes
from tabpilot.data.numbers import looks_numeric
from tabpilot.data.text import as_text, filled_sample, is_text
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding

MOST_TAGS, LEAST_ROWS = 200, 10
_SEPARATORS = ",;|\n，、；"


def holds_tags(series: pl.Series, findings: list[Finding]) -> bool:
    """Whether a target is lists of tags. Text is if its parts recombine and change places, unlike "Austin, Texas"."""
    if not is_text(series):
        return series.dtype in (pl.List, pl.Array)
    values = filled_sample(series, 5_000).unique(maintain_order=True)
    lists = _lists(values, at_spaces=True).list.unique(maintain_order=True)
    if looks_numeric(values).sum() > len(values) / 2 or not _recombine(lists):
        return False
    name, example = series.name, values.filter(lists.list.len() > 1)[0]
    later = _flat(lists.list.slice(1))
    if _is_separated(values) and later.is_in(lists.list.first().implode()).sum() >= len(later) / 4:
        message = f"Target {name!r} is read as lists of tags, such as {example!r}. If not, set task to multiclass."
        findings.append(Finding("assumed", (name,), message, "note"))
        return True
    if len(values) > 10:
        message = (
            f"Each value of {name!r} is read as one class. If {example!r} is several tags, set task to multilabel."
        )
        findings.append(Finding("assumed", (name,), message))
    return False


@dataclass(frozen=True)
class Tags(Stored):
    target: str
    names: tuple[str, ...]

    @classmethod
    def of(cls, series: pl.Series, findings: list[Finding]) -> Self:
        """The tags that can be learnt, each in its commonest spelling."""
        lists = _lists(series, at_spaces=_recombine(_lists(series.unique(), at_spaces=True))).drop_nulls()
        every = find_levels(_flat(lists)).to_list()
        counts = np.bincount(_flat(_codes(lists, every).list.unique()), minlength=len(every))[: len(every)]
        learnable = np.minimum(counts, len(lists) - counts) >= LEAST_ROWS
        if not 0 < learnable.sum() <= MOST_TAGS:
            raise TabpilotError(
                f"Target {series.name!r} has {learnable.sum():,} tags that at least {LEAST_ROWS} rows have and as many "
                f"lack. It needs from 1 to {MOST_TAGS}: {'keep those that matter' if learnable.any() else 'add rows'}."
            )
        if rare := list(compress(every, ~learnable)):
            message = f"Tags that fewer than {LEAST_ROWS} rows have, or lack, are left out: {listed(rare)}."
            findings.append(Finding("rare-class", (series.name,), message))
        if blank := series.null_count() * (not series.dtype.is_nested()):
            message = f"A blank in {series.name!r} means no tags. If those {blank:,} were never tagged, take them out."
            findings.append(Finding("assumed", (series.name,), message))
        return cls(series.name, tuple(sorted(compress(every, learnable))))

    def describe(self) -> str:
        return f"tagging {self.target!r} with any of {listed(self.names)}"

    def spread(self, table: pl.DataFrame) -> pl.DataFrame:
        """The true-or-false target of each tag's task."""
        codes = _codes(self._lists(table), list(self.names))
        return pl.DataFrame({f"{self.target}.{tag}": codes.list.contains(i) for i, tag in enumerate(self.names)})

    def unseen(self, table: pl.DataFrame) -> list[Finding]:
        tags = _flat(self._lists(table)).unique(maintain_order=True)
        if (others := tags.filter(level_codes(tags, self.names) == len(self.names))).is_empty():
            return []
        message = f"The model never gives these tags, and they count in no metric: {listed(others)}."
        return [Finding("unseen-class", (self.target,), message)]

    def gather(self, answers: dict[str, Any]) -> dict[str, Any]:
        """From the binary tasks' answers to a list of tags and each tag's probability."""
        columns = [f"{self.target}.{tag}" for tag in self.names]
        chosen = np.column_stack([answers[column] for column in columns]).tolist()
        lists = pl.Series([list(compress(self.names, row)) for row in chosen], dtype=pl.List(pl.String))
        return {self.target: lists, **{column: answers[f"{column}.True"] for column in columns}}

    def _lists(self, table: pl.DataFrame) -> pl.Series:
        return _lists(table[self.target], at_spaces=not any(" " in tag for tag in self.names))


def tags_of(series: pl.Series, task: str | None, kind: str | None, findings: list[Finding]) -> Tags | None:
    """A target's tags, if it has them. Text is not guessed at where the user gave the `task` or the column's `kind`."""
    told = not series.dtype.is_nested() and (task or kind)
    return Tags.of(series, findings) if (task == "multilabel" if told else holds_tags(series, findings)) else None


def _lists(series: pl.Series, at_spaces: bool) -> pl.Series:
    """Lists as they are, and text split at its separators or, if it has none, `at_spaces`. A blank has no tags."""
    if series.dtype not in (pl.List, pl.Array):
        text = as_text(series).fill_null("")
        series = text.str.extract_all(r"\S+" if at_spaces and not _is_separated(text) else f"[^{_SEPARATORS}]+")
    tags = pl.element().str.strip_chars(" \t\r[]'\"")
    return series.cast(pl.List(pl.String)).list.eval(tags.filter(~tags.is_in(["", "-"])))


def _is_separated(text: pl.Series) -> bool:
    return text.str.contains(f"[{_SEPARATORS}]").any()


def _recombine(lists: pl.Series) -> bool:
    """Whether there are more different lists than tags in them."""
    return _flat(lists).n_unique() < lists.filter(lists.list.len() > 0).n_unique()


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode().drop_nulls()


def _codes(lists: pl.Series, names: list[str]) -> pl.Series:
    """Each tag's place among `names`, whatever its case, as a category's values are matched to its levels."""
    tags = _flat(lists).unique()
    return lists.list.eval(pl.element().replace_strict(tags, level_codes(tags, names), return_dtype=pl.Int64))
