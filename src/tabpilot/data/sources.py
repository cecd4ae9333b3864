"""From whatever the user hands over to a polars table. Most columns of a text file stay text here."""

import os
from dataclasses import dataclass, fields, replace
from typing import Any

import polars as pl

from tabpilot.data.dates import ORDERS, Order
from tabpilot.data.frames import from_memory
from tabpilot.data.limits import check_cells, check_width
from tabpilot.data.names import refuse_patterns
from tabpilot.data.passwords import hide_passwords
from tabpilot.errors import TabpilotError, unknown
from tabpilot.findings import Finding, explaining_errors, warn


@dataclass(frozen=True, repr=False)
class Source:
    """Rows, with how to read them. It is accepted wherever a path is.

    >>> Source("postgresql://analyst:secret@localhost/bank", table="loans")
    Source('postgresql://analyst:***@localhost/bank', table='loans')
    """

    location: Any
    sheet: str | int | None = None
    table: str | None = None
    query: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: Order | None = None

    def __post_init__(self) -> None:
        for name, choices in (("decimal", (".", ",")), ("date_order", ORDERS)):
            if getattr(self, name) not in (None, *choices):
                raise unknown(name, getattr(self, name), choices)

    @property
    def is_named(self) -> bool:
        """Whether the rows are in a file or database, and not in memory."""
        return isinstance(self.location, str | os.PathLike)

    @property
    def name(self) -> str:
        return hide_passwords(os.fspath(self.location)) if self.is_named else f"a {type(self.location).__name__}"

    @property
    def options(self) -> dict[str, Any]:
        given = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: value for name, value in given.items() if value is not None}

    def refuse(self, what: str, *options: str) -> None:
        """An option that cannot apply is a mistake, and ignoring it would give other rows than were asked for."""
        if given := [name for name in options if name in self.options]:
            raise TabpilotError(f"The setting {given[0]} does not apply to {self.name}, which is {what}.")

    def __repr__(self) -> str:
        return f"Source({', '.join([repr(self.name), *(f'{key}={value!r}' for key, value in self.options.items())])})"


def as_source(rows: Any, **options: Any) -> Source:
    """Options that are None are not given."""
    source = rows if isinstance(rows, Source) else Source(rows)
    for name in options.keys() - (known := {field.name for field in fields(Source)[1:]}):
        raise unknown("reading option", name, sorted(known))
    return replace(source, **{name: value for name, value in options.items() if value is not None})


def load_table(source: Any, findings: list[Finding] | None = None, **options: Any) -> pl.DataFrame:
    """Take a path, folder, glob, database URL, `Source`, frame, dict of columns or list of rows.

    What the user should know, such as a skipped line, is added to `findings`, or else given as warnings.
    """
    if isinstance(source, pl.DataFrame) and not options:
        table = source
    else:
        noticed: list[Finding] = []
        with explaining_errors(noticed):
            table = _load(as_source(source, **options), noticed)
        (warn if findings is None else findings.extend)(noticed)
    check_width(table.width)
    refuse_patterns(table.columns)
    check_cells(table)
    return table


def _load(source: Source, findings: list[Finding]) -> pl.DataFrame:
    from tabpilot.data.conventions import settle_doubts
    from tabpilot.data.databases import is_database, read_database
    from tabpilot.data.paths import read_paths

    if not source.is_named:
        source.refuse("in memory", "sheet", "table", "query")
        table = from_memory(source.location)
    elif is_database(source.location):
        source.refuse("a database", "sheet")
        table = read_database(source.location, source.table, source.query)
    else:
        return settle_doubts(read_paths(source, findings), source.decimal, source.date_order)
    return settle_doubts(table, source.decimal, source.date_order) if source.decimal or source.date_order else table
