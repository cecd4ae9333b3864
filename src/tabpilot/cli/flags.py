"""The arguments that several commands take, each declared once."""

import argparse
from pathlib import Path
from typing import Any

_FLAGS: dict[str, dict[str, Any]] = {
    "target": {"metavar": "COLUMN", "help": "the actual values; a tabpilot model knows its own"},
    "metric": {"metavar": "NAME", "help": "by default the model's own, or auc, logloss or rmse"},
    "weight-column": {"metavar": "COLUMN", "help": "row weights"},
    "group-column": {"metavar": "COLUMN", "help": "rows that belong together"},
    "time-column": {"metavar": "COLUMN", "help": "each row's time"},
    "positive-class": {"metavar": "CLASS", "help": "for an estimator or a column of predictions"},
    "seed": {"type": int, "default": 0, "help": "seeds the splits"},
    "include": {
        "metavar": "COLUMN",
        "nargs": "*",
        "action": "extend",
        "help": "input columns to carry along; all if none is named",
    },
    "out": {"metavar": "FILE", "type": Path, "help": "CSV, Parquet or Excel; by default standard output"},
    "trust": {"action": "store_true", "help": "run code from the file: custom recipes, or a pickled estimator"},
    "json": {"dest": "as_json", "action": "store_true", "help": "print JSON"},
    "report": {"metavar": "FILE", "type": Path, "help": "write an HTML report"},
}
OUTPUT = ("json", "report")


def add_flags(parser: argparse._ActionsContainer, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name}", **_FLAGS[name])


def add_model(
    parser: argparse.ArgumentParser,
    meaning: str = "a model file or an experiment's folder",
    name: str = "model",
    metavar: str = "MODEL",
    **form: Any,
) -> None:
    """What a command opens may hold code, so --trust comes with it."""
    parser.add_argument(name, metavar=metavar, help=meaning, **form)
    add_flags(parser, "trust")
