"""A file's rows a batch at a time, read exactly as they would be if the file were read whole.

How a column writes its numbers and dates is settled by all of its values: 1,234 in the first row can depend on 0,5 in
the last. So the file is first searched for *clues*, the few values that prove all that their column does, and each
batch is parsed with the clues beneath it.
"""

from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from tabpilot.data.conventions import columns_in_doubt, sample_step, settle_doubts
from tabpilot.data.databases import is_database
from tabpilot.data.dates import order_clues
from tabpilot.data.limits import check_cells, check_width
from tabpilot.data.names import refuse_patterns, respellings
from tabpilot.data.numbers import is_plain, number_clues
from tabpilot.data.parts import Parting, Spool
from tabpilot.data.paths import joined, read_parts
from tabpilot.data.schema import Column, DateColumn, NumberColumn
from tabpilot.data.sources import Source, load_table
from tabpilot.data.text import is_text
from tabpilot.findings import Finding

BATCH_BYTES = 4_000_000
_MOST_ROWS = 50_000


@dataclass(frozen=True)
class Batch:
    """The first `rows` rows of `table` are the batch. Any others are clues."""

    table: pl.DataFrame
    rows: int


class Slices:
    """One pass through a file, in checked slices whose doubts are not yet settled."""

    def __init__(self, source: Source, findings: list[Finding], parting: Parting) -> None:
        self._source, self._parts = source, read_parts(source, findings, parting)
        self.rows = 0
        self.outline: list[pl.DataFrame] = []
        """One empty table, with types that suit every slice so far."""

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for part in self._parts:
            check_width(part.width)
            refuse_patterns(part.columns)
            self.outline = [joined([*self.outline, part.clear()], self._source)]
            for piece in part.iter_slices(_MOST_ROWS):
                check_cells(piece, self.rows)
                self.rows += piece.height
                yield piece
        yield from self.outline if not self.rows else ()


def read_batches(
    source: Source, columns: Collection[Column], findings: list[Finding], size: int = BATCH_BYTES
) -> Generator[Batch, None, None]:
    """At least one batch, with clues for the `columns` that will parse it. All `findings` come before the first."""
    if not source.is_named or is_database(source.location):
        table = load_table(source, findings)
        yield Batch(table, table.height)
        return
    with TemporaryDirectory(prefix="tabpilot-") as scratch:
        slices = Slices(source, findings, Parting(Path(scratch), size))
        kept = Spool(slices, Path(scratch))
        (outline,) = slices.outline

        def parts(names: list[str] | None = None) -> Iterator[pl.DataFrame]:
            typed = outline.select(pl.selectors.by_name(names)) if names else outline
            return (joined([typed, kept.read(index, names)], source) for index in range(len(kept)))

        sample = _sample(parts(outline.select(pl.col(pl.String)).columns), slices.rows)
        clues = _clues(parts, outline, sample, columns, source) if len(kept) > 1 else []
        for part in parts():
            table = pl.concat([part, *clues], how="diagonal")
            yield Batch(settle_doubts(table, source.decimal, source.date_order, sample), part.height)


def _sample(parts: Iterator[pl.DataFrame], rows: int) -> pl.DataFrame:
    step, start, taken = sample_step(rows), 0, []
    for part in parts:
        # Text is copied, since a view of it would keep the whole part in memory.
        texts = part.select(pl.col(pl.String)).gather_every(step, -start % step)
        taken.append(pl.DataFrame(texts.to_dict(as_series=False), texts.schema))
        start += part.height
    return pl.concat(taken)


def _clues(
    parts: Callable[[list[str]], Iterator[pl.DataFrame]],
    outline: pl.DataFrame,
    sample: pl.DataFrame,
    columns: Collection[Column],
    source: Source,
) -> list[pl.DataFrame]:
    """A table of one column for each column that needs clues."""
    written = {name: spelt for spelt, name in respellings(outline.columns, [c.name for c in columns]).items()}
    texts = {name: c for c in columns if (name := written.get(c.name, c.name)) in outline and is_text(outline[name])}
    numbers, dates = map(set, columns_in_doubt(sample, source.decimal))
    dates |= {name for name, column in texts.items() if isinstance(column, DateColumn)}
    plain = {name: column for name, column in texts.items() if isinstance(column, NumberColumn)}
    for part in parts([*plain]) if plain else ():
        numbers |= {name for name in plain.keys() - numbers if not is_plain(part[name], plain[name].spelling)}

    searches = [(name, number_clues) for name in sorted(numbers)] + [(name, order_clues) for name in sorted(dates)]
    found = [outline[name].cast(pl.String) for name, _ in searches]
    for part in parts(sorted(numbers | dates)) if searches else ():
        for i, (name, search) in enumerate(searches):
            found[i] = pl.Series(name, search(pl.concat([found[i], part[name].cast(pl.String)])).to_list(), pl.String)
    return [clues.cast(outline[clues.name].dtype).to_frame() for clues in found]
