"""The fields of the form for a new experiment, made from the settings' own declaration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from tabpilot.builtin import builtin_registry
from tabpilot.builtin.text import with_text_recipes
from tabpilot.forecasting.portfolio import BUILT_IN as FORECASTERS
from tabpilot.metrics.catalogue import METRICS
from tabpilot.settings import Settings
from tabpilot.unsupervised.checks import RECIPES
from tabpilot.workspace.database import Row
from tabpilot.workspace.experiments import OFFERED

TIME_LIMITS = (10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 28800, None)
_WORDS = {"N": "Number of", "ms": "(ms)", "mb": "(MB)"}
Widget = Literal["text", "number", "switch", "one", "several", "pairs"]


@dataclass(frozen=True)
class Field:
    """`choices` are its values, or for text suggestions. A field of `pairs` has one value for each of its `keys`."""

    name: str
    widget: Widget
    help: str
    default: Any
    choices: Sequence[Any] = ()
    keys: Sequence[str] = ()
    whole: bool = False
    may_be_empty: bool = False

    @property
    def label(self) -> str:
        return " ".join(_WORDS.get(word, word) for word in self.name.capitalize().split("_"))


def settings_fields(columns: Sequence[str], recipes: list[Row]) -> dict[str, Field]:
    """A setting takes columns if it is the target, has a name that ends in column or columns, or is a dict by name."""
    custom = [check for recipe in recipes for check in recipe["checks"]]
    known = {
        name: [*built_in, *(check["name"] for check in custom if check["kind"] == kind)]
        for (name, kind), built_in in _built_in().items()
    }
    known |= {name: [*columns] for name in OFFERED if name == "target" or name.endswith(("_column", "_columns"))}
    return {name: _field(name, known.get(name, []), columns) for name in OFFERED}


@cache
def _built_in() -> dict[tuple[str, str], list[str]]:
    registry = with_text_recipes(builtin_registry())
    models = [*registry.learners, *FORECASTERS, *(name for names in RECIPES.values() for name in names)]
    return {
        ("models", "model"): [*dict.fromkeys(models)],
        ("transformers", "transformer"): [*registry.offered_transformers],
        ("metric", "scorer"): [*METRICS],
    }


@cache
def _schemas() -> dict[str, Row]:
    return Settings.model_json_schema()["properties"]


def _field(name: str, known: Sequence[str], columns: Sequence[str]) -> Field:
    declared = _schemas()[name]
    shape, about = declared.get("anyOf", [declared])[0], (declared["description"], declared.get("default"))
    match shape.get("type"):
        case "object":
            keys = shape.get("propertyNames", {}).get("enum", columns)
            values = shape["additionalProperties"]
            return Field(name, "pairs", *about, values.get("enum", ()) if values is not True else (), keys)
        case "array":
            return Field(name, "several", *about, shape["items"].get("enum", known), may_be_empty=about[1] is None)
        case "boolean":
            return Field(name, "switch", *about)
        case "integer" | "number" if "enum" not in shape:
            return Field(name, "number", *about, whole=shape["type"] == "integer")
    choices = shape.get("enum", known)
    return Field(name, "one" if choices and "type" in shape else "text", *about, choices)
