"""The names of `h2oaicore.transformer_utils` and `h2oaicore.transformers`."""

from typing import Any

import datatable as dt
import numpy as np
import pandas as pd

from tabpilot.driverless.bases import HostedRecipe


class CustomTransformer(HostedRecipe):
    _regression = _binary = _multiclass = _unsupervised = _numeric_output = True
    _uses_target = _target_encoding_based = False

    def __init__(self, **given: Any) -> None:
        self.input_feature_names = given.get("input_feature_names", [])
        self.datetime_formats = given.get("datetime_formats", {})
        self.labels = given.get("labels")
        self.n_jobs = 1
        self._output_feature_names: list[str] = []
        self._feature_desc: list[str] = []

    @staticmethod
    def get_default_properties() -> dict[str, Any]:
        return {"col_type": "numeric", "min_cols": 1, "max_cols": 1, "relative_importance": 1}

    @staticmethod
    def get_parameter_choices() -> dict[str, list[Any]]:
        return {}


class CustomUnsupervisedTransformer(CustomTransformer):
    pass


class CustomTimeSeriesTransformer(CustomTransformer):
    _time_series = True

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self._datetime_formats = self.datetime_formats
        vars(self).update(given.get("timing", {}))

    @staticmethod
    def get_default_properties() -> dict[str, Any]:
        return {"col_type": "all", "min_cols": "all", "max_cols": "all", "relative_importance": 1}

    def convert_to_datetime(self, X: Any, col: str) -> pd.Series:
        return convert_to_datetime(X[:, col] if isinstance(X, dt.Frame) else X[col], self.datetime_formats.get(col))

    def time_column_to_datetime(self, X: Any) -> pd.Series:
        return self.convert_to_datetime(X, vars(self)["time_column"])

    def update_history(self, X: dt.Frame, y: Any = None, **_: Any) -> None:
        pass


class TimeEncoder:
    """Times as whole numbers in their order: nanoseconds since 1970, or the numbers that they already are."""

    def fit(self, times: pd.DataFrame) -> "TimeEncoder":
        return self

    def transform(self, times: pd.DataFrame) -> pd.DataFrame:
        column = times.iloc[:, 0]
        return (column if column.dtype.kind in "iuf" else convert_to_datetime(column)).astype(np.int64).to_frame()


class CVTargetEncodeTransformer:
    """Mean targets by the combined values of `cat_cols`: out of fold from `fit_transform`."""

    def __init__(self, cat_cols: list[str], **_: Any) -> None:
        self.columns = list(cat_cols)

    def fit_transform(self, X: dt.Frame, y: Any) -> dt.Frame:
        from sklearn.preprocessing import TargetEncoder

        target = np.ravel(y.to_numpy() if isinstance(y, dt.Frame) else y)
        self.encoder = TargetEncoder(target_type="continuous" if target.dtype.kind in "fiub" else "auto")
        return dt.Frame(self.encoder.fit_transform(self._keys(X), target))

    def transform(self, X: dt.Frame) -> dt.Frame:
        return dt.Frame(self.encoder.transform(self._keys(X)))

    def _keys(self, X: dt.Frame) -> np.ndarray:
        return np.array([repr(row) for row in X[:, self.columns].to_tuples()], object)[:, None]


def convert_to_datetime(X: Any, datetime_format: str | None = None, use_cache: bool = False) -> pd.Series:
    values = X.to_pandas().iloc[:, 0] if isinstance(X, dt.Frame) else X
    return pd.to_datetime(values, format=datetime_format, errors="coerce").astype("datetime64[ns]")
