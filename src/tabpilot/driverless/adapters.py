"""Driverless AI's transformers, models, scorers and data recipes as cards."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datatable as dt
import numpy as np
import polars as pl

from tabpilot.driverless.bases import BaseData, HostedRecipe
from tabpilot.driverless.frames import date_formats, to_array, to_frame, to_table
from tabpilot.driverless.host import LIVE_CODE, hosting, requirements
from tabpilot.driverless.metrics import CustomScorer
from tabpilot.driverless.models import MainModel
from tabpilot.driverless.transformers import CustomTransformer, TimeEncoder
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.findings import Finding, warn
from tabpilot.recipes.adapters import seed_globally
from tabpilot.recipes.cards import ALL, COLUMN_KINDS, FORECAST, TASKS, Card, Inputs, Job
from tabpilot.recipes.plain import count_variants, variant_of
from tabpilot.scoring.steps.custom import Code, Source

_COLUMN_TYPES = {
    "numeric": ("number",),
    "categorical": ("category",),
    "ohe_categorical": ("category",),
    "numcat": ("number", "category"),
    "text": ("text",),
    "date": ("date",),
    "datetime": ("date",),
    "time_column": ("date",),
    "all": COLUMN_KINDS,
    "any": COLUMN_KINDS,
}
_PASSED_THROUGH = {
    "OriginalTransformer": ("number",),
    "CatOriginalTransformer": ("category",),
    "TextOriginalTransformer": ("text",),
    "DateOriginalTransformer": ("date",),
    "DateTimeOriginalTransformer": ("date",),
    "RawTransformer": COLUMN_KINDS,
}
_KNOBS = {"accuracy": 5, "time_tolerance": 5, "interpretability": 5}
_MUTATIONS = 20


def hosted_cards(source: Source) -> list[Card]:
    module, needs = source.module(), requirements(ast.parse(source.text))
    if hasattr(module, LIVE_CODE):
        name = Path(source.filename).stem
        return [Card("data", name, Code.of(name, _Data(getattr(module, LIVE_CODE), needs), source))]
    classes = [one for one in vars(module).values() if isinstance(one, type) and one.__module__ == module.__name__]
    recipes = [one for one in dict.fromkeys(classes) if issubclass(one, HostedRecipe) and not inspect.isabstract(one)]
    with hosting(needs):
        enabled = [one for one in recipes if one.is_enabled()]
        cards = [card for one in enabled if not one._unsupported and (card := _card(one, source, needs))]
    if recipes and not cards:
        why = next((one._unsupported for one in enabled if one._unsupported), "its is_enabled turns it off")
        raise TabpilotError(f"{recipes[0].__name__} cannot be used: {why}.")
    return cards


def _card(recipe: Any, source: Source, needs: tuple[str, ...]) -> Card | None:
    """None for a class that is only a base of others."""
    names, traits = [recipe.__name__, recipe._display_name], dict[str, Any]()
    run: Callable[..., Any]
    if issubclass(recipe, CustomTransformer) and hasattr(recipe, "transform"):
        traits, run = _transformer_traits(recipe), _Transformer(recipe, needs)
    elif issubclass(recipe, MainModel) and hasattr(recipe, "fit"):
        traits, run = _model_traits(recipe), _Model(recipe, needs)
    elif issubclass(recipe, CustomScorer) and hasattr(recipe, "score"):
        traits = {"kind": "scorer", "greater_is_better": bool(recipe._maximize), "reads_rows": recipe._needs_X}
        names, run = names[::-1], _Scorer(recipe, needs)
    elif issubclass(recipe, BaseData) and hasattr(recipe, "create_data"):
        traits, run = {"kind": "data"}, _Data(recipe.create_data, needs)
    else:
        return None
    tasks = tuple(task for task in TASKS if getattr(recipe, f"_{task}") or traits["kind"] == "data")
    if recipe._time_series:
        tasks, traits = (FORECAST,) * ("regression" in tasks), traits | {"fills_gaps": False}
    code, testable = Code.of(names[0], run, source), bool(recipe.do_acceptance_test())
    return (
        Card(name=names[0], code=code, aliases=(names[1],), tasks=tasks, testable=testable, **traits) if tasks else None
    )


def _transformer_traits(recipe: Any) -> dict[str, Any]:
    wants = recipe.get_default_properties()
    if wants["col_type"] not in _COLUMN_TYPES:
        raise unknown("col_type that tabpilot supports called", wants["col_type"], _COLUMN_TYPES)
    fewest, most = wants.get("min_cols", 1), wants.get("max_cols", 1)
    fewest = ALL if fewest == "all" else 1 if fewest == "any" else max(1, fewest)
    return {
        "kind": "transformer",
        "inputs": Inputs(
            _COLUMN_TYPES[wants["col_type"]], fewest, most if isinstance(most, int) and fewest < ALL else ALL
        ),
        "fills_gaps": None,
        "variants": count_variants(recipe.get_parameter_choices()),
        "reads_target": True if recipe._uses_target or recipe._target_encoding_based else None,
    }


def _model_traits(recipe: Any) -> dict[str, Any]:
    kinds = {kind for name in recipe._included_transformers or () for kind in _PASSED_THROUGH.get(name, ())}
    raw = recipe._can_handle_non_numeric or recipe._can_handle_text
    return {
        "kind": "model",
        "inputs": Inputs(tuple(kind for kind in COLUMN_KINDS if kind in kinds) or COLUMN_KINDS),
        "view": "table" if raw else "block",
        "variants": 1 if recipe.mutate_params is MainModel.mutate_params else _MUTATIONS,
        "weighs": bool(recipe._supports_sample_weight),
    }


@dataclass
class _Hosted:
    recipe: Any
    needs: tuple[str, ...]


@dataclass
class _Fitted(_Hosted):
    """`recipe` is a fitted instance. A block is given its `names`, and a table's dates their `formats`."""

    method: str
    names: list[str]
    formats: dict[str, str]

    def frame(self, x: Any) -> dt.Frame:
        return to_frame(x, self.formats) if isinstance(x, pl.DataFrame) else dt.Frame(x.copy("F"), names=self.names)

    def __call__(self, x: Any) -> Any:
        with hosting(self.needs):
            return to_array(getattr(self.recipe, self.method)(self.frame(x)))


