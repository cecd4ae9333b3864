"""tabpilot predict."""

from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.parsing import add_command, add_trust


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "predict", predict)
    parser.add_argument("model", metavar="MODEL", help="a model file or an experiment's folder")
    parser.add_argument("data", metavar="DATA", help="the rows to score")
    parser.add_argument("--out", metavar="FILE", type=Path, help="CSV or Parquet; by default CSV on standard output")
    add_trust(parser)


def predict(model: str, data: str, out: Path | None, trust: bool) -> None:
    """Score a table with a model."""
    from tabpilot.data.outputs import write_table

    if out and out.resolve() in (Path(data).resolve(), Path(model).resolve()):
        raise tp.TabpilotError(f"Writing to {out} would overwrite an input. Choose another file.")
    write_table(tp.load(model, trust).predict(data), out)
