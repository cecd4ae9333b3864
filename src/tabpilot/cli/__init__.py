"""The command line. It parses, calls the library and shows the result; heavy imports wait until a command runs."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from tabpilot import __version__
from tabpilot.cli import (
    demo,
    evaluate,
    explain,
    export,
    forecast,
    monitor,
    predict,
    profile,
    recipes,
    resample,
    serve,
    train,
    ui,
    wrangle,
)
from tabpilot.cli.parsing import Parser
from tabpilot.errors import TabpilotError
from tabpilot.findings import TabpilotWarning

COMMANDS = (
    demo,
    ui,
    profile,
    wrangle,
    train,
    predict,
    forecast,
    explain,
    evaluate,
    monitor,
    resample,
    recipes,
    serve,
    export,
)
"""Each module's `add_commands` adds its parsers, whose `run` takes the options and may give an exit status."""


def make_parser() -> Parser:
    parser = Parser(prog="tabpilot", description="Automated machine learning for tables.")
    parser.add_argument("--version", action="version", version=f"tabpilot {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Collecting every library's objects on the way out takes a sixth of a short command.
    try:
        options = vars(make_parser().parse_args(arguments))
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return options.pop("run")(**options) or 0
    except TabpilotError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    level = message.finding.level if isinstance(message, TabpilotWarning) else "warning"
    print(f"{level.capitalize()}: {message}", file=sys.stderr)
