"""Recipes written for tabpilot: classes with `fit` and `transform` or `predict`, and functions."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError, unknown
from tabpilot.recipes import scikit
from tabpilot.recipes.cards import ALL, COLUMN_KINDS, TASKS, Card, Inputs, Job
from tabpilot.recipes.declare import TRAITS, Kind
from tabpilot.scoring.steps.custom import Code, Source


def kind_of(thing: Any) -> Kind | None:
    """What a class, an object or a marked function is, by its methods."""
    if isinstance(marks := getattr(thing, "_recipe", None), dict):
        return marks["kind"]
    predicts = hasattr(thing, "fit") and (hasattr(thing, "predict") or hasattr(thing, "predict_proba"))
    if hasattr(thing, "transform") and not (predicts and scikit.is_supervised(thing)):
        return "transformer"
    return "model" if predicts else None


def card_of(thing: Any, source: Source | None = None, name: str | None = None, kind: Kind | None = None) -> Card:
    """An unmarked function is a transformer if it takes one argument, and otherwise a scorer."""
    kind = kind or kind_of(thing)
    if kind is None and callable(thing) and not isinstance(thing, type):
        kind = "transformer" if len(_required(thing)) == 1 else "scorer"
    if kind is None:
        raise TabpilotError(
            f"{thing!r} is not a recipe. Give a file, a folder, a function, or a class with transform or with fit and "
            "predict. `tabpilot recipes new` writes examples."
        )
    traits = scikit.traits(thing, kind) if scikit.is_estimator(thing) else {}
    if not scikit.is_from_library(thing):  # A library's attributes may share a trait's name by chance.
        traits |= {key: getattr(thing, key) for key in TRAITS if hasattr(thing, key)}
    traits |= getattr(thing, "_recipe", {})
    name = traits.get("name") or name or scikit.name_of(thing).strip("<>")
    run, more = _BUILDERS[kind](thing, traits)
    tasks = _among("task", traits.get("tasks", TASKS), TASKS)
    return Card(kind, name, Code.of(name, run, source), tasks=tasks, inputs=_inputs(traits, kind), **more)


def variant_of(choices: Mapping[str, Sequence[Any]], variant: int) -> dict[str, Any]:
    """One combination of the choices. The first takes the first of each."""
    chosen = {}
    for name, values in choices.items():
        variant, place = divmod(variant, len(values))
        chosen[name] = values[place]
    return chosen


def count_variants(choices: Mapping[str, Sequence[Any]]) -> int:
    return math.prod(map(len, choices.values()))


@dataclass
class _Fitter:
    """Makes a fresh object and fits it. `feed` turns the table into what the object takes."""

    thing: Any
    kind: Kind
    choices: Mapping[str, Sequence[Any]]
    feed: Callable[[Any], Any] | None

    def __call__(self, x: Any, job: Job) -> Callable[[Any], Any]:
        made, x = self._make(job), self.feed(x) if self.feed else x
        if self.kind == "model":
            keyword = _weight_keyword(made)
            if job.weight is not None and not keyword:
                raise TabpilotError("the rows have weights, and its fit takes no sample_weight.")
            made = scikit.with_probabilities(made) if job.classes else made
            made.fit(x, job.y, **({keyword: job.weight} if keyword and job.weight is not None else {}))
            method = "predict_proba" if job.classes and hasattr(made, "predict_proba") else "predict"
        else:
            if hasattr(made, "fit"):
                made.fit(*(x, job.y)[: 1 + _takes_target(made)])
            method = "transform" if hasattr(made, "transform") else "__call__"
        return _Fitted(made, method, self.feed)

    def _make(self, job: Job) -> Any:
        chosen = variant_of(self.choices, job.variant)
        made = self.thing(**chosen) if isinstance(self.thing, type) else deepcopy(self.thing)
        return scikit.prepared(made, chosen, job.seed) if scikit.is_estimator(made) else made


@dataclass
class _Fitted:
    made: Any
    method: str
    feed: Callable[[Any], Any] | None

    def __call__(self, x: Any) -> Any:
        result = getattr(self.made, self.method)(self.feed(x) if self.feed else x)
        if self.method == "predict_proba" and np.ndim(result) == 2 and hasattr(self.made, "classes_"):
            return np.asarray(result)[:, np.argsort(self.made.classes_)]
        return result


@dataclass
class _Scorer:
    """Passes those of the optional arguments that the function names."""

    function: Callable[..., float]
    names: tuple[str, ...]

    def __call__(self, actual: Any, predicted: Any, weight: Any, classes: Any, rows: Any) -> float:
        if weight is not None and "sample_weight" not in self.names:
            raise TabpilotError("the rows have weights, and it takes no sample_weight. Add that argument.")
        offered = {"sample_weight": weight, "classes": classes, "rows": rows, "pos_label": classes and classes[-1]}
        return self.function(actual, predicted, **{name: offered[name] for name in self.names if name in offered})


@dataclass
class _Maker:
    function: Callable[..., Any]

    def __call__(self, table: pl.DataFrame | None) -> pl.DataFrame | dict[str, pl.DataFrame]:
        takes = bool(inspect.signature(self.function).parameters)
        made = self.function(None if table is None else table.clone()) if takes else self.function()
        if isinstance(made, Mapping) and all(hasattr(part, "columns") for part in made.values()):
            return {str(name): load_table(part) for name, part in made.items()}
        return load_table(made)


def _transformer(thing: Any, traits: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    choices = traits.get("choices", {})
    reads = traits.get("reads_target", None if _takes_target(thing) else False)
    more = {"variants": count_variants(choices), "reads_target": reads, "fills_gaps": traits.get("fills_gaps", False)}
    return _Fitter(thing, "transformer", choices, traits.get("feed")), more


def _model(thing: Any, traits: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    choices, view = traits.get("choices", {}), "table" if traits.keys() & {"takes", "columns"} else "dense"
    more = {"variants": count_variants(choices), "view": view, "weighs": bool(_weight_keyword(thing))}
    return _Fitter(thing, "model", choices, traits.get("feed")), more


def _scorer(thing: Any, traits: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    names = tuple(inspect.signature(thing).parameters)[2:]
    return _Scorer(thing, names), {"greater_is_better": traits.get("greater_is_better"), "reads_rows": "rows" in names}


_BUILDERS: dict[Kind, Callable[[Any, dict[str, Any]], tuple[Any, dict[str, Any]]]] = {
    "transformer": _transformer,
    "model": _model,
    "scorer": _scorer,
    "data": lambda thing, traits: (_Maker(thing), {}),
}


def _inputs(traits: dict[str, Any], kind: Kind) -> Inputs:
    takes = traits.get("takes", "number" if kind == "transformer" else "any")
    count = traits.get("inputs", 1 if kind == "transformer" else "all")
    if count != "all" and not (isinstance(count, int) and count > 0):
        raise TabpilotError(f"inputs is {count!r}. It must be a number of columns, or 'all'.")
    kinds = COLUMN_KINDS if takes == "any" else _among("kind of column", takes, COLUMN_KINDS)
    size = ALL if count == "all" else count
    return Inputs(kinds, size, size, _several(traits.get("columns", ())))


def _several(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _among(what: str, names: str | Sequence[str], allowed: Sequence[str]) -> tuple[str, ...]:
    for name in set(_several(names)) - set(allowed):
        raise unknown(what, name, allowed)
    return _several(names)


def _required(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]


def _takes_target(thing: Any) -> bool:
    parameters = inspect.signature(thing.fit).parameters.values() if hasattr(thing, "fit") else ()
    return sum(p.kind <= p.VAR_POSITIONAL and p.name not in ("self", "sample_weight") for p in parameters) > 1


def _weight_keyword(thing: Any) -> str | None:
    if scikit.is_estimator(thing) and hasattr(thing, "steps"):
        name, last = thing.steps[-1]
        return (keyword := _weight_keyword(last)) and f"{name}__{keyword}"
    return "sample_weight" if "sample_weight" in inspect.signature(thing.fit).parameters else None
