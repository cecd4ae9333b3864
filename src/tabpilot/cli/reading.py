"""The flags that say how to read DATA, for every command that takes it."""

import argparse
from typing import TYPE_CHECKING, Any

from tabpilot.cli.parsing import add_settings

if TYPE_CHECKING:
    from tabpilot.data.sources import Source

READING = ("sheet", "table", "query", "encoding", "separator", "decimal", "date_order")


def add_reading(parser: argparse.ArgumentParser) -> None:
    add_settings(parser.add_argument_group("reading DATA"), READING)


def add_data(parser: argparse.ArgumentParser, meaning: str, name: str = "data", **form: Any) -> None:
    """The DATA argument and its flags, which reach the command together as one `Source`, or a list of them."""
    parser.add_argument(name, metavar="DATA", help=meaning, **form)
    add_reading(parser)
    run = parser.get_default("run")

    def run_on_source(**options: Any) -> Any:
        reading, given = {flag: options.pop(flag) for flag in READING if flag in options}, options[name]
        rows = [source_of(one, reading) for one in given] if isinstance(given, list) else source_of(given, reading)
        return run(**options | {name: rows})

    parser.set_defaults(run=run_on_source)


def source_of(data: str, reading: dict[str, Any]) -> "Source":
    from tabpilot.data.sources import as_source

    return as_source(data, **reading)
