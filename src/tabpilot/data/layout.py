"""Finding the table on a sheet or in a text file: its header, and the lines around it that are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile

import polars as pl

from tabpilot.data.limits import check_width
from tabpilot.data.names import refuse_patterns, refuse_repeats, unused_name
from tabpilot.data.numbers import as_number, looks_numeric
from tabpilot.data.text import BLANKS, as_text
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding

HEAD_ROWS = 60
_FIGURE = re.compile(r"\W{0,3}\d[\d\s.,:/TZ+-]*\W{0,2}")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|итого|合计|合計)\W*")
_FOOTER = re.compile(r"(?i)```|#\s|\(?\d+ rows?\b|(source|notes?)\s*:")


@dataclass(frozen=True)
class Place:
    """Where a table came from, for messages. Its first row under the header is line `first_line`."""

    name: str
    first_line: int
    findings: list[Finding]

    def skipped(self, rows: Sequence[int], what: str) -> None:
        """`rows` count from that first row, so titles are negative."""
        if len(rows):
            lines = ", ".join(str(self.first_line + row) for row in rows[:8])
            lines += f" and {len(rows) - 8:,} more" if len(rows) > 8 else ""
            message = f"In {self.name}, line{'s' * (len(rows) > 1)} {lines} skipped: {what}."
            self.findings.append(Finding("skipped-lines", (), message, "note"))


def find_header(head: Sequence[Sequence[str]]) -> int:
    """The first row that is as full as the table's rows, or the names just above it where some are missing."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    usual = _usual_length([len(row) for row, count in zip(head, filled, strict=True) if count])
    full = max(count for row, count in zip(head, filled, strict=True) if len(row) == usual)
    if usual == 1:
        return next(i for i, count in enumerate(filled) if count)
    first = next(i for i, row in enumerate(head) if filled[i] >= full or (filled[i] == full - 1 > 0 and not row[0]))
    if not _has_figures(head[first]) and any(map(_has_figures, head[first + 1 :])):
        return first
    above = [i for i in range(first) if filled[i] > max(1, full / 2) and not _has_figures(head[i])]
    while len(above) > 1 and filled[above[-1]] < full and above[-2] == above[-1] - 1:
        above.pop()
    return above[-1] if above else first


def name_columns(body: pl.DataFrame, header: Sequence[str], place: Place) -> pl.DataFrame:
    """Name the columns under `header`. Nameless ones are dropped if empty, and otherwise numbered."""
    names = [" ".join(name.strip().splitlines()) for name in header]
    check_width(len(names))
    refuse_repeats(filter(None, names))
    refuse_patterns(names)
    if len(names) > 1 and all(map(_FIGURE.fullmatch, names)) and not _is_numbering(names):
        raise TabpilotError(f"{place.name} starts with numbers, such as {names[0]!r}. Add a line of column names.")
    return pl.DataFrame(
        [
            series.alias(name or unused_name(f"Unnamed: {number}", names, "_"))
            for number, (name, series) in enumerate(zip(names, body, strict=True))
            if name or as_text(series).count()
        ]
    )


def keep_data_rows(table: pl.DataFrame, place: Place) -> pl.DataFrame:
    """Leave out empty rows, repeats of the header, a row of units, a row of totals and footers, and say so."""
    if table.is_empty():
        return table
    empty = _empty_rows(table)
    last = table.height - 1
    while last in empty:
        last -= 1
    if table.width == 1:  # There, an empty line is a missing value.
        empty = {row for row in empty if row > last}
    footers = []
    while last > 0 and table.width > 1 and (last in empty or _is_footer(_cells(table, last))):
        footers += [last] * (last not in empty)
        last -= 1
    skips = {
        "empty": sorted(empty),
        "the column names again": _header_rows(table),
        "units, not values": [0] if _is_units(table.head(HEAD_ROWS)) else [],
        "the totals of the rows above": [last] if last > 1 and _is_total(table.head(last + 1)) else [],
        "a note below the table": footers[::-1],
    }
    for what, rows in skips.items():
        place.skipped(rows, what)
    dropped = [row for rows in skips.values() for row in rows]
    return table.filter(~pl.int_range(pl.len()).is_in(dropped)) if dropped else table


def _usual_length(lengths: list[int]) -> int:
    """The commonest number of cells in a row. Lone cells at the top are titles, unless the rest are lone too."""
    below = list(dropwhile(lambda length: length == 1, lengths))
    if lengths[0] == 1 and len(below) - below.count(1) <= max(1, below.count(1)):
        return 1
    counts = Counter(length for length in below if length > 1)
    return max(counts, key=lambda length: (counts[length], length))


def _cells(table: pl.DataFrame, row: int) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in table.row(row)]


def _has_figures(row: Sequence[str]) -> bool:
    return any(_FIGURE.fullmatch(cell.strip()) for cell in row)


def _is_numbering(names: list[str]) -> bool:
    """Years, or the 0, 1, 2 that pandas gives to columns without names."""
    return names[0].isdecimal() and names == [str(int(names[0]) + step) for step in range(len(names))]


def _empty_rows(table: pl.DataFrame) -> set[int]:
    first, *others = table
    rows = ((first < "!").fill_null(True) if first.dtype == pl.String else first.is_null()).arg_true()
    for series in (first, *others):
        if rows.is_empty():
            break
        rows = rows.filter(as_text(series[rows]).is_null())
    return set(rows)


def _header_rows(table: pl.DataFrame) -> list[int]:
    if table.width == 1 or pl.Float64 in table.dtypes:
        return []
    if (rows := (table.to_series() == table.columns[0]).arg_true()).is_empty():
        return []
    same = table[rows].select(pl.all_horizontal(pl.nth(i) == name for i, name in enumerate(table.columns[:20])))
    return [row for row, repeated in zip(rows, same.to_series(), strict=True) if repeated]


def _is_footer(row: Sequence[str]) -> bool:
    return not any(row[1:]) and bool(_FOOTER.match(row[0]))


def _is_units(head: pl.DataFrame) -> bool:
    """The first row has no figure at all, and has words above columns that are otherwise all numbers."""
    cells = _cells(head, 0)
    if head.height < 3 or _has_figures(cells):
        return False
    words = [
        cell
        for cell, series in zip(cells, head[1:], strict=True)
        if cell.lower() not in BLANKS and len(below := as_text(series).drop_nulls()) and looks_numeric(below).all()
    ]
    words = [word for word in words if not word.lower().lstrip("+-").startswith("inf")]
    return len(words) > 1 or any(word[0] in "([" or word in "%$€£" for word in words)


def _is_total(table: pl.DataFrame) -> bool:
    """The last row says that it is a total, and in some column it is one."""
    cells = _cells(table, -1)
    if not any(map(_TOTAL.fullmatch, cells)):
        return False
    numbers = (as_number(series) for cell, series in zip(cells, table, strict=True) if _FIGURE.fullmatch(cell))
    return any(n[-1] and abs(n.sum() - 2 * n[-1]) <= 0.001 * abs(n[-1]) for n in numbers)
