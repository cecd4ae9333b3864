"""Metrics of forecasts."""

import numpy as np

from tabpilot.errors import unknown
from tabpilot.metrics.catalogue import METRICS, REGRESSION, Metric, find_metric

_MAE = METRICS["mae"]
WAPE = Metric(
    "wape",
    "The total error as a share of the total of the actual values.",
    REGRESSION,
    False,
    lambda y, p, w: abs(y - p[:, 0]) @ w / (abs(y) @ w),
    loss="absolute",
    bounds=_MAE.bounds,
)
MASE = Metric(
    "mase",
    "The mean error, in units of each series' usual change over a season.",
    REGRESSION,
    False,
    _MAE.formula,
    loss="absolute",
    bounds=_MAE.bounds,
)
"""Takes values that have been divided by their series' `seasonal_scales`."""
MEANINGS = {
    **{metric.name: metric.meaning for metric in (WAPE, MASE)},
    "pinball": "The mean quantile loss of the forecast and of the two ends of its interval.",
    "naive_mae": "The mean error of the seasonal naive forecast, which repeats the last season.",
    "coverage": "The share of actual values that lie within their interval.",
}


def find_forecast_metric(name: str) -> Metric:
    own, spelling = {"wape": WAPE, "mase": MASE}, name.strip().lower()
    if spelling not in own and spelling not in METRICS:
        raise unknown("metric", name, [*own, *(m.name for m in METRICS.values() if "regression" in m.tasks)])
    return own.get(spelling) or find_metric(name, "regression")


def seasonal_scales(y: np.ndarray, season: int) -> np.ndarray:
    """For each row of (series, periods), the seasonal naive's mean error. NaN where that is zero or unknown."""
    changes = np.abs(y[:, season:] - y[:, :-season])
    totals = np.nansum(changes, axis=1)
    return np.where(totals > 0, totals, np.nan) / np.maximum((~np.isnan(changes)).sum(axis=1), 1)


def measure(metric: Metric, y: np.ndarray, p: np.ndarray, scales: np.ndarray, w: np.ndarray | None = None) -> float:
    """A metric of flat arrays, where `scales` holds each row's seasonal scale."""
    w = np.ones(len(y)) if w is None else w
    if metric.name == MASE.name:
        rows = ~np.isnan(scales)
        y, p, w = (y / scales)[rows], (p / scales)[rows], w[rows]
    return metric(y, p[:, None], w)


def pinball(y: np.ndarray, quantiles: np.ndarray, levels: np.ndarray) -> float:
    """The mean quantile loss, where `quantiles` has a column for each of `levels`."""
    errors = y[:, None] - quantiles
    return float(np.maximum(levels * errors, (levels - 1) * errors).mean())


def forecast_panel(y: np.ndarray, bands: np.ndarray, scales: np.ndarray, coverage: float) -> dict[str, float]:
    """Every metric, for `bands` of (rows, 3): the forecast and its lower and upper bound."""
    metrics = (_MAE, METRICS["rmse"], MASE, WAPE, METRICS["smape"])
    return {metric.name: measure(metric, y, bands[:, 0], scales) for metric in metrics} | {
        "pinball": pinball(y, bands, np.array([1, 1 - coverage, 1 + coverage]) / 2),
        "coverage": float(((bands[:, 1] <= y) & (y <= bands[:, 2])).mean()),
    }
