"""tabpilot drift and monitor."""

from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.flags import OUTPUT, add_flags, add_model
from tabpilot.cli.parsing import add_command
from tabpilot.cli.reading import add_data
from tabpilot.cli.results import CHECK_FAILED, show


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "drift", drift)
    add_model(parser)
    add_data(parser, "new rows, which need no labels")
    add_flags(parser, *OUTPUT)

    parser = add_command(commands, "monitor", monitor)
    add_model(parser)
    add_data(parser, "batches in order, labelled or not", "batches", nargs="+")
    parser.add_argument("--history", metavar="FILE", help="by default, beside the model")
    parser.add_argument("--name", help="the batch's name; it replaces an earlier batch of that name")
    add_flags(parser, *OUTPUT)


def drift(model: str, data: "tp.Source", trust: bool, as_json: bool, report: Path | None) -> int:
    """Check whether rows have drifted from a model's training rows. Exits with 3 if so."""
    result = tp.drift(model, data, trust=trust)
    show(result, as_json, report, result.columns, result.predictions)
    return CHECK_FAILED if result.alarm else 0


def monitor(model: str, batches: "list[tp.Source]", as_json: bool, report: Path | None, **options: Any) -> int:
    """Check batches for drift and for worse errors, and keep their history. Exits with 3 on an alarm."""
    if options["name"] and len(batches) > 1:
        raise tp.TabpilotError("--name names one batch, but several are given.")
    results = [tp.monitor(model, batch, **options) for batch in batches]
    show(results[-1], as_json, report, results[-1].history.tail(max(10, len(batches))))
    return CHECK_FAILED if any(result.alarm for result in results) else 0
