"""The flags that say how to read DATA, for every command that takes it."""

import argparse
from typing import TYPE_CHECKING, Any

from tabpilot.cli.parsing import add_settings

if TYPE_CHECKING:
    from tabpilot.data.sources import Source

_NAMES = ("sheet", "table", "query", "encoding", "separator", "decimal", "date_order")


def add_reading(parser: argparse.ArgumentParser) -> None:
    add_settings(parser.add_argument_group("reading DATA"), _NAMES)  # type: ignore[arg-type]


def source_of(data: str, reading: dict[str, Any]) -> "Source":
    from tabpilot.data.sources import as_source

    return as_source(data, **reading)
