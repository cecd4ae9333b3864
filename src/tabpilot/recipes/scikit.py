"""What a scikit-learn object takes and does, from its tags. scikit-learn is imported only if one is given."""

import sys
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from tabpilot.scoring.steps.custom import is_library


def is_estimator(thing: Any) -> bool:
    return hasattr(thing, "__sklearn_tags__")


def is_from_library(thing: Any) -> bool:
    return is_estimator(thing) and is_library(getattr(sys.modules.get(thing.__module__), "__file__", None) or "")


def is_supervised(thing: Any) -> bool:
    """For an object that both transforms and predicts: k-means makes features, and a discriminant is a model."""
    return not is_estimator(thing) or _tags(thing).estimator_type in ("classifier", "regressor")


def name_of(thing: Any) -> str:
    if is_estimator(thing) and hasattr(thing, "steps"):
        return name_of(thing.steps[-1][1])
    return getattr(thing, "__name__", None) or getattr(getattr(thing, "func", None), "__name__", type(thing).__name__)


def traits(thing: Any, kind: str) -> dict[str, Any]:
    """The traits that it would declare, with a `feed` that turns a table into what it takes."""
    first = thing
    while hasattr(first, "steps"):
        first = first.steps[0][1]
    tags, found = _tags(first).input_tags, dict[str, Any]()
    if hasattr(first, "transformers"):  # A ColumnTransformer picks its own columns.
        found = {"takes": "any", "inputs": "all", "feed": as_frame}
    elif tags.string and not tags.two_d_array:
        found = {"takes": "text", "inputs": 1, "feed": as_documents}
    elif kind == "transformer" and tags.categorical:
        found = {"takes": "category", "inputs": 1, "feed": as_categories}
    elif kind == "transformer":
        found = {"takes": "number", "inputs": "all", "feed": as_array, "fills_gaps": not tags.allow_nan}
    tasks = {"classifier": ("binary", "multiclass"), "regressor": ("regression",)}.get(_tags(thing).estimator_type)
    return found | ({"tasks": tasks} if tasks and kind == "model" else {})


def prepared(estimator: Any, chosen: dict[str, Any], seed: int) -> Any:
    """Seeded where its owner left that open, and ready for categories that it has not seen."""
    given = estimator.get_params()
    changes = {key: seed for key, value in given.items() if key.endswith("random_state") and value is None}
    if type(estimator).__name__ == "OneHotEncoder" and given["handle_unknown"] == "error":
        changes["handle_unknown"] = "ignore"  # type: ignore[assignment]
    return estimator.set_params(**changes | chosen)


def with_probabilities(model: Any) -> Any:
    """A classifier that gives only margins is calibrated."""
    if not is_estimator(model) or hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
        return model
    from sklearn.calibration import CalibratedClassifierCV

    return CalibratedClassifierCV(model, cv=3, ensemble=False)


def as_array(table: pl.DataFrame) -> np.ndarray:
    return table.to_numpy(writable=True)


def as_categories(table: pl.DataFrame) -> np.ndarray:
    return table.fill_null("").to_numpy()


def as_documents(table: pl.DataFrame) -> list[str]:
    return table.to_series().fill_null("").to_list()


def as_frame(table: pl.DataFrame) -> Any:
    return table.to_pandas() if find_spec("pandas") else table


def _tags(thing: Any) -> Any:
    from sklearn.utils import get_tags

    return get_tags(thing() if isinstance(thing, type) else thing)
