"""Reading CSV and its kin. All but plain measurements stay text, so that no column is judged before it is whole."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from tabpilot.data.layout import HEAD_ROWS, Place, find_header, keep_data_rows, name_columns
from tabpilot.data.limits import LARGEST_CELL, check_width
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding

_SEPARATORS = [",", ";", "\t", "|"]
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SAMPLE, _PREVIEW = 16_000, 2000


def read_delimited(path: Path, name: str, separator: str | None, findings: list[Finding]) -> pl.DataFrame:
    try:
        with _open(path) as file:
            sample = file.read(_SAMPLE) + file.readline(LARGEST_CELL)
        text = _Text(path, name, _separator(sample, name, separator))
        head = list(islice(text.records(), HEAD_ROWS))
        rows = [[] if row[:1] and row[0].startswith("sep=") else row for _, row in head]
        if not any(cell.strip() for row in rows for cell in row):
            raise TabpilotError(f"{name} is empty.")
        header = find_header(rows)
        last_line, names = head[header]
        check_width(len(names))
        if len(names) == 1 and separator is None and text.separator != ",":  # The marks were inside the values.
            return read_delimited(path, name, ",", findings)
        place = Place(name, last_line + 1, findings)
        place.skipped(range(-last_line, -last_line + (head[header - 1][0] if header else 0)), "above the column names")
        regular = not re.search(rf'\r[^\n]|{re.escape(text.separator)} +"', sample)
        body = text.read_regular(last_line, len(names), place) if regular else None
        body = text.read_irregular(last_line, len(names), place) if body is None else body
    except UnicodeError as error:
        raise TabpilotError(f"{name} is not UTF-8 text throughout. Set encoding to the right one.") from error
    return keep_data_rows(name_columns(body, names, place), place)


def _open(path: Path) -> IO[str]:
    return path.open(encoding="utf-8-sig", newline="")


def _separator(sample: str, name: str, given: str | None) -> str:
    if given is not None:
        separator = _NAMED_SEPARATORS.get(given.lower(), given)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise TabpilotError(f"The separator cannot be {given!r}. Give one character, such as ';', or 'tab'.")
        return separator
    if stated := re.match(r'"?sep=([ -~\t])', sample):
        return stated[1]
    present = [separator for separator in _SEPARATORS if separator in sample]
    if present in ([], [","], ["\t"]):
        return (*present, ",")[0]
    from clevercsv import Detector

    dialect = Detector().detect(sample[: 4 * _SAMPLE].replace("\0", ""), present)
    if dialect is None:
        raise TabpilotError(f"The columns of {name} could be separated by any of {present}. Set separator.")
    return dialect.delimiter or ","


@dataclass(frozen=True)
class _Text:
    path: Path
    name: str
    separator: str

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the line that it ends on."""
        csv.field_size_limit(max(LARGEST_CELL, csv.field_size_limit()))
        with _open(self.path) as file:
            reader, line = csv.reader(file, delimiter=self.separator, skipinitialspace=True, strict=True), 0
            try:
                for row in reader:
                    yield (line := reader.line_num), row
            except csv.Error as error:
                large = f"has a cell of more than {LARGEST_CELL:,} bytes, which is the limit, or " * (
                    "limit" in str(error)
                )
                raise TabpilotError(
                    f"Line {line + 1} of {self.name} {large}has a quotation mark that is not closed where its value "
                    'ends. Close it, and write a mark inside a value as "".'
                ) from error

    def read_regular(self, skip: int, width: int, place: Place) -> pl.DataFrame | None:
        """The fast way. None if the file has something that polars refuses."""
        as_text = {str(number): pl.String for number in range(width)}
        body = self._read(skip, as_text, _PREVIEW)
        if body is not None and body.height == _PREVIEW:
            measured = _measurements(body)
            body = self._read(skip, as_text | dict.fromkeys(measured, pl.Float64)) if measured else None
            body = self._read(skip, as_text) if body is None else body
        if body is None:
            return None
        if self._may_have_short_rows(body, skip):
            _report_short([line for line, row in self.records() if line > skip and _is_short(row, width)], place)
        return body

    def read_irregular(self, skip: int, width: int, place: Place) -> pl.DataFrame:
        """The slow way, which bears stray quotation marks and old line ends, and knows the line of each fault."""
        short: list[int] = []

        def rows() -> Iterator[list[str | None]]:
            for line, row in (record for record in self.records() if record[0] > skip):
                if any(cell.strip() for cell in row[width:]):
                    raise TabpilotError(
                        f"Line {line} of {self.name} has {len(row)} values for {width} columns. Put quotation marks "
                        f"around a value that holds {self.separator!r}, or set separator if that is not the one."
                    )
                if _is_short(row, width):
                    short.append(line)
                yield [cell or None for cell in row[:width]] + [None] * (width - len(row))

        body = pl.DataFrame(rows(), {str(number): pl.String for number in range(width)}, orient="row")
        _report_short(short, place)
        return body

    def _read(self, skip: int, schema: dict[str, Any], rows: int | None = None) -> pl.DataFrame | None:
        options: dict[str, Any] = {"has_header": False, "raise_if_empty": False, "glob": False}
        try:
            return pl.read_csv(
                self.path, separator=self.separator, skip_lines=skip, schema=schema, n_rows=rows, **options
            )
        except pl.exceptions.PolarsError:
            return None

    def _may_have_short_rows(self, body: pl.DataFrame, skip: int) -> bool:
        """polars pads a short row without a word. Counting separators shows whether there is one."""
        if body.width == 1 or not body.to_series(-1).has_nulls():
            return False
        mark, found = self.separator.encode(), 0
        with self.path.open("rb") as file:
            quoted = False
            for _ in range(skip):
                file.readline()
            while block := file.read(1 << 20):
                found += int(np.count_nonzero(np.frombuffer(block, np.uint8) == mark[0]))
                quoted = quoted or b'"' in block
        if quoted:
            found -= sum(body.select(pl.col(pl.String).str.count_matches(self.separator, literal=True).sum()).row(0))
        return found < body.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item() * (body.width - 1)


def _measurements(preview: pl.DataFrame) -> list[str]:
    """Columns of many different plain decimals. They can be no codes, so they may skip the costly stop as text."""
    text = pl.all()
    if any(preview.select(text.str.contains(r"\d,\d").any()).row(0)):  # Their points are needed as evidence.
        return []
    plain = text.str.contains(r"^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$").all()
    pointed = text.str.contains(r"\.(\d\d?|\d{4,})$").any()
    found = preview.select(plain & pointed & (text.n_unique() > _PREVIEW / 4))
    return [series.name for series in found if series[0]]


def _is_short(row: list[str], width: int) -> bool:
    return len(row) < width and any(cell.strip() for cell in row)


def _report_short(lines: list[int], place: Place) -> None:
    if lines:
        message = (
            f"In {place.name}, {len(lines):,} lines have fewer values than there are columns (first: line {lines[0]}). "
            "Their last columns count as missing."
        )
        place.findings.append(Finding("short-lines", (), message))
