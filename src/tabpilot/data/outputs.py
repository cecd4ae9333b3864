"""Writing tables for the user. A file appears whole or not at all, and text never becomes a formula."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from tabpilot.data.names import match_columns, unused_name
from tabpilot.data.numbers import looks_numeric
from tabpilot.data.paths import find_files
from tabpilot.data.sources import as_source
from tabpilot.data.text import as_text, is_text
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.files import replacing
from tabpilot.findings import Finding, warn

_PARQUET, _EXCEL, _SEPARATORS = (".parquet", ".pq"), ".xlsx", {".csv": ",", ".txt": ",", ".tsv": "\t", "": ","}
_FORMULA = r"^\s*(=|[-+@].*[\w(])"
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767


def write_table(table: pl.DataFrame, path: str | Path | None) -> None:
    """CSV, TSV, Parquet or Excel, by the file's name. With no path, CSV on standard output."""
    warn(write_parts([table], path))


def write_parts(parts: Iterable[pl.DataFrame], path: str | Path | None) -> list[Finding]:
    """`write_table` for one or more parts of a table, each of which is let go before the next."""
    if path is None:
        sys.stdout.flush()
        return _write_csv(parts, _to_standard_output, ",")
    suffix = _format(Path(path))
    with replacing(Path(path)) as scratch:
        if suffix in _PARQUET:
            _write_parquet(iter(parts), scratch)
        elif suffix == _EXCEL:
            _write_workbook(_flat(_up_to_a_sheet(parts)), scratch)
        else:
            with scratch.open("wb") as file:
                return _write_csv(parts, lambda text: file.write(text.encode()), _SEPARATORS[suffix])
    return []


def check_output(path: str | Path | None, inputs: Iterable[Any]) -> None:
    """Refuse, before any work is done, a format that cannot be written and a path that is one of the `inputs`."""
    if path is not None:
        _format(Path(path))
        refuse_overwriting(Path(path), inputs)


def refuse_overwriting(path: Path, inputs: Iterable[Any]) -> None:
    for source in map(as_source, inputs):
        if source.is_named and path.exists() and any(map(path.samefile, find_files(source.location))):
            raise TabpilotError(f"Writing to {path} would overwrite an input. Choose another file.")


def with_input_columns(answers: pl.DataFrame, rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The named columns of `rows`, then the `answers`. One that an answer's name clashes with becomes input.NAME."""
    rows, carried = match_columns(rows, names), []
    for name in dict.fromkeys(names):
        if name not in rows:
            raise unknown("column", name, rows.columns)
        taken = [*answers.columns, *(other for other in names if other != name)]
        carried.append(rows[name].alias(unused_name(name, taken, "input.")))
    return pl.DataFrame([*carried, *answers])


def _format(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in (*_PARQUET, _EXCEL, *_SEPARATORS):
        raise TabpilotError(f"Cannot write {path}. End the name with .csv, .tsv, .parquet or .xlsx.")
    return suffix


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    """Text for whatever a cell cannot hold."""
    table = table.with_columns(pl.col(pl.List(pl.String)).list.join(", "))
    odd = [s for s in table if s.dtype.is_nested() or s.dtype in (pl.Object, pl.Binary, pl.Duration)]
    return table.with_columns(map(as_text, odd))


def _to_standard_output(text: str) -> None:
    sys.stdout.buffer.write(text.encode()) if hasattr(sys.stdout, "buffer") else sys.stdout.write(text)
    sys.stdout.flush()


def _write_csv(parts: Iterable[pl.DataFrame], write: Callable[[str], Any], separator: str) -> list[Finding]:
    affected: dict[str, None] = {}
    for number, table in enumerate(map(_flat, parts)):
        texts = [series.cast(pl.String) for series in table if is_text(series)]
        changed = [safe for series in texts if (safe := _escaped(series)) is not series]
        names = zip(table.columns, _escaped(pl.Series(table.columns, dtype=pl.String)), strict=True)
        renames = {old: unused_name(new, table.columns, "'") for old, new in names if old != new}
        affected |= dict.fromkeys([*(series.name for series in changed), *renames])
        write(table.with_columns(changed).rename(renames).write_csv(separator=separator, include_header=not number))
    message = (
        f"Text in {listed(affected)} would run as a formula in a spreadsheet, so the CSV has an apostrophe before "
        "it. Parquet and Excel files keep it as it is."
    )
    return [Finding("escaped-formula", tuple(affected), message)] if affected else []


def _write_parquet(parts: Iterator[pl.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(parts).to_arrow()
    with ParquetWriter(path, first.schema, compression="zstd") as writer:
        for part in chain([first], (part.to_arrow() for part in parts)):
            writer.write_table(part)


def _up_to_a_sheet(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Whether a column goes in as text depends on all of it, so a sheet's worth is gathered."""
    gathered = []
    for part in parts:
        gathered.append(part)
        if sum(map(len, gathered)) > _SHEET_ROWS:
            break
    return pl.concat(gathered)


def _escaped(text: pl.Series) -> pl.Series:
    """Numbers such as -1,5 and marks such as a lone dash are harmless, and stay."""
    rows = text.str.contains(f"(?s){_FORMULA}").arg_true()
    if len(rows):
        rows = rows.filter(~looks_numeric(text[rows]))
    return text.clone().scatter(rows, "'" + text[rows]) if len(rows) else text


def _write_workbook(table: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook

    longest = max(table.select(pl.col(pl.String).str.len_chars().max().fill_null(0), pl.lit(0).alias("\0")).row(0))
    if table.height > _SHEET_ROWS or table.width > _SHEET_COLUMNS or longest > _CELL_CHARACTERS:
        raise TabpilotError(
            f"A sheet holds {_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} columns and {_CELL_CHARACTERS:,} characters a "
            f"cell. This table has at least {table.height:,}, {table.width:,} and {longest:,}. Write Parquet or CSV."
        )
    # Excel has no time zones, and rounds whole numbers past 15 digits, so those go in as text.
    zoned = [s.dt.to_string("%+") for s in table if getattr(s.dtype, "time_zone", None)]
    long = [s.cast(pl.String) for s in table if s.dtype.is_integer() and (s.cast(pl.Float64).abs() >= 1e15).any()]
    table = table.with_columns(*zoned, *long).fill_nan(None)
    with path.open("wb") as file, Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        looks = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
        formats = [looks.get(dtype.base_type()) for dtype in table.dtypes]
        formats = [look and book.add_format({"num_format": look}) for look in formats]
        sheet.write_row(0, 0, table.columns)
        for number, row in enumerate(table.iter_rows(), 1):
            for column, value in enumerate(row):
                sheet.write(number, column, value, formats[column])
