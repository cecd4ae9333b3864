"""tabpilot forecast."""

from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.flags import add_flags, add_model
from tabpilot.cli.parsing import add_command
from tabpilot.cli.reading import add_reading, source_of


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "forecast", forecast)
    add_model(parser)
    parser.add_argument("--future", metavar="DATA", help="the known columns' values for the periods ahead")
    parser.add_argument("--history", metavar="DATA", help="rows since training, or rows of new series")
    add_flags(parser, "out")
    add_reading(parser)


def forecast(
    model: str, future: str | None, history: str | None, out: Path | None, trust: bool, **reading: Any
) -> None:
    """Forecast the next periods of each series."""
    from tabpilot.data.outputs import check_output, write_table

    sources = [source_of(data, reading) if data else None for data in (future, history)]
    check_output(out, [model, *filter(None, sources)])
    write_table(tp.load(model, trust).forecast(*sources), out)
