"""tabpilot profile."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.flags import add_flags
from tabpilot.cli.parsing import add_command
from tabpilot.cli.reading import add_data


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "profile", profile)
    add_data(parser, "the table to look at")
    parser.add_argument("--target", metavar="COLUMN", help="also show its balance and likely leaks")
    parser.add_argument("--report", "--out", metavar="FILE", type=Path, help="also write an HTML page")
    add_flags(parser, "json")


def profile(data: "tp.Source", target: str | None, report: Path | None, as_json: bool) -> None:
    """Take a first look at a table."""
    result = tp.profile(data, target, report=report)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    from tabpilot.report.profile import show_profile

    show_profile(result)
    if report:
        print(f"Report: {report}")
