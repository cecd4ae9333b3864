"""Reading files, folders and globs. A file's first bytes say what it is, so a wrong extension does no harm."""

import csv
import glob
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import unquote

import polars as pl

from tabpilot.data import packed
from tabpilot.data.databases import read_database
from tabpilot.data.delimited import read_delimited
from tabpilot.data.encodings import as_utf8
from tabpilot.data.limits import LARGEST_UNPACKED
from tabpilot.data.names import match_columns
from tabpilot.data.parts import Parting
from tabpilot.data.records import read_records
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding

if TYPE_CHECKING:
    from tabpilot.data.sources import Source

TABLE_NAME = r"(?i)\.(csv|tsv|tab|psv|parquet|pq|arrow|feather|ipc|jsonl?|ndjson|xls[xmb]?|ods|gz|zst|bz2|xz|zip)$"
_DAMAGE = (OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError)
_MOST_NESTING = 2


def read_paths(source: "Source", findings: list[Finding]) -> pl.DataFrame:
    with TemporaryDirectory(prefix="tabpilot-") as scratch:
        return joined(list(read_parts(source, findings, Parting(Path(scratch)))), source)


def read_parts(source: "Source", findings: list[Finding], parting: Parting) -> Iterator[pl.DataFrame]:
    """At least one part. All have the same columns, but those of different files may differ in type."""
    reader = _Reader(source, findings, parting)
    return reader.read_all(reader.find())


def joined(parts: list[pl.DataFrame], source: "Source") -> pl.DataFrame:
    try:
        return pl.concat(parts, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise TabpilotError(f"The files of {source.name} differ in a column's type: {error}") from error


def find_files(location: str | Path) -> list[Path]:
    """The files that a path, folder or glob stands for, in natural order."""
    path = Path(location).expanduser()
    if path.is_dir():
        return [path / one for one in _tables([one.relative_to(path) for one in path.rglob("*") if one.is_file()])]
    if path.exists():
        return [path]
    return sorted((one for one in map(Path, glob.glob(str(path), recursive=True)) if one.is_file()), key=_natural)


def _tables[P: PurePath](paths: list[P]) -> list[P]:
    """Leave out hidden files, lock files, markers such as _SUCCESS, and a README beside the tables."""
    shown = [path for path in paths if not any(part.startswith((".", "_", "~$")) for part in path.parts)]
    shown = [path for path in shown if not path.name.endswith(".lineage.json")]
    return sorted([path for path in shown if re.search(TABLE_NAME, path.name)] or shown, key=_natural)


def _natural(path: PurePath) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


@dataclass(frozen=True)
class _Reader:
    source: "Source"
    findings: list[Finding]
    parting: Parting

    @property
    def scratch(self) -> Path:
        return self.parting.scratch

    def find(self) -> dict[str, Path]:
        location = self.source.location
        try:
            if location == "-" or Path(location).is_fifo():
                stream = sys.stdin.buffer if location == "-" else open(location, "rb")  # noqa: SIM115
                return {"the input": packed.unpack_stream(stream, "The input", LARGEST_UNPACKED, self.scratch)}
            paths = find_files(location)
        except OSError as error:
            raise TabpilotError(f"Cannot read {self.source.name[:200]}: {error.strerror}.") from None
        if not paths:
            raise TabpilotError(f"There is no file {'in ' * Path(location).is_dir()}{self.source.name}.")
        return {str(path): path for path in paths}

    def read_all(self, files: dict[str, Path], depth: int = 0) -> Iterator[pl.DataFrame]:
        if not files:
            raise TabpilotError(f"There is no table in {self.source.name}.")
        first_name, columns = next(iter(files)), None
        for name, path in files.items():
            for part in self.read(path, name, depth):
                table = self._with_partitions(part, name)
                columns = table.columns if columns is None else columns
                table = match_columns(table, set(columns))
                if differing := sorted({*table.columns} ^ {*columns}):
                    raise TabpilotError(
                        f"{first_name} and {name} are not parts of one table: only one has {listed(differing)}. "
                        "Name one file, or a glob that matches only the parts."
                    )
                yield table if table.columns == columns else table[columns]

    def read(self, path: Path, name: str, depth: int) -> Iterator[pl.DataFrame]:
        if depth > _MOST_NESTING:
            raise TabpilotError(f"{name} is compressed more than {_MOST_NESTING} times over. Unpack it first.")
        try:
            yield from self._read(path, name, depth)
        except (*_DAMAGE, pl.exceptions.PolarsError) as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise TabpilotError(f"Cannot read {name}: {reason}. It may be damaged or cut short.") from error

    def _read(self, path: Path, name: str, depth: int) -> Iterable[pl.DataFrame]:
        source = self.source
        with path.open("rb") as file:
            start = file.read(16)
        for signature, unpack in packed.STREAMS.items():
            if start.startswith(signature):
                return self.read(
                    packed.unpack_stream(unpack(path), name, path.stat().st_size, self.scratch), name, depth + 1
                )
        zipped = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        if zipped and not packed.is_workbook(path, name):
            return self.read_all(packed.unpack_zip(path, name, _tables, self.scratch), depth + 1)
        if start.startswith(b"SQLite format 3"):
            return [read_database(f"sqlite:///{path}", source.table, source.query)]
        source.refuse("not a database", "table", "query")
        if zipped or start.startswith(b"\xd0\xcf\x11\xe0"):
            from tabpilot.data.workbooks import read_workbook

            return [read_workbook(path, name, source.sheet, self.findings)]
        source.refuse("not a workbook", "sheet")
        if start.startswith(b"PAR1\x15") or name.lower().endswith((".parquet", ".pq")):
            return self.parting.collect(pl.scan_parquet(path, glob=False))
        if start.startswith(b"ARROW1"):
            return self.parting.collect(pl.scan_ipc(path, glob=False))
        if start.startswith(b"\xff\xff\xff\xff"):
            return [pl.read_ipc_stream(path.read_bytes())]
        text = as_utf8(path, name, source.encoding, self.scratch, self.findings)
        if re.search(r"(?i)\.(jsonl?|ndjson)(\.\w+)?$", name) or re.match(rb'\s*(\[\s*)?\{\s*"', start):
            return read_records(text, name, self.parting)
        return read_delimited(text, name, source.separator, self.findings, self.parting)

    def _with_partitions(self, table: pl.DataFrame, name: str) -> pl.DataFrame:
        """Folders named like year=2024, inside the one that was given, hold a column's value."""
        given = PurePath(self.source.location).parts
        pairs = (part.partition("=") for part in PurePath(name).parent.parts if part not in given)
        values = {key: unquote(value) for key, sign, value in pairs if sign and key not in table}
        return table.with_columns(
            pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(key)
            for key, value in values.items()
        )
