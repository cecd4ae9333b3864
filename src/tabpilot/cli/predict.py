"""tabpilot predict."""

import sys
from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.flags import add_flags, add_model
from tabpilot.cli.parsing import add_command
from tabpilot.cli.reading import add_data
from tabpilot.cli.results import CHECK_FAILED


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "predict", predict)
    add_model(parser)
    add_data(parser, "the rows to score")
    add_flags(parser, "out", "include")
    parser.add_argument("--strict", action="store_true", help="on a broken feed, exit with status 3 and write no FILE")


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
        return CHECK_FAILED
    return 0
