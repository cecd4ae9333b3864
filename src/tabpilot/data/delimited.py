"""Reading CSV and its kin. All but plain measurements stay text, so that no column is judged before it is whole."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from tabpilot.data.layout import HEAD_ROWS, Place, data_rows, find_header
from tabpilot.data.limits import LARGEST_CELL, check_width
from tabpilot.data.parts import Parting
from tabpilot.errors import TabpilotError, counted
from tabpilot.findings import Finding

_SEPARATORS = [",", ";", "\t", "|"]
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SAMPLE, _PREVIEW = 16_000, 2000


def read_delimited(
    path: Path, name: str, separator: str | None, findings: list[Finding], parting: Parting
) -> Iterator[pl.DataFrame]:
    try:
        with _open(path) as file:
            sample = file.read(_SAMPLE) + file.readline(LARGEST_CELL)
        text = _Text(path, name, _separator(sample, name, separator), parting)
        head = list(islice(text.records(), HEAD_ROWS))
        rows = [[] if row[:1] and row[0].startswith("sep=") else row for _, row in head]
        if not any(cell.strip() for row in rows for cell in row):
            raise TabpilotError(f"{name} is empty.")
        header = find_header(rows)
        last_line, names = head[header]
        check_width(len(names))
        if len(names) == 1 and separator is None and text.separator != ",":  # The marks were inside the values.
            return read_delimited(path, name, ",", findings, parting)
        place = Place(name, last_line + 1, findings)
        place.skipped(range(-last_line, -last_line + (head[header - 1][0] if header else 0)), "above the column names")
        regular = not re.search(rf'\r[^\n]|{re.escape(text.separator)} +"', sample)
        body = text.read_regular(last_line, len(names), place) if regular else None
        body = text.read_irregular(last_line, len(names), place) if body is None else body
    except UnicodeError as error:
        raise TabpilotError(f"{name} is not UTF-8 text throughout. Set encoding to the right one.") from error
    return data_rows(body, names, place)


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
    parting: Parting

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

    def read_regular(self, skip: int, width: int, place: Place) -> Sequence[pl.DataFrame] | None:
        """The fast way. None if the file has something that polars refuses."""
        as_text = {str(number): pl.String for number in range(width)}
        try:
            preview = self._preview(skip, as_text)
        except pl.exceptions.PolarsError:
            return None
        body: Sequence[pl.DataFrame] | None = [preview]
        if preview.height == _PREVIEW:
            measured = _measurements(preview)
            body = self._read(skip, as_text | dict.fromkeys(measured, pl.Float64)) if measured else None
            body = body or self._read(skip, as_text)
        if body and self._may_have_short_rows(body, skip):
            short = _ShortLines()
            for line, row in (record for record in self.records() if record[0] > skip):
                short.notice(line, row, width)
            short.report(place)
        return body

    def read_irregular(self, skip: int, width: int, place: Place) -> Sequence[pl.DataFrame]:
        """The slow way, which bears stray quotation marks and old line ends, and knows the line of each fault."""
        short = _ShortLines()

        def rows() -> Iterator[list[str | None]]:
            for line, row in (record for record in self.records() if record[0] > skip):
                if any(cell.strip() for cell in row[width:]):
                    raise TabpilotError(
                        f"Line {line} of {self.name} has {len(row)} values for {width} columns. Put quotation marks "
                        f"around a value that holds {self.separator!r}, or set separator if that is not the one."
                    )
                short.notice(line, row, width)
                yield [cell or None for cell in row[:width]] + [None] * (width - len(row))

        def parts() -> Iterator[pl.DataFrame]:
            waiting, most = rows(), self.parting.rows(width)
            while True:
                part = pl.DataFrame(islice(waiting, most), {str(i): pl.String for i in range(width)}, orient="row")
                yield part
                if part.height != most:
                    return

        body = self.parting.keep(parts())
        short.report(place)
        return body

    def _preview(self, skip: int, schema: dict[str, Any]) -> pl.DataFrame:
        if not self.parting.size:
            return self._parse(self.path, schema, skip, _PREVIEW)
        parts = [pl.DataFrame(schema=schema)]  # Given the path, polars would read far ahead.
        for part in self._parse_blocks(skip, schema):
            parts.append(part)
            if sum(map(len, parts)) >= _PREVIEW:
                break
        return pl.concat(parts).head(_PREVIEW)

    def _read(self, skip: int, schema: dict[str, Any]) -> Sequence[pl.DataFrame] | None:
        try:
            if self.parting.size:
                return self.parting.keep(self._parse_blocks(skip, schema))
            return [self._parse(self.path, schema, skip)]
        except pl.exceptions.PolarsError:
            return None

    def _parse_blocks(self, skip: int, schema: dict[str, Any]) -> Iterator[pl.DataFrame]:
        # polars treats a first line apart from others, so each later block starts with a stand-in.
        stand_in = self.separator.join("0" * len(schema)).encode() + b"\n"
        with self._body(skip) as file:
            for number, block in enumerate(self.parting.blocks(file)):
                block += _to_closing_quote(file) if block.count(b'"') % 2 else b""
                yield self._parse(stand_in + block, schema)[1:] if number else self._parse(block, schema)

    def _parse(self, source: Any, schema: dict[str, Any], skip: int = 0, rows: int | None = None) -> pl.DataFrame:
        options: dict[str, Any] = {"has_header": False, "raise_if_empty": False, "glob": False}
        return pl.read_csv(source, separator=self.separator, skip_lines=skip, schema=schema, n_rows=rows, **options)

    def _body(self, skip: int) -> IO[bytes]:
        file = self.path.open("rb")
        for _ in range(skip):
            file.readline()
        return file

    def _may_have_short_rows(self, body: Sequence[pl.DataFrame], skip: int) -> bool:
        """polars pads a short row without a word. Counting separators shows whether there is one."""
        if not any(part.width > 1 and part.to_series(-1).has_nulls() for part in body):
            return False
        mark, found, quoted = self.separator.encode(), 0, False
        with self._body(skip) as file:
            while block := file.read(1 << 20):
                found += int(np.count_nonzero(np.frombuffer(block, np.uint8) == mark[0]))
                quoted = quoted or b'"' in block
        inside = pl.col(pl.String).str.count_matches(self.separator, literal=True).sum()
        for part in body:
            found -= sum(part.select(inside).row(0)) if quoted else 0
            found -= part.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item() * (part.width - 1)
        return found < 0


def _to_closing_quote(file: IO[bytes]) -> bytes:
    """The lines up to the one on which an open quotation ends."""
    lines = bytearray()
    while line := file.readline():
        lines += line
        if line.count(b'"') % 2:
            break
        if len(lines) > LARGEST_CELL:
            raise pl.exceptions.ComputeError("A quotation mark is not closed.")
    return bytes(lines)


def _measurements(preview: pl.DataFrame) -> list[str]:
    """Columns of many different plain decimals. They can be no codes, so they may skip the costly stop as text."""
    text = pl.all()
    if any(preview.select(text.str.contains(r"\d,\d").any()).row(0)):  # Their points are needed as evidence.
        return []
    plain = text.str.contains(r"^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$").all()
    pointed = text.str.contains(r"\.(\d\d?|\d{4,})$").any()
    found = preview.select(plain & pointed & (text.n_unique() > _PREVIEW / 4))
    return [series.name for series in found if series[0]]


@dataclass
class _ShortLines:
    count: int = 0
    first: int = 0

    def notice(self, line: int, row: list[str], width: int) -> None:
        if len(row) < width and any(cell.strip() for cell in row):
            self.count, self.first = self.count + 1, self.first or line

    def report(self, place: Place) -> None:
        if self.count:
            message = (
                f"In {place.name}, {counted(self.count, 'line has', 'lines have')} fewer values than there are columns "
                f"(first: line {self.first}). The last columns count as missing."
            )
            place.findings.append(Finding("short-lines", (), message))
