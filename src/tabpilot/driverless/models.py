"""The names of `h2oaicore.models` and `h2oaicore.models_main`."""

import random
from collections.abc import Sequence
from importlib import import_module
from typing import Any, ClassVar

import datatable as dt
import numpy as np

from tabpilot.driverless.bases import NO_UNSUPERVISED, HostedRecipe


class MainModel(HostedRecipe):
    _can_handle_non_numeric = _can_handle_text = _can_handle_categorical = False
    _supports_sample_weight = True
    _included_transformers: Sequence[str] | None = None
    has_pred_contribs = has_output_margin = False

    def __init__(self, **given: Any) -> None:
        self.labels, self.random_state, self.n_jobs = given.get("labels"), given.get("random_state", 0), 1
        self.num_classes = len(self.labels) if self.labels else 1
        self.transformed_features = self.original_user_cols = given.get("transformed_features")
        self.date_format_strings = given.get("date_format_strings", {})
        self.unfitted_pipeline_path = None
        self.params: dict[str, Any] = {}
        metric = "LOGLOSS" if self.labels else "RMSE"
        self.params_base = {"n_jobs": 1, "random_state": self.random_state, "score_f_name": metric}
        self.params_base |= given.get("timing", {})
        self._properties: tuple[Any, ...] = (None,) * 4

    @staticmethod
    def get_one(
        values: Sequence[Any], get_best: bool = False, name: str | None = None, user_choice: Any = None, **_: Any
    ) -> Any:
        if user_choice and name in user_choice:
            return user_choice[name]
        return values[0] if get_best else random.choice(list(values))

    def set_default_params(self, *_: Any, **__: Any) -> None:
        self.params = {}

    def mutate_params(self, *_: Any, **__: Any) -> None:
        pass

    def set_model_properties(
        self, model: Any = None, features: Any = None, importances: Any = None, iterations: Any = None
    ) -> None:
        self._properties = (model, features, importances, iterations)

    def get_model_properties(self) -> tuple[Any, ...]:
        return self._properties

    def set_feature_importances(self, values: Any, normalize: bool = False) -> None:
        self._properties = (*self._properties[:2], values, self._properties[3])


class CustomModel(MainModel):
    pass


class CustomTimeSeriesModel(CustomModel):
    _time_series = True


class CustomUnsupervisedModel(CustomModel):
    _unsupported = NO_UNSUPERVISED


class BaseCustomModel:
    """Marks a recipe that adjusts one of the complete models below."""


class _LibraryModel(MainModel):
    """A library's estimator, made with `self.params` on top of the `_defaults`."""

    _regression = _binary = _multiclass = True
    _estimators: ClassVar[tuple[str, str, str]]
    _defaults: ClassVar[dict[str, Any]] = {}

    def fit(self, X: dt.Frame, y: np.ndarray, sample_weight: Any = None, *_: Any, **__: Any) -> None:
        module, regressor, classifier = self._estimators
        make = getattr(import_module(module), classifier if self.labels else regressor)
        model = make(**self._defaults | {"random_state": self.random_state} | self.params)
        model.fit(_floats(X), np.searchsorted(self.labels, y) if self.labels else y, sample_weight=sample_weight)
        self.set_model_properties(model, list(X.names), [1.0] * X.ncols, self.params.get("n_estimators", 1))

    def predict(self, X: dt.Frame, **_: Any) -> np.ndarray:
        model = self.get_model_properties()[0]
        if not self.labels:
            return model.predict(_floats(X))
        if callable(self.params.get("objective")) and self.num_classes == 2 and hasattr(model, "booster_"):
            return 1 / (1 + np.exp(-model.predict(_floats(X), raw_score=True)))  # LightGBM cannot know the link.
        return model.predict_proba(_floats(X))


class LightGBMModel(_LibraryModel):
    _estimators = ("lightgbm", "LGBMRegressor", "LGBMClassifier")
    _defaults: ClassVar = {"n_estimators": 200, "learning_rate": 0.05, "num_leaves": 15, "n_jobs": 1, "verbose": -1}


class XGBoostGBMModel(_LibraryModel):
    _estimators = ("xgboost", "XGBRegressor", "XGBClassifier")
    _defaults: ClassVar = {"n_estimators": 200, "learning_rate": 0.05, "max_depth": 4, "n_jobs": 1}


class GLMModel(XGBoostGBMModel):
    _defaults: ClassVar = {"booster": "gblinear", "updater": "coord_descent", "n_estimators": 200, "n_jobs": 1}


class DecisionTreeModel(LightGBMModel):
    _defaults: ClassVar = LightGBMModel._defaults | {"n_estimators": 1, "learning_rate": 1.0}


def _floats(X: dt.Frame) -> np.ndarray:
    return np.ma.filled(X.to_numpy().astype(np.float32), np.nan)
