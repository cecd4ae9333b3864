"""tabpilot forecast."""

from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.parsing import add_command, add_trust
from tabpilot.cli.reading import add_reading, source_of


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "forecast", forecast)
    parser.add_argument("model", metavar="MODEL", help="a model file or an experiment's folder")
    parser.add_argument("--future", metavar="DATA", help="the known columns' values for the periods ahead")
    parser.add_argument("--history", metavar="DATA", help="rows since training, or rows of new series")
    parser.add_argument("--out", metavar="FILE", type=Path, help="CSV, Parquet or Excel; by default standard output")
    add_reading(parser)
    add_trust(parser)


def forecast(
    model: str, future: str | None, history: str | None, out: Path | None, trust: bool, **reading: Any
) -> None:
    """Forecast the next periods of each series."""
    from tabpilot.data.outputs import check_output, write_table

    sources = [source_of(data, reading) if data else None for data in (future, history)]
    check_output(out, [model, *filter(None, sources)])
    write_table(tp.load(model, trust).forecast(*sources), out)
