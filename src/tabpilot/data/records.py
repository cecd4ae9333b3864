"""Reading JSON: an array of records, or one record a line."""

import codecs
import json
from pathlib import Path

import polars as pl

from tabpilot.errors import TabpilotError


def read_records(path: Path, name: str) -> pl.DataFrame:
    """Nested records become columns named like address.city."""
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8).rstrip()
    if not content:
        raise TabpilotError(f"{name} is empty.")
    array = content[:1000].lstrip().startswith(b"[")
    read = pl.read_json if array else pl.read_ndjson
    try:
        table = read(content, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        table = read(_strict([content] if array else content.splitlines(), name), infer_schema_length=None)
    while nested := [column for column, dtype in table.schema.items() if dtype == pl.Struct]:
        table = table.unnest(nested, separator=".")
    return table


def _strict(documents: list[bytes], name: str) -> bytes:
    """Python's own reader takes the NaN that Python writes, and knows the line of a fault."""
    strict = []
    for number, document in enumerate(documents):
        try:
            strict += [json.dumps(json.loads(document, parse_constant=lambda _: None))] if document.strip() else []
        except ValueError as error:
            line, reason = number + getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise TabpilotError(f"Line {line} of {name} is not JSON: {reason}. Mend or remove it.") from error
    return "\n".join(strict).encode()
