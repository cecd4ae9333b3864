"""tabpilot as scikit-learn estimators."""

import inspect
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, column_or_1d, validate_data

from tabpilot.api import train
from tabpilot.data.frames import is_pandas
from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError, unknown
from tabpilot.findings import warn
from tabpilot.settings import Settings

_TARGET, _WEIGHT = "(target)", "(weight)"
_FROM_FIT = ("target", "task", "validation", "test", "weight_column")
_OTHER_TASKS = ("horizon", "series_columns", "known_columns", "non_negative", "chronos", "n_clusters")
_DEFAULTS = {
    name: None if field.default == {} else field.default
    for name, field in Settings.model_fields.items()
    if name not in (*_FROM_FIT, *_OTHER_TASKS)
} | {"quiet": True}


class _Auto(BaseEstimator):
    """Takes the settings of `tabpilot.train`. After `fit`: `model_`, `score_`, `leaderboard_` and `findings_`.

    The experiment's folder is kept only if `out` names one.
    """

    def __init__(self, **settings: Any) -> None:
        for name in settings.keys() - _DEFAULTS.keys():
            raise unknown("setting", name, _DEFAULTS)
        for name, value in (_DEFAULTS | settings).items():
            setattr(self, name, value)

    # scikit-learn finds the parameters in the signature, and the settings are declared only once.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        + [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=value) for name, value in _DEFAULTS.items()]
    )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.non_deterministic = self.time_limit is not None
        return tags

    def _table(self, X: Any, reset: bool) -> pl.DataFrame:
        if is_pandas(X) or isinstance(X, pl.DataFrame):
            table = load_table(validate_data(self, X, reset=reset, skip_check_array=True))
        else:
            values = validate_data(
                self, X, reset=reset, ensure_all_finite="allow-nan", ensure_min_samples=4 if reset else 1
            )
            table = pl.DataFrame(values.astype(float), orient="row")
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(table.width)])
        return table.rename(dict(zip(table.columns, names, strict=True)))

    def _target(self, y: Any) -> np.ndarray:
        if y is None:
            raise TabpilotError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        return y

    def _train(self, table: pl.DataFrame, y: np.ndarray, sample_weight: Any, **task: Any) -> Self:
        check_consistent_length(np.empty(table.height), y)
        settings = {name: value for name, value in self.get_params(deep=False).items() if value is not None} | task
        table = table.with_columns(pl.Series(_TARGET, y))
        if sample_weight is not None:
            table = table.with_columns(pl.Series(_WEIGHT, _check_sample_weight(sample_weight, y)))
            settings["weight_column"] = _WEIGHT
        with tempfile.TemporaryDirectory() as scratch:
            experiment = train(table, _TARGET, **{"out": Path(scratch)} | settings)
            self.model_, self.score_ = experiment.model, experiment.score
            self.leaderboard_, self.findings_ = experiment.leaderboard, experiment.findings
        return self

    def _answers(self, X: Any) -> pl.DataFrame:
        check_is_fitted(self)
        predictions, findings = self.model_.score_table(self._table(X, reset=False))
        warn(findings)
        return self.model_.tabulate(predictions)


class AutoClassifier(ClassifierMixin, _Auto):
    """`predict` gives the likeliest class, as scikit-learn expects, unless `threshold` or `costs` is set."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table, y = self._table(X, reset=True), self._target(y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise TabpilotError("The target has only one class, so there is nothing to learn.")
        task: dict[str, Any] = {"task": "binary" if len(self.classes_) == 2 else "multiclass"}
        if self.positive_class is not None:
            if self.positive_class not in self.classes_.tolist():
                raise unknown("class", self.positive_class, map(str, self.classes_))
            task["positive_class"] = self.classes_.tolist().index(self.positive_class)
        return self._train(table, codes, sample_weight, **task)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._answers(X).drop(_TARGET).to_numpy(writable=True)

    def predict(self, X: Any) -> np.ndarray:
        answers, likeliest = self._answers(X), len(self.classes_) == 2 and self.threshold is None and not self.costs
        return self.classes_[
            answers.drop(_TARGET).to_numpy().argmax(axis=1) if likeliest else answers[_TARGET].to_numpy()
        ]


class AutoRegressor(RegressorMixin, _Auto):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._train(self._table(X, reset=True), self._target(y).astype(float), sample_weight, task="regression")

    def predict(self, X: Any) -> np.ndarray:
        return self._answers(X)[_TARGET].to_numpy(writable=True)
