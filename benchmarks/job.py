"""Train one system on one set, score it, and write the measurements as JSON."""

import json
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from systems import SYSTEMS


def error(metric: str, actual: pd.Series, predicted: np.ndarray, classes: list) -> float:
    """Scored by scikit-learn, so that no system marks its own work."""
    from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

    if metric == "auc":
        return 1 - roc_auc_score(actual == classes[1], predicted[:, 1])
    if metric == "logloss":
        return log_loss(actual, predicted / predicted.sum(axis=1, keepdims=True), labels=classes)
    return root_mean_squared_error(actual, predicted)


def tables(folder: Path, tuning: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The set's own split or, for tuning, a split of its training rows that keeps copies on one side."""
    train = pd.read_parquet(folder / "train.parquet")
    if not tuning:
        return train, pd.read_parquet(folder / "test.parquet")
    held = pd.util.hash_pandas_object(train, index=False) % 4 == 0
    return train[~held], train[held]


def measure(job: dict, scratch: Path) -> dict:
    spec = job["spec"]
    train, test = tables(Path(job["suite"]) / spec["name"], job["tuning"])
    started = time.perf_counter()
    trained = SYSTEMS[job["system"]](train, spec, job["limit"], scratch / "model")
    seconds = time.perf_counter() - started

    classes = sorted(train[spec["target"]].unique())
    if spec["task"] != "regression":
        test = test[test[spec["target"]].isin(classes)]
    inputs = test.drop(columns=spec["target"])
    predicted = np.asarray(trained.predict(inputs), dtype=float)
    return {
        "error": float(error(spec["metric"], test[spec["target"]], predicted, classes)),
        "estimate": trained.estimate,
        "seconds": seconds,
        "rows_per_second": len(inputs) / min(timeit.repeat(lambda: trained.predict(inputs), number=1, repeat=2)),
        "row_seconds": float(np.median(timeit.repeat(trained.one_row(inputs.iloc[:1]), number=1, repeat=30))),
        "saved_bytes": trained.saved_bytes(),
    }


if __name__ == "__main__":
    scratch = Path(sys.argv[2])
    (scratch / "result.json").write_text(json.dumps(measure(json.loads(sys.argv[1]), scratch)))
