"""Flags made from the settings, and a parser that suggests the nearest flag."""

import argparse
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, get_args, get_origin

from tabpilot.data.passwords import hide_passwords
from tabpilot.errors import TabpilotError, unknown
from tabpilot.settings import Settings


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        super().error(hide_passwords(message))

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, extra = super().parse_known_args(args, namespace)
        for word in extra:
            if word.startswith("--"):
                raise unknown("option", word.partition("=")[0], self._option_string_actions)
        return options, extra


def add_command(commands: Any, name: str, run: Callable[..., int | None]) -> argparse.ArgumentParser:
    """The function's docstring is the command's help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_settings(parser: argparse._ActionsContainer, names: Iterable[str] = Settings.model_fields) -> None:
    """A flag for each setting. One that is not given is not passed on, so the library's default holds."""
    for name in names:
        field = Settings.model_fields[name]
        shapes = {_shape(option) for option in (field.annotation, *get_args(field.annotation))}
        form: dict[str, Any] = {}
        if field.annotation is bool:
            form = {"action": argparse.BooleanOptionalAction if field.default else "store_true"}
        elif dict in shapes:
            form = {"nargs": "+", "action": _Pairs, "metavar": "NAME=VALUE"}
        elif tuple in shapes:
            form = {"nargs": "*", "action": "extend", "metavar": "NAME"}
        help_text = (field.description or "").replace("%", "%%")
        parser.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=help_text, **form)


def _shape(annotation: Any) -> Any:
    return get_origin(getattr(annotation, "__origin__", None)) or get_origin(annotation)


class _Pairs(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        for value in values:
            name, sign, setting = value.rpartition("=")
            if not sign:
                raise TabpilotError(f"{option_string} takes NAME=VALUE, not {value!r}.")
            setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | {name: setting})