def _timing(job: Job) -> dict[str, Any]:
    """What a recipe for time series is told of the forecast."""
    if not (timing := job.timing):
        return {}
    names = {"time_column": timing.time, "tgc": [*timing.series, timing.time], "target": timing.target}
    return {"timing": names | {"pred_periods": timing.horizon, "pred_gap": timing.gap, "encoder": TimeEncoder()}}


class _Transformer(_Hosted):
    def __call__(self, x: pl.DataFrame, job: Job) -> _Fitted:
        with hosting(self.needs):
            formats = date_formats(x, self.recipe.get_default_properties()["col_type"] == "datetime")
            chosen = variant_of(self.recipe.get_parameter_choices(), job.variant)
            given = {"input_feature_names": list(job.names), "datetime_formats": dict(formats), "labels": job.classes}
            fitted = _Fitted(
                self.recipe(**chosen, **given, **_timing(job)), self.needs, "transform", job.names, formats
            )
            # What this returns is not used: if the target shaped it, the engine makes its own out-of-fold version.
            fitted.recipe.fit_transform(fitted.frame(x), job.y.copy())
        return fitted


class _Model(_Hosted):
    def __call__(self, x: Any, job: Job) -> _Fitted:
        if job.weight is not None and not self.recipe._supports_sample_weight:
            raise TabpilotError("the rows have weights, and it does not support them.")
        formats = date_formats(x) if isinstance(x, pl.DataFrame) else {}
        with hosting(self.needs):
            given = {"labels": job.classes, "transformed_features": list(job.names), "date_format_strings": formats}
            model = self.recipe(random_state=job.seed, **given, **_timing(job))
            model.set_default_params(**_KNOBS)
            if job.variant:
                seed_globally(job.variant)  # Every fold must draw the same parameters.
                model.mutate_params(**_KNOBS, score_f_name=model.params_base["score_f_name"], train_shape=x.shape)
            fitted = _Fitted(model, self.needs, "predict", job.names, formats)
            model.fit(fitted.frame(x), job.y.copy(), sample_weight=job.weight)
        return fitted


class _Scorer(_Hosted):
    def __call__(self, actual: Any, predicted: np.ndarray, weight: Any, classes: Any, rows: Any) -> float:
        labels = classes and sorted(classes)
        if labels != classes:  # It expects the probability of the class that sorts last, not of the positive one.
            predicted = 1 - predicted if predicted.ndim == 1 else predicted[:, np.argsort(classes)]
        if weight is not None and not self.recipe._supports_sample_weight:
            raise TabpilotError("the rows have weights, and it does not support them.")
        more = {"X": to_frame(rows, date_formats(rows))} if self.recipe._needs_X else {}
        with hosting(self.needs):
            return self.recipe().score(actual, predicted, weight, labels, **more)


class _Data(_Hosted):
    def __call__(self, table: pl.DataFrame | None) -> pl.DataFrame | dict[str, pl.DataFrame]:
        try:
            return self._make(table, blank=None)
        except TypeError:
            # Several public recipes fill every column that has gaps with its mean, which text has not.
            gappy = () if table is None else tuple(c.name for c in table if c.has_nulls() and not c.dtype.is_numeric())
            if not gappy:
                raise
        made = self._make(table, blank="")
        message = f"It failed on missing text, so it was run again with empty text for the gaps in {listed(gappy)}."
        warn([Finding("blank-text", gappy, message, "note")])
        return made

    def _make(self, table: pl.DataFrame | None, blank: str | None) -> pl.DataFrame | dict[str, pl.DataFrame]:
        given = [None if table is None else to_frame(table, date_formats(table), blank)]
        with hosting(self.needs):
            made = self.recipe(*given[: len(inspect.signature(self.recipe).parameters)])
            if isinstance(made, list | tuple):
                if len(made) == 1:
                    return to_table(made[0], blank)
                made = {Path(one).stem if isinstance(one, str) else f"table_{i + 1}": one for i, one in enumerate(made)}
            return (
                {str(name): to_table(one, blank) for name, one in made.items()}
                if isinstance(made, dict)
                else to_table(made, blank)
            )
