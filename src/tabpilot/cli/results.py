"""Showing the result of a command that judges a model."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

CHECK_FAILED = 3
"""The exit status after an unmet requirement, an alarm or the like."""


def show(result: Any, as_json: bool, report: Path | None, *parts: "pl.DataFrame | str | None") -> None:
    """The verdict and `parts` on standard output, and the findings on standard error."""
    for finding in result.findings:
        print(f"{finding.level.capitalize()}: {finding}", file=sys.stderr)
    if report:
        result.save_report(report)
        print(f"Report: {report}", file=sys.stderr)
    if as_json:
        print(json.dumps(result.to_dict(), default=str))
        return
    texts = [part if isinstance(part, str) else _table(part) for part in parts if part is not None and len(part)]
    print(result.verdict, *texts, sep="\n\n")


def _table(table: "pl.DataFrame") -> str:
    from tabpilot.report.numbers import cell

    columns = []
    for series in table:
        texts = [series.name, *(cell(value, series.name) for value in series)]
        width = max(map(len, texts))
        columns.append([text.rjust(width) if series.dtype.is_numeric() else text.ljust(width) for text in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
