"""What the commands that judge a model share: their flags, and showing a result."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

CHECK_FAILED = 3
_FLAGS: dict[str, dict[str, Any]] = {
    "target": {"metavar": "COLUMN", "help": "the actual values; a tabpilot model knows its own"},
    "metric": {"metavar": "NAME", "help": "by default the model's own, or auc, logloss or rmse"},
    "weight-column": {"metavar": "COLUMN", "help": "row weights"},
    "group-column": {"metavar": "COLUMN", "help": "rows that belong together"},
    "time-column": {"metavar": "COLUMN", "help": "each row's time"},
    "positive-class": {"metavar": "CLASS", "help": "for an estimator or a column of predictions"},
    "seed": {"type": int, "default": 0, "help": "seeds the splits"},
    "trust": {"action": "store_true", "help": "run code from the file: custom recipes, or a pickled estimator"},
    "json": {"dest": "as_json", "action": "store_true", "help": "print JSON"},
    "report": {"metavar": "FILE", "type": Path, "help": "write an HTML report"},
}
OUTPUT = ("trust", "json", "report")


def add_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name}", **_FLAGS[name])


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
