"""The largest input that is read. docs/limits.md states these."""

import polars as pl

from tabpilot.errors import TabpilotError

MOST_COLUMNS = 50_000
LARGEST_CELL = 10_000_000
LARGEST_UNPACKED = 20 * 10**9
ALWAYS_UNPACKED, MOST_GROWTH = 200 * 10**6, 200


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise TabpilotError(
            f"The table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep fewer, or transpose it if its rows are the variables."
        )


def check_cells(table: pl.DataFrame, rows_before: int = 0) -> None:
    if table.estimated_size() <= LARGEST_CELL:
        return
    for longest in table.select(pl.col(pl.String).str.len_bytes().max()):
        if (longest[0] or 0) > LARGEST_CELL:
            row = (table[longest.name].str.len_bytes().arg_max() or 0) + rows_before + 1
            raise TabpilotError(
                f"Row {row} of column {longest.name!r} holds {longest[0]:,} bytes, and the limit for a cell is "
                f"{LARGEST_CELL:,}. Shorten it, or look for a quotation mark that is never closed."
            )


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    limit = min(LARGEST_UNPACKED, max(ALWAYS_UNPACKED, MOST_GROWTH * packed))
    if unpacked > limit:
        raise TabpilotError(
            f"{name} unpacks to more than {limit / 1e6:,.0f} MB, the limit for a compressed file of its size. "
            "If it is what you expect, unpack it yourself and give the result."
        )
