"""tabpilot predict."""

from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.parsing import add_command, add_trust
from tabpilot.cli.reading import add_data


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "predict", predict)
    parser.add_argument("model", metavar="MODEL", help="a model file or an experiment's folder")
    add_data(parser, "the rows to score")
    parser.add_argument("--out", metavar="FILE", type=Path, help="CSV, Parquet or Excel; by default standard output")
    parser.add_argument(
        "--include",
        metavar="COLUMN",
        nargs="*",
        action="extend",
        help="input columns to carry along; all if none is named",
    )
    add_trust(parser)


def predict(model: str, data: "tp.Source", out: Path | None, include: list[str] | None, trust: bool) -> None:
    """Score a table with a model."""
    from tabpilot.data.outputs import check_output, with_input_columns, write_table
    from tabpilot.data.sources import load_table

    check_output(out, [data, model])
    scorer, rows = tp.load(model, trust), load_table(data)
    answers = scorer.predict(rows)
    write_table(answers if include is None else with_input_columns(answers, rows, include or rows.columns), out)
