"""Finding the table on a sheet or in a text file: its header, and the lines around it that are not data."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, dropwhile, islice

import polars as pl

from tabpilot.data.dates import looks_like_date
from tabpilot.data.limits import check_width
from tabpilot.data.names import refuse_patterns, refuse_repeats, unused_name
from tabpilot.data.numbers import NumberSpelling, as_number, looks_numeric, number_clues
from tabpilot.data.text import BLANKS, as_text
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding

HEAD_ROWS, _MOST_LISTED, _MOST_REMARKS = 60, 8, 10
_FIGURE = re.compile(r"\W{0,3}\d[\d\s.,:/TZ+-]*\W{0,2}")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|итого|合计|合計)\W*")
_FOOTER = re.compile(r"(?i)```|#\s|\(?\d+ rows?\b|(source|notes?)\s*:")
_PHRASE, _ID = re.compile(r"[^\W\d]\W* [^\W\dA-Z]"), re.compile(r"[^\s\d]*\d\S*")


@dataclass(frozen=True)
class Place:
    """Where a table came from, for messages. Its first row under the header is line `first_line`."""

    name: str
    first_line: int
    findings: list[Finding]

    def skipped(self, rows: Sequence[int], what: str, count: int | None = None) -> None:
        """`rows` count from that first row, so titles are negative. With a `count`, they may be only the first few."""
        if count := count or len(rows):
            lines = ", ".join(str(self.first_line + row) for row in rows[:_MOST_LISTED])
            lines += f" and {count - _MOST_LISTED:,} more" if count > _MOST_LISTED else ""
            message = f"In {self.name}, line{'s' * (count > 1)} {lines} skipped: {what}."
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


def data_rows(parts: Sequence[pl.DataFrame], header: Sequence[str], place: Place) -> Iterator[pl.DataFrame]:
    """Each part of the body under `header`, with its columns named.

    Empty rows, repeats of the header, a row of units, a row of totals and footers are left out, with a note of each.
    """
    names = _column_names(parts, header, place)
    starts = [0, *accumulate(part.height for part in parts)]

    def named(numbers: Iterable[int]) -> Iterator[tuple[int, pl.DataFrame]]:
        for number in numbers:
            columns = zip(names, parts[number], strict=True)
            yield starts[number], pl.DataFrame([series.alias(name) for name, series in columns if name])

    last, final = _last_data_row(named(reversed(range(len(parts)))))

    def down_to_last() -> Iterator[pl.DataFrame]:
        return (table.head(last + 1 - start) for start, table in named(range(len(parts))) if start <= last)

    is_total = last > 1 and _is_total(final, down_to_last)
    listed: dict[str, list[int]] = {}
    counts: Counter[str] = Counter()
    for start, table in named(range(len(parts))):
        skips = _skips(table, start == 0, last - start, is_total) if table.height else {}
        for what, rows in skips.items():
            listed[what] = [*listed.get(what, ()), *(start + row for row in rows[:_MOST_LISTED])][:_MOST_LISTED]
            counts[what] += len(rows)
        dropped = [row for rows in skips.values() for row in rows]
        yield table.filter(~pl.int_range(pl.len()).is_in(dropped)) if dropped else table
    for what, rows in listed.items():
        place.skipped(rows, what, counts[what])


def _column_names(parts: Sequence[pl.DataFrame], header: Sequence[str], place: Place) -> list[str]:
    """Nameless columns are numbered, unless they are empty."""
    names = [" ".join(name.strip().splitlines()) for name in header]
    check_width(len(names))
    refuse_repeats(filter(None, names))
    refuse_patterns(names)
    if len(names) > 1 and all(map(_FIGURE.fullmatch, names)) and not _is_numbering(names):
        raise TabpilotError(f"{place.name} starts with numbers, such as {names[0]!r}. Add a line of column names.")
    empty = {number for number, name in enumerate(names) if not name}
    for part in parts if empty else ():
        empty = {number for number in empty if not as_text(part.to_series(number)).count()}
    return [name if name or i in empty else unused_name(f"Unnamed: {i}", names, "_") for i, name in enumerate(names)]


def _last_data_row(backwards: Iterator[tuple[int, pl.DataFrame]]) -> tuple[int, pl.DataFrame]:
    """The last row that is neither empty nor a note, and its place.

    Remarks are notes if a gap sets them apart from a row that they cannot follow as data.
    """
    rows = _filled_rows(backwards)
    last = below = next(rows, (-1, pl.DataFrame()))
    for above in islice(rows, _MOST_REMARKS) if _is_remark(last[1]) else ():
        if not _is_remark(above[1]):
            return above if above[0] < below[0] - 1 and _rules_out_phrases(above[1]) else last
        below = above
    return last


def _filled_rows(backwards: Iterator[tuple[int, pl.DataFrame]]) -> Iterator[tuple[int, pl.DataFrame]]:
    """From the bottom up, each row that is neither empty nor a footer, and its place."""
    for start, table in backwards:
        empty = _empty_rows(table) if table.height else set()
        for row in reversed(range(table.height)):
            if row not in empty and not (start + row and table.width > 1 and _is_footer(_cells(table, row))):
                yield start + row, table[row]


def _skips(table: pl.DataFrame, is_first: bool, last: int, is_total: bool) -> dict[str, list[int]]:
    """The rows of one part that are not data, by the reason. The last data row, at `last`, may be in another part."""
    empty = _empty_rows(table)
    return {
        "empty": sorted(row for row in empty if table.width > 1 or row > last),  # In a lone column it is a blank.
        "the column names again": _header_rows(table),
        "units, not values": [0] if is_first and _is_units(table.head(HEAD_ROWS)) else [],
        "the totals of the rows above": [last] if is_total and 0 <= last < table.height else [],
        "a note below the table": [row for row in range(max(last + 1, 0), table.height) if row not in empty],
    }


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


def _is_remark(row: pl.DataFrame) -> bool:
    """A phrase in the first cell, unlike a name, a code or a time, and nothing in the others."""
    return row.width > 2 and bool(_PHRASE.search((cells := _cells(row, 0))[0])) and not any(cells[1:])


def _rules_out_phrases(row: pl.DataFrame) -> bool:
    """It is a total, or starts with a number, an id or a date. Under Paris, "Rio de Janeiro" would be a row."""
    cells = _cells(row, 0)
    return bool(_ID.fullmatch(cells[0])) or looks_like_date(cells[0]) or any(map(_TOTAL.fullmatch, cells))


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


def _is_total(final: pl.DataFrame, parts: Callable[[], Iterator[pl.DataFrame]]) -> bool:
    """The `final` row of the parts says that it is a total, and in some column it is one.

    The file's decimal mark is not settled yet, so either will do for a column that does not show its own.
    """

    def sums_up(name: str, mark: str) -> bool:
        clues = final[name].clear()
        for part in parts() if clues.dtype == pl.String else ():
            clues = number_clues(pl.concat([clues, part[name]]))

        def total(series: pl.Series) -> float:
            return float(as_number(pl.concat([series, clues]), NumberSpelling(mark)).head(len(series)).sum())

        stated = total(final[name])
        return bool(stated) and abs(sum(total(part[name]) for part in parts()) - 2 * stated) <= 0.001 * abs(stated)

    cells = dict(zip(final.columns, _cells(final, 0), strict=True))
    labelled = any(map(_TOTAL.fullmatch, cells.values()))
    figures = [name for name, cell in cells.items() if _FIGURE.fullmatch(cell)]
    return labelled and any(sums_up(name, mark) for mark in ".," for name in figures)
