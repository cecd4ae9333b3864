"""tabpilot wrangle."""

import re
import sys
from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.flags import add_flags
from tabpilot.cli.parsing import add_command
from tabpilot.cli.reading import add_reading, source_of
from tabpilot.errors import counted


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "wrangle", wrangle)
    parser.add_argument("data", metavar="[NAME=]DATA", nargs="*", help="tables; SQL calls the first one data")
    parser.add_argument("--sql", metavar="QUERY", help="one SELECT over the tables, or a .sql file")
    parser.add_argument("--code", metavar="PYTHON", help="lines that change the polars table df, or a .py file")
    parser.add_argument("--recipe", metavar="FILE", help="a data recipe, ours or one written for Driverless AI")
    parser.add_argument("--drop-duplicates", metavar="COLUMN", nargs="*", help="rows that repeat, in these or all")
    parser.add_argument("--drop-missing", metavar="COLUMN", nargs="*", help="rows with a blank, in these or any")
    parser.add_argument(
        "--fill-missing", metavar="[COLUMN=]FILL", nargs="+", help="with a value, or mean, median, mode or previous"
    )
    add_flags(parser, "out")
    add_reading(parser)


def wrangle(
    data: list[str],
    sql: str | None,
    code: str | None,
    recipe: str | None,
    drop_duplicates: list[str] | None,
    drop_missing: list[str] | None,
    fill_missing: list[str] | None,
    out: Path | None,
    **reading: Any,
) -> None:
    """Make a new data set with SQL, Python or ready-made cleaning. The sources are not changed."""
    from tabpilot.data.outputs import write_table

    result = tp.wrangle(
        code=_text_of(code, ".py"),
        sql=_text_of(sql, ".sql"),
        recipe=recipe,
        tables=_tables(data, reading),
        drop_duplicates=drop_duplicates or drop_duplicates is not None,
        drop_missing=drop_missing or drop_missing is not None,
        fill_missing=_fills(fill_missing),
        out=out,
    )
    if out is None:
        write_table(result.table, None)
    for path, table in zip(result.files, result.tables.values(), strict=False):
        print(f"Wrote {path}: {counted(table.height, 'row')}, {counted(table.width, 'column')}", file=sys.stderr)


def _tables(words: list[str], reading: dict[str, Any]) -> dict[str, Any]:
    """Without a name, the first is `data` and the others are named after their files. The flags read the first."""
    tables: dict[str, Any] = {}
    for word in words:
        named = None if Path(word).exists() else re.fullmatch(r"(\w+)=(.+)", word)
        name, location = named.groups() if named else (Path(word).name.partition(".")[0] if tables else "data", word)
        if name in tables or (tables and not named and ":" in word[2:]):
            raise tp.TabpilotError(f"Table {len(tables) + 1} needs a name of its own. Give it as NAME=DATA.")
        tables[name] = source_of(location, {} if tables else reading)
    return tables


def _text_of(given: str | None, suffix: str) -> str | None:
    if given is None or not given.lower().endswith(suffix) or "\n" in given:
        return given
    try:
        return Path(given).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise tp.TabpilotError(f"Cannot read {given}: {error}") from error


def _fills(words: list[str] | None) -> Any:
    if words is None or (len(words) == 1 and "=" not in words[0]):
        return words and words[0]
    if not all("=" in word for word in words):
        raise tp.TabpilotError("--fill-missing takes one FILL for all columns, or COLUMN=FILL for each.")
    return {name: fill for name, _, fill in (word.rpartition("=") for word in words)}
