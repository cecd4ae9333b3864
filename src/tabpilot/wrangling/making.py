"""`wrangle`: from sources to new tables, with a record of how."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from tabpilot import __version__
from tabpilot.data.frames import from_memory, is_pandas
from tabpilot.data.outputs import check_output, write_table
from tabpilot.data.paths import find_files
from tabpilot.data.sources import Source, as_source
from tabpilot.data.typed import load_typed
from tabpilot.errors import TabpilotError, listed
from tabpilot.files import replacing
from tabpilot.findings import Finding, warn
from tabpilot.wrangling.cleaning import Columns, with_filled, without_duplicates, without_missing
from tabpilot.wrangling.code import Code, describe_code, run_code
from tabpilot.wrangling.sql import run_sql

_ONLY = "data"


@dataclass(frozen=True)
class Wrangled:
    """The new `tables` by name, the `lineage` that says what they were made from, and the `files` written."""

    tables: dict[str, pl.DataFrame]
    lineage: dict[str, Any]
    files: list[Path]

    @property
    def table(self) -> pl.DataFrame:
        if len(self.tables) > 1:
            raise TabpilotError(f"The result has the tables {listed(self.tables)}. Take one from .tables, or give out.")
        return next(iter(self.tables.values()))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """This lets the result go wherever a table can."""
        return self.table.__arrow_c_stream__(requested_schema)


def wrangle(
    data: Any = None,
    code: Code | None = None,
    *,
    sql: str | None = None,
    recipe: str | Path | None = None,
    tables: Mapping[str, Any] | None = None,
    drop_duplicates: Columns = False,
    drop_missing: Columns = False,
    fill_missing: Any = None,
    out: str | Path | None = None,
) -> Wrangled:
    """Make a new data set. The sources are never changed.

    `data` is the main table, named `data` in SQL, and `tables` are others by name. The steps that are given run in
    this order: `sql`, `code` or the data `recipe` in a file, `drop_duplicates`, `drop_missing`, `fill_missing`.

    >>> wrangle({"n": [1, 1, 2]}, sql="select n * 10 as n from data", drop_duplicates=True).table["n"].to_list()
    [10, 20]
    """
    if data is not None and _ONLY in (tables or {}):
        raise TabpilotError(f"Two tables are named {_ONLY!r}. Give one of them another name.")
    given = ({} if data is None else {_ONLY: data}) | dict(tables or {})
    if code is not None and recipe is not None:
        raise TabpilotError("code cannot be combined with recipe. Give one of them.")
    if not given and code is None and sql is None and recipe is None:
        raise TabpilotError("There is nothing to wrangle. Give a table, or code that makes one.")
    sources = {name: as_source(rows) for name, rows in given.items()}
    check_output(out, sources.values())
    findings: list[Finding] = []
    read = {name: load_typed(source, findings) for name, source in sources.items()}
    warn(findings)

    steps: list[dict[str, Any]] = []
    made: Any = next(iter(read.values()), None)
    if sql is not None:
        made = run_sql(sql, read)
        steps.append({"sql": sql})
    if code is not None:
        made = run_code(code, made, read)
        steps.append({"code": describe_code(code)})
    if recipe is not None:
        from tabpilot.recipes.loading import data_recipe

        made = run_code(data_recipe(recipe), made, read)
        steps.append({"recipe": str(recipe), "sha256": _digest(Path(recipe)) if Path(recipe).is_file() else None})
    results = _as_tables(made)
    for name, clean, how in (
        ("drop_duplicates", without_duplicates, drop_duplicates or None),
        ("drop_missing", without_missing, drop_missing or None),
        ("fill_missing", with_filled, fill_missing),
    ):
        if how is not None:
            results = {key: clean(table, how) for key, table in results.items()}
            steps.append({name: how, "rows_left": sum(map(len, results.values()))})

    lineage = {
        "made": datetime.now(UTC).isoformat(timespec="seconds"),
        "tabpilot": __version__,
        "sources": {name: _origin(given[name], source, read[name]) for name, source in sources.items()},
        "steps": steps,
    }
    return Wrangled(results, lineage, [] if out is None else _save(results, lineage, Path(out), [*sources.values()]))


def _as_tables(made: Any) -> dict[str, pl.DataFrame]:
    def is_table(value: Any) -> bool:
        return isinstance(value, pl.DataFrame | pl.LazyFrame) or is_pandas(value)

    named = made if isinstance(made, Mapping) else {_ONLY: made}
    if not named or not all(map(is_table, named.values())):
        raise TabpilotError(f"The code must give a table or a dict of tables, and gave {type(made).__name__}.")
    try:
        return {str(name): from_memory(table) for name, table in named.items()}
    except pl.exceptions.PolarsError as error:  # A lazy table fails only now.
        raise TabpilotError(f"The wrangling code failed: {error}") from error


def _origin(given: Any, source: Source, table: pl.DataFrame) -> dict[str, Any]:
    origin = {"source": source.name, **source.options, "rows": table.height, "columns": table.columns}
    if isinstance(given, Wrangled):
        return origin | {"lineage": given.lineage}
    files = [path for path in find_files(source.location) if path.is_file()] if source.is_named else []
    return origin | ({"sha256": {str(path): _digest(path) for path in files}} if files else {})


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _save(tables: dict[str, pl.DataFrame], lineage: dict[str, Any], out: Path, sources: list[Source]) -> list[Path]:
    """Several tables go to OUT-NAME files. Each file has its record beside it."""
    paths = [out.with_stem(out.stem + "-" + re.sub(r"[^\w-]+", "_", name)) for name in tables]
    paths = [out] if len(tables) == 1 else paths
    if len({str(path).lower() for path in paths}) < len(paths):
        raise TabpilotError(f"The tables {listed(tables)} would share a file. Give them more different names.")
    for path in paths:
        check_output(path, sources)
    for path, table in zip(paths, tables.values(), strict=True):
        write_table(table, path)
        record = lineage | {"rows": table.height, "sha256": _digest(path)}
        with replacing(path.with_name(f"{path.name}.lineage.json")) as scratch:
            scratch.write_text(json.dumps(record, indent=1, ensure_ascii=False, default=str), encoding="utf-8")
    return paths
