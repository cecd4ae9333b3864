"""The rows of a request, and the refusal of a bad one with its row and column."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from pydantic_core import from_json

from tabpilot.data.frames import from_memory
from tabpilot.data.names import respellings
from tabpilot.data.schema import Column, date_advice
from tabpilot.data.text import unread_rows
from tabpilot.errors import TabpilotError, listed

Row = dict[str, Any]
_SHAPE = 'Send {"rows": [{"column": value, ...}, ...]}.'
_PLAIN = {str, float, bool, type(None)}


class Refusal(TabpilotError):
    """A request that cannot be answered. `row` is a place in its list of rows, from 0."""

    def __init__(self, detail: str, row: int | None = None, column: str | None = None, status: int = 422) -> None:
        super().__init__(detail)
        self.status, self.content = status, {"detail": detail, "row": row, "column": column}


@dataclass(frozen=True)
class Rows:
    """A request's values, by column. A constant model has no columns, so the rows are counted apart."""

    columns: dict[str, list[Any]]
    count: int


def read_rows(body: bytes, columns: list[str], most: int) -> Rows:
    """Just the `columns`. A key that is left out is refused, since a misspelt one would look the same."""
    try:
        content = from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys")
    except ValueError as error:
        raise Refusal(f"The body is not JSON: {error}. {_SHAPE}") from error
    if not isinstance(content, dict) or not isinstance(rows := content.get("rows"), list):
        raise Refusal(f'The body has no list under "rows". {_SHAPE}')
    if len(rows) > most:
        raise Refusal(f"There are {len(rows):,} rows, and the limit is {most:,}. Send fewer at a time.", status=413)
    if set(map(type, rows)) - {dict}:
        number = next(number for number, row in enumerate(rows) if not isinstance(row, dict))
        raise Refusal(f"rows[{number}] is not an object. {_SHAPE}", number)
    try:
        return _by_column(rows, columns)
    except KeyError:
        return _by_column(list(_respelt(rows, columns)), columns)


def _by_column(rows: list[Row], columns: list[str]) -> Rows:
    return Rows({name: _plain(name, list(map(itemgetter(name), rows))) for name in columns}, len(rows))


def _plain(column: str, values: list[Any]) -> list[Any]:
    if (types := set(map(type, values))) <= _PLAIN:
        return values
    if types & {list, dict}:
        number = next(number for number, value in enumerate(values) if isinstance(value, list | dict))
        raise Refusal(
            f"rows[{number}] has a list or object for {column!r}. Send a number, text or null.", number, column
        )
    # No table can hold a huge whole number, but its digits can be read as one.
    return [str(value) if type(value) is int and abs(value) >= 2**63 else value for value in values]


def _respelt(rows: list[Row], columns: list[str]) -> Iterator[Row]:
    keys = columns  # As the last row spelt them.
    for number, row in enumerate(rows):
        if not all(map(row.__contains__, keys)) or (keys is not columns and all(map(row.__contains__, columns))):
            keys = _spellings(row, number, columns)
        yield dict(zip(columns, map(row.__getitem__, keys), strict=True))


def _spellings(row: Row, number: int, columns: list[str]) -> list[str]:
    written = {name: key for key, name in respellings(row, columns).items()}
    if absent := [name for name in columns if name not in row and name not in written]:
        detail = f"rows[{number}] lacks {listed(absent, 30)}, which the model uses. Send null for a missing value."
        raise Refusal(detail, number, absent[0])
    return [written.get(name, name) for name in columns] if written else columns


def refuse_unreadable(rows: Rows, columns: tuple[Column, ...]) -> None:
    """Find the value behind a complaint about the rows. It parses them again, so it is only for when there is one."""
    for column in columns:
        values = rows.columns[column.name]
        series = from_memory({column.name: values}).to_series()
        try:
            unread = unread_rows(series, column.parse(series))
        except TabpilotError as error:  # A value could be read in two ways, and the message quotes it.
            quoted = (
                n for n, value in enumerate(values) if isinstance(value, str) and repr(value.strip()) in str(error)
            )
            raise Refusal(str(error), next(quoted, None), column.name) from error
        if len(unread):
            number = unread[0]
            raise Refusal(
                f"rows[{number}] has {values[number]!r:.80} for {column.name!r}, which is no readable {column.kind}. "
                "Send null for a missing value." + date_advice(column.kind, values[number]),
                number,
                column.name,
            )
