"""tabpilot predict."""

import sys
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
    parser.add_argument("--strict", action="store_true", help="on a broken feed, exit with status 3 and write no FILE")
    add_trust(parser)


def predict(
    model: str, data: "tp.Source", out: Path | None, include: list[str] | None, strict: bool, trust: bool
) -> int:
    """Score a table of any size with a model."""
    from tabpilot.data.outputs import check_output
    from tabpilot.findings import warn
    from tabpilot.scoring.feed import BROKEN
    from tabpilot.scoring.streaming import predict_file

    check_output(out, [data, model])
    findings = predict_file(tp.load(model, trust), data, out, include=include, strict=strict)
    warn(findings)
    if strict and any(finding.code == BROKEN for finding in findings):
        outcome = f"{out} was not written" if out else "do not use these predictions"
        print(f"Error: The feed looks broken, so {outcome}.", file=sys.stderr)
        return 3
    return 0
