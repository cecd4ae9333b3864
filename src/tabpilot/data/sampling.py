"""Taking a random sample of a file as it is read, for one that is too large to hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tabpilot.data.batches import Slices
from tabpilot.data.conventions import settle_doubts
from tabpilot.data.databases import is_database
from tabpilot.data.infer import counters
from tabpilot.data.names import match_columns
from tabpilot.data.numbers import looks_numeric
from tabpilot.data.parts import Parting
from tabpilot.data.paths import find_files, joined
from tabpilot.data.sources import Source
from tabpilot.data.text import filled_sample
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding

_BATCH_BYTES, _FEWEST_OF_A_CLASS, _MOST_CODES = 64_000_000, 20, 10
SAMPLE_WEIGHT = "(weight in the sample)"
"""The column that gives a rare class its own share again, in a sample that has favoured it."""


@dataclass(frozen=True)
class Cap:
    """The most `rows` that should be used, and `why` no more."""

    rows: int
    why: str


@dataclass(frozen=True)
class Sample:
    """`table` is some of `total` rows, in the file's order. `counters` are columns that number the file's rows."""

    table: pl.DataFrame
    total: int
    counters: list[str]
    cap: Cap


def likely_bytes(source: Source) -> int:
    """A high guess at the memory that a file's rows take. Other sources count as 0."""
    if not source.is_named or is_database(source.location):
        return 0
    text = (".csv", ".tsv", ".txt", ".jsonl")
    return sum(path.stat().st_size * (3 if path.suffix.lower() in text else 20) for path in find_files(source.location))


def read_sample(
    source: Source, targets: Sequence[str], cap_for: Callable[[pl.DataFrame], Cap], seed: int, findings: list[Finding]
) -> Sample:
    """A sample of `cap_for(first rows)` rows, in one pass. Its numbers and dates are read as if it were the file."""
    with TemporaryDirectory(prefix="tabpilot-") as scratch:
        slices = Slices(source, findings, Parting(Path(scratch), _BATCH_BYTES))
        batches = (match_columns(rows, targets) for rows in slices)
        first = next(batches)
        cap, numbered = cap_for(first), [series.name for series in first if _is_counter(series)]
        parts, weight = _draw(chain([first], batches), targets, cap.rows, seed)
    table = settle_doubts(joined(parts, source), source.decimal, source.date_order)
    if (weight < 1).any():
        table = table.with_columns(pl.Series(SAMPLE_WEIGHT, weight))
    return Sample(table, slices.rows, [name for name in numbered if table[name].n_unique() == len(table)], cap)


def _is_counter(series: pl.Series) -> bool:
    try:
        return bool(counters(series.to_frame()))
    except TabpilotError:  # The first rows leave it in doubt how the values are read, which later ones may settle.
        return False


def _draw(
    batches: Iterable[pl.DataFrame], targets: Sequence[str], most: int, seed: int
) -> tuple[list[pl.DataFrame], np.ndarray]:
    """Every row draws a lot, and the lowest are kept: `most` of them, and a few of each class. Weights come too.

    A row that is kept for its class has 1 taken from its lot, which is given back if the target is no class after all.
    """
    rng, parts, lots, bar = np.random.default_rng(seed), list[pl.DataFrame](), list[np.ndarray](), 1.0
    classes: dict[str, Counter] = {name: Counter() for name in targets}

    def thin() -> float:
        drawn = np.concatenate(lots)
        cut = min(np.partition(drawn, most)[most], bar) if len(drawn) > most else bar
        for i, its in enumerate(lots):
            parts[i], lots[i] = _kept(parts[i], its < cut), its[its < cut]
        return cut

    for rows in batches:
        drawn = rng.random(len(rows))
        for name in [name for name in classes if name in rows and not rows[name].dtype.is_nested()]:
            if (firsts := _first_of_their_class(rows[name], classes[name], most)) is None:
                del classes[name]
                lots = [its % 1 for its in lots]
            else:
                drawn[firsts] = drawn[firsts] % 1 - 1
        parts.append(_kept(rows, drawn < bar))
        lots.append(drawn[drawn < bar])
        if sum(map(len, lots)) > 1.2 * most:
            bar = thin()
    rate, weights = thin(), [np.ones(sum(map(len, parts)))]
    for name in [name for name, totals in classes.items() if totals and rate < 1]:
        labels = pl.concat(_labels(part.get_column(name, default=pl.Series([None] * len(part)))) for part in parts)
        weights.append(_fair_weights(labels, classes[name], rate))
    return parts, np.min(weights, axis=0)


def _labels(target: pl.Series) -> pl.Series:
    return target.cast(pl.String).alias("value")


def _fair_weights(labels: pl.Series, totals: Counter, rate: float) -> np.ndarray:
    """Under 1 for each class with so few rows that those kept for its sake are a large part of them."""
    kept = labels.drop_nulls().value_counts().filter(pl.col("count") < 10 * _FEWEST_OF_A_CLASS)
    fair = {label: rate * totals[label] / count for label, count in kept.iter_rows()}
    return labels.replace_strict(fair, default=1.0, return_dtype=pl.Float64).to_numpy()


def _kept(rows: pl.DataFrame, wanted: np.ndarray) -> pl.DataFrame:
    """Text is written anew, since polars would keep a view of it, and with that the text of every other row."""
    return rows.filter(wanted).with_columns(pl.col(pl.String) + "")


def _first_of_their_class(target: pl.Series, seen: Counter, limit: int) -> list[int] | None:
    """None if the target has so many values that they are amounts, or that favouring the rare ones would bias it."""
    values = target.unique().drop_nulls()
    amounts = looks_numeric(filled_sample(values)).all()
    if len(values) > (most := _MOST_CODES if amounts else max(_MOST_CODES, limit // 200)):
        return None
    firsts, places = [], _labels(target).to_frame().with_row_index().drop_nulls().group_by("value")
    for value, rows, count in places.agg(pl.col("index").head(_FEWEST_OF_A_CLASS), pl.len()).iter_rows():
        firsts += rows[: max(0, _FEWEST_OF_A_CLASS - seen[value])]
        seen[value] += count
    return firsts if len(seen) <= most else None
