"""From files, folders, installed packages and objects to cards. Reading cards runs the user's code."""

import inspect
import os
import sys
import tokenize
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import polars as pl

from tabpilot.errors import TabpilotError, listed
from tabpilot.recipes.cards import Card
from tabpilot.recipes.plain import card_of, kind_of
from tabpilot.scoring.steps.custom import Source, blame, is_library

ENTRY_POINTS = "tabpilot.recipes"
Origin = Source | EntryPoint | Card


def origins(items: Iterable[Any]) -> list[Origin]:
    """Where the recipes are. No file is run; an object is in this process already, so it is described here."""
    found: list[Origin] = []
    for item in items:
        if not isinstance(item, str | os.PathLike):
            found.append(object_card(item))
        elif Path(item).is_dir():
            if not (paths := sorted(Path(item).glob("[!_.]*.py"))):
                raise TabpilotError(f"The folder {item} holds no recipe files (*.py).")
            found += map(_read, paths)
        elif Path(item).is_file():
            found.append(_read(Path(item)))
        elif installed := entry_points(group=ENTRY_POINTS, name=str(item)):
            found += installed
        else:
            raise TabpilotError(f"There is no recipe file, folder or installed recipe package {str(item)!r}.")
    return found


def origin_name(origin: Origin) -> str:
    return Path(origin.filename).name if isinstance(origin, Source) else origin.name


def read_cards(origin: Origin) -> list[Card]:
    if isinstance(origin, Card):
        return [origin]
    with blame(origin_name(origin)):
        if not isinstance(origin, Source):  # Once importlib_metadata is imported, entry points are of its class.
            loaded = origin.load()
            cards = _module_cards(loaded, None) if isinstance(loaded, ModuleType) else [card_of(loaded)]
        else:
            cards = import_module("tabpilot.driverless").cards(origin) or _module_cards(origin.module(), origin)
    if not cards:
        raise TabpilotError(
            f"{origin_name(origin)} holds no recipe: no class with transform or with fit and predict, and no function "
            "marked with @tp.recipe. `tabpilot recipes new` writes examples."
        )
    return cards


def object_card(thing: Any, kind: Any = None) -> Card:
    with _by_value(thing):
        return card_of(thing, kind=kind)


def data_recipe(path: str | Path) -> Callable[[pl.DataFrame | None], pl.DataFrame | dict[str, pl.DataFrame]]:
    """The data recipe in a file, as a function from a table, or None, to a table or a dict of named tables."""
    cards = [card for origin in origins([path]) for card in read_cards(origin) if card.kind == "data"]
    if len(cards) != 1:
        found = listed(card.name for card in cards) or "none"
        raise TabpilotError(f"{path} must hold one data recipe, and it holds {found}.")

    def make(table: pl.DataFrame | None = None) -> pl.DataFrame | dict[str, pl.DataFrame]:
        with blame(cards[0].name):
            made = cards[0].code.load()(table)
        if isinstance(made, dict) and not made:
            raise TabpilotError(
                f"{cards[0].name} made no table.{' It may need one as input.' if table is None else ''}"
            )
        return made

    return make


def _read(path: Path) -> Source:
    try:
        with tokenize.open(path) as file:
            return Source(str(path), file.read())
    except (OSError, SyntaxError, UnicodeError) as error:
        raise TabpilotError(f"Cannot read the recipe {path}: {error}") from error


def _module_cards(module: ModuleType, source: Source | None) -> list[Card]:
    """Public classes and marked functions that the module defines, and objects that can be fitted."""
    cards = []
    for name, thing in vars(module).items():
        if isinstance(thing, type) or inspect.isfunction(thing):
            own = thing.__module__.startswith(module.__name__)
        else:
            own = not isinstance(thing, ModuleType) and hasattr(thing, "fit")
        if own and not name.startswith("_") and kind_of(thing):
            cards.append(card_of(thing, source, name))
    return cards


@contextmanager
def _by_value(thing: Any) -> Iterator[None]:
    """Pickle the definitions in the user's own modules, as is done for a notebook, since those may not travel."""
    parts = [thing, *(thing.get_params().values() if hasattr(thing, "steps") else ())]
    names = {getattr(part, "__module__", None) for one in parts for part in (one, *inspect.getmro(_class_of(one)))}
    modules = [sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value() if name in sys.modules]
    modules = [
        module for module in modules if getattr(module, "__file__", None) and not is_library(str(module.__file__))
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _class_of(thing: Any) -> type:
    return thing if isinstance(thing, type) else type(thing)
