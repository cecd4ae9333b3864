"""Forecast a suite's time series with tabpilot or AutoGluon TimeSeries, or time tabpilot on many made-up series.

Run it with the Python of the system to be measured. It prints a line of JSON for each set.
"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd


def tabpilot(train: pd.DataFrame, future: pd.DataFrame, spec: dict, seconds: float, folder: str) -> np.ndarray:
    import tabpilot as tp

    roles = {
        "time_column": spec["time_column"],
        "series_columns": spec["group_columns"],
        "known_columns": spec["known"],
    }
    experiment = tp.train(
        train, spec["target"], horizon=spec["horizon"], time_limit=seconds, out=folder, quiet=True, **roles
    )
    return experiment.model.predict(future)[spec["target"]].to_numpy()


def autogluon(train: pd.DataFrame, future: pd.DataFrame, spec: dict, seconds: float, folder: str) -> np.ndarray:
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

    def indexed(table: pd.DataFrame) -> pd.DataFrame:
        names = table[spec["group_columns"]].astype(str).agg("/".join, axis=1) if spec["group_columns"] else "all"
        times = pd.to_datetime(table[spec["time_column"]], format=spec["time_format"])
        numbers = table[[name for name in [spec["target"], *spec["known"]] if name in table]].astype(float)
        return numbers.assign(item_id=names, timestamp=times).set_index(["item_id", "timestamp"])

    models = {name: {} for name in ("SeasonalNaive", "ETS", "Theta", "RecursiveTabular", "DirectTabular")}
    history, ahead = TimeSeriesDataFrame(indexed(train)), indexed(future)
    predictor = TimeSeriesPredictor(
        spec["target"],
        known_covariates_names=spec["known"],
        prediction_length=spec["horizon"],
        eval_metric="MAE",
        path=folder,
        verbosity=0,
    ).fit(
        history, time_limit=seconds, hyperparameters=models | {"Chronos": {"model_path": "amazon/chronos-bolt-small"}}
    )
    forecast = predictor.predict(history, TimeSeriesDataFrame(ahead) if spec["known"] else None)
    print(json.dumps({"members": predictor.model_names()}))
    return pd.DataFrame(forecast).loc[ahead.index, "0.5"].to_numpy()


def measure(system: str, train: pd.DataFrame, test: pd.DataFrame, spec: dict, seconds: float) -> dict:
    """The time covers imports, training and the forecast."""
    roles = [spec["target"], spec["time_column"], *spec["group_columns"]]
    spec = spec | {"known": [name for name in train.select_dtypes(["number", "bool"]) if name not in roles]}
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        predicted = SYSTEMS[system](train, test.drop(columns=spec["target"]), spec, seconds, folder)
        taken = time.perf_counter() - started
    error = float(np.abs(test[spec["target"]].to_numpy() - predicted).mean())
    return {"system": system, "set": spec["name"], "limit": seconds, "mae": error, "seconds": round(taken, 1)}


def many_series(count: int, seconds: float, periods: int = 200, horizon: int = 14) -> dict:
    """Daily counts, each with its own size, drifting level and weekly pattern."""
    rng, days = np.random.default_rng(0), np.arange(periods + horizon)
    weekly = rng.normal(0, 0.2, 7) + rng.normal(0, 0.1, (count, 7))
    logs = rng.normal(3, 1, (count, 1)) + rng.normal(0, 0.02, (count, len(days))).cumsum(axis=1) + weekly[:, days % 7]
    y = rng.poisson(np.exp(logs))
    dates = np.tile(np.datetime64("2030-01-07") + days, count)
    table = pd.DataFrame({"item": np.repeat(np.arange(count), len(days)), "day": dates, "sold": y.ravel()})
    later = np.tile(days >= periods, count)
    spec = {"name": f"{count} series", "target": "sold", "time_column": "day", "group_columns": ["item"]}
    result = measure("tabpilot", table[~later], table[later], spec | {"horizon": horizon}, seconds)
    naive = np.abs(y[:, periods:] - y[:, periods - 7 + np.arange(horizon) % 7]).mean()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return result | {"seasonal_naive_mae": float(naive), "main_process_gb": round(peak, 2)}


SYSTEMS = {"tabpilot": tabpilot, "autogluon": autogluon}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, nargs="?", help="folder with suite.json; without it, made-up series")
    parser.add_argument("--system", choices=list(SYSTEMS), default="tabpilot")
    parser.add_argument("--sets", nargs="+", help="only these sets")
    parser.add_argument("--limit", type=float, default=120, help="the time limit in seconds")
    parser.add_argument("--series", type=int, default=10_000, help="how many made-up series")
    options = parser.parse_args()
    if options.suite is None:
        return print(json.dumps(many_series(options.series, options.limit)))
    for spec in json.loads((options.suite / "suite.json").read_text()):
        if spec["kind"] == "timeseries" and spec["name"] in (options.sets or [spec["name"]]):
            train, test = (
                pd.read_parquet(options.suite / spec["name"] / f"{part}.parquet") for part in ("train", "test")
            )
            print(json.dumps(measure(options.system, train, test, spec, options.limit)), flush=True)
    return None


if __name__ == "__main__":
    main()
