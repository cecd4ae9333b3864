"""Column names: refusing repeats, and finding a column whose name was written a little differently."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import polars as pl

from tabpilot.data.levels import folded
from tabpilot.errors import TabpilotError, listed


def name_words(name: str) -> str:
    """A name in plain words, so that `startDate` and `start_date` are both "start date"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def refuse_repeats(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise TabpilotError(f"More than one column is named {listed(repeated)}. Give each its own name.")


def refuse_patterns(names: Iterable[str]) -> None:
    if patterns := [name for name in names if name.startswith("^") and name.endswith("$")]:
        raise TabpilotError(f"polars takes the column name {listed(patterns)} for a pattern. Drop its ^ or its $.")


def respellings(present: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """From a present name to the absent one that it stands for, where case and spacing point to exactly one."""
    absent = [name for name in dict.fromkeys(wanted) if name not in present]
    if not absent:
        return {}
    spare = [name for name in present if name not in wanted]
    spare_keys, absent_keys = _keys(spare), _keys(absent)
    offered, asked = Counter(spare_keys), Counter(absent_keys)
    found = dict(zip(spare_keys, spare, strict=True))
    return {found[key]: name for key, name in zip(absent_keys, absent, strict=True) if offered[key] == asked[key] == 1}


def _keys(names: list[str]) -> list[str]:
    """late_payments, Late Payments and latePayments share one."""
    return folded(pl.Series(names, dtype=pl.String)).str.replace_all("[ _]", "").to_list()


def match_columns(table: pl.DataFrame, wanted: Collection[str]) -> pl.DataFrame:
    """The table, with columns renamed to the `wanted` names that they stand for."""
    renames = respellings(set(table.columns), wanted)
    return table.rename(renames) if renames else table


def unused_name(name: str, taken: Collection[str], prefix: str) -> str:
    while name in taken:
        name = prefix + name
    return name
