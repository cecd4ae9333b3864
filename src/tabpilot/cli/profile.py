"""tabpilot profile."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.parsing import add_command
from tabpilot.cli.reading import add_reading, source_of


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "profile", profile)
    parser.add_argument("data", metavar="DATA", help="the table to look at")
    parser.add_argument("--target", metavar="COLUMN", help="also show its balance and likely leaks")
    parser.add_argument("--report", "--out", metavar="FILE", type=Path, help="also write an HTML page")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    add_reading(parser)


def profile(data: str, target: str | None, report: Path | None, as_json: bool, **reading: Any) -> None:
    """Take a first look at a table."""
    result = tp.profile(source_of(data, reading), target, report=report)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    from tabpilot.report.profile import show_profile

    show_profile(result)
    if report:
        print(f"Report: {report}")
