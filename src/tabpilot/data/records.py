"""Reading JSON: an array of records, or one record a line."""

import codecs
import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tabpilot.data.parts import Parting
from tabpilot.errors import TabpilotError


def read_records(path: Path, name: str, parting: Parting) -> Iterator[pl.DataFrame]:
    """Nested records become columns named like address.city. An array is one part, however large."""
    with path.open("rb") as file:
        array = file.read(1000).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")

    def parts(**options: Any) -> Iterator[pl.DataFrame]:
        read, line = partial(pl.read_json if array else pl.read_ndjson, infer_schema_length=None, **options), 0
        with path.open("rb") as file:
            for block in [file.read()] if array else parting.blocks(file):
                if content := block.removeprefix(codecs.BOM_UTF8).rstrip():
                    try:
                        part = read(content)
                    except pl.exceptions.PolarsError:
                        part = read(_strict([content] if array else content.splitlines(), name, line))
                    yield part
                line += block.count(b"\n")

    found: Iterable[pl.DataFrame] = parts()
    if parting.size and not array and (outlines := [pl.DataFrame(schema=part.schema) for part in found]):
        found = parts(schema=pl.concat(outlines, how="diagonal_relaxed").schema)
    table = None
    for table in found:
        while nested := [column for column, dtype in table.schema.items() if dtype == pl.Struct]:
            table = table.unnest(nested, separator=".")
        yield table
    if table is None:
        raise TabpilotError(f"{name} is empty.")


def _strict(documents: list[bytes], name: str, lines_before: int) -> bytes:
    """Python's own reader takes the NaN that Python writes, and knows the line of a fault."""
    strict = []
    for number, document in enumerate(documents, lines_before):
        try:
            strict += [json.dumps(json.loads(document, parse_constant=lambda _: None))] if document.strip() else []
        except ValueError as error:
            line, reason = number + getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise TabpilotError(f"Line {line} of {name} is not JSON: {reason}. Mend or remove it.") from error
    return "\n".join(strict).encode()
