"""tabpilot evaluate."""

import json
import sys
from dataclasses import asdict
from typing import Any

import tabpilot as tp
from tabpilot.cli.parsing import add_command, add_trust


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument("model", metavar="MODEL", help="a model file or an experiment's folder")
    parser.add_argument("data", metavar="DATA", help="rows with their actual values")
    parser.add_argument("--weight-column", metavar="COLUMN", help="row weights")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    add_trust(parser)


def evaluate(model: str, data: str, weight_column: str | None, as_json: bool, trust: bool) -> None:
    """Measure a model on labelled rows."""
    result = tp.evaluate(tp.load(model, trust), data, weight_column=weight_column)
    for finding in result.findings:
        print(f"Warning: {finding}", file=sys.stderr)
    if as_json:
        findings = [asdict(finding) for finding in result.findings]
        print(
            json.dumps(
                {"rows": result.rows, "metrics": result.metrics, "baselines": result.baselines, "findings": findings}
            )
        )
        return
    print(f"{'metric':<10}{'model':>12}{'constant guess':>16}")
    for name, value in result.metrics.items():
        model_text, guess_text = ("undefined" if v is None else f"{v:.5g}" for v in (value, result.baselines[name]))
        print(f"{name:<10}{model_text:>12}{guess_text:>16}")
